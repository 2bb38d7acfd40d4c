"""Parse dates, and infer the order of day, month and year from a whole file."""

import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

import polars as pl
from dateutil import parser

from facetsum.errors import InputError

_PREFIX = r"^\D*(?:\d\d?:[\d:]+[^\d:]+)?\b"  # a label, a weekday or a time
_SUFFIX = r"(?:[./]?$|[^\d:./]|[./]\D)"  # no further field, which would show that a time was taken for the date
NUMERIC_DATE = _PREFIX + r"(\d{1,2})( ?/|[-._ ]) ?(\d{1,2})(?: ?/|[-.,_ ]) ?(\d{4}|\d\d)" + _SUFFIX

_ISO_DATE = r"^(\d{4}-\d\d-\d\d)"
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
# The year and then the month, or a month and a year with no day.
_UNAMBIGUOUS_NUMERIC_DATE = re.compile(_PREFIX + r"(?:(?:19|20)\d\d(?:\W+\d|\d{4})|\d\d?[-/.]\d{4})")
_DAY_NAME_YEAR = re.compile(r"(?<![\d:])\d\d?\W+[^\W\d]\D{3,}(?:\d{4}|\d\d)(?![\d:])")
_ENGLISH_NAMES = parser.parserinfo()
_MONTH_NAME = f"(?i:{'|'.join(name for names in _ENGLISH_NAMES.MONTHS for name in reversed(names))})"
# Two days, as in "March 5-7, 2024". Each would otherwise be read as a month or a year.
_DAY_RANGE = rf"(?:(?:^|[\s(])\d\d?\.? ?[-–—~&] ?|\b{_MONTH_NAME}\.? \d\d?/)\d\d?(?:\.?[\s,)]|$)"
_NUMBER_OUTSIDE_TIME = re.compile(r"(?<![\d:])\d+(?![\d:])")
_MONTH_LANGUAGES = ["de", "fr", "es", "it", "pt", "nl", "sv", "da", "pl", "tr", "ru"]
# Exporters write the epoch, or the first day that their date type holds, for a missing date.
_EPOCH, _MIN_DATE = date(1970, 1, 1), date(1901, 1, 1)
_DEFAULT_DATES = (datetime(1904, 1, 1), datetime(1908, 3, 1))


