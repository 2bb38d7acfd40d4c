"""Append known complaints to real five-star reviews, and score the key points that should report them."""

import random
import tomllib
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.key_points.context import WRITTEN_DATA_DIRECTORY, BenchmarkContext, Results
from facetsum.evaluation.counts import compute_f1_scores
from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import read_reviews
from facetsum.judgement.tables import judge_reviews
from facetsum.key_points.grouping import group_clauses

REVIEW_COUNT = 150
MAX_RANK = 15  # among the negative key points


def measure_planted_complaints(context: BenchmarkContext) -> Results:
    """Each complaint is scored by the key point with the best F1. `opposites` counts those among its reviews."""
    scenarios = tomllib.loads((WRITTEN_DATA_DIRECTORY / f"planted-{context.split}.toml").read_text("utf-8"))
    results = {}
    for source, scenario in scenarios.items():
        reviews, planted = _plant_sentences(_read_five_star_texts(context, source, scenario["entity_id"]), scenario)
        rows = group_clauses(judge_reviews(reviews), context.controller, context.settings.key_points).to_rows()
        negative = [row for row in rows if row["polarity"] == "negative"][:MAX_RANK]
        for name, complaint in scenario["complaints"].items():
            expected = {planted[sentence] for sentence in complaint["sentences"]}
            candidates = [(_score_key_point(row, expected), row) for row in negative]
            empty: dict[str, Any] = {"review_ids": [], "text": ""}
            scores, best = max(
                [(_score_key_point(empty, expected), empty), *candidates], key=lambda pair: pair[0]["f1"]
            )
            found = set(best["review_ids"])
            results[f"{source}: {name}"] = {
                "planted": len(expected),
                "support": len(found),
                **scores,
                "opposites": sum(planted[sentence] in found for sentence in complaint["opposites"]),
                "key point": best["text"][:60],
            }
            for sentence in complaint["sentences"]:
                if planted[sentence] not in found:
                    context.print_detail(f"{name}, missed: {sentence}")
    scored = list(results.values())
    return results | {
        "mean": {name: float(np.mean([row[name] for row in scored])) for name in ("precision", "recall", "f1")},
        "minimum": {"f1": min(row["f1"] for row in scored)},
        "total": {name: sum(row[name] for row in scored) for name in ("planted", "support", "opposites")},
    }


def _score_key_point(key_point: dict[str, Any], expected: set[str]) -> dict[str, float]:
    return compute_f1_scores(len(expected & set(key_point["review_ids"])), len(key_point["review_ids"]), len(expected))


def _read_five_star_texts(context: BenchmarkContext, source: str, entity_id: str) -> list[str]:
    """REVIEW_COUNT distinct texts that ingest accepts, in a fixed random order."""
    reviews = context.read_real_reviews(source).filter(entity_id=entity_id, rating=5).select("text").collect()
    texts = sorted(set(read_reviews(reviews, Columns(text="text"))["text"].to_pylist()))
    return random.Random(0).sample(texts, REVIEW_COUNT)


def _plant_sentences(texts: list[str], scenario: dict[str, Any]) -> tuple[pa.Table, dict[str, str]]:
    """The REVIEWS, and the `review_id` that each planted sentence was appended to. No review gets two."""
    sentences = [text for row in scenario["complaints"].values() for text in (*row["sentences"], *row["opposites"])]
    texts = list(texts)
    for index, sentence in enumerate(sentences):
        texts[index] += f" {sentence}" if texts[index].endswith((".", "!", "?")) else f". {sentence}"
    frame = pl.DataFrame({"review_id": list(map(str, range(len(texts)))), "text": texts})
    reviews = read_reviews(frame, Columns(text="text", review_id="review_id"))
    return reviews, {sentence: str(index) for index, sentence in enumerate(sentences)}
