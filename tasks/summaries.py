"""Write summaries: of a shard for the workspace, or of one entity on request."""

import dataclasses
import itertools
import json
import uuid
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.config.settings import Settings
from facetsum.key_points.background import BACKGROUND_FILE, compute_background, read_background
from facetsum.key_points.lookup import CLAUSES_FILE
from facetsum.report.plain_text import format_summaries
from facetsum.summarizer.lookup import iter_summary_tables
from facetsum.summarizer.output_cache import read_output_cache
from facetsum.summarizer.stored_answers import collect_answers, resolve_attempt
from facetsum.tasks.base import stage_task
from facetsum.workspace.incremental import EntityPlan
from facetsum.workspace.kinds import ALGORITHM_VERSIONS, compute_fingerprint
from facetsum.workspace.schemas import REVIEW_KEY
from facetsum.workspace.snapshot import KEY_POINTS_FILE, Snapshot
from facetsum.workspace.store import Workspace

QUERY_TEXT_FILE, QUERY_JSON_FILE = "summaries.txt", "summaries.json"
_QUERY_QUOTE_COUNT = 3
# These change the summaries, and not T5's output for a given input.
_SELECTION_INPUTS = "controller", "scores_version", "background"
# For given _SELECTION_INPUTS, the other columns of SENTENCES are functions of these.
_SENTENCE_IDENTITY_COLUMNS = [*REVIEW_KEY, "position", "is_copy", "text"]


@stage_task
def build_background(
    *, workspace_url: str, key_point_ids: list[str], controller_id: str, previous_id: str | None
) -> str:
    """`previous_id` is kept for as long as the models are, so that a refresh leaves unchanged entities' summaries."""
    workspace = Workspace(workspace_url)
    inputs = {"key_points": key_point_ids, "controller": controller_id, "clause_model": ALGORITHM_VERSIONS["clauses"]}
    if previous_id and workspace.find_compatible_artifacts([previous_id], inputs, "key_points"):
        return previous_id

    def build(output_directory: Path) -> dict[str, Any]:
        pq.write_table(background := compute_background(workspace, key_point_ids), output_directory / BACKGROUND_FILE)
        return {"claims": len(background)}

    return workspace.get_or_build_artifact("background", inputs, build)


@stage_task
def summarize_shard(
    *,
    workspace_url: str,
    scores_id: str,
    clauses_id: str,
    key_points_id: str,
    controller_id: str,
    background_id: str | None,
    summarizer_id: str | None,
    settings: Settings,
    previous_ids: list[str],
) -> str:
    """An unchanged entity keeps its summaries and written key points from one of the artifacts `previous_ids`."""
    workspace = Workspace(workspace_url)
    inputs = {
        "shard": {"scores": scores_id, "key_points": key_points_id},
        "controller": controller_id,
        "scores_version": ALGORITHM_VERSIONS["scores"],  # named because reuse ignores `shard`
        "background": background_id,
        "model": summarizer_id,
        "method": settings.summaries.method,
        "settings": settings.select_invalidating("groups", "summaries"),
    }
    if uses_language_model := settings.summaries.uses_language_model:
        inputs, previous_ids = resolve_attempt(workspace, inputs, previous_ids)

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.summarizer.loading import attach_language_model, load_summarizer
        from facetsum.summarizer.stored import SummaryInputFiles, write_summaries

        sentences_file, key_points_file = f"{scores_id}/sentences.parquet", f"{key_points_id}/{KEY_POINTS_FILE}"
        input_tables = itertools.chain(
            workspace.iter_row_groups(sentences_file, _SENTENCE_IDENTITY_COLUMNS),
            workspace.iter_row_groups(key_points_file),  # every column, since a theme can change the evidence alone
        )
        same_writer_ids = workspace.find_compatible_artifacts(previous_ids, inputs, "shard", *_SELECTION_INPUTS)
        reusable_ids = [
            artifact_id
            for artifact_id in same_writer_ids
            if all(workspace.read_manifest(artifact_id).inputs.get(name) == inputs[name] for name in _SELECTION_INPUTS)
        ]
        plan = EntityPlan(workspace, reusable_ids, input_tables)
        summarizer = dataclasses.replace(
            load_summarizer(workspace, controller_id, summarizer_id, settings.summaries),
            background=read_background(workspace, background_id),
            output_cache=read_output_cache(workspace, same_writer_ids),
        )
        if uses_language_model:
            summarizer = attach_language_model(summarizer, settings.summaries, collect_answers(workspace, previous_ids))
        files = SummaryInputFiles(sentences_file, key_points_file, f"{clauses_id}/{CLAUSES_FILE}")
        return write_summaries(summarizer, workspace, files, plan, output_directory)

    return workspace.get_or_build_artifact("summaries", inputs, build)


@stage_task
def query_summaries(
    *, workspace_url: str, entity_id: str, aspects: list[str], sentiment: str | None, length: str
) -> str:
    """Store one entity's summaries as an artifact that is never current, so `clean` deletes it."""
    snapshot = Snapshot.read(workspace_url)

    def build(output_directory: Path) -> dict[str, Any]:
        tables = iter_summary_tables(
            snapshot, entities=[entity_id], aspects=aspects, sentiment=sentiment, length=length
        )
        rows = pa.concat_tables(tables).to_pylist()
        (output_directory / QUERY_TEXT_FILE).write_text(format_summaries(rows, _QUERY_QUOTE_COUNT), encoding="utf-8")
        (output_directory / QUERY_JSON_FILE).write_text(json.dumps(rows, indent=1))
        return {}

    inputs = {
        "query": {"entity": entity_id, "aspects": aspects, "sentiment": sentiment, "length": length},
        "scores": snapshot.require_scores(),
        # A query computes whatever is not stored, so any setting, theme or algorithm may affect it.
        "state": compute_fingerprint([snapshot.state.model_dump(), ALGORITHM_VERSIONS]),
    }
    if snapshot.settings.summaries.uses_language_model:
        inputs["attempt"] = uuid.uuid4().hex  # an earlier result may have fallen back after a failed request
    return snapshot.workspace.get_or_build_artifact("query", inputs, build)
