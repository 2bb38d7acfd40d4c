"""The built-in Prefect server, for a user who has none. It runs on a thread, so it cannot outlive the process."""

import asyncio
import atexit
import contextvars
import logging
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import httpx
import polars  # noqa: F401  # it installs a SIGINT handler on import, which must come before `connect_to_prefect`
import uvicorn
from prefect import settings
from prefect.client.orchestration import get_client
from starlette.types import ASGIApp

from facetsum.errors import FacetsumError, SettingsError
from facetsum.flows.request_guard import RequestGuard

LOOPBACK = "127.0.0.1"
_REQUEST_DRAIN_TIMEOUT_SECONDS = 2
_SHUTDOWN_TIMEOUT_SECONDS = 90  # longer than SQLite's busy timeout, for which a background job may block

_CANCELLATION_LOGGERS = ("sqlalchemy.pool.impl.AsyncAdaptedQueuePool", "prefect.server.services.task_run_recorder")

type SettingUpdates = dict[Any, Any]

_TEMPORARY_SERVER_SETTINGS: SettingUpdates = {
    # The flows use no blocks. With memoization, Prefect would record that they are registered.
    settings.PREFECT_API_BLOCKS_REGISTER_ON_START: False,
    settings.PREFECT_MEMOIZE_BLOCK_AUTO_REGISTRATION: False,
    # The default is a transaction for each state of each task. A partial batch is written every 5 s, and on shutdown.
    settings.PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE: 200,
    settings.PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE: 200,
}

_uses_temporary_server = contextvars.ContextVar("uses_temporary_server", default=False)


def has_server() -> bool:
    """Whether the run reports to a persistent server, which has a UI."""
    return bool(settings.get_current_settings().api.url) and not _uses_temporary_server.get()


@contextmanager
def connect_to_prefect() -> Iterator[None]:
    """Within the block, flows report to the configured server, or else to a temporary one."""
    if sys.platform != "win32":
        # Python's default. With Polars' handler, Ctrl-C cannot end a lock wait.
        signal.siginterrupt(signal.SIGINT, True)
    if url := settings.get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            try:
                client.hello()
            except httpx.HTTPError as error:
                reason = str(error).splitlines()[0]
                raise FacetsumError(f"Cannot use the Prefect server at {url}: {reason}") from error
        yield
        return
    token = _uses_temporary_server.set(True)
    try:
        with settings.temporary_settings(_get_or_start_temporary_server()):
            yield
    finally:
        _uses_temporary_server.reset(token)


@cache
def _get_or_start_temporary_server() -> SettingUpdates:
    return start_prefect_server(0, persistent=False)


def start_prefect_server(port: int, *, persistent: bool) -> SettingUpdates:
    """Start a server on loopback, and return the Prefect settings that its clients need.

    Only a `persistent` server has the UI and schedules. Any other always has a password, random by default.
    """
    from prefect.server.api.server import create_app

    from facetsum.flows.server_database import configure_database

    auth_string = _read_auth_string() or (None if persistent else f"facetsum:{secrets.token_hex(32)}")
    listener = create_listener(LOOPBACK, port)
    address = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    client_settings: SettingUpdates = {settings.PREFECT_API_URL: f"{address}/api"}
    server_settings: SettingUpdates = {
        settings.PREFECT_UI_API_URL: "/api",
        settings.PREFECT_SERVER_CORS_ALLOWED_ORIGINS: address,
    }
    if not persistent:
        server_settings |= _TEMPORARY_SERVER_SETTINGS
    if auth_string:  # Prefect checks it on the API and on WebSockets, and serves the UI's login page without it
        client_settings[settings.PREFECT_API_AUTH_STRING] = auth_string
        server_settings[settings.PREFECT_SERVER_API_AUTH_STRING] = auth_string
    with settings.temporary_settings(client_settings | server_settings):
        configure_database()
        app = create_app(ephemeral=not persistent)
        guard = RequestGuard(app) if persistent else RequestGuard(app, auth_string, allow_same_origin=False)
        start_server_thread(guard, listener)
    return client_settings


def _read_auth_string() -> str | None:
    current = settings.get_current_settings()
    if not (secret := current.api.auth_string or current.server.api.auth_string):
        return None
    if not secret.get_secret_value().isascii():
        raise SettingsError("PREFECT_API_AUTH_STRING must be ASCII, because Prefect's server cannot compare others.")
    return secret.get_secret_value()


def create_listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError as error:
        raise FacetsumError(f"Cannot listen on port {port} of {host}: {error.strerror}. Pass another port.") from error


def start_server_thread(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app`, with the current Prefect settings, until the interpreter exits."""
    config = uvicorn.Config(
        app, log_config=None, access_log=False, timeout_graceful_shutdown=_REQUEST_DRAIN_TIMEOUT_SECONDS
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=contextvars.copy_context().run, args=(server.run, [listener]), daemon=True)
    atexit.register(_stop_server, server, thread)  # runs after Prefect's clients have sent their last logs and events
    thread.start()
    while not server.started:
        if not thread.is_alive():
            raise FacetsumError(
                "A local server did not start. Check that Prefect's directory, PREFECT_HOME, is writable."
            )
        time.sleep(0.02)


def _stop_server(server: uvicorn.Server, thread: threading.Thread) -> None:
    """Prefect's server must have stopped before the interpreter is finalized.

    Its job queue polls burner-redis, whose Tokio threads call into Python to complete each poll. One that does so
    during finalization crashes the process.
    """
    for name in _CANCELLATION_LOGGERS:
        logging.getLogger(name).addFilter(_is_not_cancellation)
    server.should_exit = True
    if thread.is_alive():
        thread.join(_SHUTDOWN_TIMEOUT_SECONDS)


def _is_not_cancellation(record: logging.LogRecord) -> bool:
    """Prefect stops a service by cancelling it. One that was in a transaction logs that, and writes its batch again."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
