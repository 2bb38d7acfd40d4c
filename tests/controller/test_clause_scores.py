"""What the clause model adds to a controller whose only keywords are its seeds."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from facetsum.aspects.domain import load_domain
from facetsum.config.controller import ControllerSettings
from facetsum.controller.clause_scores import score_sentences
from facetsum.controller.mil import MultipleInstanceModel
from facetsum.controller.reuse import ScoreCache
from facetsum.controller.scorer import Controller
from facetsum.controller.scoring import iter_scores, score_table, write_scores
from facetsum.controller.student import Student
from facetsum.controller.vocabulary import SPECIAL_TOKENS, Vocabulary
from facetsum.ingest.pipeline import read_reviews
from facetsum.judgement.tables import judge_reviews
from facetsum.sample import HOTELS

DOMAIN = load_domain("hotels")
SERVICE, ROOMS = DOMAIN.indices(["service", "rooms"])


@pytest.fixture(scope="module")
def controller():
    count = len(DOMAIN.names)
    teacher, student = MultipleInstanceModel(2, count, "max", 1), Student(len(SPECIAL_TOKENS), 2, count)
    return Controller(DOMAIN, ControllerSettings(), list(range(count)), Vocabulary(SPECIAL_TOKENS), teacher, student)


def list_aspects(controller, text):
    return [DOMAIN.names[index] for index in np.flatnonzero(score_sentences(controller, [text])[0].sentences[0] > 0)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The waiter was impolite.", ["service"]),
        ("The pancakes were delicious.", ["food"]),
        ("It is close to the metro.", ["location"]),
        ("It is far too expensive.", []),
        ("Great hotel.", []),
        ("We came on a Tuesday.", []),
        ("!", []),
        ("", []),
    ],
)
def test_a_clause_without_a_seed_has_the_aspect_of_its_topic_or_none(controller, text, expected):
    assert list_aspects(controller, text) == expected


def test_the_published_models_scores_are_unchanged(controller):
    assert list_aspects(dataclasses.replace(controller, student=None), "The waiter was impolite.") == []


def test_each_aspect_has_the_sentiment_of_its_own_clauses(controller):
    scores, _ = score_sentences(controller, ["The room was lovely, but the staff were rude."])
    assert scores.sentiment[0, ROOMS] > 0 > scores.sentiment[0, SERVICE]


@pytest.mark.parametrize(("kind", "is_mention"), [("narration", True), ("other", False)])
def test_narration_is_neutral_and_another_entity_is_not_a_mention(controller, kind, is_mention):
    reviews = read_reviews(["The staff were friendly."])
    clauses = judge_reviews(reviews)
    clauses = clauses.set_column(clauses.schema.get_field_index("kind"), "kind", pa.repeat(kind, len(clauses)))
    (row,) = score_table(controller, reviews, clauses).to_pylist()
    assert (row["scores"][SERVICE] > 0) == bool(row["keywords"]) == is_mention
    assert not any(row["sentiment"])


def test_reused_scores_equal_new_ones(controller, tmp_path):
    reviews = read_reviews(HOTELS)
    old_reviews = reviews.take(np.arange(0, len(reviews), 3))
    write_scores(iter_scores(controller, old_reviews, judge_reviews(old_reviews)), tmp_path)
    known = ScoreCache(*(pq.read_table(tmp_path / f"{name}.parquet") for name in ("documents", "sentences")))
    batched_reviews = pa.Table.from_batches(reviews.to_batches(50))
    counts = write_scores(iter_scores(controller, batched_reviews, judge_reviews(reviews), known), tmp_path)
    actual, expected = pq.read_table(tmp_path / "sentences.parquet"), score_table(controller, reviews)
    assert counts == {"sentences": len(expected), "scored": len(expected) - len(known.sentences)}
    assert actual["text"].equals(expected["text"])
    np.testing.assert_allclose(actual["scores"].to_pylist(), expected["scores"].to_pylist(), atol=0.1)
