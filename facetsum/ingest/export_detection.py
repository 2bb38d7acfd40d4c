"""Recognize the files that `facetsum export` writes, by their content."""

import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.errors import InputError
from facetsum.ingest.column_names import Tier, find_candidates
from facetsum.ingest.options import Columns
from facetsum.ingest.readers.xlsx_parser import FORMAT_ERRORS, Workbook
from facetsum.io.csv_records import list_header_candidates
from facetsum.io.files import resolve_location, translate_read_errors

# Columns of the tables in report/export_tables.py, which ingest may not import. A test keeps the two in agreement.
TABLE_COLUMNS = {
    "summaries": {"entity_id", "aspects", "sentiment", "summary", "method", "review_count"},
    "statements": {"entity_id", "aspects", "sentiment", "position", "statement", "quote"},
    "counts": {"entity_id", "aspect", "review_count", "mentions", "positive", "negative"},
    "key_points": {"entity_id", "key_point_id", "key_point", "support", "review_count", "rank"},
    "matches": {"entity_id", "key_point_id", "key_point", "review_id", "quote"},
    "changes": {"entity_id", "key_point_id", "key_point", "direction", "q_value"},
    "effects": {"entity_id", "key_point_id", "key_point", "points_lost", "total_effect"},
}
_HEADER_BYTES = 4_096


def is_export(path: str) -> bool:
    """Raises InputError if the file cannot be opened. A malformed file is not an export."""
    suffix = path.rpartition(".")[2].lower()
    if suffix not in ("csv", "parquet", "xlsx"):
        return False
    filesystem, key = resolve_location(path)
    with translate_read_errors(path), filesystem.open(key, "rb", block_size=1 << 16) as file:
        if suffix == "csv":
            first_lines = file.read(_HEADER_BYTES).decode("utf-8-sig", errors="replace").splitlines()[:1]
            return any(_is_export_header(row.cells) for row in list_header_candidates(enumerate(first_lines)))
        try:
            if suffix == "parquet":
                return _is_export_header(pq.ParquetFile(file, pre_buffer=False).schema_arrow.names)
            workbook = Workbook(path, file)
            if [sheet.title for sheet in workbook.sheets[:3]] != list(TABLE_COLUMNS)[:3]:  # 0.4.0 wrote only these
                return False
            headers = (next(workbook.iter_rows(sheet), None) for sheet in workbook.sheets)
            return all(header and _is_export_header(header.cells) for header in headers)
        except (pa.ArrowException, InputError, *FORMAT_ERRORS):
            return False


def _is_export_header(names: list[str]) -> bool:
    if not any(columns.issubset(names) for columns in TABLE_COLUMNS.values()):
        return False
    return not any(match.tier == Tier.EXACT for match in find_candidates(names, Columns()).get("text", {}).values())
