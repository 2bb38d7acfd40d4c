"""The context of every flow that writes to a workspace: its lock, its errors, and its logs and progress in the UI."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.logging.handlers import APILogHandler
from prefect.runtime import deployment

from facetsum.config.environment import limit_thread_spinning
from facetsum.errors import InputError
from facetsum.flows.server import has_server
from facetsum.io.files import translate_storage_errors
from facetsum.progress import Progress, ProgressFactory, current_progress_factory
from facetsum.workspace.store import LockName, Workspace

_PROGRESS_INTERVAL_SECONDS = 3

log = logging.getLogger("facetsum")


@contextmanager
def lock_workspace(url: str, lock_name: LockName = "writing") -> Iterator[Workspace]:
    """If the lock is taken, a deployment's run waits for it and any other run fails."""
    limit_thread_spinning()  # before a task imports PyTorch
    is_deployment = deployment.id is not None
    if is_deployment and "://" not in url and not Path(url).expanduser().is_absolute():
        raise InputError(f'Give the full path of "{url}". A worker deletes the directory that it runs a flow in.')
    with ExitStack() as stack:
        stack.enter_context(translate_storage_errors())
        if has_server() and not any(isinstance(handler, APILogHandler) for handler in log.handlers):
            stack.enter_context(_forward_to_prefect())
        workspace = Workspace(url)
        stack.enter_context(workspace.acquire_lock(lock_name, wait=is_deployment))
        yield workspace


@contextmanager
def _forward_to_prefect() -> Iterator[None]:
    handler, level = APILogHandler(), log.level
    log.addHandler(handler)
    log.setLevel(level or logging.INFO)
    token = current_progress_factory.set(_add_progress_artifacts(current_progress_factory.get()))
    try:
        yield
    finally:
        current_progress_factory.reset(token)
        log.removeHandler(handler)
        log.setLevel(level)


def _add_progress_artifacts(factory: ProgressFactory) -> ProgressFactory:
    def create_step_progress(step_name: str) -> Progress:
        wrapped_progress, last_update_time = factory(step_name), -float("inf")
        artifact_id: Any = None

        def report_progress(completed: int, total: int) -> None:
            nonlocal artifact_id, last_update_time
            wrapped_progress(completed, total)
            if completed != total and time.monotonic() - last_update_time < _PROGRESS_INTERVAL_SECONDS:
                return
            last_update_time, percent = time.monotonic(), 100 * completed / total if total else 0.0
            with suppress(httpx.HTTPError):  # a failed update must not abort training
                if artifact_id is None:
                    artifact_id = create_progress_artifact(percent, description=step_name)
                else:
                    update_progress_artifact(artifact_id, percent, description=step_name)

        return report_progress

    return create_step_progress
