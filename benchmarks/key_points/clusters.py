"""Pairwise F1 of the key points against the clusters of opinion phrases that people made."""

import numpy as np
import polars as pl

from benchmarks.key_points.context import BenchmarkContext, Results
from facetsum.evaluation.counts import compute_f1_scores
from facetsum.judgement.tables import judge_sentences
from facetsum.key_points.grouping import group_clauses


def measure_clusters(context: BenchmarkContext) -> Results:
    """Each phrase is a review, and is in its closest key point. A phrase that matches none is in no pair."""
    phrases = context.filter_split(pl.read_csv(context.data_directory / "key_points/hotel_clusters.csv"))
    scores = []
    for hotel in phrases.partition_by("entity_id"):
        clauses = judge_sentences((hotel["modifier"] + " " + hotel["aspect"]).to_list())
        matches = pl.DataFrame(group_clauses(clauses, context.controller, context.settings.key_points).matches)
        closest = matches.sort("similarity", descending=True, maintain_order=True).unique("review_id", keep="first")
        closest = closest.with_columns(gold=hotel["gold"].gather(closest["review_id"].cast(pl.Int64)))
        counts = (
            _count_pairs(closest, "key_point_id", "gold"),
            _count_pairs(closest, "key_point_id"),
            _count_pairs(hotel, "gold"),
        )
        scores.append(compute_f1_scores(*counts) | {"matched": len(closest) / len(hotel)})
    return {
        f"mean of {len(scores)} hotels": {name: float(np.mean([row[name] for row in scores])) for name in scores[0]}
    }


def _count_pairs(frame: pl.DataFrame, *columns: str) -> int:
    sizes = frame.group_by(columns).len()["len"].to_numpy().astype(np.int64)
    return int((sizes * (sizes - 1) // 2).sum())
