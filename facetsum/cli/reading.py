"""Commands that leave the workspace unchanged. None of them starts Prefect."""

import itertools
from pathlib import Path
from typing import Any

import click

from facetsum import load
from facetsum.cli import options
from facetsum.cli.printing import print_json, print_query_result, print_rows, print_settings, print_summaries
from facetsum.config.settings import PRESETS, create_settings
from facetsum.config.summaries import METHODS
from facetsum.errors import InputError
from facetsum.ingest.options import Columns
from facetsum.summarizer.queries import LENGTHS, SENTIMENTS
from facetsum.workspace.kinds import ALGORITHM_VERSIONS


@click.command()
@click.argument("reviews", nargs=-1)
@options.workspace_option
@options.entities_option
@click.option(
    "--aspect", "aspects", multiple=True, metavar="NAME", help="One summary of these aspects. Repeat for more."
)
@click.option("--about", metavar="TOPIC", help='One summary of any topic, such as "parking".')
@click.option("--method", type=click.Choice(METHODS), help="By default, that of the stored summaries.")
@click.option("--sentiment", type=click.Choice(SENTIMENTS), help="Only praise, or only criticism.")
@click.option("--length", type=click.Choice(LENGTHS), default="medium", show_default=True)
@click.option("--max-words", type=int, help="Leave out the least important sentences until a summary fits.")
@options.quotes_option
@options.format_option
@options.add_filter_options
@options.add_column_options
def summarize(reviews: tuple[str, ...], workspace: str, output_format: str, quotes: int, **query: Any) -> None:
    """Print summaries of the workspace's entities, or of other review files with its models."""
    print_summaries(load(workspace).summary_tables(options.to_locations(reviews), **query), output_format, quotes)


@click.command()
@click.argument("file")
@options.workspace_option
@options.format_option
@options.add_column_options
def tag(file: str, workspace: str, output_format: str, columns: Columns) -> None:
    """Print each sentence's aspects, sentiment and alerts. A .txt file has one sentence a line; others, reviews."""
    from facetsum.ingest.lines import iter_sentences

    pipeline, sentences = load(workspace), iter_sentences(file, columns)
    rows = (row for batch in itertools.batched(sentences, 8192, strict=False) for row in pipeline.tag(batch))
    if output_format == "jsonl":
        print_json(rows)
        return
    print_rows(
        (
            {
                "aspects": ", ".join(
                    f"{name} ({row['sentiment'][name]})" for name, score in row["scores"].items() if score > 0
                ),
                "alerts": ", ".join(row["alerts"]),
                "text": row["text"],
            }
            for row in rows
        ),
        output_format,
    )


@click.command("sql")
@click.argument("query")
@options.workspace_option
@options.format_option
def run_sql_query(query: str, workspace: str, output_format: str) -> None:
    """Query key_points, matches, reviews, summaries and the other views with DuckDB. SHOW TABLES lists them."""
    from facetsum.workspace.views import run_query

    with run_query(load(workspace).snapshot, query) as batches:
        print_query_result(batches, output_format)


@click.command("aspects")
@click.argument("reviews", nargs=-1, required=True)
@click.option("--name", "names", multiple=True, help="Suggest seed words for this aspect. Repeat for more.")
@click.option("--count", type=int, help="Find at most this many aspects.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="A new file to write.")
@options.add_column_options
def find_aspects(
    reviews: tuple[str, ...], names: tuple[str, ...], count: int | None, output: Path | None, columns: Columns
) -> None:
    """Find aspects and seed words in reviews, as a TOML file for --aspects."""
    if names and count is not None:
        raise InputError("Give --name to suggest seed words or --count to find aspects, not both.")
    if output and output.exists():
        raise InputError(f"{output} exists, and may hold your edits. Name another file or delete it.")
    from facetsum.aspects.sampling import discover_aspects_in_files

    text = discover_aspects_in_files(reviews, columns, names, count).to_toml()
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
    click.echo(text, nl=False)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False))
@options.workspace_option
@options.entities_option
@click.option(
    "--since", metavar="DATE", help="The start of the later period of the changes, as for `facetsum changes`."
)
@options.add_filter_options
def export(file: str, workspace: str, **query: Any) -> None:
    """Write summaries, counts, key points, matches, changes and effects as .csv, .xlsx or .parquet."""
    for path in load(workspace).export(file, **query):
        click.echo(path)


@click.command()
@click.argument("target")
@options.workspace_option
def save(target: str, workspace: str) -> None:
    """Copy the trained models, without the reviews, to a directory that works as a workspace elsewhere."""
    load(workspace).save(target)
    click.echo(target)


@click.command("status")
@options.workspace_option
@options.format_option
def list_artifacts(workspace: str, output_format: str) -> None:
    """List the workspace's artifacts, with their size, age and inputs. JSON Lines has the inputs in full."""
    from facetsum.workspace.inventory import list_stored_items, open_existing_workspace

    items = list_stored_items(open_existing_workspace(workspace))
    if output_format == "jsonl":
        print_json(item.to_row() for item in items)
    else:
        print_rows((item.to_row() | {"inputs": item.describe_inputs()} for item in items), output_format)


@click.command("settings")
def list_settings() -> None:
    """List every setting that --set takes, with its value in each preset."""
    kinds = [kind for kind in ALGORITHM_VERSIONS if kind != "opinion-model"]  # that has its own `training` settings
    print_settings({name: create_settings(name) for name in PRESETS}, kinds)


COMMANDS = [summarize, tag, run_sql_query, find_aspects, export, save, list_artifacts, list_settings]
