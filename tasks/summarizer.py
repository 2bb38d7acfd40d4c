"""Train, import and compare summarizers. Models are imported only if an artifact must be built."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from facetsum.config.settings import Settings
from facetsum.errors import ModelError, WorkspaceError
from facetsum.io.files import compute_file_digest
from facetsum.modeling.revisions import resolve_revision
from facetsum.progress import create_progress
from facetsum.summarizer.config_file import CONFIG_FILENAME
from facetsum.tasks.base import stage_task
from facetsum.workspace.checkpoints import open_checkpoints
from facetsum.workspace.models import get_model_directory
from facetsum.workspace.snapshot import KEY_POINTS_FILE
from facetsum.workspace.store import MANIFEST_FILE, Workspace


@dataclass(frozen=True)
class PairShard:
    """A `pairs` artifact, of this workspace or of another."""

    workspace_url: str
    artifact_id: str

    def open_file(self) -> IO[bytes]:
        return Workspace(self.workspace_url).open_file(f"{self.artifact_id}/pairs.parquet")


@stage_task
def train_summarizer(*, workspace_url: str, shards: list[PairShard], settings: Settings) -> str:
    workspace = Workspace(workspace_url)
    inputs = {
        "pairs": [shard.artifact_id for shard in shards],
        "settings": settings.select_invalidating("summarizer"),
        "revision": resolve_revision(settings.training.model),
    }

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.modeling.seq2seq.processes import run_training
        from facetsum.summarizer import model

        openers = [shard.open_file for shard in shards]
        job = partial(model.train_summarizer, openers, settings, checkpoints, output_directory)
        return dict(run_training(job, create_progress("train T5")))

    with open_checkpoints(workspace, workspace.compute_artifact_id("summarizer", inputs)) as checkpoints:
        return workspace.get_or_build_artifact("summarizer", inputs, build)


@stage_task
def import_summarizer(*, workspace_url: str, source_url: str) -> str | None:
    """Copy a summarizer from its directory or from another workspace, so that this workspace is self-contained.

    The result is None if the other workspace uses the shipped writer.
    """
    workspace, source = Workspace(workspace_url), Workspace(source_url)
    if (source_state := source.read_state()).list_artifacts():
        if source_state.summarizer:
            source.copy_artifact(source_state.summarizer, workspace)
        elif source_state.settings.get("summaries.method") == "extractive" or not source_state.summaries:
            raise WorkspaceError(f"{source_url} has no trained summarizer.")
        return source_state.summarizer

    if source.read_bytes(CONFIG_FILENAME) is None:
        raise ModelError(f"{source_url} is not a facetsum summarizer: it has no {CONFIG_FILENAME}.")
    names = sorted({Path(path).name for path in source.filesystem.find(source.root, maxdepth=1)} - {MANIFEST_FILE})

    def build(output_directory: Path) -> dict[str, Any]:
        for name in names:
            source.filesystem.get_file(source.get_path(name), str(output_directory / name))
        return {}

    inputs = {"files": {name: compute_file_digest(source.get_url(name)) for name in names}}
    return workspace.get_or_build_artifact("summarizer", inputs, build)


@stage_task
def compare_summarizers(
    *,
    workspace_url: str,
    shards: list[PairShard],
    key_points_id: str | None,
    summarizer_ids: dict[str, str | None],
    settings: Settings,
) -> str:
    """Measure each named summarizer on the same validation pairs and key points. None is the shipped writer."""
    workspace = Workspace(workspace_url)

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.summarizer import model
        from facetsum.summarizer.writing import Writer

        openers = [shard.open_file for shard in shards]
        directories = {
            name: get_model_directory(workspace, artifact_id) if artifact_id else None
            for name, artifact_id in summarizer_ids.items()
        }
        comparison = model.compare_summarizers(openers, directories, settings.training)
        if key_points_id and comparison["losses"]:
            key_points = workspace.read_table(f"{key_points_id}/{KEY_POINTS_FILE}")
            comparison["accepted"] = {
                name: Writer(directory, settings.summaries).count_accepted_sentences(key_points)
                for name, directory in directories.items()
            }
        return comparison

    inputs = {"models": summarizer_ids, "pairs": [shard.artifact_id for shard in shards], "key_points": key_points_id}
    return workspace.get_or_build_artifact("validation", inputs, build)
