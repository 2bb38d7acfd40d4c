"""Summaries and key points as lines of plain text, for a terminal or a text file."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Any, Literal

type LineKind = Literal["heading", "body", "quote"]

_KIND_HEADINGS = {"complaint": "Complaints", "request": "Requests", "praise": "Praise", "fact": "Facts"}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def replace_control_characters(value: object) -> str:
    """One line that sends no command to a terminal."""
    return _CONTROL_CHARACTERS.sub(" ", str(value))


def iter_summary_lines(rows: Iterable[Mapping[str, Any]], quote_count: int) -> Iterator[tuple[LineKind, str]]:
    """The lines of SUMMARIES rows, with up to `quote_count` quotes under each statement."""
    for kind, line in _iter_unescaped_lines(rows, quote_count):
        yield kind, replace_control_characters(line)


def iter_key_point_lines(
    rows: Iterable[Mapping[str, Any]], quote_count: int, shows_ids: bool = False
) -> Iterator[tuple[LineKind, str]]:
    """Each entity's key points by kind."""
    for heading, entity_rows in _group_by_entity(rows):
        yield "heading", heading
        for kind, title in _KIND_HEADINGS.items():
            if kind_rows := [row for row in entity_rows if row["kind"] == kind]:
                yield "body", f"  {title}"
            for row in kind_rows:
                severity = row["alert"] and f"severe: {row['alert']}"
                labels = ", ".join(filter(None, [row["aspect"], severity, row["key_point_id"] * shows_ids]))
                yield from _iter_counted_lines(row["text"] + f" [{labels}]" * bool(labels), row, quote_count)
        yield "body", ""


def iter_statement_lines(rows: Iterable[Mapping[str, Any]], quote_count: int) -> Iterator[tuple[LineKind, str]]:
    for heading, entity_rows in _group_by_entity(rows):
        yield "heading", heading
        for row in entity_rows:
            yield from _iter_counted_lines(row["statement"], row, quote_count)
        yield "body", ""


def _group_by_entity(rows: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str, list[Mapping[str, Any]]]]:
    """Each entity's heading and rows."""
    for (entity_id, review_count), group in itertools.groupby(rows, itemgetter("entity_id", "review_count")):
        yield replace_control_characters(f"{entity_id} ({format_review_count(review_count)})"), list(group)


def _iter_counted_lines(text: str, row: Mapping[str, Any], quote_count: int) -> Iterator[tuple[LineKind, str]]:
    """Quotes that `text` does not already show come first."""
    yield (
        "body",
        f"{row['support']:>9,} {row['support'] / row['review_count']:>4.0%}  {replace_control_characters(text)}",
    )
    quotes = sorted(row["evidence"], key=lambda quote: text.startswith(quote["text"]))
    for quote in quotes[:quote_count]:
        yield "quote", replace_control_characters(f'{"":18}"{quote["text"]}" ({quote["review_id"]})')


def format_summaries(rows: Iterable[Mapping[str, Any]], quote_count: int) -> str:
    return "\n".join(line for _, line in iter_summary_lines(rows, quote_count))


def _iter_unescaped_lines(rows: Iterable[Mapping[str, Any]], quote_count: int) -> Iterator[tuple[LineKind, str]]:
    entity_id = None
    for row in rows:
        if row["entity_id"] != entity_id:
            entity_id = row["entity_id"]
            yield "heading", f"{entity_id} ({format_review_count(row['review_count'])})"
        yield "body", f"  {'; '.join(map(_format_aspect_counts, row['counts'])) if row['aspects'] else 'general'}"
        indent = "    "
        # A paragraph that only joins its statements is not repeated above them.
        if not all(sentence["text"] in row["summary"] for sentence in row["sentences"]):
            yield "body", indent + row["summary"]
            indent += "  "
        for sentence in row["sentences"]:
            support = format_review_count(sentence["support"]) + ", a minority view" * sentence["minority"]
            yield "body", f"{indent}{sentence['text']} [{support}]"
            for quote in sentence["evidence"][:quote_count]:
                yield "quote", f'{indent}  "{quote["text"]}" ({quote["review_id"]})'
        if not row["sentences"] and (not row["aspects"] or any(counts["reviews"] for counts in row["counts"])):
            yield "body", "    (no statement fits)"
        yield "body", ""


def _format_aspect_counts(counts: Mapping[str, Any]) -> str:
    if not counts["reviews"]:
        return f"{counts['aspect']}: not mentioned"
    polarities = f"{counts['positive']} positive, {counts['negative']} negative"
    return f"{counts['aspect']}: {format_review_count(counts['reviews'])}, {polarities}"


def format_review_count(count: int) -> str:
    return f"{count:,} review{'s' * (count != 1)}"
