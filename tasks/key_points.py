"""Judge a shard's clauses, group them into key points, give those their shared ids, and apply the themes."""

from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.config.settings import Settings
from facetsum.key_points.identifiers import IdAssigner, replace_ids
from facetsum.key_points.lookup import CLAUSES_FILE, read_identities
from facetsum.key_points.tables import KeyPointTables, write_entity_table
from facetsum.tasks.base import stage_task
from facetsum.workspace import schemas
from facetsum.workspace.diff import find_previous_artifacts
from facetsum.workspace.incremental import EntityPlan, PreviousRows
from facetsum.workspace.kinds import compute_fingerprint
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.snapshot import KEY_POINTS_FILE, MATCHES_FILE
from facetsum.workspace.state import Themes
from facetsum.workspace.store import Workspace

_CLAUSES_PER_ROW_GROUP = 16_384


@stage_task
def judge_shard(*, workspace_url: str, reviews_id: str, shard: str, previous_ids: list[str]) -> str:
    """Reviews that are in one of the artifacts `previous_ids` are not judged again."""
    workspace = Workspace(workspace_url)
    inputs = {"reviews": ReviewsMetadata.read(workspace, reviews_id).shards[shard]}

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.judgement.reuse import judge_changed_reviews
        from facetsum.judgement.tables import REVIEW_COLUMNS

        reusable_ids = workspace.find_compatible_artifacts(previous_ids, inputs, "reviews")
        known = PreviousRows(workspace, reusable_ids, CLAUSES_FILE, schemas.CLAUSES)
        counts = {"clauses": 0, "judged_reviews": 0}
        with pq.ParquetWriter(
            output_directory / CLAUSES_FILE,
            schemas.CLAUSES,
            use_dictionary=[name for name in schemas.CLAUSES.names if name not in ("text", "vector")],
            write_statistics=["entity_id"],
        ) as writer:
            for reviews in workspace.iter_row_groups(f"{reviews_id}/{shard}", REVIEW_COLUMNS):
                clauses, judged_count = judge_changed_reviews(reviews, known.read_through(reviews))
                writer.write_table(clauses, _CLAUSES_PER_ROW_GROUP)
                counts["clauses"] += len(clauses)
                counts["judged_reviews"] += judged_count
        return counts

    return workspace.get_or_build_artifact("clauses", inputs, build)


@stage_task
def group_shard(
    *, workspace_url: str, clauses_id: str, controller_id: str, settings: Settings, previous_ids: list[str]
) -> str:
    """An unchanged entity keeps its groups from one of the artifacts `previous_ids`."""
    workspace = Workspace(workspace_url)
    inputs = {"clauses": clauses_id, "controller": controller_id, "settings": settings.select_invalidating("groups")}

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.controller.loading import load_controller
        from facetsum.key_points.grouping import group_clauses

        clauses_file, controller = f"{clauses_id}/{CLAUSES_FILE}", load_controller(workspace, controller_id)
        reusable_ids = workspace.find_compatible_artifacts(previous_ids, inputs, "clauses")
        # Every column is compared, because another clause model gives the same texts other vectors.
        plan = EntityPlan(workspace, reusable_ids, workspace.iter_row_groups(clauses_file))
        parts = [
            group_clauses(_read_contiguous(workspace, clauses_file, entities), controller, settings.key_points)
            for entities in plan.iter_changed_batches()
        ]
        plan.write_digests(output_directory)
        return KeyPointTables(
            plan.merge_rows(KEY_POINTS_FILE, schemas.KEY_POINTS, (part.key_points for part in parts)),
            plan.merge_rows(MATCHES_FILE, schemas.MATCHES, (part.matches for part in parts)),
        ).write(output_directory)

    return workspace.get_or_build_artifact("groups", inputs, build)


def _read_contiguous(workspace: Workspace, name: str, entities: list[str]) -> pa.Table:
    """In one chunk, because `take` and `view_vectors` would each copy a chunked column."""
    table = workspace.read_table(name, entities=entities)
    for index, field in enumerate(table.schema):  # one at a time, so that only one is held twice
        table = table.set_column(index, field, table[index].combine_chunks())
        pa.default_memory_pool().release_unused()  # Polars and NumPy have other allocators, which cannot use it
    return table


@stage_task
def identify_key_points(
    *, workspace_url: str, group_ids: dict[str, str], previous_ids: dict[str, str]
) -> dict[str, str]:
    """The ids of each shard's groups. One task sees all shards, because a claim has the same id in each."""
    workspace = Workspace(workspace_url)
    previous_ids = {shard: name for shard, name in previous_ids.items() if workspace.is_intact(name)}
    by_groups = {}
    for artifact_id in previous_ids.values():
        old_inputs = workspace.read_manifest(artifact_id).inputs
        inputs = {key: old_inputs[key] for key in ("groups", "ids")}
        if workspace.compute_artifact_id("key-point-ids", inputs) == artifact_id:
            by_groups[old_inputs["groups"]] = artifact_id  # it has the current algorithm version
    if set(group_ids.values()) <= set(by_groups):
        return {shard: by_groups[groups_id] for shard, groups_id in group_ids.items()}

    def build(groups: pa.Table, ids: list[str], output_directory: Path) -> dict[str, Any]:
        identities = groups.set_column(1, "key_point_id", pa.array(ids, pa.string()))
        write_entity_table(identities, output_directory / KEY_POINTS_FILE)
        return {"ids": len(set(ids))}

    assigner, matching_ids = IdAssigner(), find_previous_artifacts(list(group_ids), previous_ids)
    for artifact_id in previous_ids.values():
        assigner.add_known_ids(read_identities(workspace, [artifact_id]))
    for shard, groups_id in group_ids.items():
        if groups_id not in by_groups:
            assigner.set_previous_versions(read_identities(workspace, matching_ids[shard]))
            ids = assigner.assign_ids(groups := read_identities(workspace, [groups_id]))
            inputs = {"groups": groups_id, "ids": compute_fingerprint(ids)}
            by_groups[groups_id] = workspace.get_or_build_artifact("key-point-ids", inputs, partial(build, groups, ids))
    return {shard: by_groups[groups_id] for shard, groups_id in group_ids.items()}


@stage_task
def build_key_points(
    *,
    workspace_url: str,
    groups_id: str,
    identities_id: str,
    clauses_id: str,
    controller_id: str,
    themes: Themes | None,
    verify: bool,
) -> str:
    """A shard's groups with their shared ids and the `themes`. The groups determine the clauses and controller."""
    workspace = Workspace(workspace_url)
    themes_fingerprint = themes and compute_fingerprint(themes.model_dump())
    inputs = {"groups": groups_id, "ids": identities_id, "themes": themes_fingerprint, "verify": verify}

    def build(output_directory: Path) -> dict[str, Any]:
        ids = read_identities(workspace, [identities_id])["key_point_id"].to_pylist()
        tables = replace_ids(KeyPointTables.read(workspace, groups_id), ids)
        if themes is None:
            return tables.write(output_directory)
        from facetsum.controller.loading import load_controller
        from facetsum.key_points.themes import apply_themes

        clauses = workspace.read_table(f"{clauses_id}/{CLAUSES_FILE}")
        tables = apply_themes(tables, clauses, load_controller(workspace, controller_id), themes, verify)
        referenced_ids = sorted(set(themes.list_referenced_ids()).intersection(ids))
        return tables.write(output_directory) | {"referenced_ids": referenced_ids}

    return workspace.get_or_build_artifact("key-points", inputs, build)
