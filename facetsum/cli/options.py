"""Options that several commands share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from facetsum.config.settings import DEFAULT_WORKSPACE
from facetsum.errors import SettingsError
from facetsum.ingest.options import COLUMN_OPTIONS, DATE_ORDERS, Columns

Command = Callable[..., None]

_DEFAULT_TOP_COUNT = 10

workspace_option = click.option(
    "--workspace",
    "-w",
    default=DEFAULT_WORKSPACE,
    show_default=True,
    metavar="DIR|URL",
    help="The location of all state.",
)
format_option = click.option(
    "--format", "output_format", type=click.Choice(["text", "jsonl"]), default="text", show_default=True
)
entities_option = click.option(
    "--entity",
    "entities",
    multiple=True,
    metavar="ID",
    help="Only this entity; a stored one also by name. Repeat for more.",
)
quotes_option = click.option(
    "--quotes", type=click.IntRange(0, 5), default=1, show_default=True, help="In text, shown under each statement."
)
aspects_option = click.option(
    "--aspects",
    metavar="NAME|FILE",
    help="A built-in domain or a TOML file. By default, they are discovered from the reviews.",
)
alerts_option = click.option("--alerts", metavar="FILE", help="Your own list of severe complaints, for the report.")
themes_option = click.option(
    "--themes", metavar="FILE", help="Statements to track, and key points to rename, merge or hide."
)


def create_top_option(description: str) -> Callable[[Command], Command]:
    """--top, whose default depends on `format_option`."""

    def add_top_option(command: Command) -> Command:
        @functools.wraps(command)
        def run_command(top: int | None, **options: Any) -> None:
            command(top=top or (_DEFAULT_TOP_COUNT if options["output_format"] == "text" else None), **options)

        help_text = f"{description} By default {_DEFAULT_TOP_COUNT} in text, and all in JSON Lines."
        return click.option("--top", type=click.IntRange(1), metavar="N", help=help_text)(run_command)

    return add_top_option


def add_column_options(command: Command) -> Command:
    """Add the input options to `command`, and pass their values as its `columns` argument."""

    @functools.wraps(command)
    def run_command(**options: Any) -> None:
        fields = [*COLUMN_OPTIONS, "encoding", "date_order", "sheet", "keep"]
        command(columns=Columns(**{field: options.pop(field) for field in fields}), **options)

    decorators = [
        *(
            click.option(flag, field, metavar="NAME", help=f"The column with the {field.replace('_', ' ')}.")
            for field, flag in COLUMN_OPTIONS.items()
        ),
        click.option("--encoding", metavar="NAME", help="Of text files that are not UTF-8, such as cp1252."),
        click.option("--date-order", type=click.Choice(DATE_ORDERS), help="For files whose dates are ambiguous."),
        click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
        click.option(
            "--keep-column",
            "keep",
            multiple=True,
            metavar="NAME",
            help="Also store this column, to filter by it. Repeatable.",
        ),
    ]
    return _apply_options(decorators, run_command)


def add_filter_options(command: Command) -> Command:
    """Add the options that select reviews to `command`, and pass their values as its `filters` argument."""

    @functools.wraps(command)
    def run_command(**options: Any) -> None:
        from facetsum.ingest.filters import ReviewFilter

        fields = ["from_date", "to_date", "min_rating", "max_rating", "where"]
        command(filters=ReviewFilter(**{field: options.pop(field) for field in fields}), **options)

    decorators = [
        click.option("--from-date", metavar="DATE", help="Only reviews of this day, month or year, or later."),
        click.option("--to-date", metavar="DATE", help="Only reviews of this day, month or year, or earlier."),
        click.option("--min-rating", type=float, metavar="N", help="Only reviews with at least this rating."),
        click.option("--max-rating", type=float, metavar="N", help="Only reviews with at most this rating."),
        click.option(
            "--where",
            multiple=True,
            metavar="NAME=VALUE",
            help="Only reviews with this value in a kept column. != negates, and * is a wildcard. Repeat for more.",
        ),
    ]
    return _apply_options(decorators, run_command)


def _apply_options(decorators: Sequence[Callable[[Any], Any]], command: Command) -> Command:
    return functools.reduce(lambda inner, option: option(inner), reversed(decorators), command)


def _parse_assignments(
    context: click.Context, parameter: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, str]:
    if invalid := [text for text in assignments if "=" not in text]:
        raise SettingsError(f'--set takes NAME=VALUE, not "{invalid[0]}". `facetsum settings` lists the names.')
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in assignments)}


settings_option = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", callback=_parse_assignments, help="Override a setting."
)


def to_locations(reviews: tuple[str, ...]) -> Any:
    """Arguments as paths, because strings in a list are read as review texts. None if there are none."""
    if not reviews:
        return None
    from facetsum.ingest.in_memory import Location

    return list(map(Location, reviews))