class DateParser:
    """Parses one file's dates. `read_all_dates` yields frames of "row" and "date", and runs only on ambiguity."""

    def __init__(self, source: str, order: str | None, read_all_dates: Callable[[], Iterable[pl.DataFrame]]) -> None:
        self._source, self._order, self._read_all_dates = source, order, read_all_dates
        self._is_configured = order is not None
        self._unambiguous_rows: dict[str, int] = {}  # order -> a row that excludes swapping day and month
        self._ambiguous_row: int | None = None
        self._first_fields: set[int] = set()
        self._last_fields: set[int] = set()
        self._year_first_row: int | None = None
        self._can_be_year_first = True
        self._has_dots = False

    def parse(self, frame: pl.DataFrame) -> pl.Series:
        """The "date" column, null where a cell is no date. Raises InputError if the order is ambiguous."""
        dates = self._parse_cells(frame)
        return dates.set((dates < _MIN_DATE) | (dates == _EPOCH), None)

    def _parse_cells(self, frame: pl.DataFrame) -> pl.Series:
        dates = frame["date"].str.extract(_ISO_DATE).str.to_date("%Y-%m-%d", strict=False)
        if dates.null_count() == frame["date"].null_count():
            return dates
        cells = frame["date"].str.normalize("NFKC")
        other_cells = cells.filter(dates.is_null()).drop_nulls().unique().to_list()
        if not self._is_configured:
            self._infer_order(frame)
        parsed = {cell: parse_date(cell, self._order or "dmy") for cell in other_cells}
        return dates.fill_null(cells.replace_strict(parsed, default=None, return_dtype=pl.Date))

    def _infer_order(self, frame: pl.DataFrame) -> None:
        self._record_evidence(frame)
        if not self._describe_ambiguity():
            return
        for other_frame in self._read_all_dates():
            self._record_evidence(other_frame)
            if self._order and not self._can_be_year_first:
                break
        if message := self._describe_ambiguity():
            raise InputError(message)

    def _describe_ambiguity(self) -> str | None:
        if self._is_year_first_plausible():
            return (
                f"The date in row {self._year_first_row} of {self._source} could start or end with the year. "
                "Set the order: --date-order ymd, --date-order dmy or --date-order mdy."
            )
        if self._order is None and self._ambiguous_row is not None:
            return (
                f"The date in row {self._ambiguous_row} of {self._source} could start with the day or the month. "
                "Set the order: --date-order dmy or --date-order mdy."
            )
        return None

    def _is_year_first_plausible(self) -> bool:
        """Years vary less than days do, so the field with the smaller range may be the year."""
        if not (self._can_be_year_first and self._first_fields):
            return False
        first_range, last_range = (max(fields) - min(fields) for fields in (self._first_fields, self._last_fields))
        is_tie = first_range == last_range and self._order == "dmy" and not self._has_dots
        return first_range < last_range or is_tie or max(self._first_fields) > 31

    def _record_evidence(self, frame: pl.DataFrame) -> None:
        frame = frame.with_columns(pl.col("date").str.normalize("NFKC"))
        frame = frame.filter(~pl.col("date").str.contains(_DAY_RANGE))
        groups = frame["date"].str.extract_groups(NUMERIC_DATE).struct.unnest()
        groups = groups.with_columns(frame["row"]).drop_nulls()
        if groups.is_empty():
            return
        rows, is_dotted = groups["row"], groups["2"] == "."
        first, middle, last = (groups[group].cast(pl.Int16, strict=False).fill_null(0) for group in "134")
        for order, day, month in (("dmy", first, middle), ("mdy", middle, first)):
            if len(unambiguous_rows := rows.filter(day.is_between(13, 31) & month.is_between(1, 12))):
                self._unambiguous_rows.setdefault(order, unambiguous_rows[0])
                self._order = order
        if len(self._unambiguous_rows) > 1:
            raise InputError(
                f"{self._source} has dates with the day first (row {self._unambiguous_rows['dmy']}) and with the "
                f"month first (row {self._unambiguous_rows['mdy']}). Use one format, or set --date-order dmy or mdy."
            )
        # Dotted dates conventionally start with the day.
        is_ambiguous = first.is_between(1, 12) & middle.is_between(1, 12) & (first != middle) & ~is_dotted
        if self._ambiguous_row is None and is_ambiguous.any():
            self._ambiguous_row = rows.filter(is_ambiguous)[0]
        self._can_be_year_first &= bool((middle.is_between(1, 12) & last.is_between(1, 31)).all())
        self._year_first_row = self._year_first_row or rows[0]
        self._has_dots |= bool(is_dotted.any())
        self._first_fields.update(first.unique())
        self._last_fields.update(last.unique())


