import polars as pl
import pyarrow as pa
import pytest

from facetsum.judgement.model import load_clause_model
from facetsum.judgement.vectors import encode_vectors
from facetsum.summarizer.quality import estimate_quality, judge_texts
from facetsum.summarizer.spans import select_plain_spans
from facetsum.workspace import schemas


def create_key_points(texts, row_count=1):
    """Copies of one key point whose matches are `texts`."""
    centroid = load_clause_model().judge(texts, split=False).vectors.sum(0, keepdims=True)
    row = {
        "kind": "praise",
        "support": len(texts),
        "evidence": [{"review_id": text, "text": text, "start": 0, "end": len(text)} for text in texts],
        "vector": encode_vectors(centroid)[0].as_py(),
    }
    return pa.Table.from_pylist([row] * row_count, schemas.KEY_POINTS)


@pytest.mark.parametrize(
    "flawed_text", ["The bed was comfortabel.", "Bed was comfortable.", "The bed was comfortable after a long flight."]
)
def test_a_flaw_lowers_the_quality(flawed_text):
    texts = ["The bed was comfortable.", flawed_text]
    key_points = create_key_points([*texts, "a very comfortable bed"], row_count=3)
    quality = estimate_quality(judge_texts(pl.Series([*texts, None])), key_points)
    assert quality[0] > quality[1] > quality[2] == 0


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Staff was friendly", "The staff were friendly"], ("The staff were friendly.", True)),
        (["friendly staff", "Staff was friendly"], ("Staff was friendly.", False)),
        (["friendly staff", "such friendly staff"], (None, False)),
    ],
)
def test_only_a_span_with_a_definite_subject_is_final(texts, expected):
    spans, is_final = select_plain_spans(create_key_points(texts))
    assert (spans[0], is_final[0]) == expected
