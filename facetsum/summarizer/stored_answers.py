"""A language model's answers in `summaries` artifacts, through which they reach the next run on any machine."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from facetsum.config.endpoint import read_endpoint
from facetsum.summarizer.usage import NO_ENDPOINT, Usage
from facetsum.workspace import schemas
from facetsum.workspace.store import Workspace

ANSWERS_FILE = "answers.parquet"
USAGE_FIELD = "language_model"  # of the artifact's metadata


def read_usage(workspace: Workspace, summaries_id: str) -> Usage:
    return Usage.model_validate(workspace.read_metadata(summaries_id).get(USAGE_FIELD, {}))


def iter_new_usages(
    workspace: Workspace, summaries_ids: Iterable[str], previous_ids: Container[str]
) -> Iterator[Usage]:
    """What a run did to get `summaries_ids`. It keeps an artifact with failed requests only if it has no endpoint."""
    for summaries_id in summaries_ids:
        usage = read_usage(workspace, summaries_id)
        if summaries_id not in previous_ids:
            yield usage
        elif usage.failure_counts:
            yield Usage(failure_counts={NO_ENDPOINT: sum(usage.failure_counts.values())})


def read_answers(workspace: Workspace, summaries_id: str) -> pa.Table:
    """ANSWERS. It is empty if the artifact was built with no language model."""
    if ANSWERS_FILE not in workspace.read_manifest(summaries_id).files:
        return schemas.ANSWERS.empty_table()
    return workspace.read_table(f"{summaries_id}/{ANSWERS_FILE}")


def collect_answers(workspace: Workspace, summaries_ids: Sequence[str]) -> dict[str, str]:
    """By key, from those of the artifacts that are intact."""
    tables = (read_answers(workspace, name).drop_null() for name in summaries_ids if workspace.is_intact(name))
    return {row["key"]: row["answer"] for table in tables for row in table.to_pylist()}


def resolve_attempt(
    workspace: Workspace, inputs: Mapping[str, Any], previous_ids: Sequence[str]
) -> tuple[dict[str, Any], list[str]]:
    """The `inputs` and `previous_ids` of the shard's first attempt that is not built, or that had no failed request.

    Artifacts are immutable, so one with failed requests is superseded by the next attempt, which reuses the rest of it.
    """

    def add_attempt(attempt: int) -> dict[str, Any]:
        return {**inputs, "shard": inputs["shard"] | {"attempt": attempt}}

    # `clean` may have deleted the attempts before the current one.
    manifests = filter(None, map(workspace.find_manifest, previous_ids))
    shards = (manifest.inputs.get("shard", {}) for manifest in manifests)
    attempt = max((shard["attempt"] for shard in shards if "attempt" in shard), default=0)
    candidate_ids = list(previous_ids)
    while read_endpoint():
        artifact_id = workspace.compute_artifact_id("summaries", add_attempt(attempt))
        if not (workspace.find_manifest(artifact_id) and read_usage(workspace, artifact_id).failure_counts):
            break
        candidate_ids.insert(0, artifact_id)
        attempt += 1
    return add_attempt(attempt), list(dict.fromkeys(candidate_ids))
