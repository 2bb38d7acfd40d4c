"""Serve a workspace's deployments and the browser from this process."""

import logging
import os
import threading
from pathlib import Path

import yaml
from prefect import settings
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.flows import load_flow_from_entrypoint
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.templating import apply_values
from prefect.variables import Variable

from facetsum.deployments.browser import create_browser_app
from facetsum.deployments.naming import create_template_values, resolve_template_values
from facetsum.deployments.runner import serve_deployments
from facetsum.errors import SettingsError
from facetsum.flows.artifacts import BROWSER_ENVIRONMENT_VARIABLE, BROWSER_VARIABLE
from facetsum.flows.server import (
    LOOPBACK,
    connect_to_prefect,
    create_listener,
    has_server,
    start_prefect_server,
    start_server_thread,
)
from facetsum.workspace.store import Workspace

log = logging.getLogger("facetsum")


def build_deployments(workspace: str, cron: str | None = None, name_suffix: str = "") -> list[RunnerDeployment]:
    """The deployments of prefect.yaml, without work pools. `cron` replaces their schedule."""
    _validate_cron(cron)
    entries = yaml.safe_load(Path(__file__).with_name("prefect.yaml").read_text("utf-8"))["deployments"]
    return [
        RunnerDeployment.from_flow(
            load_flow_from_entrypoint(entry["entrypoint"]),
            entry["name"],
            parameters=entry["parameters"],
            schedules=[
                Cron(cron or schedule["cron"], schedule["timezone"], slug=schedule["slug"])
                for schedule in entry.get("schedules", [])
            ],
            paused=False,  # the runner pauses its deployments when it stops, and by default they would stay paused
            triggers=[DeploymentEventTrigger(**trigger) for trigger in entry.get("triggers", [])],
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for entry in apply_values(entries, dict(create_template_values(Workspace(workspace), name_suffix)))
    ]


def serve_workspace(workspace: str, port: int, browser_port: int, cron: str | None) -> None:
    workspace_url = Workspace(workspace).url
    _validate_cron(cron)
    client_settings = {} if has_server() else start_prefect_server(port, persistent=True)
    with settings.temporary_settings(client_settings) as current, connect_to_prefect():
        browser_url = _start_browser(LOOPBACK, browser_port, None)
        name_suffix = resolve_template_values(workspace_url)["name_suffix"]
        # Runs of this process link to its own browser. Other runs link to the first workspace's.
        os.environ[BROWSER_ENVIRONMENT_VARIABLE] = browser_url
        if not name_suffix or not Variable.get(BROWSER_VARIABLE):
            Variable.set(BROWSER_VARIABLE, browser_url, overwrite=True)
        served = build_deployments(workspace_url, cron, name_suffix)
        log.info("Stored artifacts and reports: %s", browser_url)
        log.info("Prefect's UI: %s", current.ui_url or str(current.api.url).removesuffix("/api"))
        serve_deployments(served)


def serve_browser(host: str, port: int, public_url: str | None) -> None:
    if not has_server():
        raise SettingsError("Set PREFECT_API_URL to the server whose runs link here, or use `facetsum serve`.")
    with connect_to_prefect():
        browser_url = _start_browser(host, port, public_url)
        Variable.set(BROWSER_VARIABLE, browser_url, overwrite=True)
    log.info("Stored artifacts and reports: %s", browser_url)
    threading.Event().wait()


def _validate_cron(cron: str | None) -> None:
    if cron:
        try:
            CronSchedule(cron=cron)
        except ValueError:
            raise SettingsError(f'"{cron}" is not a cron schedule. "0 3 * * *" is every day at 03:00.') from None


def _start_browser(host: str, port: int, public_url: str | None) -> str:
    """The URL that artifacts link to."""
    secret = settings.get_current_settings().api.auth_string
    if host != LOOPBACK and not secret:
        raise SettingsError(f"On {host}, anyone could read the reviews. Set PREFECT_API_AUTH_STRING to user:password.")
    listener = create_listener(host, port)
    start_server_thread(create_browser_app(secret.get_secret_value() if secret else None), listener)
    return (public_url or f"http://{LOOPBACK}:{listener.getsockname()[1]}").rstrip("/")
