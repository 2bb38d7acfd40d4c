"""Time the same run through the command line, Python and a deployment, including process start-up."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment
from prefect.settings import PREFECT_API_URL, temporary_settings

import facetsum
from benchmarks.refresh import time_command
from facetsum.evaluation.formatting import format_metrics_table

_INTERFACES = ("command", "python", "deployment")
_REGISTRATION_SECONDS = 5  # from printing the server's address until the deployments are registered


@contextmanager
def start_server(directory: Path) -> Iterator[None]:
    """Run `facetsum serve` with a separate database, and connect Prefect's client to it."""
    command = [sys.executable, "-m", "facetsum", "serve", "-w", str(directory / "none"), "--port=0", "--browser-port=0"]
    environment = os.environ | {"PREFECT_HOME": str(directory / "prefect")}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(match[1] for line in process.stderr or () if (match := re.search(r"UI: (\S+)", line)))
            time.sleep(_REGISTRATION_SECONDS)
            with temporary_settings({PREFECT_API_URL: f"{address}/api"}):
                yield
        finally:
            process.terminate()


def time_interface(interface: str, source: str, workspace: str, aspects: str | None, models: str | None) -> float:
    """The seconds of a refresh with the models of the workspace `models`, or else of a full run."""
    if models:
        facetsum.load(models).save(workspace)
    if interface == "command":
        arguments = ["refresh"] if models else ["run", *(["--aspects", aspects] if aspects else [])]
        return time_command(*arguments, source, "-w", workspace)
    start_time = time.perf_counter()
    if interface == "python":
        call = f"refresh({workspace!r}, {source!r})" if models else f"run({source!r}, {aspects!r}, {workspace!r})"
        script = f"from facetsum import flows; flows.{call}"
        subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    else:
        name = "facetsum-refresh/refresh" if models else "facetsum/run"
        parameters = {"reviews": [source], "workspace": workspace} | ({} if models else {"aspects": aspects})
        flow_run = run_deployment(name, parameters=parameters, poll_interval=0.5)
        state = flow_run.state if isinstance(flow_run, FlowRun) else None
        if state is None or not state.is_completed():
            raise click.ClickException(f"The deployment's run on {source} ended in the state {state}.")
    return time.perf_counter() - start_time


@click.command(help=__doc__)
@click.argument("sources", nargs=-1, type=click.Path(exists=True, resolve_path=True))
@click.option("--aspects", help="If omitted, the aspects are discovered.")
@click.option("--models", help="A workspace whose models are used, so that nothing is trained.")
@click.option("--interface", "interfaces", multiple=True, type=click.Choice(_INTERFACES), default=_INTERFACES)
def main(sources: list[str], aspects: str | None, models: str | None, interfaces: list[str]) -> None:
    rows: dict[str, dict[str, float]] = {Path(source).name: {} for source in sources}
    for interface in interfaces:
        with (
            tempfile.TemporaryDirectory() as directory,
            start_server(Path(directory)) if interface == "deployment" else nullcontext(),
        ):
            for index, source in enumerate(sources):
                workspace = f"{directory}/{index}"
                rows[Path(source).name][interface] = time_interface(interface, source, workspace, aspects, models)
    click.echo(format_metrics_table(rows, "seconds"))


if __name__ == "__main__":
    main()
