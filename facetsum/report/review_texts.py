"""The full text of a shard's reviews, with the spans to mark, in chunks that the page loads on demand."""

from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.report.alerts import TITLE_POSITION
from facetsum.report.chunks import assign_chunks, write_chunk


def write_review_texts(reviews: pl.DataFrame, spans: pl.DataFrame, output_directory: Path) -> dict[str, Any]:
    """Return the `files`, and the `starts`: the first `review` index of each.

    `reviews` is the result of `index_reviews`, with the `offsets` of `find_sentence_offsets`. A chunk has a list of
    topic `keys`. Each review's `spans` is a flat list of (index in `keys`, start, end), in code points of its title
    and text joined.
    """
    chunks = reviews.select(assign_chunks(pl.col("text").str.len_bytes() * 3 // 2 + 100))  # with the spans and ids
    starts = np.flatnonzero(np.diff(chunks.to_series().to_numpy().astype(np.int64), prepend=-1)).tolist()
    span_order = spans["review"].to_numpy().argsort(kind="stable")
    review_bounds = [*starts, len(reviews)]
    span_bounds = np.searchsorted(spans["review"].to_numpy()[span_order], review_bounds)
    spans, files = spans.rechunk(), []
    for (start, end), (first_span, end_span) in zip(pairwise(review_bounds), pairwise(span_bounds), strict=True):
        chunk = _encode_chunk(reviews[start:end], spans[span_order[first_span:end_span]].drop_nulls())
        files.append(write_chunk(chunk, output_directory))
    return {"starts": starts, "files": files}


def _encode_chunk(reviews: pl.DataFrame, spans: pl.DataFrame) -> str:
    keys, offsets = spans["key"].unique().sort(), reviews["offsets"].to_arrow()
    rows = spans["review"].to_numpy().astype(np.int64) - reviews["review"][0]
    shifts = offsets.values.to_numpy()[offsets.offsets.to_numpy()[rows] + spans["position"].to_numpy() - TITLE_POSITION]
    key_indices = pc.index_in(spans["key"].to_arrow(), keys.to_arrow()).to_numpy()
    values = np.column_stack([rows, key_indices, spans["start"].to_numpy() + shifts, spans["end"].to_numpy() + shifts])
    values = values[np.lexsort(values.T[[1, 3, 2, 0]])]
    values = values[np.diff(values, axis=0, prepend=-1).any(axis=1)]  # without duplicates
    bounds = 3 * np.searchsorted(values[:, 0], np.arange(len(reviews) + 1))
    lists = pa.LargeListArray.from_arrays(bounds, values[:, 1:].ravel(), mask=pa.array(np.diff(bounds) == 0))
    columns = reviews.with_columns(spans=pl.Series(lists)).select(
        pl.col("review_id", "title", "text", "spans").implode(), keys=keys.implode()
    )
    return columns.write_ndjson().strip()


def find_sentence_offsets(reviews: pl.DataFrame) -> pl.Series:
    """For each review, the offsets of its title and sentences. One may repeat, so each is searched after the last."""
    sentence_counts = reviews["sentences"].list.len()
    sentences, offsets = iter(reviews["sentences"].to_arrow().flatten().to_pylist()), []
    for title, text, sentence_count in reviews.select("title", "text", sentence_counts).iter_rows():
        offsets.append(0)
        title_length, search_start = len(title or ""), 0
        for sentence in islice(sentences, sentence_count):
            start = text.index(sentence, search_start)
            offsets.append(title_length + start)
            search_start = start + len(sentence)
    bounds = np.append(0, (sentence_counts.to_numpy() + 1).cumsum(dtype=np.int64))
    return pl.Series(pa.LargeListArray.from_arrays(bounds, pa.array(offsets, pa.int32())))


def locate_sentences(reviews: pl.DataFrame) -> pl.DataFrame:
    """The `offset` of each `review` and `position`."""
    return (
        reviews.select("review", offset=find_sentence_offsets(reviews))
        .explode("offset")
        .with_columns(position=pl.int_range(pl.len(), dtype=pl.Int32).over("review") + TITLE_POSITION)
    )
