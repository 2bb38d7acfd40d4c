import tomllib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.model import WEIGHTS_DIRECTORY, load_clause_model
from facetsum.judgement.reuse import judge_changed_reviews
from facetsum.judgement.tables import judge_reviews, judge_sentences
from facetsum.judgement.vectors import decode_vectors, encode_vectors, normalize_rows, view_vectors

MAX_WEIGHTS_BYTES = 30_000_000  # of all the shipped models
SCORE_COLUMNS = ["sentiment", "verdict", "clarity"]


def create_reviews(*rows):
    names = ("entity_id", "review_id", "sentences", "is_copy")
    return pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows])


def test_plain_sentences_get_their_kind_and_alert():
    expected = {
        "The staff were friendly.": ("praise", None),
        "The room was dirty.": ("complaint", None),
        "Please add a dark mode.": ("request", None),
        "We arrived on Monday.": ("narration", None),
        "There were cockroaches in our room.": ("complaint", "pests"),
    }
    assert {row["text"]: (row["kind"], row["alert"]) for row in judge_sentences([*expected]).to_pylist()} == expected


def test_a_sentence_with_two_claims_is_split_unless_split_is_false():
    sentence = "The room was clean, but the staff were rude."
    assert judge_sentences([sentence])["kind"].to_pylist() == ["praise", "complaint"]
    assert load_clause_model().judge([sentence], split=False).starts.tolist() == [0]


def test_a_paraphrase_is_closer_than_an_opposite():
    claim, paraphrase, opposite = (
        load_clause_model().judge(["The room was tiny.", "Our room was very small.", "The room was huge."]).vectors
    )
    assert claim @ paraphrase > claim @ opposite


def test_a_sentence_is_not_copied_for_each_of_its_clauses():
    sentence = f"The room was clean but the staff were rude,{' ' * 1000}" * 50
    previous_pool = pa.default_memory_pool()
    pa.set_memory_pool(pool := pa.proxy_memory_pool(previous_pool))
    try:
        clause_count = len(judge_sentences([sentence]))
    finally:
        pa.set_memory_pool(previous_pool)
    assert clause_count >= 50
    assert pool.max_memory() < 10 * len(sentence)


def test_reuse_equals_judging_afresh():
    kept = ("a", "1", ["The room was clean, but the staff were rude.", "We left early."], False)
    known = judge_reviews(
        create_reviews(
            kept,
            ("a", "2", ["The bed was hard."], False),
            ("a", "3", ["The pool was cold."], False),
            ("b", "1", ["Good food. Bad wine."], False),
            ("b", "2", ["The view was lovely."], True),
        )
    )
    reviews = create_reviews(
        ("a", "0", ["The lift was slow."], False),  # added
        kept,
        ("a", "2", ["The bed was soft."], False),  # edited
        ("b", "1", ["Good food.", "Bad wine."], False),  # split differently
        ("b", "2", ["The view was lovely."], False),  # no longer a copy
    )
    (clauses, judged_count), expected = judge_changed_reviews(reviews, known), judge_reviews(reviews)
    assert judged_count == 3 and clauses.schema == expected.schema
    # The size of a batch changes the last bits of its outputs, and so can change their rounding by one step.
    inexact_columns = [*SCORE_COLUMNS, "vector"]
    assert clauses.drop_columns(inexact_columns).equals(expected.drop_columns(inexact_columns))
    for name in SCORE_COLUMNS:
        np.testing.assert_allclose(clauses[name], expected[name], atol=1 / 128)
    np.testing.assert_allclose(view_vectors(clauses["vector"]), view_vectors(expected["vector"]), atol=1)
    assert judge_changed_reviews(reviews, clauses) == (clauses, 0)


@pytest.mark.parametrize("rows", [slice(None), slice(3, 7), slice(0, 0)])
def test_stored_vectors_keep_their_direction(rows):
    vectors = normalize_rows(np.random.default_rng(0).normal(size=(10, VECTOR_WIDTH)))
    decoded = decode_vectors(view_vectors(encode_vectors(vectors)[rows]))
    np.testing.assert_allclose(decoded, vectors[rows], atol=0.005)


def test_the_weights_are_small_and_packaged():
    """.ci/wheel-check runs them from an installed wheel."""
    files = list(WEIGHTS_DIRECTORY.parents[1].glob("*/weights/*.*"))
    assert 0 < sum(path.stat().st_size for path in files) <= MAX_WEIGHTS_BYTES
    setuptools = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["tool"]["setuptools"]
    assert "facetsum.judgement.weights" in setuptools["packages"]
    assert all(any(map(path.match, setuptools["package-data"]["*"])) for path in files)
