"""Matched clauses as spans and as quotes."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.judgement.offsets import find_clause_offsets, join_sentences
from facetsum.text.ragged import gather_group_indices

MAX_EVIDENCE_COUNT = 5
_ROWS_PER_SLICE = 131_072
# A clause starts with the conjunction that joins it to the previous one, and ends with the separator before the next.
_LEADING_TEMPLATE = r"(?i)^(?:[\s\-–—*•,;:.)]*\s)?(?:\W*(?:and|but|or|also|however|although|though{})\b[\s,]+)*"
_LEADING = _LEADING_TEMPLATE.format("|plus|yet|so")
_SENTENCE_LEADING = _LEADING_TEMPLATE.format("")  # "So far so good" and "Yet to fail" start with no conjunction
_TRAILING = r"(?:[\s,;:(\-–—&/]|\s\+)+$"


def read_spans(clauses: pa.Table, rows: np.ndarray | None = None) -> pl.DataFrame:
    """The CLAUSES, or their `rows`, without vectors, trimmed, and with the `end`, `sentence` and `row` of each."""
    return pl.concat(iter_spans(clauses, rows))


def iter_spans(clauses: pa.Table, rows: np.ndarray | None = None) -> Iterator[pl.DataFrame]:
    """The result of `read_spans` in at least one part, since the intermediate columns are larger than the result."""
    table, offsets = clauses.drop_columns("vector").combine_chunks(), find_clause_offsets(clauses)
    rows = np.arange(len(clauses)) if rows is None else rows
    for start in range(0, max(1, len(rows)), _ROWS_PER_SLICE):
        slice_rows = rows[start : start + _ROWS_PER_SLICE]
        sentence_indices, inverse = np.unique(offsets.searchsorted(slice_rows, "right") - 1, return_inverse=True)
        sentence_rows, _ = gather_group_indices(offsets, sentence_indices)
        sentences, _ = join_sentences(table.select(["start", "text"]).take(sentence_rows))
        frame = pl.DataFrame(table.take(slice_rows)).insert_column(0, pl.Series("row", slice_rows, pl.UInt32))
        yield _trim_clauses(frame.with_columns(sentence=pl.Series(sentences).gather(inverse)))


def _trim_clauses(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    leading = pl.when(start=0).then(text.str.extract(_SENTENCE_LEADING, 0)).otherwise(text.str.extract(_LEADING, 0))
    leading_length = leading.str.len_chars()
    return (
        frame.with_columns(
            start=pl.col("start") + leading_length.cast(pl.Int32),
            text=text.str.slice(leading_length).str.replace(_TRAILING, ""),
        )
        .with_columns(end=pl.col("start") + text.str.len_chars().cast(pl.Int32))
        .filter(~pl.col("is_copy"))
    )


def collect_evidence() -> pl.Expr:
    """In a group of spans that is sorted from the best: the first quotes, from different reviews."""
    quote = pl.struct("review_id", pl.col("sentence").alias("text"), "start", "end")
    return quote.filter(pl.col("review_id").is_first_distinct()).head(MAX_EVIDENCE_COUNT).alias("evidence")


def format_as_sentence(text: pl.Expr) -> pl.Expr:
    capitalized = text.str.head(1).str.to_uppercase() + text.str.slice(1)
    return capitalized.str.replace(r"([\w%)])(?: *\.)?$", "${1}.")
