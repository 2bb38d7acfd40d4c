"""Select reviews by date, by rating and by the values of kept columns."""

import logging
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import polars as pl
import pyarrow as pa

from facetsum.errors import InputError
from facetsum.ingest.column_names import normalize_name
from facetsum.ingest.dates import parse_end_date, parse_start_date
from facetsum.ingest.kept_columns import select_attribute
from facetsum.workspace.schemas import REVIEW_KEY

FILTER_COLUMNS = [*REVIEW_KEY, "is_copy", "date", "rating", "attributes"]  # those of REVIEWS that a filter reads
_MAX_LISTED_VALUES = 10
_CONDITION = re.compile(r"(?P<name>.+?)(?P<operator>!=|<=|>=|=|<|>)(?P<value>.*)", re.DOTALL)
_OPERATORS: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Period:
    """A day, a month or a year. Both dates are included."""

    start: date
    end: date

    @classmethod
    def parse(cls, value: object) -> Period:
        typed = value if isinstance(value, date) else str(value)
        return cls(parse_start_date(typed, None), parse_end_date(typed))

    def __str__(self) -> str:
        return str(self.start)[: 10 if self.start == self.end else 7 if self.start.month == self.end.month else 4]


@dataclass(frozen=True)
class Condition:
    """`name` is "date" for a Period, "rating" for a number, or a kept column for a pattern."""

    name: str
    operator: str
    value: Period | float | str

    def __str__(self) -> str:
        return f"{self.name}{self.operator}{self.value:{'g' if isinstance(self.value, float) else ''}}"

    def select_column(self, kept_names: Mapping[str, str]) -> pl.Expr:
        """Null where a review has no value. `kept_names` has each stored name, by its normalized form."""
        if not isinstance(self.value, str):
            return pl.col(self.name)
        return select_attribute(kept_names.get(normalize_name(self.name), self.name))

    def test_equality(self, column: pl.Expr) -> pl.Expr:
        """For a kept column. Case is ignored, `*` matches any characters, and an empty pattern matches null."""
        pattern = ".*".join(map(pl.escape_regex, str(self.value).split("*")))
        return column.str.contains(f"(?is)^{pattern}$").fill_null(not self.value)

    def test_column(self, column: pl.Expr) -> pl.Expr:
        if isinstance(self.value, str):
            return self.test_equality(column) == (self.operator == "=")
        # The date of a period that is closest to a review's is equal to it within the period.
        value = (
            column.clip(self.value.start, self.value.end)
            if isinstance(self.value, Period)
            else pl.lit(self.value, pl.Float32)
        )
        return _OPERATORS[self.operator](column, value).fill_null(False)


