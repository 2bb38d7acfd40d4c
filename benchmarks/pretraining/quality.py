"""Fit the logistic regressions that estimate whether a span, or the writer's sentence, is a useful statement.

Usage: python -m benchmarks.pretraining.quality WORK_DIRECTORY/sentences.parquet
"""

import base64
import json
import sys

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.pretraining.examples import hash_sentence, read_fields
from benchmarks.pretraining.groups import parse_quote
from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.key_points.spans import format_as_sentence
from facetsum.summarizer.quality import WEIGHTS_PATH, compute_features, judge_texts
from facetsum.workspace import schemas

L2_PENALTY, VECTOR_L2_PENALTY, NEWTON_STEP_COUNT, FOLD_COUNT = 0.1, 1.0, 20, 5


def read_grades(sentences: list[str], origin: str) -> tuple[pl.Series, pa.Table, np.ndarray]:
    """Each graded text of `origin`, its row of KEY_POINTS, and whether it is useful.

    A line has the grade, any generated text, and the key point's support, vector and evidence. A graded quote has a +.
    """
    texts, candidates, rows, labels = {hash_sentence(text): text for text in sentences}, [], [], []
    for grade, generated, support, vector, evidence in read_fields("grades.tsv", "\t"):
        if bool(generated) == (origin == "generated"):
            quotes = {reference: parse_quote(reference, texts) for reference in evidence.split()}
            spans = [quote["text"][quote["start"] : quote["end"]] for key, quote in quotes.items() if key[0] == "+"]
            candidates.append(generated or spans[0])
            rows.append({"support": int(support), "evidence": [*quotes.values()], "vector": base64.b64decode(vector)})
            labels.append(grade == "u")
    formatted = pl.select(format_as_sentence(pl.lit(pl.Series(candidates)))).to_series()
    return formatted, pa.Table.from_pylist(rows, schemas.KEY_POINTS), np.array(labels)


def fit_weights(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The last columns of `features` are the text's vector."""
    weights, penalties = np.zeros(features.shape[1]), np.full(features.shape[1], L2_PENALTY)
    penalties[-VECTOR_WIDTH:] = VECTOR_L2_PENALTY
    for _ in range(NEWTON_STEP_COUNT):
        predicted = 1 / (1 + np.exp(-features @ weights))
        hessian = features.T * (predicted * (1 - predicted)) @ features + np.diag(penalties)
        weights -= np.linalg.solve(hessian, features.T @ (predicted - labels) + penalties * weights)
    return weights


def fit_quality_model(sentences: list[str], origin: str) -> dict[str, float]:
    texts, key_points, labels = read_grades(sentences, origin)
    judged = judge_texts(texts)
    rows, frame = judged.clauses.sentence_indices, compute_features(judged, key_points)
    features, labels, folds = frame.to_numpy(), labels[rows], rows % FOLD_COUNT
    logits = np.empty(len(labels))
    for fold in range(FOLD_COUNT):
        logits[folds == fold] = features[folds == fold] @ fit_weights(features[folds != fold], labels[folds != fold])
    print(f"{origin}: {len(labels)} texts; cross-validated AUC {(logits[labels, None] > logits[~labels]).mean():.3f}")
    for probability in (0.5, 0.6, 0.7, 0.75, 0.8):
        selected = labels[logits >= np.log(probability / (1 - probability))]
        print(f"  from {probability}: {len(selected)} texts, {selected.mean():.0%} useful")
    return dict(zip(frame.columns, fit_weights(features, labels).round(3).tolist(), strict=True))


def main() -> None:
    sentences = pl.read_parquet(sys.argv[1])["text"].to_list()
    weights = {origin: fit_quality_model(sentences, origin) for origin in ("quoted", "generated")}
    WEIGHTS_PATH.write_text(json.dumps(weights, indent=1) + "\n")


if __name__ == "__main__":
    main()
