"""Run Prefect's runner so that a stop at any time leaves its deployments paused.

`prefect.serve` activates the deployments, then starts the runner, and pauses them only when a started runner exits. A
signal or an error in between leaves active schedules that no process polls.
"""

import asyncio
import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner

MAX_CONCURRENT_RUNS = 3  # a training, a refresh and a `summarize` query
_RUN_POLL_INTERVAL_SECONDS = 3
_STOP_POLL_INTERVAL_SECONDS = 0.1

log = logging.getLogger("facetsum")


class _Runner(Runner):
    def __init__(self, stop_requested: threading.Event) -> None:
        super().__init__(limit=MAX_CONCURRENT_RUNS, query_seconds=_RUN_POLL_INTERVAL_SECONDS)
        self._stop_requested = stop_requested

    def handle_sigterm(self, *args: object, **kwargs: object) -> None:
        """`start` installs this handler. During startup, Prefect's own raises SystemExit inside the event loop."""
        if self.started or self.stopping:
            super().handle_sigterm(*args, **kwargs)
        else:
            self._stop_requested.set()


def serve_deployments(deployments: Sequence[RunnerDeployment]) -> None:
    """Execute the runs of `deployments` until SIGINT or SIGTERM. Call it from the main thread."""
    ids_to_pause: list[UUID] = []

    async def run_until_stopped(stop_requested: threading.Event) -> None:
        runner = _Runner(stop_requested)
        for deployment in deployments:
            ids_to_pause.append(await runner.aadd_deployment(deployment))
            if stop_requested.is_set():
                return
        task = asyncio.create_task(runner.start())
        while not (runner.started or task.done()):
            await asyncio.wait([task], timeout=_STOP_POLL_INTERVAL_SECONDS)
        if runner.started:
            ids_to_pause.clear()  # the runner now pauses them itself, before it waits for its runs to end
            if not stop_requested.is_set():
                log.info("Serving %s. Ctrl-C stops.", ", ".join(deployment.name for deployment in deployments))
        while not (stop_requested.is_set() or task.done()):
            await asyncio.wait([task], timeout=_STOP_POLL_INTERVAL_SECONDS)
        if runner.started and not runner.stopping:  # a second cancellation would interrupt the runner's own shutdown
            task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    with _defer_stop_signals() as stop_requested:
        try:
            asyncio.run(run_until_stopped(stop_requested))
        finally:
            _pause_deployments(ids_to_pause)


@contextmanager
def _defer_stop_signals() -> Iterator[threading.Event]:
    """Within the block, SIGINT and SIGTERM set the event and raise nothing, so that no request is left incomplete.

    The previous SIGINT handler is still called, because the command line's starts the shutdown timeout.
    """
    stop_requested = threading.Event()
    previous_handlers = {
        signal_number: signal.getsignal(signal_number) for signal_number in (signal.SIGINT, signal.SIGTERM)
    }

    def request_stop(signal_number: int, frame: FrameType | None) -> None:
        stop_requested.set()
        if signal_number == signal.SIGINT and callable(handler := previous_handlers[signal.SIGINT]):
            with suppress(KeyboardInterrupt):
                handler(signal_number, frame)

    for signal_number in previous_handlers:
        signal.signal(signal_number, request_stop)
    try:
        yield stop_requested
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, previous_handler)


def _pause_deployments(deployment_ids: Sequence[UUID]) -> None:
    if deployment_ids:
        with get_client(sync_client=True) as client:
            for deployment_id in deployment_ids:
                client.pause_deployment(deployment_id)
