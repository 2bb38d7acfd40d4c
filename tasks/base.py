"""The task decorator, and the reads that several tasks share."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun

from facetsum.io.retries import is_transient_error
from facetsum.workspace.snapshot import list_review_files
from facetsum.workspace.store import Workspace

RETRY_DELAYS_SECONDS = [2.0, 8.0]  # in addition to the S3 client's retries of each request


def stage_task[**P, R](function: Callable[P, R]) -> Task[P, R]:
    """A task that is retried after a transient storage error.

    Prefect's cache is off because it ignores the content of files. Manifests determine what is already built.
    """
    return task(
        name=function.__name__.replace("_", "-"),
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_DELAYS_SECONDS),
        retry_delay_seconds=RETRY_DELAYS_SECONDS,
        retry_condition_fn=_should_retry,
    )(function)


def _should_retry(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, BaseException) and is_transient_error(state.data)


def iter_review_tables(workspace: Workspace, reviews_id: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
    for name in list_review_files(workspace, reviews_id):
        yield workspace.read_table(name, columns)
