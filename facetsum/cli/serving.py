"""Commands that keep running: the deployments, and the read-only browser."""

import click

from facetsum.cli import options

browser_port_option = click.option("--browser-port", type=click.IntRange(0, 65535), default=4300, show_default=True)


@click.command()
@options.workspace_option
@click.option("--port", type=click.IntRange(0, 65535), default=4200, show_default=True, help="Prefect's port.")
@browser_port_option
@click.option("--cron", metavar="SCHEDULE", help='When to refresh the workspace, in UTC. By default "0 3 * * *".')
def serve(workspace: str, port: int, browser_port: int, cron: str | None) -> None:
    """Serve every deployment, so that runs start from Prefect's UI, a schedule or a trigger.

    A Prefect server is started on loopback unless PREFECT_API_URL names one. Each workspace has its own deployments.
    """
    from facetsum.deployments.serving import serve_workspace

    serve_workspace(workspace, port, browser_port, cron)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other host needs PREFECT_API_AUTH_STRING.")
@browser_port_option
@click.option("--address", metavar="URL", help="The public URL, if it is not 127.0.0.1 and the port.")
def browse(host: str, browser_port: int, address: str | None) -> None:
    """Run only the read-only browser that artifacts link to, for a Prefect server whose runs are on work pools."""
    from facetsum.deployments.serving import serve_browser

    serve_browser(host, browser_port, address)


COMMANDS = [serve, browse]
