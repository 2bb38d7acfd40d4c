"""Input options and input limits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from facetsum.errors import InputError

MAX_REVIEW_CHARACTERS = 100_000
MAX_WORD_CHARACTERS = 1_000
MAX_COLUMNS = 16_384  # the limit of an Excel sheet
MAX_KEPT_COLUMNS = 16
MAX_ATTRIBUTE_CHARACTERS = 200  # a longer value of a kept column is truncated
MAX_LINE_CHARACTERS = 32_000_000  # one line of JSON may hold all the reviews of an entity
MAX_WORKBOOK_BYTES = 1_000_000_000  # uncompressed
MAX_ARCHIVE_BYTES = 10_000_000_000  # uncompressed

DATE_ORDERS = ("dmy", "mdy", "ymd")

# The command-line option for each field that names a column.
COLUMN_OPTIONS = {
    "text": "--text-column",
    "entity_id": "--entity-column",
    "entity_name": "--name-column",
    "review_id": "--id-column",
    "title": "--title-column",
    "rating": "--rating-column",
    "date": "--date-column",
}


@dataclass(frozen=True)
class Columns:
    """Column names in the user's files. None infers the column; "" disables an optional role."""

    text: str | None = None
    entity_id: str | None = None
    entity_name: str | None = None
    review_id: str | None = None
    title: str | None = None
    rating: str | None = None
    date: str | None = None
    encoding: str | None = None  # of text files; UTF-8 by default
    date_order: str | None = None  # one of DATE_ORDERS, for files whose dates are ambiguous
    sheet: str | None = None  # of a workbook that has reviews on several
    keep: tuple[str, ...] = ()  # further columns to store as each review's `attributes`; a list or one name also works

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**fields)

    def override(self, other: Self) -> Self:
        """With the fields of `other` that are not None, and the kept columns of both."""
        fields = {name: value for name, value in vars(other).items() if value is not None}
        return self.from_dict(vars(self) | fields | {"keep": (*self.keep, *other.keep)})

    def add_kept(self, names: Iterable[str]) -> Self:
        return replace(self, keep=(*self.keep, *_normalize_kept_names(names)))

    def __post_init__(self) -> None:
        object.__setattr__(self, "keep", _normalize_kept_names(self.keep))
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"--date-order is {self.date_order!r}. Use one of {', '.join(DATE_ORDERS)}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding {self.encoding!r} is unknown. Use a name like cp1252 or utf-16.") from None


def _normalize_kept_names(names: Iterable[str]) -> tuple[str, ...]:
    """`names` without those that repeat an earlier one in another letter case."""
    unique: dict[str, str] = {}
    for name in [names] if isinstance(names, str) else names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"--keep-column takes the name of a column, not {name!r}.")
        unique.setdefault(name.strip().casefold(), name.strip())
    if len(unique) > MAX_KEPT_COLUMNS:
        raise InputError(f"--keep-column names {len(unique)} columns. The limit is {MAX_KEPT_COLUMNS}.")
    return tuple(unique.values())
