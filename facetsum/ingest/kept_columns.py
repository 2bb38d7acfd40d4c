"""Store the columns of `Columns.keep` as each review's `attributes`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from facetsum.errors import InputError
from facetsum.ingest.column_names import find_named_columns
from facetsum.ingest.headers import describe_header
from facetsum.ingest.markup import repair_mojibake
from facetsum.ingest.options import MAX_ATTRIBUTE_CHARACTERS, Columns
from facetsum.ingest.rows import SENTENCE_BREAK, Batch, trim_cell

_ATTRIBUTES_TYPE = pl.List(pl.Struct({"name": pl.String, "value": pl.String}))

log = logging.getLogger(__name__)


@dataclass
class KeptColumnCheck:
    """Finds the kept columns that files lack. Older exports may lack one, so only a column in no file is an error."""

    source_count: int = 0
    missing_sources: dict[str, list[str]] = field(default_factory=dict)  # by kept name
    first_header: Sequence[str] = ()

    def add_source(self, source: str, header: Sequence[str], columns: Columns) -> None:
        self.first_header = self.first_header if self.source_count else header
        self.source_count += 1
        found = find_named_columns(header, columns.keep)
        for name in columns.keep:
            if name not in found:
                self.missing_sources.setdefault(name, []).append(source)

    def report_missing(self) -> None:
        for name, sources in self.missing_sources.items():
            if len(sources) == self.source_count:
                others = ", nor has any other file" if len(sources) > 1 else ""
                raise InputError(
                    f"{sources[0]} has no column {name!r} (--keep-column){others}. {describe_header(self.first_header)}"
                )
        for name, sources in self.missing_sources.items():
            log.warning(
                "%d of %d files have no column %r, such as %s.", len(sources), self.source_count, name, sources[0]
            )


def build_attributes(batch: Batch, columns: Columns) -> pl.Series:
    """Each row's non-empty kept cells. They are named as in `columns.keep`, however the file spells its header."""
    cells = {
        kept_name: _clean_values(batch.cells[name])
        for kept_name, name in find_named_columns(list(batch.cells), columns.keep).items()
    }
    if not cells:
        return pl.repeat([], len(batch.rows), dtype=_ATTRIBUTES_TYPE, eager=True).alias("attributes")
    entries = pl.concat_list(pl.struct(name=pl.lit(name), value=pl.nth(index)) for index, name in enumerate(cells))
    attributes = entries.list.filter(pl.element().struct.field("value").is_not_null())
    return pl.DataFrame(cells).select(attributes=attributes).to_series()


def select_attribute(name: str) -> pl.Expr:
    """The value of the kept column `name` in the `attributes` of REVIEWS, or null."""
    is_named = pl.element().struct.field("name") == name
    return pl.col("attributes").list.filter(is_named).list.first().struct.field("value")


def _clean_values(cells: pl.Series) -> pl.Series:
    """A list cell becomes its items, separated by commas."""
    values = repair_mojibake(pl.Series(list(map(trim_cell, cells.to_list())), dtype=pl.String))
    return values.str.replace_all(SENTENCE_BREAK, ", ", literal=True).str.head(MAX_ATTRIBUTE_CHARACTERS)
