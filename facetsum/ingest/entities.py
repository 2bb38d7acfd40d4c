"""Give an entity one id when its name is spelled in several ways."""

import html
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import polars as pl
import pyarrow as pa

_PUNCTUATION = str.maketrans("’‘–—", "''--", "\u200b\u200e\u200f\ufeff")


class EntitySpellings:
    """Counts the spellings of entity ids during a pass over the input. The most frequent becomes the id."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._names: set[str] = set()

    def add(self, entity_ids: pl.Series, is_id_column: bool) -> None:
        """An id such as "aB3" is case-sensitive. A value is a name if it has a space, or no digit and no id column."""
        for entity_id, count in entity_ids.value_counts().iter_rows():
            self._counts[entity_id] += count
            if len(entity_id.split()) > 1 or not (is_id_column or any(map(str.isdigit, entity_id))):
                self._names.add(entity_id)

    def unify(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Replace variant spellings. Call it after the last `add`."""
        replacements = self._build_replacements()
        for batch in batches:
            if replacements:
                entity_ids, names = batch["entity_id"].to_pylist(), batch["entity_name"].to_pylist()
                new_ids = [replacements.get(entity_id, entity_id) for entity_id in entity_ids]
                new_names = [
                    new if name == old else name for old, new, name in zip(entity_ids, new_ids, names, strict=True)
                ]
                for column, values in (("entity_id", new_ids), ("entity_name", new_names)):
                    batch = batch.set_column(
                        batch.schema.get_field_index(column), column, pa.array(values, pa.string())
                    )
            yield batch

    def _build_replacements(self) -> dict[str, str]:
        groups = defaultdict(list)
        for entity_id in self._counts:
            is_name = entity_id in self._names
            key = _normalize_spelling(html.unescape(entity_id)).casefold() if is_name else entity_id
            groups[is_name, unicodedata.normalize("NFC", key)].append(entity_id)
        replacements: dict[str, str] = {}
        for spellings in groups.values():
            if len(spellings) > 1:
                replacements |= dict.fromkeys(spellings, min(spellings, key=self._rank_spelling))
        return replacements

    def _rank_spelling(self, spelling: str) -> tuple[int, bool, bool, str]:
        is_single_case = spelling.islower() or spelling.isupper()
        return -self._counts[spelling], spelling != _normalize_spelling(spelling), is_single_case, spelling


def _normalize_spelling(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).translate(_PUNCTUATION).split())