def parse_start_date(value: date | str, order: str | None) -> date:
    """A date that a user typed. A month or a year stands for its first day. `order` is as for DateParser."""
    if isinstance(value, date) and value == value:  # pandas' NaT is a datetime that does not equal itself
        return value.date() if isinstance(value, datetime) else value
    text = str(value).strip()
    if match := re.fullmatch(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?", text):
        with suppress(ValueError):
            return date(*(int(field or 1) for field in match.groups()))
    elif re.search(r"\d{4}", text):
        dates = {parse_date(text, candidate) for candidate in ([order] if order else ["dmy", "mdy"])}
        if len(readings := [reading for reading in dates if reading]) == 1:
            return readings[0]
        if readings:
            raise InputError(f'The date "{text}" could start with the day or the month. Write it as YYYY-MM-DD.')
    raise InputError(f'"{text}" is not a date. Write it as YYYY-MM-DD, such as 2024-07-01.')


def parse_end_date(value: date | str) -> date:
    """As `parse_start_date`. A month or a year stands for its last day."""
    start, text = parse_start_date(value, None), str(value).strip()
    if text.isdigit() and len(text) == 4:
        return start.replace(month=12, day=31)
    with suppress(ValueError, ArithmeticError), warnings.catch_warnings(action="ignore"):
        # A text with no day takes that of `default`, or else the last of its month.
        default = datetime(start.year, 1, 31)
        end: date = parser.parse(re.sub(r"(?<=\d)\.", "-", text), default=default, fuzzy=True).date()
        if start.day == 1 and end.replace(day=1) == start:
            return end
    return start


@lru_cache(maxsize=16_384)
def parse_date(cell: str, order: str) -> date | None:
    """`order` applies to dates such as 01/02/2024. None if `cell` lacks the year or the month, or is a range."""
    if re.search(_DAY_RANGE, cell):
        return None
    try:
        if match := re.match(NUMERIC_DATE, cell):
            fields = dict(zip(order, map(int, match.group(1, 3, 4)), strict=True))
            century = 0 if fields["y"] > 99 else 2000 if fields["y"] < 70 else 1900
            return date(century + fields["y"], fields["m"], fields["d"])
        if match := re.match(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?)", cell):
            return date(*map(int, match.groups()))
        if match := re.fullmatch(r"/Date\((\d+)(?:[-+]\d{4})?\)/", cell):  # .NET's JSON format
            cell = match[1]
        if re.fullmatch(r"\d{5}([.,]\d+)?", cell):  # a spreadsheet's serial day number
            return date(1899, 12, 30) + timedelta(days=int(cell[:5]))
        if re.fullmatch(r"\d\.\d{6,20}[eE]\+?\d\d?", cell):
            cell = str(int(float(cell)))
        if match := re.fullmatch(r"(\d{9,10})(\d{3}){0,3}(\.\d+)?", cell):  # Unix time, in seconds or finer units
            return _EPOCH + timedelta(seconds=int(match[1]))
        if len(cell) > 100 or cell.endswith("ago"):
            return None
        # dateutil skips unknown words, so it would read "5 März 2024" as May and "Q1 2024" as January.
        if _UNAMBIGUOUS_NUMERIC_DATE.match(cell) or _has_month_name(cell):
            return _parse_english_date(cell)
        match = _DAY_NAME_YEAR.search(cell)
        if match is None or _NUMBER_OUTSIDE_TIME.search(cell[: match.start()]):  # as in "du 5 au 7 mars 2024"
            return None
        return _parse_localized_date(match[0])
    except ValueError, ArithmeticError:
        return None


def _has_month_name(cell: str) -> bool:
    return any(map(_ENGLISH_NAMES.month, re.findall(r"[^\W\d]+", cell)))


def _parse_english_date(cell: str) -> date | None:
    with warnings.catch_warnings(action="ignore"):  # about time zones, which do not change the day as written
        first, second = (parser.parse(cell, default=default, fuzzy=True).date() for default in _DEFAULT_DATES)
    years = _YEAR.findall(cell)  # in "5 to 7 March 2024", dateutil takes 5 for the year
    is_complete = first == second and (not years or str(first.year) in years)
    return first if is_complete and _has_adjacent_fields(cell, first) else None


def _has_adjacent_fields(cell: str, parsed: date) -> bool:
    """Whether the day, and then a two-digit year, adjoin any month name in `cell`.

    dateutil takes any number for a field, as in "2 nights in March 2024" and "15 to 17 March".
    """
    has_full_year = str(parsed.year) in cell
    if not _has_month_name(cell) or (has_full_year and parsed.day == 1):  # 1 is the default day
        return True
    day = rf"(?<!\d)0?{parsed.day}(?!\d)(?:st|nd|rd|th)?"
    year = "" if has_full_year else rf"[\W_]*{parsed:%y}"
    return bool(re.search(rf"(?i)(?:{day}[\W_]*(?:of )?{_MONTH_NAME}|{_MONTH_NAME}[\W_]*(?:the )?{day}){year}", cell))


@lru_cache(maxsize=16_384)
def _parse_localized_date(cell: str) -> date | None:
    """A day, a month's name in one of `_MONTH_LANGUAGES`, and a year, as in "05. Mrz 24"."""
    import dateparser  # slow to import, and few files need it

    settings = {"DATE_ORDER": "DMY", "STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    parsed: datetime | None = dateparser.parse(cell, languages=_MONTH_LANGUAGES, settings=settings)
    return parsed.date() if parsed else None
