"""Cache models that are computed from other models. They are derived data, so they are outside the workspace."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from facetsum.config.environment import get_cache_directory
from facetsum.modeling.cache import STAGING_PREFIX, pin_model, record_model_use
from facetsum.modeling.revisions import compute_directory_digest

_DIGEST_LENGTH = 24


def get_or_create_derived_model(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """The directory that `build` created for `key`, which must identify all of its inputs.

    Its name has a digest of `key` and one of its own files, so that one atomic rename stores the model with its
    checksum. A model that fails the checksum is replaced.
    """
    cache_directory = get_cache_directory()
    prefix = f"{kind}-{hashlib.sha256(key.encode()).hexdigest()[:_DIGEST_LENGTH]}-"

    def compute_cache_path(directory: Path) -> Path:
        return cache_directory / (prefix + compute_directory_digest(directory)[:_DIGEST_LENGTH])

    for cached in cache_directory.glob(f"{prefix}*"):
        pin_model(cached)
        try:
            is_intact = compute_cache_path(cached) == cached
        except FileNotFoundError:  # another process is replacing it, or has evicted it
            continue
        if is_intact:
            record_model_use(cached)
            return cached
        shutil.rmtree(cached, ignore_errors=True)

    with tempfile.TemporaryDirectory(
        prefix=STAGING_PREFIX, dir=cache_directory, ignore_cleanup_errors=True
    ) as staging_directory:
        build(built := Path(staging_directory, "model"))
        pin_model(destination := compute_cache_path(built))
        try:
            built.rename(destination)
        except OSError:
            # Acceptable only if another process stored the same model first.
            if not destination.is_dir() or compute_cache_path(destination) != destination:
                raise
    record_model_use(destination)
    return destination
