"""Measure what votes and calibration add to a model that `benchmarks.opinions_quality` trained on the data set NAME.

    python -m benchmarks.opinion_decoding DATA NAME WORKSPACE

For each number of votes, the calibration is fitted again on the model's validation set. Scores are on the test set.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import facetsum
from benchmarks.opinion_data import DATA_SETS, read_data_set
from facetsum.config.opinions import MIN_CONFIDENCE, OpinionSettings
from facetsum.opinions.calibration import Calibration
from facetsum.opinions.evaluation import extract_labelled
from facetsum.opinions.loading import load_extractor
from facetsum.opinions.scoring import Predictions, list_correctness, score_task
from facetsum.opinions.training import fit_calibration, split_validation_set
from facetsum.opinions.triples import LabelledSentence

_BIN_COUNT = 10


def compute_calibration_error(sentences: list[LabelledSentence], predictions: Predictions, task: str) -> float:
    """The mean absolute difference of confidence and accuracy over bins of equal width, in percent."""
    confidences = np.array([opinion.confidence for opinions in predictions for opinion in opinions], float)
    errors = confidences - list_correctness(sentences, predictions, task)
    sums, _ = np.histogram(confidences, _BIN_COUNT, (0, 1), weights=errors)
    return float(100 * np.abs(sums).sum() / len(confidences))


def compute_scores(
    sentences: list[LabelledSentence], candidates: Predictions, calibration: Calibration, task: str
) -> dict[str, float]:
    texts = [sentence.text for sentence in sentences]
    predictions = calibration.select_opinions(texts, candidates, MIN_CONFIDENCE)
    without_opinion = [row for sentence, row in zip(sentences, predictions, strict=True) if not sentence.opinions]
    return {
        "f1": score_task(sentences, predictions, task).f1,
        "without_opinion": len(without_opinion),
        "false_opinions": sum(map(bool, without_opinion)),
        "calibration_error": compute_calibration_error(
            sentences, calibration.select_opinions(texts, candidates, 0), task
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("name", choices=list(DATA_SETS))
    parser.add_argument("workspace")
    arguments = parser.parse_args()
    training_set, test_set = read_data_set(arguments.data_directory, arguments.name)
    defaults = OpinionSettings()
    _, validation_set = split_validation_set(training_set, defaults.validation_share, defaults.seed)
    pipeline = facetsum.load(arguments.workspace)
    extractor = load_extractor(pipeline.workspace, pipeline.snapshot.require_opinion_model())
    codec, task = extractor.codec, extractor.codec.form.task
    for vote_count in sorted({1, codec.vote_count}):
        extractor.codec = replace(codec, vote_count=vote_count, calibration=Calibration())
        fitted = fit_calibration(validation_set, extract_labelled(extractor, validation_set, min_confidence=0), task)
        start_time = time.perf_counter()
        candidates = extract_labelled(extractor, test_set, min_confidence=0)
        row = {"votes": vote_count, "sentences_per_second": len(test_set) / (time.perf_counter() - start_time)}
        for calibration in (Calibration(), fitted):
            scores = compute_scores(test_set, candidates, calibration, task)
            print(json.dumps(row | {"calibrated": calibration is fitted} | scores), flush=True)


if __name__ == "__main__":
    main()
