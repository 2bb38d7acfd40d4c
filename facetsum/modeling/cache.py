"""Bound the models in the cache directory, by deleting the least recently used ones that no process has pinned."""

import os
import re
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from facetsum.config.environment import read_compute_settings

STAGING_PREFIX = "facetsum-staging-"
_MODEL_NAME = re.compile(r"[a-z0-9]+(-[0-9a-f]{20,64}){1,2}")  # the directory may also hold files of the user
_PIN_DIRECTORY, _EVICTION_LOCK = ".pins", "eviction.lock"
_MAX_STAGING_AGE_SECONDS = 24 * 3600  # an older staging directory belongs to a killed process

_pins: dict[Path, BaseFileLock] = {}


def pin_model(directory: Path) -> None:
    """Protect `directory` from eviction until this process ends. Call it before reading or creating the directory.

    A pin is a file lock for each process, because a killed holder releases it, and shared locks are not portable.
    """
    with _create_eviction_lock(directory.parent):
        if directory not in _pins:
            pin_file = directory.parent / _PIN_DIRECTORY / f"{directory.name}.{uuid.uuid4().hex}.pin"
            _pins[directory] = lock = FileLock(pin_file, thread_local=False)
            lock.acquire()


def record_model_use(directory: Path) -> None:
    """Mark the pinned `directory` as just used, and evict others until the cache is within FACETSUM_CACHE_GB."""
    cache_directory, max_size = directory.parent, read_compute_settings().cache_gb * 1e9
    with _create_eviction_lock(cache_directory):
        with suppress(OSError):  # another user may own it
            os.utime(directory)
        _delete_abandoned_staging(cache_directory)
        pinned_names, models = _find_pinned_names(cache_directory), _list_models(cache_directory)
        total_size = sum(size for _, size, _ in models)
        for _, size, model_directory in sorted(models):
            if total_size > max_size and model_directory.name not in pinned_names:
                shutil.rmtree(model_directory, ignore_errors=True)  # what remains fails its checksum, and is rebuilt
                total_size -= size


def _create_eviction_lock(cache_directory: Path) -> BaseFileLock:
    return FileLock(cache_directory / _PIN_DIRECTORY / _EVICTION_LOCK)


def _find_pinned_names(cache_directory: Path) -> set[str]:
    """Also deletes the pins of processes that have ended."""
    names = {directory.name for directory in _pins}
    own_files = {Path(lock.lock_file) for lock in _pins.values()}
    for pin_file in set((cache_directory / _PIN_DIRECTORY).glob("*.pin")) - own_files:
        try:
            with FileLock(pin_file, blocking=False):
                pass
            pin_file.unlink(missing_ok=True)
        except Timeout, PermissionError:
            names.add(pin_file.name.partition(".")[0])
    return names


def _list_models(cache_directory: Path) -> list[tuple[int, int, Path]]:
    """The time of last use, the size in bytes and the directory of each model."""
    models = []
    for directory in cache_directory.iterdir():
        if _MODEL_NAME.fullmatch(directory.name) and directory.is_dir(follow_symlinks=False):
            with suppress(FileNotFoundError):  # another process is replacing it
                size = sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
                models.append((directory.stat().st_mtime_ns, size, directory))
    return models


def _delete_abandoned_staging(cache_directory: Path) -> None:
    for directory in cache_directory.glob(f"{STAGING_PREFIX}*"):
        with suppress(FileNotFoundError):
            if time.time() - directory.stat().st_mtime > _MAX_STAGING_AGE_SECONDS:
                shutil.rmtree(directory, ignore_errors=True)
