"""Fan a task out over shards, on threads or on Ray."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import ThreadPoolTaskRunner

from facetsum.config.environment import read_compute_settings
from facetsum.errors import SettingsError
from facetsum.progress import create_progress

MAX_WORKERS = 8  # each holds a shard in memory, and the libraries parallelize it over any further cores


def create_task_runner() -> Any:
    """Threads suit one machine: the work is in libraries that release the GIL, and models are loaded once."""
    if read_compute_settings().runner == "threads":
        return ThreadPoolTaskRunner(max_workers=min(MAX_WORKERS, os.process_cpu_count() or 1))
    try:
        from facetsum.flows.ray_runner import CheckedRayTaskRunner
    except ImportError:
        raise SettingsError('FACETSUM_RUNNER=ray needs the extra "ray": pip install ".[ray]"') from None
    # Without an address, Ray would start a cluster that listens on every interface.
    if not (address := os.environ.get("RAY_ADDRESS")):
        raise SettingsError("FACETSUM_RUNNER=ray needs RAY_ADDRESS, the address of a running cluster.")
    return CheckedRayTaskRunner(address, {"log_to_driver": False})


def wait_for_shards(step_name: str, futures: Mapping[str, PrefectFuture[str]]) -> dict[str, str]:
    """The artifact id of each shard. The first failure is raised without waiting for the other shards."""
    progress = create_progress(step_name)
    progress(0, len(futures))
    for completed_count, future in enumerate(as_completed(list(futures.values())), 1):
        future.result()
        progress(completed_count, len(futures))
    return {shard: future.result() for shard, future in futures.items()}


def reserve_gpus() -> AbstractContextManager[Any]:
    """On Ray, each task submitted within the block reserves FACETSUM_SHARD_GPUS."""
    compute_settings = read_compute_settings()
    if compute_settings.runner != "ray" or not compute_settings.shard_gpus:
        return nullcontext()
    from prefect_ray.context import remote_options

    reservation: AbstractContextManager[Any] = remote_options(num_gpus=compute_settings.shard_gpus)
    return reservation
