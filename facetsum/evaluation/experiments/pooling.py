"""Table 5: the controller, trained as published, with each of the four pooling methods."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from facetsum.aspects.domain import Domain
from facetsum.config.controller import POOLINGS, ControllerSettings
from facetsum.controller.bags import Bags
from facetsum.controller.encodings import MAX_SENTENCE_TOKENS, encode_words
from facetsum.controller.mil import MultipleInstanceModel
from facetsum.controller.silver_labels import compute_exact_labels
from facetsum.controller.teacher import compute_teacher_scores, train_teacher
from facetsum.evaluation.labels import controller_f1
from facetsum.evaluation.references import References
from facetsum.modeling.token_encoder import load_token_encoder
from facetsum.progress import ignore_progress

_LEARNING_RATE = 3e-3


def compare_poolings(
    sample: Sequence[Sequence[str]], domain: Domain, settings: ControllerSettings, references: References, seed: int
) -> dict[str, dict[str, float]]:
    """Each pooling's document and sentence F1. All four share one encoding of the sample and of the references."""
    encoder, bags = load_token_encoder(settings.encoder, MAX_SENTENCE_TOKENS), Bags.from_reviews(sample)
    encodings, labels = encode_words(encoder, bags), compute_exact_labels(bags, domain)

    @cache
    def encode_documents(documents: tuple[tuple[str, ...], ...]) -> tuple[Bags, np.ndarray]:
        document_bags = Bags.from_reviews(documents)
        return document_bags, encode_words(encoder, document_bags)

    def predict(model: MultipleInstanceModel, documents: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
        _, sentence_scores, document_scores = compute_teacher_scores(
            model, *encode_documents(tuple(map(tuple, documents)))
        )
        return document_scores, sentence_scores

    results = {}
    for pooling in POOLINGS:
        paper_settings = settings.override({"labels": "exact", "pooling": pooling, "learning_rate": _LEARNING_RATE})
        model = train_teacher(bags, encodings, labels, paper_settings, seed, ignore_progress)
        results[pooling] = controller_f1(references, domain, partial(predict, model))
    return results
