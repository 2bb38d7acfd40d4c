"""Read one file or table as rows with one column for each role, whatever its format."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from urllib.parse import unquote

import polars as pl
import pyarrow as pa

from facetsum.errors import InputError
from facetsum.ingest.archives import is_archive, list_members, open_archive, open_member
from facetsum.ingest.column_mapping import map_columns, validate_header
from facetsum.ingest.column_mapping.selection import ColumnMapping
from facetsum.ingest.column_names import (
    ALTERNATE_TEXT,
    ENTITY_ROLES,
    REPLY_MARKER,
    REVIEWER,
    TEXT_ROLES,
    TRANSACTION_ID,
    is_id_name,
    select_candidate_names,
)
from facetsum.ingest.column_profile import ColumnProfile
from facetsum.ingest.dates import DateParser
from facetsum.ingest.headers import describe_column, format_column_label
from facetsum.ingest.input_file import InputFile
from facetsum.ingest.kept_columns import build_attributes
from facetsum.ingest.options import COLUMN_OPTIONS, Columns
from facetsum.ingest.ratings import parse_ratings
from facetsum.ingest.readers import READERS, get_reader
from facetsum.ingest.readers.arrow import read_arrow
from facetsum.ingest.replies import is_reply_row
from facetsum.ingest.rows import BATCH_ROWS, SENTENCE_BREAK, Batch, trim_cell
from facetsum.ingest.sources import compute_file_labels

_ROLES = tuple(dict.fromkeys([*TEXT_ROLES, *COLUMN_OPTIONS, ALTERNATE_TEXT, REVIEWER, TRANSACTION_ID]))
_ROUNDED_ID = re.compile(r"^\d(?:[.,]\d+)?[Ee]\+\d\d$")
_INTEGRAL_FLOAT = r"^(-?\d+)\.0+$"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class Dataset:
    """`header`, `roles` and `unparsed_counts` are filled in by `iter_rows`."""

    name: str
    label: str  # the entity id, if no column gives one
    columns: Columns
    read_batches: Callable[[], Iterator[Batch]]  # called again if the first batch leaves a choice open
    partitions: dict[str, str] = field(default_factory=dict)  # from key=value directories
    path: str = ""  # of the file, or of the archive that has it
    header: Sequence[str] = ()
    roles: dict[str, str] = field(default_factory=dict)  # role -> column label, which is safe to log
    unparsed_counts: Counter[str] = field(default_factory=Counter)  # role -> cells

    def iter_rows(self) -> Iterator[pl.DataFrame]:
        """Frames of row, problem, presplit, source, attributes and every role, with ratings and dates parsed.

        `has_id_column` is true if the entity column holds ids, false if it holds names, and null if there is none.
        """
        mapping = ColumnMapping()
        date_parser = DateParser(
            self.name,
            self.columns.date_order,
            lambda: (_select_roles(batch, mapping) for batch in self._iter_batches()),
        )
        row_count = 0
        for batch in self._iter_mapped_batches(mapping):
            roles = mapping.get_roles()
            header = [*batch.header, *roles.values()]  # a JSON key may first appear in a later batch
            self.header = batch.header
            self.roles = {role: format_column_label(header, name) for role, name in roles.items()}
            frame = _select_roles(batch, mapping)
            entity_column = roles.get("entity_id")
            if entity_column and any(_ROUNDED_ID.match(cell) for cell in set(frame["entity_id"].to_list()) if cell):
                rounded = frame.filter(pl.col("entity_id").str.contains(_ROUNDED_ID.pattern))
                raise InputError(
                    f"A spreadsheet has rounded the id in row {rounded['row'][0]}, column {entity_column!r} "
                    f"of {self.name}, so entities could merge. Export it again with that column as text."
                )
            # A data frame library writes the id 12 as "12.0" if its column has a null.
            id_roles = [role for role in ENTITY_ROLES if roles.get(role) == entity_column]
            frame = frame.with_columns(pl.col(role).str.replace(_INTEGRAL_FLOAT, "${1}") for role in id_roles)
            values = {"rating": parse_ratings(frame["rating"]), "date": date_parser.parse(frame)}
            for role, parsed in values.items():
                if parsed.null_count() > frame[role].null_count():
                    self.unparsed_counts[role] += int((parsed.is_null() & (frame[role] != "-1")).sum())
            row_count += len(frame)
            yield frame.with_columns(
                **values,
                entity_id=pl.col("entity_id") if entity_column else pl.lit(self.label),
                has_id_column=pl.lit(is_id_name(entity_column) if entity_column else None, pl.Boolean),
                source=pl.lit(self.name),
                attributes=build_attributes(batch, self.columns),
            )
        if not row_count:
            raise InputError(f"There are no reviews in {self.name}: it is empty, or has only a header.")

    def _iter_batches(self) -> Iterator[Batch]:
        for batch in self.read_batches():
            if partitions := {key: value for key, value in self.partitions.items() if key not in batch.header}:
                constants = {
                    name: pl.Series([partitions[name]] * len(batch.rows), dtype=pl.String)
                    for name in select_candidate_names(list(partitions), self.columns)
                }
                batch = batch._replace(header=[*batch.header, *constants], cells=batch.cells | constants)
            yield batch

    def _iter_mapped_batches(self, mapping: ColumnMapping) -> Iterator[Batch]:
        """Update `mapping` before yielding the first batch, and any batch that has new columns."""
        batches = self._iter_batches()
        mapped_names: set[str] | None = None
        while batch := next(batches, None):
            if batch.fixed_roles:
                mapping.sources = {role: [name] for role, name in batch.fixed_roles.items()}
            elif mapped_names is None and batch.header:
                next_batch = next(batches, None)
                batches = chain([next_batch] if next_batch else [], batches)
                mapping.sources, mapped_names = self._infer_mapping(batch, is_complete=next_batch is None)
            elif mapped_names is not None and not mapped_names.issuperset(batch.cells):
                new_mapping = map_columns(self.name, ColumnProfile([batch]), self.columns, self.partitions)
                for role, names in new_mapping.sources.items():
                    new_names = [name for name in names if name not in mapped_names]
                    if new_names:
                        mapping.sources.setdefault(role, []).extend(new_names)
                mapped_names.update(batch.cells)
            yield batch

    def _infer_mapping(self, first_batch: Batch, is_complete: bool) -> tuple[dict[str, list[str]], set[str]]:
        """The columns of each role, and the names of all columns that were considered."""
        validate_header(self.name, first_batch, self.columns)
        profile = ColumnProfile([first_batch])
        mapping = map_columns(self.name, profile, self.columns, self.partitions)
        if not is_complete and (
            mapping.is_provisional or not all(map(profile.count_filled, mapping.get_roles().values()))
        ):
            profile = ColumnProfile(self._iter_batches())
            mapping = map_columns(self.name, profile, self.columns, self.partitions)
        if mapping.ambiguity:
            raise InputError(mapping.ambiguity)
        for name in mapping.get_roles().values():
            if first_batch.header.count(name) > 1:
                column = describe_column(first_batch.header, name)
                name_phrase = f"named {column}" if column == repr(name) else f"with the name of {column}"
                raise InputError(f"{self.name} has more than one column {name_phrase}. Rename or remove the others.")
        return mapping.sources, set(profile.values)


def iter_file_datasets(paths: Sequence[str], columns: Columns) -> Iterator[Dataset]:
    """One dataset for each file and each member of an archive. Read a dataset before requesting the next."""
    members = {path: list_members(path) for path in paths if is_archive(path)}
    names = [name for path in paths for name in ([f"{path}/{m}" for m in members[path]] if path in members else [path])]
    labels = compute_file_labels(names)
    for path in dict.fromkeys(paths):
        if path not in members:
            yield _build_file_dataset(InputFile.from_path(path, labels[path]), path, columns)
            continue
        if not members[path]:
            raise InputError(f"{path} holds no review files. facetsum reads {', '.join(READERS)}.")
        with open_archive(path) as archive:
            for member in members[path]:
                name = f"{path}/{member}"
                file = InputFile(name, labels[name], partial(open_member, path, archive, member))
                yield _build_file_dataset(file, path, columns)


def build_table_dataset(table: pa.Table, label: str, columns: Columns) -> Dataset:
    name = "the data"
    batches = [batch for batch in table.to_batches(BATCH_ROWS) if len(batch)]
    return Dataset(name, label, columns, partial(read_arrow, name, label, table.schema, batches, columns))


def parse_partitions(path: str) -> dict[str, str]:
    """The `key=value` directories in `path`."""
    assignments = (directory.partition("=") for directory in path.split("/")[:-1] if "=" in directory)
    return {unquote(key): "" if value == _NULL_PARTITION else unquote(value) for key, _, value in assignments}


def _build_file_dataset(file: InputFile, path: str, columns: Columns) -> Dataset:
    read_batches = partial(get_reader(file.name), file, columns)
    return Dataset(file.name, file.label, columns, read_batches, parse_partitions(file.name), path)


def _select_roles(batch: Batch, mapping: ColumnMapping) -> pl.DataFrame:
    """Every role as a trimmed string column, null where the file lacks it."""
    columns: dict[str, list[str | None]] = {}
    is_presplit = [False] * len(batch.rows)
    for role, names in mapping.sources.items():
        for name in filter(batch.cells.__contains__, names):
            cells = batch.cells[name].to_list()
            trimmed = list(map(trim_cell, cells))
            if role in columns:
                trimmed = [first or second for first, second in zip(columns[role], trimmed, strict=True)]
            columns[role] = trimmed
            if role == "text":
                is_presplit = [
                    is_list or (cell or "").startswith(SENTENCE_BREAK)
                    for is_list, cell in zip(is_presplit, cells, strict=True)
                ]
    nulls = [None] * len(batch.rows)
    series = [pl.Series(role, columns.get(role, nulls), pl.String) for role in _ROLES]
    rows = batch.rows
    if REPLY_MARKER in columns:
        is_reply = pl.Series([is_reply_row(mapping.sources[REPLY_MARKER][0], cell) for cell in columns[REPLY_MARKER]])
        rows = rows.with_columns(problem=pl.coalesce("problem", pl.when(is_reply).then(pl.lit("a reply"))))
    return rows.hstack([pl.Series("presplit", is_presplit, pl.Boolean), *series])
