"""Callbacks through which library code reports progress."""

from collections.abc import Callable
from contextvars import ContextVar

type Progress = Callable[[int, int], None]  # called with the completed and the total unit count
type ProgressFactory = Callable[[str], Progress]  # creates the callback of a named step


def ignore_progress(completed: int, total: int) -> None:
    """The default `Progress`."""


def create_silent_progress(step_name: str) -> Progress:
    return ignore_progress


# The caller of a flow sets this to draw progress bars. Prefect copies it into the threads that run tasks.
current_progress_factory: ContextVar[ProgressFactory] = ContextVar("progress_factory", default=create_silent_progress)


def create_progress(step_name: str) -> Progress:
    """The callback of a step, from the current factory."""
    return current_progress_factory.get()(step_name)
