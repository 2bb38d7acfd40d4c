"""Score a hotel workspace against human labels: aspects, sentiment, and the aspect coverage of summaries.

python -m benchmarks.quality WORKSPACE DATA [dev|test]
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np

import facetsum
from facetsum.api import Pipeline
from facetsum.aspects.seeds import mask_seed_texts
from facetsum.controller.clause_scores import score_sentences
from facetsum.controller.loading import load_controller
from facetsum.evaluation.control import AspectJudge, control_shares
from facetsum.evaluation.formatting import format_metrics_table
from facetsum.evaluation.labels import compute_aspect_f1, load_hotel_labels, macro_f1, sentiment_scores
from facetsum.evaluation.references import Summaries, load_outputs, load_references
from facetsum.evaluation.workspace import index_summaries


def measure_sentence_labels(pipeline: Pipeline, data_directory: Path) -> dict[str, dict[str, float]]:
    labels = load_hotel_labels(data_directory / "absa/hotels/train.txt", data_directory / "absa/hotels/dev.txt")
    controller = load_controller(pipeline.workspace, pipeline.snapshot.require_controller())
    scores = score_sentences(controller, labels.texts)[0]
    aspect_order = [pipeline.domain.names.index(name) for name in labels.domain.names]
    detected, sentiment = scores.sentences[:, aspect_order] > 0, scores.sentiment[:, aspect_order]
    predictions = {
        "exact seeds": mask_seed_texts(labels.texts, labels.domain, False),
        "stemmed": mask_seed_texts(labels.texts, labels.domain),
        "facetsum": detected,
    }
    rows = {
        system: dict(zip(labels.domain.names, compute_aspect_f1(predicted, labels.aspects).tolist(), strict=True))
        | {"macro-F1": macro_f1(predicted, labels.aspects)}
        for system, predicted in predictions.items()
    }
    rows["facetsum"]["sentiment"] = sentiment_scores(sentiment, np.ones_like(detected), labels).overall
    rows["facetsum"]["sentiment, aspect found too"] = sentiment_scores(sentiment, detected, labels).overall
    return rows


def measure_judge_agreement(judge: AspectJudge, data_directory: Path) -> dict[str, float]:
    labels = load_hotel_labels(data_directory / "absa/hotels/dev.txt")
    predicted = judge.predict(labels.texts)
    is_exact_match = (predicted == labels.aspects).all(1)
    return {"macro-F1": macro_f1(predicted, labels.aspects), "exact match": 100 * is_exact_match.mean()}


def collect_summaries(pipeline: Pipeline, space_directory: Path, split: str) -> dict[str, Summaries]:
    split_file, aspect_pairs = space_directory / f"{split}.json", combinations(pipeline.domain.names, 2)
    systems = {
        "one aspect": index_summaries(pipeline.summarize(split_file)),
        "two aspects": index_summaries(
            row for pair in aspect_pairs for row in pipeline.summarize(split_file, aspects=pair)
        ),
        "human": {key: texts[0] for key, texts in load_references(split_file).items()},
    }
    published = load_outputs(space_directory / "published_outputs.jsonl") if split == "test" else {}
    return systems | {system: published[system] for system in ("acesum", "qt") if system in published}


def measure_control(summaries: Summaries, judge: AspectJudge) -> dict[str, float]:
    lenient_shares = control_shares(summaries, judge, lenient=True)
    return control_shares(summaries, judge) | {"exact, lenient": lenient_shares["exact"]}


def main(workspace: str, data_directory: Path, split: str = "test") -> None:
    pipeline = facetsum.load(workspace)
    judge = AspectJudge(load_hotel_labels(data_directory / "absa/hotels/train.txt"))
    systems = collect_summaries(pipeline, data_directory / "space", split)
    tables = {
        "sentences": measure_sentence_labels(pipeline, data_directory),
        "against human labels": {"judge": measure_judge_agreement(judge, data_directory)},
        "control": {system: measure_control(summaries, judge) for system, summaries in systems.items()},
    }
    print("\n\n".join(format_metrics_table(rows, heading) for heading, rows in tables.items()))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
