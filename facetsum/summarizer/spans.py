"""A reviewer's own clause as a key point's sentence. It keeps details that the writer would drop, and needs no T5."""

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.config.composition import RULES
from facetsum.key_points.spans import MAX_EVIDENCE_COUNT, format_as_sentence
from facetsum.summarizer.checks import find_faults
from facetsum.summarizer.quality import estimate_quality, judge_texts
from facetsum.text.grammar import has_definite_subject, is_plain_statement


def select_plain_spans(key_points: pa.Table) -> tuple[pl.Series, np.ndarray]:
    """For each row of KEY_POINTS, a span of its evidence that `mask_usable_texts` accepts, and whether it is final.

    The evidence is ranked by detail, so the first good span is final. Otherwise the result is the best one, or null.
    """
    evidence = pl.DataFrame(key_points.select(["evidence"]))
    selected = pl.Series([None] * len(key_points), dtype=pl.String)
    best_quality, is_final = np.zeros(len(key_points)), np.zeros(len(key_points), bool)
    for index in range(MAX_EVIDENCE_COUNT):
        quote = pl.col("evidence").list.get(index, null_on_oob=True).struct
        span = format_as_sentence(quote["text"].str.slice(quote["start"], quote["end"] - quote["start"]))
        texts = evidence.select(pl.when(pl.Series(~is_final)).then(span.str.replace(r"[.!]+$", "."))).to_series()
        texts = texts.set(pl.Series(~mask_usable_texts(texts, key_points)), None)
        quality = estimate_quality(judge_texts(texts), key_points)
        # T5 restores a missing article, and most ungrammatical spans lack one.
        is_definite = pl.select(has_definite_subject(pl.lit(texts)).fill_null(False)).to_series().to_numpy()
        is_good = is_definite & (quality >= RULES.min_final_quality)
        selected = texts.zip_with(pl.Series(is_good | (quality > best_quality)), selected)
        best_quality, is_final = np.maximum(best_quality, quality), is_final | is_good
    return selected, is_final


def mask_usable_texts(texts: pl.Series, key_points: pa.Table) -> np.ndarray:
    """Whether each text is a plain statement that passes the checks for its row of KEY_POINTS. A null is not."""
    rows = pl.select(is_plain_statement(pl.lit(texts)).arg_true()).to_series().to_numpy()
    is_usable = np.zeros(len(texts), bool)
    if len(rows):
        is_usable[rows] = [fault is None for fault in find_faults(texts[rows].to_list(), key_points.take(rows))]
    return is_usable
