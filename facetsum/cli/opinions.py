"""Commands for opinion triples."""

import itertools
from typing import Any

import click

from facetsum import load
from facetsum.cli import options
from facetsum.cli.display import show_progress
from facetsum.cli.printing import print_json, print_rows, print_settings
from facetsum.config.opinions import PRESETS, create_opinion_settings
from facetsum.ingest.options import Columns

_PRINTED_FIELDS = ("target", "category", "polarity", "confidence")


@click.group()
def opinions() -> None:
    """Find what exactly is praised and criticised: (target, category, polarity) triples."""


@opinions.command()
@click.argument("labelled", nargs=-1)
@options.workspace_option
@click.option("--preset", type=click.Choice(list(PRESETS)), default="fast", show_default=True)
@options.settings_option
def train(**arguments: Any) -> None:
    """Train on labelled sentences: CSV, JSON Lines, SemEval or MAMS XML, Sentihood JSON, or #### lines.

    With no LABELLED files, train on the workspace's key points, with its aspects as the categories.
    """
    from facetsum import flows

    with show_progress():
        pipeline = flows.train_opinions(**arguments)
    click.echo(f"Workspace: {pipeline.workspace.url}")


@opinions.command()
@click.argument("file", required=False)
@options.workspace_option
@click.option("--model", metavar="DIR|URL", help="Use the opinion model of this other workspace.")
@options.format_option
@options.add_column_options
def extract(file: str | None, workspace: str, model: str | None, output_format: str, columns: Columns) -> None:
    """Print the opinions in FILE: a .txt file has one sentence a line; any other holds reviews.

    With no FILE, store the opinions of the workspace's reviews, for the SQL view `opinions` and the report.
    """
    if file is None:
        from facetsum import flows

        with show_progress():
            pipeline = flows.extract_opinions(workspace, model)
        click.echo(f"Report: {pipeline.report}" if pipeline.state.report else f"Workspace: {pipeline.workspace.url}")
        return

    from facetsum.ingest.lines import iter_sentences

    pipeline, sentences = load(model or workspace), iter_sentences(file, columns)
    rows = (row for batch in itertools.batched(sentences, 2048, strict=False) for row in pipeline.opinions(batch))
    if output_format == "jsonl":
        print_json(rows)
    else:
        print_rows(
            (
                {key: opinion[key] for key in _PRINTED_FIELDS} | {"text": row["text"]}
                for row in rows
                for opinion in row["opinions"]
            ),
            output_format,
        )


@opinions.command()
@click.argument("labelled", nargs=-1, required=True)
@options.workspace_option
@options.format_option
def evaluate(labelled: tuple[str, ...], workspace: str, output_format: str) -> None:
    """Score the workspace's opinion model on labelled sentences, for every task that both cover."""
    rows = load(workspace).evaluate_opinions(labelled)
    print_rows(
        ({key: round(value, 2) if isinstance(value, float) else value for key, value in row.items()} for row in rows),
        output_format,
    )


@opinions.command("settings")
def list_settings() -> None:
    """List every setting that `opinions train --set` takes, with its value in each preset."""
    print_settings({name: create_opinion_settings(name) for name in PRESETS}, ["opinion-model"])
