"""Export a workspace's results to a local or S3 location that holds none of its sources or state."""

import os
import posixpath
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from facetsum.errors import InputError
from facetsum.ingest.export_detection import TABLE_COLUMNS, is_export
from facetsum.ingest.filters import ReviewFilter
from facetsum.ingest.sources import find_files
from facetsum.io.files import PathOrUrl, get_absolute_location, is_file, resolve_location
from facetsum.report.export import list_export_paths, write_export
from facetsum.report.export_tables import build_export_tables
from facetsum.workspace.kinds import ARTIFACT_ID
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.snapshot import Snapshot


def export_workspace(
    snapshot: Snapshot, location: PathOrUrl, entities: Sequence[str], since: date | None, filters: ReviewFilter
) -> list[Path] | list[str]:
    """Write the tables of `build_export_tables`, and return the paths or URLs of the files."""
    snapshot.require_summaries()
    parent, file_name = posixpath.split(get_absolute_location(location))
    targets = [posixpath.join(parent, path.name) for path in list_export_paths(Path(file_name), TABLE_COLUMNS)]
    _check_targets(snapshot, targets)

    tables = build_export_tables(snapshot, entities, since, filters)
    if not parent.startswith("s3://"):
        return write_export(tables, Path(parent, file_name))
    with tempfile.TemporaryDirectory(prefix="facetsum-") as directory:
        for path, target in zip(write_export(tables, Path(directory, file_name)), targets, strict=True):
            filesystem, key = resolve_location(target)
            filesystem.put_file(str(path), key)
    return targets


def _check_targets(snapshot: Snapshot, targets: list[str]) -> None:
    for target in targets:
        resolved = target if target.startswith("s3://") else Path(target).resolve().as_posix()
        if ARTIFACT_ID.match(resolved.removeprefix(f"{snapshot.workspace.url}/")):
            raise InputError(f"{target} is inside an artifact of the workspace. Export to another file.")
    if existing := list(filter(is_file, targets)):
        for source in _iter_source_files(snapshot):
            for target in existing:
                if _is_same_file(source, target):
                    raise InputError(f"{target} is a source of the workspace's reviews. Export to another file.")
    for target in targets[1:]:  # the user named only the first
        if target in existing and not is_export(target):
            raise InputError(f"{target} would be replaced, and facetsum did not write it. Export to another file.")


def _iter_source_files(snapshot: Snapshot) -> Iterator[str]:
    """The files that were ingested, then those that the next refresh would add."""
    yield from ReviewsMetadata.read(snapshot.workspace, snapshot.require_reviews()).columns
    for source in snapshot.state.sources:
        with suppress(InputError):  # it has been moved or emptied
            yield from find_files([source])


def _is_same_file(first: str, second: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(first, second)  # noqa: PTH121 (either may be a URL)
    return first == second
