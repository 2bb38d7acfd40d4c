"""Recognize header rows in a table, and describe a header without quoting review text."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from facetsum.errors import InputError
from facetsum.ingest.column_names import (
    BARE_NAME,
    DESCRIPTION,
    REVIEWER,
    TEXT_ROLES,
    WEAK_ROLES,
    Tier,
    find_candidates,
    has_text_role,
    is_prompt,
    match_name,
    normalize_name,
    unwrap_notes,
)
from facetsum.ingest.options import Columns

_MAX_SUBHEADER_ROWS = 2
_MAX_REPEATED_NAME_CHARACTERS = 60
_MAX_LISTED_COLUMNS = 40
_MAX_LISTED_WORDS = 4
_NUMBER_OR_SENTENCE = re.compile(r"[-+]?\d[\d\s/.,:TZ+-]*|.*\w[.!]+", re.DOTALL)
_NUMERIC_VALUE = re.compile(r"(?i)[-+]?\d[\d\s/.,:TZ+-]*(?:out of \d+ ?)?(?:stars?)?")
_IDENTIFIER = re.compile(r"[\w$@#][\w.:$@#/-]{0,79}")
_IMPORT_METADATA = re.compile(r"""\{["']ImportId["']:""")
_UNSCORED_ROLES = {REVIEWER, BARE_NAME, *WEAK_ROLES} - {DESCRIPTION}
_TYPE_NAME = re.compile(
    r"(?i)(?:str(?:ing)?|text|(?:big)?int(?:eger)?|float|double|number|bool(?:ean)?|date(?:time)?)\d*"
)
_ANSWER_TYPES = {"openendedresponse", "response"}


class HeaderScore(NamedTuple):
    """Larger is more likely the header. A title above the header has fewer known names."""

    has_text: bool
    known_count: int
    unknown_count: int  # 0 unless `known_count` is 0


def score_header(cells: Sequence[str], columns: Columns) -> HeaderScore:
    names = [cell for cell in cells if cell and not _is_value(cell)]
    weakest_tier = Tier.EXACT if len(names) < sum(map(bool, cells)) else Tier.QUESTION
    tiers = {role: min(matches.values()).tier for role, matches in find_candidates(names, columns).items()}
    if configured_text := columns.text and columns.text in cells:
        tiers["text"] = Tier.EXACT
    roles = [role for role, tier in tiers.items() if tier <= weakest_tier and role not in _UNSCORED_ROLES]
    if roles == ["text"] and tiers["text"] == Tier.QUESTION and not configured_text:
        roles = []  # a review can end with a question mark too
    return HeaderScore(has_text_role(roles), len(roles), 0 if roles else sum(bool(cell.strip()) for cell in cells))


def find_header_index(rows: Sequence[Sequence[str]], columns: Columns) -> int:
    """The index of the first row with the highest score.

    A review can resemble a survey question, so a row of questions loses to an earlier, equally wide row that names
    its text column.
    """
    scores: dict[int, HeaderScore] = {}
    named_width = 0
    for index, cells in enumerate(rows):
        score, width = score_header(cells, columns), sum(map(bool, cells))
        if score.has_text and _has_named_text(cells, columns):
            named_width = max(named_width, width)
        elif score.has_text and width <= named_width:
            continue
        scores[index] = score
    return max(scores, key=scores.__getitem__)


def _has_named_text(cells: Sequence[str], columns: Columns, roles: Sequence[str] = TEXT_ROLES) -> bool:
    candidates = find_candidates(cells, columns)
    return any(match.tier < Tier.QUESTION for role in roles for match in candidates.get(role, {}).values())


def is_data_row(cells: Sequence[str], columns: Columns) -> bool:
    """Whether `cells` has a number or date, and lacks the names that mark a header such as "review,2024"."""
    if not any(map(_NUMERIC_VALUE.fullmatch, cells)):
        return False
    tiers = {min(matches.values()).tier for matches in find_candidates(cells, columns).values()}
    return not (Tier.EXACT in tiers and _has_named_text(cells, columns, (*TEXT_ROLES, DESCRIPTION)))


class RepeatedHeaderCheck:
    """Finds the headers among the rows of concatenated tables."""

    def __init__(self, source: str, header: Sequence[str]) -> None:
        self._source, self._header, self._indices = source, header, _index_names(header)

    def is_header(self, position: int, cells: Sequence[str]) -> bool:
        """Whether `cells` repeats the header. Raises InputError if it is a header with the columns in another order."""
        if cells == self._header:
            return True
        if max(map(len, cells)) > _MAX_REPEATED_NAME_CHARACTERS or any(map(_is_value, cells)):
            return False
        indices = _index_names(cells)
        shared_names = [name for name in indices if name in self._indices]
        is_reordered = any(indices[name] != self._indices[name] for name in shared_names)
        if is_reordered and 2 * len(shared_names) > max(2, len(indices)) and score_header(cells, Columns()).has_text:
            raise InputError(
                f"Row {position} of {self._source} is a second header, with other columns. "
                "Save each table as its own file."
            )
        return indices == self._indices


def _index_names(cells: Sequence[str]) -> dict[str, int]:
    """A parenthesized note stays in the key, because "Review (updated: still bad)" is a review."""
    return {normalize_name(unwrap_notes(name)): index for index, name in enumerate(cells) if name.strip()}


def count_subheader_rows(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """How many of the first `rows` continue the header, as the question and metadata rows of a survey export do."""
    numbered_rows = enumerate(rows[:_MAX_SUBHEADER_ROWS], 1)
    count = max((number for number, cells in numbered_rows if _is_subheader(header, cells)), default=0)
    return count or int(len(rows) > 1 and _is_question_row(header, rows[0], rows[1]))


def peek[T](items: Iterator[T], count: int = _MAX_SUBHEADER_ROWS) -> tuple[list[T], Iterator[T]]:
    """The first `count` items, and an iterator over all items."""
    first_items = list(islice(items, count))
    return first_items, chain(first_items, items)


def describe_header(names: Sequence[str]) -> str:
    """A sentence that lists the columns. A first row that could be a review is never quoted."""
    names = list(names[:_MAX_LISTED_COLUMNS])
    has_known_name = any(match[1].tier == Tier.EXACT for name in names if (match := match_name(name)))
    are_identifiers = all(_IDENTIFIER.fullmatch(name) for name in names if name)
    is_one_word = len(names) == 1 and names[0].isalpha() and not names[0].islower()
    if len(names) == 1 and score_header(re.split(r"\W+", names[0]), Columns()).known_count > 1 + (" " in names[0]):
        return "Its first row is one field: separate the columns with commas, and put no quotes around a whole line."
    has_value = any(_is_value(name) or _NUMERIC_VALUE.fullmatch(name) for name in names)
    if has_value or not (has_known_name or (are_identifiers and not is_one_word)):
        return "Its first row may be data: if so, add a header row that names the columns, such as 'text'."
    return f"Its columns are: {', '.join(describe_column(names, name) for name in names if name) or 'none'}."


def describe_column(names: Sequence[str], name: str) -> str:
    """The quoted name, or the column's number if the name is as long as a sentence."""
    label = format_column_label(names, name)
    return repr(name[:80]) if label == name else label


def format_column_label(names: Sequence[str], name: str) -> str:
    """The unquoted name, or the column's number if the name is as long as a sentence."""
    return name if len(name.split()) <= _MAX_LISTED_WORDS else f"column {names.index(name) + 1}"


def _is_value(cell: str) -> bool:
    is_value = bool(_NUMBER_OR_SENTENCE.fullmatch(cell)) and (cell[0].isdigit() or " " in cell or "!" in cell)
    return is_value and not is_prompt(cell)


def _is_question_row(header: Sequence[str], cells: Sequence[str], next_cells: Sequence[str]) -> bool:
    """Whether `cells` has no number or date, and has a question above a number in a column that is not for prose."""
    names = [
        name
        for name, cell, answer in zip(header, cells, next_cells, strict=False)
        if cell.endswith("?") and " " in cell and answer.isdigit()
    ]
    matches = filter(None, map(match_name, names))
    is_prose = any(role in ("text", "title") and match.tier < Tier.QUESTION for role, match in matches)
    return bool(names) and not is_prose and not any(cell[:1].isdigit() for cell in cells)


def _is_subheader(header: Sequence[str], cells: Sequence[str]) -> bool:
    if any(map(_IMPORT_METADATA.match, cells)):
        return True
    if len(cells) > 1 and all(map(_TYPE_NAME.fullmatch, cells)):
        return True
    keys = [normalize_name(cell) for cell in cells]
    if keys and not keys[0] and not _ANSWER_TYPES.isdisjoint(keys):
        return not any(map(_is_value, cells)) or "openendedresponse" in keys
    repeated_names = [
        name
        for name, cell, key in zip(header, cells, keys, strict=False)
        if key and key == normalize_name(name) and not cell.startswith("/Date(")
    ]
    # Two data rows can share cells too, so a repeated cell must be a known column name.
    roles = [match[0] for name in repeated_names if (match := match_name(name)) and match[1].tier < Tier.QUESTION]
    return "date" in roles or (bool(roles) and len(repeated_names) > 1)
