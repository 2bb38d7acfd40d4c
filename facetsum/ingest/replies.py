"""Recognize the rows that are replies, in exports that store reviews and replies in one table."""

from functools import cache

from facetsum.ingest.column_names import normalize_name


@cache
def is_parent_name(name: str) -> bool:
    """Whether the marker column holds the id of the row that is replied to, instead of a flag or a type."""
    key = normalize_name(name)
    return "parent" in key or "replyto" in key


def is_reply_row(name: str, value: str | None) -> bool:
    """`value` is the row's trimmed cell in the marker column `name`."""
    if value is None:
        return False
    if is_parent_name(name):
        return value not in ("0", "-1")
    if name.lower().startswith("is"):
        return value.lower() in ("1", "true", "t", "yes", "y")
    return value.lower().endswith(("reply", "response"))
