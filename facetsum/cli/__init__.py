"""The command line. Each command imports what it needs when it runs, so that --help is fast."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import threading

import click

from facetsum.cli import analysis, evaluating, key_points, opinions, reading, running, serving
from facetsum.config.environment import limit_thread_spinning
from facetsum.errors import FacetsumError

_SHUTDOWN_TIMEOUT_SECONDS = 8  # after Ctrl-C, for Prefect to record it and for locks to be released
_GC_THRESHOLD = 100_000  # allocations. With the default, 2,000, collections take a seventh of the time of imports
_LOGGING_ENVIRONMENT = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # a failure is reported once, below
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TRANSFORMERS_VERBOSITY": "error",
}


@click.group(
    commands=[
        *running.COMMANDS,
        *key_points.COMMANDS,
        *analysis.COMMANDS,
        *reading.COMMANDS,
        *evaluating.COMMANDS,
        *serving.COMMANDS,
        opinions.opinions,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="facetsum")
def cli() -> None:
    """What reviewers say, how many say it and what is changing. Start with `facetsum demo`."""


def main() -> None:
    from facetsum.cli.display import StderrLogHandler, sanitize_message

    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(_skip_final_collection)
    for name, value in _LOGGING_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    limit_thread_spinning()
    for stream in (sys.stdout, sys.stderr):
        # On Windows a pipe or a file defaults to a legacy code page, which cannot encode most review text.
        if isinstance(stream, io.TextIOWrapper) and "PYTHONIOENCODING" not in os.environ and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    log = logging.getLogger("facetsum")
    log.handlers, log.propagate = [StderrLogHandler()], False
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGINT, _handle_interrupt)
    try:
        cli(prog_name="facetsum")
    except Exception as error:
        from facetsum.io.files import translate_storage_errors

        try:
            with translate_storage_errors():
                raise error
        except (FacetsumError, OSError) as translated:
            sys.exit(f"Error: {sanitize_message(translated)}")


def _skip_final_collection() -> None:
    """The interpreter's finalization otherwise spends seconds on collecting the objects of imported modules."""
    if "triton" not in sys.modules:  # transformers imports it, and it prints a report of its uncollected objects
        gc.freeze()


def _handle_interrupt(signal_number: int, frame: object) -> None:
    """A thread that processes a shard cannot be interrupted. Exiting without it loses only uncommitted work."""
    timer = threading.Timer(_SHUTDOWN_TIMEOUT_SECONDS, os._exit, [130])
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt
