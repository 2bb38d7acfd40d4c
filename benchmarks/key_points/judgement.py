"""Severe complaints and polarity: on model-written sentences, on human labels of food reviews, and on real reviews."""

import ast
import random
import tomllib

import numpy as np
import polars as pl

from benchmarks.key_points.context import WRITTEN_DATA_DIRECTORY, BenchmarkContext, Results
from facetsum.evaluation.counts import compute_f1_scores
from facetsum.judgement.labels import KIND_POLARITIES, KINDS, SEVERE_KINDS
from facetsum.judgement.tables import judge_sentences
from facetsum.text.sentences import split_sentences

_REVIEWS_PER_SOURCE = 2_500
_ALERTS_PER_SOURCE = 40
_ACCEPTED_POLARITIES = {"positive": [1], "negative": [-1], "not-praise": [-1, 0], "not-criticism": [1, 0]}


def measure_severe_complaints(context: BenchmarkContext) -> Results:
    """A severe sentence is found if it raises any alert. `right kind` is the share that raises its own."""
    sentences = _judge_written_sentences(context, "severe.toml").with_columns(
        is_severe=pl.col("label").is_in(SEVERE_KINDS), has_alert=pl.col("alerts").list.len() > 0
    )
    for row in sentences.filter(pl.col("is_severe") != pl.col("has_alert")).iter_rows(named=True):
        context.print_detail(f"{row['label']}, got {row['alerts']}: {row['text']}")
    severe = sentences.filter("is_severe").with_columns(is_right=pl.col("alerts").list.contains(pl.col("label")))
    results: Results = {
        kind: {"sentences": len(rows), "recall": rows["has_alert"].mean(), "right kind": rows["is_right"].mean()}
        for (kind,), rows in severe.group_by("label", maintain_order=True)
    }
    scores = compute_f1_scores(int(severe["has_alert"].sum()), int(sentences["has_alert"].sum()), len(severe))
    return results | {"all, with look-alikes": {"sentences": len(sentences), **scores}}


def measure_polarity(context: BenchmarkContext) -> Results:
    sentences = _judge_written_sentences(context, "polarity.toml")
    is_correct = [
        polarity in _ACCEPTED_POLARITIES[label] for label, polarity in sentences.select("label", "polarity").iter_rows()
    ]
    sentences = sentences.with_columns(is_correct=pl.Series(is_correct))
    for row in sentences.filter(~pl.col("is_correct")).iter_rows(named=True):
        context.print_detail(f"{row['label']}, got {row['kinds']}: {row['text']}")
    groups = {name: rows for (name,), rows in sentences.group_by("group", maintain_order=True)} | {"all": sentences}
    return {name: {"sentences": len(rows), "accuracy": rows["is_correct"].mean()} for name, rows in groups.items()}


def measure_unseen_sentiment(context: BenchmarkContext) -> Results:
    """On the OATS food sentences whose opinions are all positive or all negative. No polarity counts as an error."""
    rows = []
    for line in (context.data_directory / "absa/oats/food_dev.txt").read_text("utf-8").splitlines():
        text, opinions = line.rsplit("####", 1)
        polarities = {opinion[2] for opinion in ast.literal_eval(opinions)}
        if polarities in ({"positive"}, {"negative"}):
            rows.append({"text": text, "expected": 1 if "positive" in polarities else -1})
    sentences = _add_judgements(context.filter_split(pl.DataFrame(rows), "text"))
    for row in sentences.filter(pl.col("polarity") != pl.col("expected")).iter_rows(named=True):
        context.print_detail(f"{row['expected']:+}, got {row['kinds']}: {row['text']}")
    results: Results = {}
    for name, sign in (("praise", 1), ("criticism", -1)):
        predicted = sentences.filter(expected=sign)["polarity"]
        results[name] = {
            "sentences": len(predicted),
            "recall": (predicted == sign).mean(),
            "opposite": (predicted == -sign).mean(),
        }
    return results | {"mean": {"recall": float(np.mean([row["recall"] for row in results.values()]))}}


def sample_alerts(context: BenchmarkContext) -> Results:
    """Print a random sample of the alerts in a random sample of real reviews. Reading it gives their precision."""
    results = {}
    for source in ("hotels", "products", "apps"):
        reviews = context.filter_split(context.read_real_reviews(source).collect())
        texts = reviews["text"].sample(min(_REVIEWS_PER_SOURCE, len(reviews)), seed=0).to_list()
        sentences = pl.DataFrame({"text": [sentence for review in split_sentences(texts) for sentence in review]})
        alerts = _add_judgements(sentences).filter(pl.col("alerts").list.len() > 0).select("alerts", "text").rows()
        for kinds, text in random.Random(0).sample(alerts, min(_ALERTS_PER_SOURCE, len(alerts))):
            print(f"{source}, {' and '.join(kinds)}: {text}")
        results[source] = {"reviews": len(texts), "sentences": len(sentences), "alerts": len(alerts)}
    return results


def _judge_written_sentences(context: BenchmarkContext, file_name: str) -> pl.DataFrame:
    """The file has a text of one sentence a line for each group and label. Lines alternate between dev and test."""
    rows = [
        {"group": group, "label": label, "text": text}
        for group, labels in tomllib.loads((WRITTEN_DATA_DIRECTORY / file_name).read_text("utf-8")).items()
        for label, lines in labels.items()
        for text in lines.splitlines()[int(context.split == "test") :: 2]
    ]
    return _add_judgements(pl.DataFrame(rows))


def _add_judgements(sentences: pl.DataFrame) -> pl.DataFrame:
    """Adds the `kinds` and `alerts` of the clauses of each `text`, and the `polarity` of its opinions together."""
    clauses = pl.DataFrame(judge_sentences(sentences["text"].to_list()).drop_columns("vector"))
    is_opinion = pl.col("kind").is_in([kind for kind, sign in zip(KINDS, KIND_POLARITIES, strict=True) if sign])
    judgements = clauses.group_by(index=pl.col("review_id").cast(pl.UInt32)).agg(
        kinds="kind",
        alerts=pl.col("alert").drop_nulls().unique(maintain_order=True),
        polarity=pl.col("sentiment").filter(is_opinion).sum().sign().cast(pl.Int8),
    )
    return sentences.with_row_index().join(judgements, on="index", maintain_order="left")
