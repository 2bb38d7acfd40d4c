"""The commands that print changes, rating effects and comparisons. None starts Prefect."""

import itertools
import logging
from typing import Any

import click

from facetsum import load
from facetsum.cli import options
from facetsum.cli.printing import print_results
from facetsum.errors import InputError
from facetsum.report.analysis_text import iter_change_lines, iter_comparison_lines, iter_effect_lines

log = logging.getLogger(__name__)


@click.command("changes")
@click.argument("reviews", nargs=-1)
@options.workspace_option
@click.option(
    "--since",
    metavar="DATE",
    help="The start of the later period. By default, each entity's latest third of reviews, at most 1,000.",
)
@options.entities_option
@options.format_option
@options.add_filter_options
@options.add_column_options
def list_changes(reviews: tuple[str, ...], workspace: str, output_format: str, **query: Any) -> None:
    """Print the key points that are new, rising or falling beyond chance, the strongest first."""
    rows = load(workspace).changes(options.to_locations(reviews), **query)
    if not rows:
        log.info("No change is beyond chance.")
    print_results(rows, output_format, iter_change_lines)


@click.command("effects")
@click.argument("reviews", nargs=-1)
@options.workspace_option
@options.entities_option
@options.create_top_option("For each entity, the first N.")
@options.format_option
@options.add_filter_options
@options.add_column_options
def list_effects(reviews: tuple[str, ...], workspace: str, output_format: str, **query: Any) -> None:
    """Print the rating points that each complaint costs, with the complaint to fix first at the top."""
    from facetsum.analysis.effects import ASSOCIATION_NOTICE, MIN_RATED_SUPPORT

    rows = load(workspace).iter_effects(options.to_locations(reviews), **query)
    if (first_row := next(rows, None)) is None:
        log.info(
            "No effect can be estimated: that takes ratings that vary, and a complaint in %s rated reviews.",
            MIN_RATED_SUPPORT,
        )
        return
    print_results(itertools.chain([first_row], rows), output_format, iter_effect_lines)
    if output_format == "jsonl":
        log.info("%s", ASSOCIATION_NOTICE)
    else:
        click.echo(f"The total is the points that the mean rating loses.\n{ASSOCIATION_NOTICE}")


@click.command("compare")
@click.argument("entities", metavar="[ENTITY]...", nargs=-1)
@options.workspace_option
@click.option(
    "--segment",
    multiple=True,
    metavar="CONDITION",
    help="Compare reviews such as version=1.2, date=2024 or 'rating<=2' within each ENTITY. Repeatable.",
)
@click.option(
    "--against", multiple=True, metavar="CONDITION", help="The second segment. By default, all other reviews."
)
@click.option("--pooled", is_flag=True, help="Compare the segments over all the entities together.")
@options.create_top_option("The first N differences of each side, and N shared key points.")
@options.format_option
@options.add_filter_options
def compare_key_points(
    entities: tuple[str, ...],
    workspace: str,
    segment: tuple[str, ...],
    against: tuple[str, ...],
    pooled: bool,
    output_format: str,
    **query: Any,
) -> None:
    """Print what two entities, or two segments, share and where they differ beyond chance.

    With one ENTITY and no --segment, compare it with all the others.
    """
    from facetsum.ingest.filters import ReviewFilter

    labels = None
    if segment:
        first, second = ReviewFilter(where=segment), ReviewFilter(where=against)
        rows = load(workspace).compare_segments(first, second, entities=entities, pooled=pooled, **query)
        labels = str(first), str(second) or "the other reviews"
    elif against or pooled or len(entities) not in (1, 2):
        raise InputError("Name one or two entities, or give --segment, which --against and --pooled need.")
    else:
        rows = load(workspace).compare(*entities, **query)
    if not rows:
        log.info("No key point is shared, and no difference is beyond chance.")
    print_results(rows, output_format, iter_comparison_lines, labels)


COMMANDS = [list_changes, list_effects, compare_key_points]