@dataclass(frozen=True)
class ReviewFilter:
    """The bounds are inclusive, and a date may be a month or a year.

    A review with no date, or no rating, fails every condition on it.
    `where` has conditions such as "version=1.2", "country!=US" and "rating<3", or maps names to one or more values.
    All conditions must hold, except that the `=` conditions on one name are alternatives.
    """

    from_date: date | str | None = None
    to_date: date | str | None = None
    min_rating: float | None = None
    max_rating: float | None = None
    where: Sequence[str] | Mapping[str, object] | None = ()
    conditions: tuple[Condition, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        bounds = [
            ("date", ">=", self.from_date),
            ("date", "<=", self.to_date),
            ("rating", ">=", self.min_rating),
            ("rating", "<=", self.max_rating),
        ]
        conditions = [_create_condition(*bound) for bound in bounds if bound[2] is not None]
        object.__setattr__(self, "conditions", (*conditions, *_parse_conditions(self.where)))

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def __str__(self) -> str:
        return ", ".join(map(str, self.conditions))

    @property
    def kept_names(self) -> list[str]:
        """The kept columns that the conditions name."""
        return list(dict.fromkeys(item.name for item in self.conditions if isinstance(item.value, str)))

    def mask_reviews(self, reviews: pa.Table) -> pl.Series:
        """Whether each row is selected. `reviews` has FILTER_COLUMNS."""
        frame, kept_names = _read_frame(reviews)
        groups: dict[object, list[pl.Expr]] = {}
        for index, condition in enumerate(self.conditions):
            key = normalize_name(condition.name) if condition.operator == "=" else index
            groups.setdefault(key, []).append(condition.test_column(condition.select_column(kept_names)))
        tests = [pl.any_horizontal(alternatives) for alternatives in groups.values()]
        return frame.select(pl.all_horizontal(pl.repeat(True, pl.len()), *tests)).to_series()

    def select_reviews(self, reviews: pa.Table) -> pa.Table:
        return reviews.filter(self.mask_reviews(reviews).to_arrow()) if self else reviews


def check_filter(filters: ReviewFilter, shards: Iterable[pa.Table], kept_columns: Sequence[str]) -> None:
    """Raise InputError if a name or a value is unknown, or no review is selected. Log the reviews that lack a value.

    Each of the `shards` has FILTER_COLUMNS.
    """
    for name in filters.kept_names:
        if normalize_name(name) not in map(normalize_name, kept_columns):
            raise InputError(
                f"The column {name!r} was not kept (kept: {', '.join(map(repr, kept_columns)) or 'none'}). "
                f"Store it with `facetsum refresh --keep-column {name!r}`, or pass that option to `facetsum run`."
            )
    review_count = selected_count = 0
    null_counts: Counter[str] = Counter()
    unmatched = {item: Counter[str]() for item in filters.conditions if isinstance(item.value, str) and item.value}
    for shard in shards:
        originals = shard.filter((~pl.Series(shard["is_copy"])).to_arrow())
        frame, kept_names = _read_frame(originals)
        review_count += len(frame)
        selected_count += int(filters.mask_reviews(originals).sum())
        null_counts.update({name: frame[name].null_count() for name in ("date", "rating")})
        for condition in list(unmatched):
            values = frame.select(value=condition.select_column(kept_names)).drop_nulls().group_by("value").len()
            if values.select(condition.test_equality(pl.col("value")).any()).item():
                del unmatched[condition]
            else:
                unmatched[condition].update(dict(values.iter_rows()))
    for condition, value_counts in unmatched.items():
        raise InputError(f"No review has {condition.name}={condition.value}. {_describe_values(value_counts)}")
    for name in dict.fromkeys(item.name for item in filters.conditions if not isinstance(item.value, str)):
        if null_counts[name] == review_count:
            raise InputError(f"No review has a {name} to filter by. Name its column with --{name}-column.")
        if null_counts[name]:
            log.warning(
                "%s of %s reviews have no %s, and are excluded.", f"{null_counts[name]:,}", f"{review_count:,}", name
            )
    if not selected_count:
        raise InputError(f"None of the {review_count:,} reviews passes the filter {filters}.")


def _read_frame(reviews: pa.Table) -> tuple[pl.DataFrame, dict[str, str]]:
    """The columns that conditions read, and each attribute's name by its normalized form."""
    frame = pl.DataFrame(reviews.select(["date", "rating", "attributes"]))
    names = frame["attributes"].explode(empty_as_null=False).struct.field("name").drop_nulls().unique()
    return frame, {normalize_name(name): name for name in names.sort()}


def _describe_values(counts: Counter[str]) -> str:
    if not counts:
        return "That column is empty."
    common = sorted(counts, key=lambda value: (-counts[value], value))[:_MAX_LISTED_VALUES]
    listed = ", ".join(f"{value!r} ({counts[value]:,})" for value in common)
    if len(common) < len(counts):
        return f"The most common of its {len(counts):,} values are {listed}."
    return f"Its values are {listed}."


def _parse_conditions(where: Sequence[str] | Mapping[str, object] | None) -> list[Condition]:
    if where is None:
        return []
    if isinstance(where, Mapping):
        return [
            _create_condition(str(name), "=", value)
            for name, values in where.items()
            for value in _list_values(name, values)
        ]
    conditions = []
    for text in where if isinstance(where, Iterable) and not isinstance(where, str) else [where]:
        if not (match := _CONDITION.fullmatch(str(text).strip())):
            raise InputError(f"The condition {text!r} is not NAME=VALUE, NAME!=VALUE or a bound such as 'rating<=2'.")
        conditions.append(_create_condition(match["name"].strip(), match["operator"], match["value"].strip()))
    return conditions


def _list_values(name: str, values: object) -> list[object]:
    listed = list(values) if isinstance(values, list | tuple | set) else [values]
    if not listed:
        raise InputError(f"`where` has an empty list of values for {name!r}.")
    return listed


def _create_condition(name: str, comparison: str, value: object) -> Condition:
    if name.casefold() == "date":
        return Condition("date", comparison, Period.parse(value))
    if name.casefold() == "rating":
        with suppress(ValueError):
            if math.isfinite(number := float(str(value))):
                return Condition("rating", comparison, number)
        raise InputError(f"The rating {value!r} is not a number.")
    if comparison not in ("=", "!="):
        raise InputError(
            f"The kept column {name!r} is text, so it takes = or !=, not {comparison}. Use * as a wildcard."
        )
    return Condition(name, comparison, "" if value is None else str(value))


NO_FILTER = ReviewFilter()
