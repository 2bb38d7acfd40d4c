"""Score the matcher behind `facetsum match` against labelled (statement, review) pairs."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import polars as pl

from facetsum.errors import InputError
from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import read_reviews
from facetsum.io.csv_records import read_csv_records
from facetsum.io.files import open_for_parsing
from facetsum.io.json_lines import iter_json_lines
from facetsum.key_points.tables import split_by_entity

PAIR_FIELDS = ("entity_id", "review_id", "review", "statement", "label")
_REVIEW_KEY = ["entity_id", "review_id"]
_LABELS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}
_SCHEMA = pl.Schema({field: pl.Boolean() if field == "label" else pl.String() for field in PAIR_FIELDS})


def evaluate_counts(location: str | os.PathLike[str]) -> dict[str, float]:
    """`score_matches` for a file of labelled pairs. The matcher is pretrained, so it needs no workspace."""
    pairs = read_labelled_pairs(location)
    return score_matches(pairs, predict_matches(pairs))


def contains_labelled_pairs(path: str) -> bool:
    """Whether the first record has a field that only pairs have, and no summary."""
    if (reader := _READERS.get(Path(path.lower()).suffix)) is None:
        return False
    with open_for_parsing(path) as file:
        _, record = next(reader(file), (0, None))
    fields = set(record) if isinstance(record, Mapping) else set()
    return bool(fields & {"statement", "label"}) and not fields & {"summary", "summaries"}


def read_labelled_pairs(location: str | os.PathLike[str]) -> pl.DataFrame:
    """The distinct PAIR_FIELDS of a JSON Lines or CSV file. Without `entity_id`, all reviews are of one entity."""
    path = os.fspath(location)
    if (reader := _READERS.get(Path(path.lower()).suffix)) is None:
        raise InputError(f"Unknown format of {path}. Its name must end in one of {', '.join(_READERS)}.")
    with open_for_parsing(path) as file:
        rows = [_parse_pair(record, number) for number, record in reader(file)]
        pairs = pl.DataFrame(rows, _SCHEMA, orient="row").unique(maintain_order=True)
        _validate_pairs(pairs)
    return pairs


def predict_matches(pairs: pl.DataFrame, verify: bool = True) -> pl.Series:
    """Whether the review of each pair supports its statement. A review that ingest sets aside supports nothing."""
    from facetsum.judgement.tables import judge_reviews  # imports PyTorch
    from facetsum.key_points.statements import StatementMatcher

    # Ingest normalizes ids, so it gets numbers in their place.
    numbered = pairs.with_columns(pl.col(_REVIEW_KEY).rank("dense").cast(pl.String))
    texts = numbered.select(*_REVIEW_KEY, "review").unique(maintain_order=True)
    clauses = judge_reviews(read_reviews(texts, Columns(text="review", entity_id="entity_id", review_id="review_id")))
    statements = dict(numbered.group_by("entity_id").agg(pl.col("statement").unique(maintain_order=True)).iter_rows())
    matches: set[tuple[str, str, str]] = set()
    for entity_id, rows in split_by_entity(clauses).items():
        for row in StatementMatcher(statements[entity_id], verify).count_reviews(clauses[rows]):
            matches.update((entity_id, review_id, row["statement"]) for review_id in row["review_ids"])
    return pl.Series([key in matches for key in numbered.select(*_REVIEW_KEY, "statement").iter_rows()])


def score_matches(pairs: pl.DataFrame, predicted: pl.Series) -> dict[str, float]:
    """Count error is the sum over each entity's statements of |support - true count|, over the sum of true counts."""
    counts = (
        pairs.with_columns(support=predicted, correct=predicted & pairs["label"])
        .group_by("entity_id", "statement")
        .agg(pl.col("label", "support", "correct").sum().cast(pl.Int64))
    )
    expected, supports, correct = (counts[name].to_numpy() for name in ("label", "support", "correct"))
    return {
        "pairs": len(pairs),
        "statements": len(counts),
        **compute_f1_scores(int(correct.sum()), int(supports.sum()), int(expected.sum())),
        "count_error": float(np.abs(supports - expected).sum() / expected.sum()),
    }


def compute_f1_scores(correct_count: int, predicted_count: int, expected_count: int) -> dict[str, float]:
    """Precision, recall and F1, from 0 to 1. Each is 0 where its denominator is."""
    return {
        "precision": correct_count / max(1, predicted_count),
        "recall": correct_count / max(1, expected_count),
        "f1": 2 * correct_count / max(1, predicted_count + expected_count),
    }


def _iter_csv_records(file: TextIO) -> Iterator[tuple[int, dict[str, str]]]:
    return read_csv_records(file, PAIR_FIELDS)[1]


_READERS: dict[str, Callable[[TextIO], Iterator[tuple[int, Any]]]] = {
    ".jsonl": iter_json_lines,
    ".csv": _iter_csv_records,
    ".tsv": _iter_csv_records,
}


def _parse_pair(record: Any, line_number: int) -> tuple[str, str, str, str, bool]:
    """Without `review_id`, a review is identified by its text."""
    if not isinstance(record, Mapping):
        raise ValueError(f"line {line_number} is not an object with {', '.join(PAIR_FIELDS)}.")
    for field in ("review", "statement"):
        if not isinstance(record.get(field), str) or not record[field].strip():
            raise ValueError(f'line {line_number} has no text in "{field}".')
    label = _LABELS.get(str(record.get("label")).strip().lower())
    if label is None:
        raise ValueError(f'line {line_number} needs a "label" of 1 if the review supports the statement, or else 0.')
    entity_id, review_id = ("" if record.get(field) is None else str(record[field]) for field in _REVIEW_KEY)
    return entity_id, review_id or record["review"], record["review"], record["statement"], label


def _validate_pairs(pairs: pl.DataFrame) -> None:
    if not pairs["label"].any():
        raise ValueError('no pair has a "label" of 1.')
    conflicts = {"two different texts": ("review", []), "two labels for one statement": ("label", ["statement"])}
    for description, (field, key) in conflicts.items():
        if len(rows := pairs.filter(pl.col(field).n_unique().over(*_REVIEW_KEY, *key) > 1)):
            raise ValueError(f'review "{rows["review_id"][0][:40]}" has {description}.')
