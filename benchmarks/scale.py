"""Run the pipeline on a large corpus, with each stage's time and peak memory. Requires Linux; uses a GPU if present."""

import json
import multiprocessing
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import click
import torch

from benchmarks.synthetic_reviews import write_synthetic_reviews
from facetsum import flows
from facetsum.cli import options
from facetsum.cli.display import show_progress
from facetsum.config.base import SettingValue
from facetsum.config.settings import PRESETS, STAGES, Stage
from facetsum.evaluation.formatting import format_metrics_table, format_results
from facetsum.evaluation.workspace import evaluate_systems
from facetsum.flows import ingestion, stages, training
from facetsum.workspace.metadata import PairsMetadata

# The paper's pairs and decoding, with the default controller.
_PAPER_PAIR_SETTINGS = {name: value for name, value in PRESETS["paper"].items() if not name.startswith("controller.")}
_PAPER_PAIR_SETTINGS["corpus.max_words"] = 120  # at the published 100, these reviews yield just under 512,000 pairs
_GPU_SETTINGS = {"training.steps": 32_000, "training.learning_rate": 3e-4, "training.warmup_steps": 1000}
_CPU_SETTINGS = _GPU_SETTINGS | {"training.steps": 200, "training.batch_size": 2, "training.dropout": 0}

# The module and the name of the function that the pipeline flow calls for each stage.
_STAGE_FUNCTIONS: dict[Stage, tuple[ModuleType, str]] = {
    "ingest": (ingestion, ingestion.ingest.__name__),
    "train-controller": (training, training.train_controller.__name__),
    "score": (stages, stages.score_reviews.__name__),
    "key-points": (stages, stages.store_key_points.__name__),
    "build-corpus": (stages, stages.build_corpus.__name__),
    "train-summarizer": (training, training.train_summarizer.__name__),
    "summarize": (stages, stages.store_summaries.__name__),
    "report": (stages, stages.build_report.__name__),
}


@dataclass
class ResourceUsage:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_gigabytes: float = 0.0


class StageProfiler:
    """Persists its measurements in `path`, so that a resumed run adds to them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        stored = json.loads(path.read_text()) if path.exists() else {}
        self.usage = {stage: ResourceUsage(**fields) for stage, fields in stored.items()}

    def to_dict(self) -> dict[str, dict[str, float]]:
        return {stage: asdict(usage) for stage, usage in self.usage.items()}

    @contextmanager
    def measure_stage(self, stage: str) -> Iterator[None]:
        Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM, the peak resident memory
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        try:
            yield
        finally:
            peak_bytes = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
            usage = self.usage.setdefault(stage, ResourceUsage())
            usage.seconds += time.perf_counter() - start_time
            usage.cpu_seconds += time.process_time() - start_cpu_time
            usage.peak_gigabytes = max(usage.peak_gigabytes, peak_bytes / 1e9)
            self.path.write_text(json.dumps(self.to_dict(), indent=1))

    @contextmanager
    def instrument_stages(self) -> Iterator[None]:
        with ExitStack() as patches:
            for stage, (module, name) in _STAGE_FUNCTIONS.items():
                patches.enter_context(patch.object(module, name, self.measure_stage(stage)(getattr(module, name))))
            yield


def run_with_paper_pairs(
    source: Path,
    workspace: Path,
    overrides: dict[str, SettingValue],
    until: Stage,
    references: str | None,
    profiler: StageProfiler,
) -> None:
    """Train on the paper's pairs, then run the remaining stages with extractive summaries."""
    settings = _PAPER_PAIR_SETTINGS | (_GPU_SETTINGS if torch.cuda.is_available() else _CPU_SETTINGS) | overrides
    training_until: Stage = until if STAGES.index(until) < STAGES.index("train-summarizer") else "train-summarizer"
    pipeline = flows.run(source, "hotels", workspace, settings=settings, until=training_until)
    pair_ids = pipeline.state.pairs.values()
    click.echo(f"{sum(PairsMetadata.read(pipeline.workspace, pair_id).pairs for pair_id in pair_ids):,} pairs")
    if references and pipeline.state.summarizer:
        with profiler.measure_stage("evaluate"):
            click.echo(format_results(evaluate_systems(references, pipeline.snapshot)))
    if until != training_until:
        flows.run(None, "hotels", workspace, preset=None, settings={"summaries.method": "extractive"}, until=until)


@click.command(help=__doc__)
@click.argument("hotels", type=click.Path(exists=True, path_type=Path))
@click.argument("directory", type=click.Path(path_type=Path))
@click.option("--reviews", "review_count", default=0, help="Generate this many reviews from HOTELS.")
@click.option("--largest", "largest_entity_size", default=0, help="Add one entity with this many reviews.")
@click.option("--singles", "singleton_count", default=0, help="Add this many entities with one review each.")
@click.option("--paper-pairs", is_flag=True, help="Train on the paper's pairs. The stored summaries are extractive.")
@click.option("--references", help="With --paper-pairs, evaluate that model against this file.")
@click.option("--until", type=click.Choice(STAGES), default="report")
@options.settings_option
def main(
    hotels: Path,
    directory: Path,
    review_count: int,
    largest_entity_size: int,
    singleton_count: int,
    paper_pairs: bool,
    references: str | None,
    until: Stage,
    settings: dict[str, SettingValue],
) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    sizes = (review_count, largest_entity_size, singleton_count)
    source = directory / "reviews" if any(sizes) else hotels
    if not source.exists():  # in a separate process, so that its memory is not measured
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_synthetic_reviews, (hotels, source, *sizes))
    profiler, workspace = StageProfiler(directory / "stages.json"), directory / "workspace"
    with profiler.instrument_stages(), show_progress():
        if paper_pairs:
            run_with_paper_pairs(source, workspace, settings, until, references, profiler)
        else:
            flows.run(source, "hotels", workspace, settings=settings, until=until)
    click.echo(format_metrics_table(profiler.to_dict(), "stage"))


if __name__ == "__main__":
    main()
