"""Delete files by their exact paths, and report every failure.

fsspec's `rm` is not used: s3fs expands each key as a glob and ignores the errors of single keys.
"""

import itertools
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fsspec.implementations.local import LocalFileSystem

from facetsum.errors import StorageError

_MAX_KEYS_PER_REQUEST = 1000


def delete_files(filesystem: Any, directory: str, names: Sequence[str]) -> None:
    """Delete the files `names` within `directory`, with all their versions. A missing file is no error.

    Local subdirectories that become empty are deleted too.
    """
    try:
        if isinstance(filesystem, LocalFileSystem):
            _delete_local_files(Path(directory), names)
        else:
            _delete_objects(filesystem, directory, names)
    except OSError as error:
        raise StorageError(f"Cannot delete from {directory}: {error}") from error


def _delete_local_files(directory: Path, names: Sequence[str]) -> None:
    for name in names:
        (directory / name).unlink(missing_ok=True)
    for parent in sorted({parent for name in names for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # not empty
            (directory / parent).rmdir()


def _delete_objects(filesystem: Any, directory: str, names: Sequence[str]) -> None:
    bucket, _, prefix = directory.partition("/")
    keys = {posixpath.join(prefix, name) for name in names}
    results = _request_deletion(filesystem, bucket, [{"Key": key} for key in sorted(keys)])
    # A delete marker shows that the bucket is versioned, so other buckets need no permission to list versions.
    if any(result.get("DeleteMarker") for result in results):
        versions = _list_versions(filesystem, bucket, min(keys)[: _count_common_characters(min(keys), max(keys))])
        _request_deletion(filesystem, bucket, [version for version in versions if version["Key"] in keys])


def _count_common_characters(first: str, second: str) -> int:
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


def _request_deletion(filesystem: Any, bucket: str, objects: list[dict[str, str]]) -> list[dict[str, Any]]:
    results = []
    for batch in itertools.batched(objects, _MAX_KEYS_PER_REQUEST, strict=False):
        response = filesystem.call_s3("delete_objects", Bucket=bucket, Delete={"Objects": list(batch)})
        for error in response.get("Errors", []):
            raise OSError(f"{error.get('Code')} for the key {error.get('Key')}")
        results += response.get("Deleted", [])
    return results


def _list_versions(filesystem: Any, bucket: str, prefix: str) -> list[dict[str, str]]:
    """Object versions come before delete markers, so that a failed deletion never exposes an older version."""
    entries: dict[str, list[dict[str, Any]]] = {"Versions": [], "DeleteMarkers": []}
    position: dict[str, str] = {}
    while True:
        page = filesystem.call_s3("list_object_versions", Bucket=bucket, Prefix=prefix, **position)
        for kind, found in entries.items():
            found += page.get(kind, [])
        if not page.get("IsTruncated"):
            break
        position = {"KeyMarker": page["NextKeyMarker"], "VersionIdMarker": page["NextVersionIdMarker"]}
    return [{"Key": entry["Key"], "VersionId": entry["VersionId"]} for found in entries.values() for entry in found]
