"""Find the user's files, on local disk or on S3."""

import fnmatch
import glob
import logging
import os
import posixpath
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from facetsum.errors import InputError
from facetsum.ingest.archives import ARCHIVE_SUFFIX, is_archive, list_members
from facetsum.ingest.export_detection import is_export
from facetsum.ingest.input_file import get_suffix, is_documentation, is_hidden, strip_gzip_suffix
from facetsum.ingest.readers import READERS, get_reader
from facetsum.io.files import resolve_location, translate_read_errors

log = logging.getLogger(__name__)

_WORKSPACE_MARKER = "facetsum.json"
# Formats that may hold reviews, and that no reader supports.
_UNSUPPORTED_SUFFIXES = {
    ".xls",
    ".xlsb",
    ".ods",
    ".numbers",
    ".xml",
    ".tar",
    ".tgz",
    ".bz2",
    ".xz",
    ".zst",
    ".7z",
    ".rar",
}


def find_files(sources: Sequence[str]) -> list[str]:
    """The review files that paths, directories, globs and s3:// URLs name: absolute, sorted and distinct.

    Raises InputError if a directory that could hold such a file cannot be listed.
    """
    if not sources:
        raise InputError("No reviews were given. Name a file, a directory or a glob.")
    files: set[str] = set()
    for source in dict.fromkeys(map(os.fspath, sources)):
        with translate_read_errors(source):
            files.update(_expand_source(source))
    return sorted(files)


def compute_file_labels(files: Sequence[str]) -> dict[str, str]:
    """A unique short name for each file: its stem, prefixed with parent directories where stems collide."""
    candidates = {}
    for file in files:
        path = strip_gzip_suffix(file)
        parts = [*path.parts[1:-1], path.stem] if path.is_absolute() else [*path.parts[:-1], path.stem]
        candidates[file] = ["-".join(parts[-depth:]) for depth in range(1, len(parts) + 1)]
        candidates[file] += [PurePosixPath(file).name, file]
    counts = Counter(label for labels in candidates.values() for label in set(labels))
    return {file: next((label for label in labels if counts[label] == 1), file) for file, labels in candidates.items()}


def _expand_source(source: str) -> list[str]:
    filesystem, path = resolve_location(source)
    scheme = "s3://" if source.startswith("s3://") else ""
    if filesystem.isfile(path):
        if not is_archive(path):
            get_reader(source)
        return [scheme + path]
    root = path
    if not filesystem.isdir(path):
        if not glob.has_magic(source):
            filesystem.info(path)  # raises the cause: missing, or not permitted
            raise InputError(f"{source} is neither a regular file nor a directory.")
        parents = map(str, PurePosixPath(path).parents)
        root = next(parent for parent in parents if not glob.has_magic(parent) or filesystem.isdir(parent))
    if filesystem.isfile(posixpath.join(root, _WORKSPACE_MARKER)):
        raise InputError(f"{root} is a facetsum workspace. Name the review files themselves, or another directory.")

    pattern = PurePosixPath(path).relative_to(root).parts
    files = [file for file in _scan_directory(filesystem, scheme, root, pattern) if not is_export(file)]
    file_names = {posixpath.basename(file) for file in files}
    files = [file for file in files if not is_archive(file) or _has_unextracted_members(file, file_names)]
    if not files:
        suffixes = ", ".join([*READERS, ARCHIVE_SUFFIX])
        raise InputError(f"No review files match {source}. facetsum reads {suffixes}, gzipped or not.")
    if 0 < len(text_files := [file for file in files if get_suffix(file) == ".txt"]) < len(files):
        log.warning(
            "Reading %s as reviews, because %s includes its .txt files (%d) with those of other formats. "
            "If they hold notes, move them, or name the reviews with a glob such as '*.csv'.",
            min(text_files),
            source,
            len(text_files),
        )
    return files


def _has_unextracted_members(archive_path: str, file_names: set[str]) -> bool:
    members = list_members(archive_path)
    if any(posixpath.basename(member) not in file_names for member in members):
        return True
    if members:
        log.warning("Skipping %s, because files with the names of its members are read instead.", archive_path)
    return False


def _scan_directory(filesystem: Any, scheme: str, root: str, pattern: Sequence[str]) -> Iterator[str]:
    """The review files that match the glob segments in `pattern`, or that are below a directory that does.

    fsspec's `walk` and Python's `glob` ignore errors, which would make unreadable reviews look deleted.
    """
    stack: list[tuple[str, set[int], tuple[Path, ...]]] = [(root, _skip_wildcards(pattern, {0}), ())]
    while stack:
        directory, segment_indices, ancestors = stack.pop()
        if not scheme:
            if (resolved := Path(directory).resolve()) in ancestors:  # a cycle of symbolic links
                continue
            ancestors = (*ancestors, resolved)
        with translate_read_errors(scheme + directory):
            entries = _list_s3_directory(filesystem, directory) if scheme else _list_local_directory(directory)
        if _WORKSPACE_MARKER in entries:
            continue
        for name, is_directory in entries.items():
            if is_hidden(name) or not (next_indices := _match_segment(pattern, segment_indices, name)):
                continue
            path = posixpath.join(directory, name)
            is_review_file = len(pattern) in next_indices and _is_review_file_name(name)
            if is_directory is None and (is_review_file or not get_suffix(name)):
                raise InputError(f"Cannot read {path}: the target of the link is missing or unreadable.")
            if is_directory:
                stack.append((path, next_indices, ancestors))
            elif is_review_file:
                yield scheme + path
            elif len(pattern) in next_indices and get_suffix(name) in _UNSUPPORTED_SUFFIXES:
                log.warning("Skipping %s, whose format is not read. If it has reviews, save it as CSV.", scheme + path)


def _is_review_file_name(name: str) -> bool:
    return (get_suffix(name) in READERS or is_archive(name)) and not is_documentation(name)


def _match_segment(pattern: Sequence[str], segment_indices: set[int], name: str) -> set[int]:
    """The indices into `pattern` after consuming `name`. `len(pattern)` means that the whole pattern has matched."""
    next_indices = set()
    for index in segment_indices:
        if index == len(pattern) or pattern[index] == "**":
            next_indices.add(index)
        elif fnmatch.fnmatchcase(name, pattern[index]):
            next_indices.add(index + 1)
    return _skip_wildcards(pattern, next_indices)


def _skip_wildcards(pattern: Sequence[str], segment_indices: set[int]) -> set[int]:
    """Add the indices that are reached when "**" matches no directory."""
    for index, segment in enumerate(pattern):
        if segment == "**" and index in segment_indices:
            segment_indices.add(index + 1)
    return segment_indices


def _list_local_directory(directory: str) -> dict[str, bool | None]:
    """Whether each entry is a directory. None for a link whose target cannot be reached."""

    def is_directory(entry: os.DirEntry[str]) -> bool | None:
        try:
            return stat.S_ISDIR(entry.stat().st_mode) if entry.is_symlink() else entry.is_dir()
        except OSError:
            return None

    with os.scandir(directory) as entries:
        return {entry.name: is_directory(entry) for entry in entries}


def _list_s3_directory(filesystem: Any, directory: str) -> dict[str, bool | None]:
    entries = (entry for entry in filesystem.ls(directory, detail=True) if entry["name"].rstrip("/") != directory)
    return {posixpath.basename(entry["name"].rstrip("/")): entry["type"] == "directory" for entry in entries}
