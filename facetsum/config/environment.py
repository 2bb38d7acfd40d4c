"""Settings of the machine rather than of a workspace. They come from environment variables."""

import os
from dataclasses import dataclass, fields
from pathlib import Path

from facetsum.config.base import BaseSettings, setting
from facetsum.errors import SettingsError

TRAINING_MODES = ("padded", "packed", "graphed", "compiled")
# By default a waiting worker thread spins for milliseconds, on a core that another process's workers need.
_SPIN_LIMITS = {
    "GOMP_SPINCOUNT": "1000",  # iterations, in GNU OpenMP: PyTorch on Linux
    "KMP_BLOCKTIME": "0",  # milliseconds, in the OpenMP of LLVM and Intel: PyTorch on macOS and Windows
    "OPENBLAS_NUM_THREADS": "1",  # of NumPy and SciPy: its spinning cannot be limited, and shards run in parallel
}


@dataclass(frozen=True)
class ComputeSettings(BaseSettings):
    """Each field is read from the variable FACETSUM_ followed by its name in upper case."""

    runner: str = setting("threads", "What runs the shard tasks.", choices=("threads", "ray"), invalidates=())
    shard_gpus: float = setting(
        0.0, "GPUs that Ray reserves for each shard task that runs a model.", minimum=0, invalidates=()
    )
    training_processes: int = setting(
        0, "Processes that train T5 together; 0 for one on each GPU.", minimum=0, invalidates=()
    )
    gpu_training: str = setting("padded", "How T5's steps run on CUDA.", choices=TRAINING_MODES, invalidates=())
    cache_gb: float = setting(4.0, "Size above which cached models are evicted.", minimum=0, invalidates=())


def read_compute_settings() -> ComputeSettings:
    return override_from_environment(ComputeSettings(), "FACETSUM_")


def override_from_environment[T: BaseSettings](settings: T, prefix: str) -> T:
    """Each field is read from the variable `prefix` followed by its name in upper case."""
    for field in fields(settings):
        if value := os.environ.get(variable := prefix + field.name.upper()):
            try:
                settings = settings.override({field.name: value.lower()})
            except SettingsError as error:
                raise SettingsError(str(error).replace(f"Setting {field.name}", variable)) from None
    return settings


def limit_thread_spinning() -> None:
    """Let processes share cores. It affects only libraries that load later, and keeps any value that the user set."""
    if "OMP_WAIT_POLICY" not in os.environ:
        for name, value in _SPIN_LIMITS.items():
            os.environ.setdefault(name, value)


def get_cache_directory() -> Path:
    """FACETSUM_CACHE, or `facetsum` in the user's cache directory. It is safe to delete when nothing is running."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = Path(os.environ.get("FACETSUM_CACHE") or base / "facetsum")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory
