"""Statistics of a file's candidate columns, computed on a sample of its rows."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import polars as pl

from facetsum.ingest.dates import parse_date
from facetsum.ingest.ratings import parse_ratings
from facetsum.ingest.rows import Batch, trim_cell

_MAX_SAMPLE_ROWS = 20_000
_MAX_CELL_CHARACTERS = 200
_BLOCK_ROWS = 16  # consecutive rows are sampled together, so that an entity has several
_DATE_PROBE_COUNT = 20
_REPLY_OPENING = r"(?i)^(?:dear\s|(?:(?:hi|hello)\b[^.!]{0,30}[,.!]\s*)?(?:thanks?|we(?: are|'re) (?:\w+ )?sorry)\b)"

type Values = list[str | None]


class TextStatistics(NamedTuple):
    """Of the non-null cells of a column."""

    mean_word_count: float  # of words that have a letter
    distinct_share: float
    reply_share: float  # cells that open as a business's reply does


class ColumnProfile:
    """`values` holds the trimmed cells of each candidate column, for the sampled rows that could be parsed."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.header: list[str] = []
        self.is_survey = False
        self.values: dict[str, Values] = {}
        self.row_count = 0
        self._sample_rows(batches)

    def count_filled(self, name: str) -> int:
        return self.row_count - self.values[name].count(None)

    def get_distinct(self, name: str) -> set[str]:
        return {value for value in self.values[name] if value is not None}

    def are_disjoint(self, name: str, other_name: str) -> bool:
        """Whether no row fills both columns."""
        return not any(map(all, zip(self.values[name], self.values[other_name], strict=True)))

    def count_repeats(self, name: str, group_name: str | None) -> int | None:
        """How many rows repeat the value of their group. None if the value varies within a group."""
        groups = self.values[group_name] if group_name else [""] * self.row_count
        pairs = [pair for pair in zip(groups, self.values[name], strict=True) if None not in pair]
        distinct_pairs = set(pairs)
        is_constant = len(distinct_pairs) == len({group for group, _ in distinct_pairs})
        return len(pairs) - len(distinct_pairs) if is_constant else None

    def compute_text_statistics(self, name: str) -> TextStatistics:
        cells = pl.Series(self.values[name], dtype=pl.String).drop_nulls()
        count = max(len(cells), 1)
        return TextStatistics(
            float(cells.str.count_matches(r"\pL\S*").sum()) / count,
            cells.n_unique() / count,
            float(cells.str.contains(_REPLY_OPENING).sum()) / count,
        )

    def parse_ratings(self, name: str) -> list[float]:
        return parse_ratings(pl.Series(self.values[name], dtype=pl.String)).drop_nulls().to_list()

    def has_dates(self, name: str) -> bool:
        cells = sorted(self.get_distinct(name))
        cells = cells[:: len(cells) // _DATE_PROBE_COUNT + 1]
        is_date = [
            re.match(r"\d{4}-\d\d-", cell) or parse_date(cell, "dmy") or parse_date(cell, "mdy") for cell in cells
        ]
        return 2 * sum(map(bool, is_date)) >= len(cells) > 0

    def _sample_rows(self, batches: Iterable[Batch]) -> None:
        """Keep every `stride`-th block of rows, and the first filled rows of each column, in bounded memory."""
        header: dict[str, None] = {}
        filled_names: set[str] = set()
        pinned_indices: set[int] = set()
        sample: dict[int, dict[str, str | None]] = {}  # by row index in the file
        stride, offset = 1, 0

        def is_sampled(index: int) -> bool:
            return index // _BLOCK_ROWS % stride == 0 or index in pinned_indices

        for batch in batches:
            header.update(dict.fromkeys(batch.header))
            self.values.update({name: [] for name in batch.cells})
            self.is_survey |= batch.is_survey
            columns = {name: series.to_list() for name, series in batch.cells.items()}
            indices = [index for index, problem in enumerate(batch.rows["problem"].to_list()) if not problem]
            for name in columns.keys() - filled_names:
                filled_indices = (offset + index for index in indices if trim_cell(columns[name][index]))
                if first_indices := list(islice(filled_indices, _BLOCK_ROWS)):
                    pinned_indices.update(first_indices)
                    filled_names.add(name)
            for index in indices:
                if is_sampled(offset + index):
                    sample[offset + index] = {name: _truncate_cell(cells[index]) for name, cells in columns.items()}
            offset += len(batch.rows)
            if len(sample) > _MAX_SAMPLE_ROWS:
                stride *= 2
                sample = {index: row for index, row in sample.items() if is_sampled(index)}
        self.header, self.row_count = list(header), len(sample)
        self.values = {name: [row.get(name) for row in sample.values()] for name in self.values}


def _truncate_cell(cell: str | None) -> str | None:
    return trim_cell(cell and cell[:_MAX_CELL_CHARACTERS])
