"""What a refresh reports: rising complaints and new severe ones. Findings hold ids and counts, and no text."""

from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa

from facetsum.analysis.changes import find_changes
from facetsum.analysis.frames import iter_counted_shards
from facetsum.analysis.significance import MAX_FALSE_DISCOVERY_RATE
from facetsum.key_points.tables import KEY_POINT_KEY
from facetsum.workspace import schemas
from facetsum.workspace.kinds import compute_fingerprint
from facetsum.workspace.schemas import REVIEW_KEY
from facetsum.workspace.snapshot import KEY_POINTS_FILE, MATCHES_FILE, Snapshot, list_review_files
from facetsum.workspace.store import Workspace

_RISE_FIELDS = ["direction", "before_support", "before_review_count", "after_support", "after_review_count", "q_value"]
_SEVERE_FIELDS = ["alert", "support", "review_count"]


@dataclass(frozen=True)
class Findings:
    """`rising` and `severe` are rows of JSON values, from the strongest. `reported_rises` is for the next state."""

    rising: list[dict[str, Any]]
    severe: list[dict[str, Any]]
    reported_rises: list[str]


def collect_findings(current: Snapshot, previous: Snapshot) -> Findings:
    """A rise is reported once, and again only after it has ceased to be even a candidate of `find_changes`."""
    candidates = (
        find_changes(iter_counted_shards(current))
        .candidates.filter(pl.col("kind") == "complaint", pl.col("direction") != "falling")
        .select(*KEY_POINT_KEY, pl.col("since").cast(pl.String), *_RISE_FIELDS)
    )
    known, rising, reported = set(previous.state.reported_rises), [], []
    for row in candidates.iter_rows(named=True):
        fingerprint = compute_fingerprint([row[name] for name in KEY_POINT_KEY])
        if fingerprint in known:
            reported.append(fingerprint)
        elif row["q_value"] <= MAX_FALSE_DISCOVERY_RATE:
            reported.append(fingerprint)
            rising.append(row)
    return Findings(rising, _find_new_severe(current, previous), sorted(reported))


def _find_new_severe(current: Snapshot, previous: Snapshot) -> list[dict[str, Any]]:
    """Severe key points with a new or edited review, and with neither the id nor a review of an earlier severe one."""
    workspace = current.workspace
    current_ids, previous_ids = (set(snapshot.state.key_points.values()) for snapshot in (current, previous))
    matches = _read_severe_matches(workspace, sorted(current_ids - previous_ids))
    if matches.is_empty():
        return []
    old_matches = _read_severe_matches(workspace, list(filter(workspace.is_intact, previous_ids - current_ids)))
    known = matches.join(old_matches, on=[*REVIEW_KEY, "alert"], how="semi")
    matches = matches.join(pl.concat([old_matches, known]), on=KEY_POINT_KEY, how="anti")
    if matches.is_empty() or (previous.state.reviews and not workspace.is_intact(previous.state.reviews)):
        return []  # without the previous reviews, none is known to be new
    entities = matches["entity_id"].unique().to_list()
    reviews, old_reviews = (_read_texts(snapshot, entities) for snapshot in (current, previous))
    return (
        matches.join(reviews.join(old_reviews, on=reviews.columns, how="anti"), on=REVIEW_KEY)
        .select(*KEY_POINT_KEY, *_SEVERE_FIELDS)
        .unique()
        .sort(-pl.col("support"), *KEY_POINT_KEY)
        .to_dicts()
    )


def _read_severe_matches(workspace: Workspace, artifact_ids: list[str]) -> pl.DataFrame:
    """Each review of each severe key point, with _SEVERE_FIELDS."""
    key_points = _read_frame(
        workspace,
        [f"{artifact_id}/{KEY_POINTS_FILE}" for artifact_id in artifact_ids],
        schemas.KEY_POINTS.empty_table().select([*KEY_POINT_KEY, *_SEVERE_FIELDS]),
    ).drop_nulls("alert")
    matches = _read_frame(
        workspace,
        [f"{artifact_id}/{MATCHES_FILE}" for artifact_id in artifact_ids if len(key_points)],
        schemas.MATCHES.empty_table().select([*KEY_POINT_KEY, "review_id"]),
        key_points["entity_id"].unique().to_list(),
    )
    return key_points.join(matches, on=KEY_POINT_KEY)


def _read_texts(snapshot: Snapshot, entities: list[str]) -> pl.DataFrame:
    names = list_review_files(snapshot.workspace, snapshot.state.reviews) if snapshot.state.reviews else []
    return _read_frame(snapshot.workspace, names, schemas.REVIEWS.empty_table().select([*REVIEW_KEY, "text"]), entities)


def _read_frame(
    workspace: Workspace, names: list[str], empty: pa.Table, entities: list[str] | None = None
) -> pl.DataFrame:
    """The columns of `empty`, from all the files `names`."""
    tables = (workspace.read_table(name, empty.column_names, entities or ()) for name in names)
    return pl.concat(map(pl.DataFrame, (empty, *tables)))
