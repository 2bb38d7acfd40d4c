"""Train the opinion model, and extract shards with it. Models are imported only if an artifact must be built."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from facetsum.config.opinions import OpinionSettings
from facetsum.modeling.revisions import resolve_revision
from facetsum.opinions import shards
from facetsum.opinions.readers import read_labelled_sentences
from facetsum.progress import create_progress
from facetsum.tasks.base import stage_task
from facetsum.workspace.checkpoints import open_checkpoints
from facetsum.workspace.kinds import compute_fingerprint
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.store import Workspace

_BATCH_REVIEWS = 512


@stage_task
def train_opinion_model(*, workspace_url: str, files: list[str], settings: OpinionSettings) -> str:
    """With no `files`, the examples come from the workspace's published key points."""
    workspace = Workspace(workspace_url)
    if files:
        sentences = read_labelled_sentences(files, logs_warnings=False)  # `flows.train_opinions` has logged them
    else:
        from facetsum.opinions.examples import create_examples

        sentences = create_examples(Snapshot.read(workspace), settings.examples, settings.seed)
    inputs = {
        "labelled": compute_fingerprint(list(map(asdict, sentences))),
        "settings": settings.select_invalidating("opinion-model"),
        "revision": resolve_revision(settings.training.model),
    }

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.modeling.seq2seq.processes import run_training
        from facetsum.opinions.training import train_extractor

        job = partial(train_extractor, sentences, settings, output_directory, checkpoints)
        return dict(run_training(job, create_progress("train opinions")))

    with open_checkpoints(workspace, workspace.compute_artifact_id("opinion-model", inputs)) as checkpoints:
        return workspace.get_or_build_artifact("opinion-model", inputs, build)


@stage_task
def extract_shard(*, workspace_url: str, reviews_id: str, shard: str, model_id: str, previous_ids: list[str]) -> str:
    """Sentences that the same model processed for one of the artifacts `previous_ids` are not processed again."""
    workspace = Workspace(workspace_url)
    inputs = {"reviews": ReviewsMetadata.read(workspace, reviews_id).shards[shard], "model": model_id}

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.opinions.loading import load_extractor

        extractor = load_extractor(workspace, model_id)
        cached: shards.OpinionCache = {}
        reusable_ids = [] if extractor.codec.uses_context else previous_ids  # stored rows do not have their context
        for artifact_id in workspace.find_compatible_artifacts(reusable_ids, inputs, "reviews"):
            file_names = shards.OPINIONS_FILE, shards.SENTENCE_HASHES_FILE
            cached |= shards.build_opinion_cache(
                *(workspace.read_table(f"{artifact_id}/{name}") for name in file_names)
            )
        with workspace.open_file(f"{reviews_id}/{shard}") as file:
            batches = pq.ParquetFile(file).iter_batches(_BATCH_REVIEWS, columns=shards.REVIEW_COLUMNS)
            return {"new_sentences": shards.write_opinions(extractor, batches, cached, output_directory)}

    return workspace.get_or_build_artifact("opinions", inputs, build)
