"""Progress and log messages, on standard error."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from facetsum.progress import Progress, ProgressFactory, current_progress_factory
from facetsum.report.plain_text import replace_control_characters

_LOG_INTERVAL_SECONDS = 30


def sanitize_message(message: object) -> str:
    """A message may quote the user's files. Only its line feeds reach the terminal as control characters."""
    return "\n".join(map(replace_control_characters, str(message).split("\n")))


class StderrLogHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, because the progress bars replace it while they are drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        print(sanitize_message(self.format(record)), file=sys.stderr)


@contextmanager
def show_progress() -> Iterator[None]:
    """Progress bars on a terminal, and otherwise a line every _LOG_INTERVAL_SECONDS."""
    with _draw_progress_bars() if sys.stderr.isatty() else nullcontext(_create_line_progress) as factory:
        token = current_progress_factory.set(factory)
        try:
            yield
        finally:
            current_progress_factory.reset(token)


@contextmanager
def _draw_progress_bars() -> Iterator[ProgressFactory]:
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    with progress.Progress(
        "{task.description:<22}", *columns, console=Console(stderr=True), redirect_stdout=False
    ) as bars:
        task_ids: dict[str, progress.TaskID] = {}

        def create_bar_progress(step_name: str) -> Progress:
            if step_name not in task_ids:
                task_ids[step_name] = bars.add_task(step_name, total=None)
            return lambda completed, total: bars.update(task_ids[step_name], completed=completed, total=total or None)

        yield create_bar_progress


def _create_line_progress(step_name: str) -> Progress:
    start_time = last_print_time = time.monotonic()

    def report_progress(completed: int, total: int) -> None:
        nonlocal last_print_time
        if completed == total or time.monotonic() - last_print_time > _LOG_INTERVAL_SECONDS:
            last_print_time = time.monotonic()
            amount = f"{completed / total:.0%}" if total else f"{completed:,}"
            print(f"{step_name}: {amount} after {last_print_time - start_time:.0f} s", file=sys.stderr)

    return report_progress
