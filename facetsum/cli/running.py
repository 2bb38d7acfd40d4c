"""Commands that write to a workspace."""

from typing import TYPE_CHECKING, Any

import click

from facetsum.cli import options
from facetsum.cli.display import show_progress
from facetsum.cli.printing import print_summaries
from facetsum.config.settings import MAX_REMOVED_SHARE, PRESETS, STAGES, Stage
from facetsum.config.summaries import METHODS
from facetsum.errors import StorageError

if TYPE_CHECKING:
    from facetsum.api import Pipeline

_PRESET = click.Choice(list(PRESETS))


def _run_flow(reviews: tuple[str, ...], **arguments: Any) -> Pipeline:
    from facetsum import flows

    with show_progress():
        return flows.run(options.to_locations(reviews), **arguments)


@click.command("demo")
@click.option("--workspace", "-w", default="facetsum-demo", show_default=True, metavar="DIR|URL")
@options.settings_option
def run_demo(workspace: str, settings: dict[str, str]) -> None:
    """Run every stage on a small, model-written sample of hotel reviews, and print summaries."""
    from facetsum.sample import HOTELS

    click.echo("The sample's reviews are model-written, and its hotels are fictional.", err=True)
    pipeline = _run_flow((str(HOTELS),), aspects="hotels", workspace=workspace, settings=settings)
    print_summaries(pipeline.summary_tables(), "text", quote_count=0)
    click.echo(f"Report: {pipeline.report}")


@click.command()
@click.argument("reviews", nargs=-1, required=True)
@options.aspects_option
@options.workspace_option
@click.option("--preset", type=_PRESET, default="fast", show_default=True)
@click.option("--until", type=click.Choice(STAGES), default="report", help="The last stage to run.")
@click.option("--method", type=click.Choice(METHODS), help="With extractive, reviews are quoted and no T5 is used.")
@click.option("--summarizer", metavar="DIR|URL", help="Use a summarizer trained elsewhere: its directory or workspace.")
@click.option("--references", metavar="FILE", help="Reference summaries to evaluate against.")
@options.alerts_option
@options.themes_option
@options.settings_option
@options.add_column_options
def run(method: str | None, summarizer: str | None, settings: dict[str, str], **arguments: Any) -> None:
    """From review files, directories or globs to summaries and a report. Trains the models whose inputs changed."""
    shortcuts = {"summaries.method": method, "summaries.model": summarizer}
    pipeline = _run_flow(settings={name: value for name, value in shortcuts.items() if value} | settings, **arguments)
    _print_result(pipeline, arguments["until"])


@click.command()
@click.argument("reviews", nargs=-1, required=True)
@options.workspace_option
@options.settings_option
@options.add_column_options
def ingest(**arguments: Any) -> None:
    """Stage: read review files into Parquet shards. The models are kept."""
    _print_result(_run_flow(preset=None, until="ingest", **arguments), "ingest")


def _create_stage_command(name: str, stage: Stage, purpose: str) -> click.Command:
    @click.command(
        name, help=f"Stage: {purpose}.\n\nEarlier stages run first if they are out of date. Their models are kept."
    )
    @options.workspace_option
    @options.aspects_option
    @click.option("--preset", type=_PRESET, help="Start from this preset, and not from the workspace's settings.")
    @options.alerts_option
    @options.themes_option
    @options.settings_option
    def command(**arguments: Any) -> None:
        _print_result(_run_flow((), until=stage, keep_models=True, **arguments), stage)

    return command


def _print_result(pipeline: Pipeline, stage: Stage) -> None:
    click.echo(f"Report: {pipeline.report}" if stage == "report" else f"Workspace: {pipeline.workspace.url}")


@click.command()
@click.argument("reviews", nargs=-1)
@options.workspace_option
@click.option(
    "--most-removed",
    type=click.FloatRange(0, 1),
    default=MAX_REMOVED_SHARE,
    show_default=True,
    help="Fail if more than this share of the reviews would be removed.",
)
@options.themes_option
@options.add_column_options
def refresh(reviews: tuple[str, ...], workspace: str, **arguments: Any) -> None:
    """Ingest new, edited and deleted reviews, and keep the models. With no REVIEWS, the last run's are read again."""
    from facetsum import flows

    with show_progress():
        pipeline = flows.refresh(workspace, options.to_locations(reviews), **arguments)
        _print_result(pipeline, "report")


@click.command()
@options.workspace_option
@options.settings_option
def retrain(workspace: str, settings: dict[str, str]) -> None:
    """Train a summarizer on the current reviews. It replaces the current one only if it validates better."""
    from facetsum import flows

    with show_progress():
        click.echo(
            f"Summarizer: {flows.retrain(workspace, settings=settings).state.summarizer or 'the shipped writer'}"
        )


@click.command()
@options.workspace_option
def restore(workspace: str) -> None:
    """Revert to the summarizer that the current one replaced, and write the summaries with it."""
    from facetsum import flows

    with show_progress():
        click.echo(f"Summarizer: {flows.restore(workspace).state.summarizer or 'the shipped writer'}")


@click.command()
@options.workspace_option
def clean(workspace: str) -> None:
    """Delete artifacts and checkpoints that are not current, and with them the text of removed reviews."""
    from facetsum.workspace.inventory import open_existing_workspace, remove_superseded

    result = remove_superseded(open_existing_workspace(workspace))
    click.echo(f"Removed {len(result.removed)} artifacts, {sum(item.size for item in result.removed) / 1e6:.1f} MB.")
    if result.errors:
        raise StorageError(f"{len(result.errors)} artifacts remain, and may hold removed reviews. {result.errors[0]}")


COMMANDS = [
    run_demo,
    run,
    ingest,
    _create_stage_command("train-controller", "train-controller", "train the aspect model"),
    _create_stage_command("score", "score", "judge every clause, and score every word, sentence and review"),
    _create_stage_command("store-key-points", "key-points", "group every entity's opinions into key points"),
    _create_stage_command("build-corpus", "build-corpus", "build the summarizer's training pairs"),
    _create_stage_command("train-summarizer", "train-summarizer", "fine-tune T5 on the pairs"),
    _create_stage_command("store-summaries", "summarize", "write every entity's summaries"),
    _create_stage_command("report", "report", "write the HTML report"),
    refresh,
    retrain,
    restore,
    clean,
]
