"""Train the `paper` preset's T5, and score it on SPACE at every validation, beside the released AceSum outputs.

    python -m benchmarks.learning_curve WORKSPACE DATA OUTPUT_DIRECTORY [SETTING=VALUE]...

The pairs come from the scores of WORKSPACE, a hotel workspace, which is only read. An interrupted run resumes from
the checkpoints in OUTPUT_DIRECTORY, which also gets the summaries of each validation.
"""

import argparse
import itertools
import json
import math
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from facetsum.config.settings import Settings, create_settings
from facetsum.controller.loading import load_controller
from facetsum.controller.scorer import Controller
from facetsum.controller.scoring import score_table
from facetsum.corpus.inputs import MARKERS
from facetsum.corpus.pairs import build_pairs, rank_inputs, write_pairs
from facetsum.evaluation.formatting import format_metrics_table
from facetsum.evaluation.metrics import evaluate
from facetsum.evaluation.references import GENERAL, SummaryKey, load_outputs, load_references
from facetsum.ingest.pipeline import read_reviews
from facetsum.modeling.seq2seq.generator import DecodingOptions, Generator
from facetsum.modeling.seq2seq.trainer import Trainer
from facetsum.summarizer.model import MAX_VALIDATION_PAIRS, PairFiles
from facetsum.workspace.checkpoints import open_checkpoints
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.storage import Storage


def write_pair_files(snapshot: Snapshot, settings: Settings, output_directory: Path) -> list[Path]:
    score_ids, names, paths = snapshot.require_scores(), list(snapshot.require_aspects()), []
    pair_count = math.ceil(settings.corpus.pairs / len(score_ids))
    for index, scores_id in enumerate(score_ids.values()):
        sentences = snapshot.workspace.read_table(f"{scores_id}/sentences.parquet")
        documents = snapshot.workspace.read_table(f"{scores_id}/documents.parquet")
        paths.append(output_directory / f"pairs-{index}.parquet")
        write_pairs(build_pairs(sentences, documents, names, settings.corpus, pair_count, settings.seed), paths[-1])
    return paths


def build_model_inputs(controller: Controller, references_path: Path, settings: Settings) -> dict[SummaryKey, str]:
    names, keys = controller.domain.names, list(load_references(references_path, controller.domain))
    queries = [(entity, range(len(names)) if aspect == GENERAL else [names.index(aspect)]) for entity, aspect in keys]
    ranked = rank_inputs(score_table(controller, read_reviews(references_path)), queries, names, settings.corpus)
    return {keys[index]: text for index, text in ranked.select("query", "input").rows()}


def write_summaries(trainer: Trainer, inputs: dict[SummaryKey, str], settings: Settings, path: Path) -> None:
    """Decode with the trainer's current weights, in the runtime that the product uses on this device."""
    decoding = DecodingOptions(
        settings.summaries.beams, settings.summaries.max_tokens, settings.summaries.no_repeat_ngram
    )
    with tempfile.TemporaryDirectory() as model_directory:
        trainer.save(Path(model_directory))
        generator = Generator(Path(model_directory), settings.training.max_input_tokens)
        summaries = generator.generate(list(inputs.values()), decoding)
    rows = [
        {"entity_id": entity_id, "aspect": aspect, "summary": summary}
        for (entity_id, aspect), summary in zip(inputs, summaries, strict=True)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def train_and_summarize(
    pair_paths: Sequence[Path], inputs: dict[SummaryKey, str], settings: Settings, output_directory: Path
) -> None:
    """Write `<pairs seen>.jsonl` at each validation."""
    files = [partial(path.open, "rb") for path in pair_paths]
    training_pairs = PairFiles(files, "train", settings.seed)
    validation_pairs = list(itertools.islice(PairFiles(files, "validation", settings.seed)(0), MAX_VALIDATION_PAIRS))
    trainer = Trainer(settings.training, MARKERS, settings.seed)

    def validate() -> float:
        step = int(next(iter(trainer.optimizer.state.values()))["step"])
        write_summaries(trainer, inputs, settings, output_directory / f"{step * settings.training.batch_size}.jsonl")
        loss = trainer.compute_mean_loss(validation_pairs)
        print(f"step {step}: validation loss {loss:.3f}, {training_pairs.count} training pairs", flush=True)
        return loss

    with open_checkpoints(Storage(output_directory), "summarizer") as checkpoints:
        trainer.fit(training_pairs, training_pairs.count, validate, checkpoints)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workspace")
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("settings", nargs="*")
    arguments = parser.parse_args()
    settings = create_settings("paper", dict(text.split("=", 1) for text in arguments.settings))
    snapshot, space_directory = Snapshot.read(arguments.workspace), arguments.data_directory / "space"
    controller = load_controller(snapshot.workspace, snapshot.require_controller())
    inputs = build_model_inputs(controller, space_directory / "test.json", settings)
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as pair_directory:
        pair_paths = write_pair_files(snapshot, settings, Path(pair_directory))
        train_and_summarize(pair_paths, inputs, settings, arguments.output_directory)

    paths = sorted(arguments.output_directory.glob("*.jsonl"), key=lambda path: int(path.stem))
    systems = {f"{path.stem} pairs": load_outputs(path)[path.stem] for path in paths}
    systems["AceSum (released)"] = load_outputs(space_directory / "published_outputs.jsonl", controller.domain)[
        "acesum"
    ]
    references = load_references(space_directory / "test.json", controller.domain)
    metrics = {name: evaluate(summaries, references) for name, summaries in systems.items()}
    for kind in ("aspect", GENERAL):
        print(format_metrics_table({name: values[kind] for name, values in metrics.items()}, f"{kind} summaries"))


if __name__ == "__main__":
    main()
