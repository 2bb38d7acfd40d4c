"""The commands that print key points and count statements. Neither starts Prefect."""

import itertools
import logging
from typing import Any

import click

from facetsum import load
from facetsum.cli import options
from facetsum.cli.printing import print_results
from facetsum.errors import InputError
from facetsum.ingest.options import Columns
from facetsum.report.plain_text import iter_key_point_lines, iter_statement_lines

log = logging.getLogger(__name__)


@click.command("key-points")
@click.argument("reviews", nargs=-1)
@options.workspace_option
@options.entities_option
@click.option("--aspect", "aspects", multiple=True, metavar="NAME", help="Only this aspect. Repeat for more.")
@click.option("--about", metavar="TOPIC", help='Only those on any topic, such as "parking".')
@click.option("--sentiment", type=click.Choice(["positive", "negative", "neutral"]), help="Only this polarity.")
@options.create_top_option("For each entity, the first N of each kind.")
@options.quotes_option
@click.option("--show-ids", is_flag=True, help="In text, show each key point's id, which a themes file refers to.")
@options.format_option
@options.add_filter_options
@options.add_column_options
def list_key_points(
    reviews: tuple[str, ...],
    workspace: str,
    output_format: str,
    quotes: int,
    show_ids: bool,
    **query: Any,
) -> None:
    """Print what reviewers say and how many say it: of the workspace's entities, or of other review files."""
    rows = load(workspace).iter_key_points(options.to_locations(reviews), **query)
    if (first_row := next(rows, None)) is None:
        log.info("No key point of the selected reviews fits the options.")
    else:
        print_results(itertools.chain([first_row], rows), output_format, iter_key_point_lines, quotes, show_ids)


@click.command("match")
@click.argument("reviews", nargs=-1)
@options.workspace_option
@click.option("--statement", "statements", multiple=True, metavar="TEXT", help="Repeat for more.")
@click.option("--statements", "statements_file", metavar="FILE", help="A text file with one statement a line.")
@click.option(
    "--verify/--no-verify",
    default=None,
    help="Whether a slower, more accurate model judges the uncertain matches. By default, for up to 20,000 reviews.",
)
@options.entities_option
@options.quotes_option
@options.format_option
@options.add_filter_options
@options.add_column_options
def match_statements(
    reviews: tuple[str, ...],
    workspace: str,
    statements: tuple[str, ...],
    statements_file: str | None,
    output_format: str,
    quotes: int,
    columns: Columns,
    **query: Any,
) -> None:
    """Count the reviews that support any statement, such as "The walls are thin", however they word it."""
    if not statements and not statements_file:
        raise InputError("Give --statement TEXT or --statements FILE.")
    from facetsum.ingest.lines import iter_lines

    lines = filter(str.strip, iter_lines(statements_file, columns.encoding)) if statements_file else ()
    rows = load(workspace).iter_matches(
        list(itertools.chain(statements, lines)), options.to_locations(reviews), columns=columns, **query
    )
    print_results(rows, output_format, iter_statement_lines, quotes)


COMMANDS = [list_key_points, match_statements]
