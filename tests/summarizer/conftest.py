"""A controller and a writer that need no training, for tests of selection logic."""

import pytest

from facetsum.aspects.domain import load_domain
from facetsum.config.controller import ControllerSettings
from facetsum.config.corpus import CorpusSettings
from facetsum.config.summaries import SummarySettings
from facetsum.controller.mil import MultipleInstanceModel
from facetsum.controller.scorer import Controller
from facetsum.controller.vocabulary import SPECIAL_TOKENS, Vocabulary
from facetsum.summarizer.checks import find_faults
from facetsum.text.words import split_words


class IdentityWriter:
    corpus_settings = CorpusSettings()

    def write_key_points(self, key_points, cache):
        """Fails, as the real writer's check can, for a text in the first person or far from its key point."""
        texts = key_points["text"].to_pylist()
        rows = zip(texts, find_faults(texts, key_points), strict=True)
        return [None if text.startswith("I ") or fault == "meaning" else text for text, fault in rows]


@pytest.fixture(scope="session")
def create_controller():
    """Creates a controller that matches the seeds of `hotels`, and whose vocabulary is the words of `texts`."""

    def create(texts):
        domain, words = load_domain("hotels"), [*SPECIAL_TOKENS, *split_words(texts)[0].unique().to_pylist()]
        aspect_count = len(domain.names)
        return Controller(
            domain=domain,
            settings=ControllerSettings(),
            unseen=list(range(aspect_count)),
            vocabulary=Vocabulary(words),
            teacher=MultipleInstanceModel(2, aspect_count, "max", 1),
            student=None,
        )

    return create


@pytest.fixture(scope="session")
def create_summarizer():
    from facetsum.summarizer.summaries import Summarizer

    def create(controller, method, **fields):
        writer = IdentityWriter() if method == "abstractive" else None
        return Summarizer(controller, writer, SummarySettings().minority_share, **fields)

    return create
