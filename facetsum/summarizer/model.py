"""The shipped writer, and trained summarizers: a T5 directory, with the corpus settings that define its input."""

import itertools
import json
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from facetsum.config.corpus import CorpusSettings
from facetsum.config.settings import Settings
from facetsum.config.training import DEFAULT_MAX_INPUT_TOKENS, DEFAULT_MODEL, TrainingSettings
from facetsum.corpus.inputs import MARKERS
from facetsum.errors import ModelError
from facetsum.modeling.seq2seq.batches import Pair
from facetsum.modeling.seq2seq.checkpoints import CheckpointStore
from facetsum.progress import Progress
from facetsum.summarizer.config_file import CONFIG_FILENAME, decode_config
from facetsum.workspace.migrations import FORMAT_VERSION

ADAPTER_PATH = Path(__file__).with_name("weights") / "writer.safetensors"  # README.md beside it is its model card
MAX_VALIDATION_PAIRS, MAX_COMPARISON_PAIRS = 240, 2000
_SHUFFLE_BUFFER_ROW_GROUPS = 16

FileOpener = Callable[[], IO[bytes]]


def load_corpus_settings(directory: Path) -> CorpusSettings:
    return CorpusSettings().override(_read_config(directory)["corpus"])


def read_max_input_tokens(directory: Path | None) -> int:
    """The length to which training truncated the inputs. The shipped writer and format 1 do not record it."""
    return int((_read_config(directory) if directory else {}).get("max_input_tokens", DEFAULT_MAX_INPUT_TOKENS))


def resolve_writer_directory(directory: Path | None) -> Path:
    """`directory`, or the shipped writer's if that is None or holds a model that cannot read today's inputs."""
    from facetsum.modeling.adapters import get_or_create_merged_model

    if directory is None or _read_config(directory).get("is_obsolete"):
        return get_or_create_merged_model(DEFAULT_MODEL, ADAPTER_PATH)
    return directory


def _read_config(directory: Path) -> dict[str, Any]:
    if not (directory / CONFIG_FILENAME).is_file():
        raise ModelError(f"{directory} is not a facetsum summarizer: it has no {CONFIG_FILENAME}.")
    return decode_config((directory / CONFIG_FILENAME).read_bytes(), str(directory))


class PairFiles:
    """Streams the pairs of one split, holding a few row groups in memory at a time."""

    def __init__(self, files: Sequence[FileOpener], split: str, seed: int) -> None:
        self.split, self.seed = split, seed
        self.row_groups: list[tuple[FileOpener, int]] = []
        self.count = 0
        for opener in files:
            with opener() as file:
                parquet = pq.ParquetFile(file)
                self.row_groups += [(opener, group) for group in range(parquet.num_row_groups)]
                self.count += len(parquet.read(["split"]).filter(pc.field("split") == split))

    def __call__(self, epoch: int) -> Iterator[Pair]:
        rng = random.Random(f"{self.seed} {epoch}")
        row_groups = rng.sample(self.row_groups, len(self.row_groups))
        for start in range(0, len(row_groups), _SHUFFLE_BUFFER_ROW_GROUPS):
            pairs: list[Pair] = []
            for opener, group in row_groups[start : start + _SHUFFLE_BUFFER_ROW_GROUPS]:
                with opener() as file:
                    table = pq.ParquetFile(file).read_row_group(group, ["split", "input", "target"])
                table = table.filter(pc.field("split") == self.split)
                pairs += zip(table["input"].to_pylist(), table["target"].to_pylist(), strict=True)
            rng.shuffle(pairs)
            yield from pairs


def train_summarizer(
    files: Sequence[FileOpener],
    settings: Settings,
    checkpoints: CheckpointStore,
    output_directory: Path,
    progress: Progress,
) -> dict[str, Any]:
    """Fine-tune on PAIRS files, write the model into `output_directory`, and return the record of the run."""
    from facetsum.modeling.seq2seq.trainer import Trainer  # slow to import, and reading a model does not need it

    corpus, training, seed = settings.corpus, settings.training, settings.seed
    if settings.fine_tunes_shipped_writer:
        training = training.override({"model": str(resolve_writer_directory(None))})
    training_pairs = PairFiles(files, "train", seed)
    validation_pairs = list(itertools.islice(PairFiles(files, "validation", seed)(0), MAX_VALIDATION_PAIRS))
    trainer = Trainer(training, MARKERS if corpus.target == "review" else (), seed)
    validate = (lambda: trainer.compute_mean_loss(validation_pairs)) if validation_pairs else None
    record = trainer.fit(training_pairs, training_pairs.count, validate, checkpoints, progress)
    if trainer.is_main_process:
        trainer.save(output_directory)
        config = {
            "format": FORMAT_VERSION,
            "corpus": corpus.to_flat_dict(),
            "max_input_tokens": training.max_input_tokens,
        }
        (output_directory / CONFIG_FILENAME).write_text(json.dumps(config, indent=1))
    return record


def compare_summarizers(
    files: Sequence[FileOpener], models: dict[str, Path | None], settings: TrainingSettings
) -> dict[str, Any]:
    """The number of validation `pairs` used, and each model's loss on them as `losses`. None is the shipped writer."""
    from facetsum.modeling.seq2seq.trainer import Trainer

    validation_pairs = list(itertools.islice(PairFiles(files, "validation", 0)(0), MAX_COMPARISON_PAIRS))
    losses = {
        name: Trainer(settings.override({"model": str(resolve_writer_directory(directory))})).compute_mean_loss(
            validation_pairs
        )
        for name, directory in models.items()
        if validation_pairs
    }
    return {"pairs": len(validation_pairs), "losses": losses}
