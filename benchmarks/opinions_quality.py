"""Train and score the opinion model on one public data set.

    python -m benchmarks.opinions_quality DATA NAME WORKSPACE [OPTION]... [SETTING=VALUE]...

DATA contains absa/. NAME is a key of DATA_SETS, or `key-points`, which trains on the key points of WORKSPACE and scores
against the hotel labels. That workspace must have the built-in `hotels` aspects.
"""

import argparse
import json
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from benchmarks.opinion_data import DATA_SETS, read_data_set
from facetsum import flows
from facetsum.api import Pipeline
from facetsum.config.opinions import PRESETS
from facetsum.evaluation.labels import map_hotel_category
from facetsum.opinions.examples import GENERAL_CATEGORY
from facetsum.opinions.training import split_validation_set
from facetsum.opinions.triples import LabelledSentence, Opinion, hash_sentence

HOLDOUT_SHARE = 0.3


def map_to_aspects(sentence: LabelledSentence) -> LabelledSentence:
    opinions = (
        replace(opinion, category=map_hotel_category(opinion.category or "") or GENERAL_CATEGORY)
        for opinion in sentence.opinions
    )
    return replace(sentence, opinions=tuple(opinions))


def write_sentences(sentences: list[LabelledSentence], path: Path) -> Path:
    def create_record(sentence: LabelledSentence) -> dict[str, Any]:
        opinions = [asdict(o) | ({} if o.start is None else {"from": o.start}) for o in sentence.opinions]
        return {"text": sentence.text, "review_id": sentence.review_id, "opinions": opinions}

    path.write_text("\n".join(json.dumps(create_record(sentence)) for sentence in sentences))
    return path


def label_new_sentences(
    pipeline: Pipeline, data_directory: Path, known: list[LabelledSentence], count: int
) -> list[LabelledSentence]:
    """`count` restaurant sentences of MAMS that are not in `known`, with the model's opinions as their labels."""
    known_hashes = {hash_sentence(sentence.text) for sentence in known}
    texts = [s.text for s in read_data_set(data_directory, "mams")[0] if hash_sentence(s.text) not in known_hashes]
    return [
        LabelledSentence(row["text"], tuple(Opinion(**opinion) for opinion in row["opinions"]))
        for row in pipeline.opinions(texts[:count])
    ]


def print_scores(pipeline: Pipeline, test_set: list[LabelledSentence], directory: Path) -> None:
    for row in pipeline.evaluate_opinions(write_sentences(test_set, directory / "test.jsonl")):
        print(json.dumps(row))
    rows = pipeline.opinions([sentence.text for sentence in test_set if not sentence.opinions])
    print(json.dumps({"without_opinion": len(rows), "false_opinions": sum(bool(row["opinions"]) for row in rows)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("name", choices=[*DATA_SETS, "key-points"])
    parser.add_argument("workspace")
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--preset", choices=list(PRESETS), default="fast")
    parser.add_argument("--holdout", action="store_true", help="Score on held-out training data, not on the test set.")
    parser.add_argument(
        "--self-training", type=int, metavar="N", help="Train and score again, with N further model-labelled sentences."
    )
    arguments = parser.parse_intermixed_args()
    settings = dict(text.split("=", 1) for text in arguments.settings)
    uses_key_points = arguments.name == "key-points"
    training_set, test_set = read_data_set(arguments.data_directory, "hotels" if uses_key_points else arguments.name)
    if arguments.holdout:
        training_set, test_set = split_validation_set(training_set, HOLDOUT_SHARE, seed=0)
        settings["validation_share"] = "0"
    if uses_key_points:
        test_set = list(map(map_to_aspects, test_set))

    def train_and_score(sentences: list[LabelledSentence]) -> Pipeline:
        with tempfile.TemporaryDirectory() as directory:
            files = [] if uses_key_points else [write_sentences(sentences, Path(directory, "train.jsonl"))]
            pipeline = flows.train_opinions(files, arguments.workspace, preset=arguments.preset, settings=settings)
            print_scores(pipeline, test_set, Path(directory))
        return pipeline

    teacher = train_and_score(training_set)
    if arguments.self_training:
        known = training_set + test_set
        train_and_score(
            training_set + label_new_sentences(teacher, arguments.data_directory, known, arguments.self_training)
        )


if __name__ == "__main__":
    main()
