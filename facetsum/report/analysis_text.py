"""Changes, rating effects and comparisons as lines of plain text."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Any

from facetsum.report.plain_text import LineKind, format_review_count, replace_control_characters

type _Row = Mapping[str, Any]
type _Lines = Iterator[tuple[LineKind, str]]


def iter_change_lines(rows: Iterable[_Row]) -> _Lines:
    """The entities are in the order of their strongest changes."""
    by_entity: dict[str, list[_Row]] = {}
    for row in rows:
        by_entity.setdefault(row["entity_id"], []).append(row)
    for entity_id, entity_rows in by_entity.items():
        before = format_review_count(entity_rows[0]["before_review_count"])
        periods = "before {since}, {after_review_count:,} from then on".format_map(entity_rows[0])
        yield "heading", replace_control_characters(f"{entity_id} ({before} {periods})")
        yield "body", f"{'':9}{'before':>14}{'after':>14}"
        for row in entity_rows:
            shares = _format_share(row, "before_") + _format_share(row, "after_")
            yield "body", f"  {row['direction']:7}{shares}  {_format_key_point(row)}"
        yield "body", ""


def iter_effect_lines(rows: Iterable[_Row]) -> _Lines:
    heading = "{entity_id} (mean rating {mean_rating:.2f} in {rated_review_count:,} reviews)"
    for title, entity_rows in itertools.groupby(rows, heading.format_map):
        yield "heading", replace_control_characters(title)
        yield "body", f"{'total':>9}{'reviews':>14}  points lost in a review (95% interval)"
        for row in entity_rows:
            loss = "{points_lost:z6.2f} ({points_lost_low:z.2f} to {points_lost_high:z.2f})".format_map(row)
            share = _format_share(row, "rated_")
            yield "body", f"{row['total_effect']:z9.3f}{share}{loss:24}  {_format_key_point(row)}"
        yield "body", ""


def iter_comparison_lines(rows: Iterable[_Row], labels: tuple[str, str] | None = None) -> _Lines:
    """`labels` name two segments of each entity. With None, the sides are named by their entities."""
    for (first_id, second_id), group in itertools.groupby(rows, itemgetter("first_entity_id", "second_entity_id")):
        entity_rows = list(group)
        first, second = labels or (first_id, "all other entities" if second_id is None else second_id)
        counts = [format_review_count(entity_rows[0][f"{side}_review_count"]) for side in ("first", "second")]
        prefix = f"{'All entities' if first_id is None else first_id}: " if labels else ""
        yield "heading", replace_control_characters(f"{prefix}{first} ({counts[0]}) against {second} ({counts[1]})")
        if all(row["relation"] == "shared" for row in entity_rows):
            yield "body", "  No difference is beyond chance."
        titles = {"first": f"More often in {first}", "second": f"More often in {second}", "shared": "Shared"}
        for relation, title in titles.items():
            if related_rows := [row for row in entity_rows if row["relation"] == relation]:
                yield "body", replace_control_characters(f"  {title}")
            for row in related_rows:
                yield "body", f"{_format_share(row, 'first_')}{_format_share(row, 'second_')}  {_format_key_point(row)}"
        yield "body", ""


def _format_share(row: _Row, prefix: str) -> str:
    support = row[f"{prefix}support"]
    return f"{support:>7,}{support / row[f'{prefix}review_count']:>7.1%}"


def _format_key_point(row: _Row) -> str:
    labels = ", ".join(filter(None, [row["kind"], row["alert"] and f"severe: {row['alert']}"]))
    return replace_control_characters(f"{row['text']} [{labels}]")
