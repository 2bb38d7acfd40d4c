"""Flatten nested records, from JSON, Parquet or Python objects, into one dict for each review."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import count, islice
from typing import Any, NamedTuple

from facetsum.errors import InputError
from facetsum.ingest.column_names import (
    BARE_NAME,
    DESCRIPTION,
    REVIEWER,
    TEXT_ROLES,
    WEAK_ROLES,
    Tier,
    find_candidates,
    is_person_name,
    is_reply_name,
    match_name,
    normalize_name,
    select_candidate_names,
    split_path,
    split_words,
)
from facetsum.ingest.options import MAX_COLUMNS, Columns
from facetsum.ingest.rows import Batch, Row, build_batch, iter_chunks

type Record = dict[str, Any]

_MAX_DEPTH = 6
_MAX_CANDIDATE_KEYS = 256
_PROBE_ITEMS = 20
_PROBE_SIBLINGS = 1_000
_CONTAINER_WORDS = {"data", "items", "results", "records", "rows", "entry", "entries", "features", "edges", "nodes"}
_PAGINATION_WORDS = {"page", "cursor", "next", "offset", "pagination", "paging"}
_NON_POSITION_WORDS = {"count", "total", "size", "per", "limit", "home", "web"}
_PAGE_ID = re.compile(r"(?i)(?:page|batch|chunk)[ _-]?\d+")
# A key that groups reviews by page, data split, date, polarity or rating instead of by entity.
_PARTITION_KEY = re.compile(
    r"(?i)(?:page|batch|part|chunk)[ _-]?\d+|train|test|dev|val(?:id(?:ation)?)?|positive|negative|neutral|critical"
    r"|recent|top|featured|published|pending|\d[ _-]?stars?|\d{4}-\d\d(?:-\d\d)?"
)
_RESOURCE_NAME = re.compile(r"([\w-]+/[\w-]+(?:/[\w-]+/[\w-]+)*)/reviews/[\w-]+")


class _IdKind(Enum):
    """What the bare `id` of an object that holds reviews identifies."""

    ENTITY = auto()
    PAGE = auto()
    AMBIGUOUS = auto()


class _KeySummary(NamedTuple):
    """What a record's keys show about it."""

    roles: dict[str, str]  # role -> the best-named key
    has_text: bool
    is_review: bool  # it has review text or a review id of its own, which a status message is not
    is_page: bool


def iter_record_batches(source: str, rows: Iterable[Row], columns: Columns) -> Iterator[Batch]:
    """Batches from flat records. Exporters omit empty fields, so a key may first appear in any batch."""
    keys: dict[str, None] = {}
    for chunk in iter_chunks(rows):
        keys.update((key, None) for row in chunk for key in row.cells)
        if len(keys) > MAX_COLUMNS or len(names := select_candidate_names(list(keys), columns)) > _MAX_CANDIDATE_KEYS:
            raise InputError(
                f"{source} is over the limit of {MAX_COLUMNS:,} distinct keys, or of {_MAX_CANDIDATE_KEYS} that "
                "could fill a role. Save it as a list of reviews that have the same keys."
            )
        yield build_batch(list(keys), chunk, {name: [row.cells.get(name) for row in chunk] for name in names})


def iter_review_rows(values: Iterable[Row], label: str, columns: Columns) -> Iterator[Row]:
    """One flat record for each review in `values`. An entity with no id is named for `label` and its index."""
    flattener = _Flattener(label, columns)
    for chunk in iter_chunks(values):
        flattener.record_review_depth((value.cells for value in chunk), 0)
        flattener.record_id_kind((value.cells for value in chunk), 0)
        if len({tuple(value.cells) for value in chunk if isinstance(value.cells, dict) and len(value.cells) == 1}) > 1:
            flattener.min_group_count = 1
        for value in chunk:
            if value.problem:
                yield value
                continue
            reviews = list(flattener.iter_reviews(value.cells, 0))
            for review in reviews:
                yield Row(value.position, review or {}, value.size // len(reviews), None if review else "not a review")


class _Flattener:
    def __init__(self, label: str, columns: Columns) -> None:
        self.label, self.columns = label, columns
        self.entity_indices = count()
        self.min_group_count = 2  # one key alone may name the list instead of an entity
        self.is_paginated = False  # the last page has no pagination key of its own
        self.review_depths: set[int] = set()  # the nesting levels at which a sibling is a review
        self.id_kinds: dict[int, _IdKind] = {}  # by nesting level

    def record_review_depth(self, siblings: Iterable[Any], depth: int) -> None:
        """A record with no text is a review, and not an entity with a list of comments, if its siblings are."""
        for value in islice(siblings, _PROBE_SIBLINGS):
            if isinstance(value, dict):
                summary = _compute_key_summary(
                    tuple(str(k) for k in value if not isinstance(value[k], list)), self.columns
                )
                if summary.is_review and len(summary.roles) > 1:
                    self.review_depths.add(depth)
                    return

    def record_id_kind(self, siblings: Iterable[Any], depth: int) -> None:
        """Unnamed siblings are pages if no two have the same `id` or the same pagination values."""
        records = []
        for value in islice(siblings, _PROBE_SIBLINGS):
            if isinstance(value, dict):
                if "id" not in value or "title" in value or self._is_named_entity(value):
                    return
                if _compute_key_summary(tuple(str(k) for k in value if k != "reviews"), self.columns).is_review:
                    return
                records.append(self._flatten(value))
        if len(records) < 2:
            return
        ids = {str(record["id"]) for record in records if "id" in record}
        positions = [tuple(map(str, _list_pagination_values(record))) for record in records]
        if all(map(_PAGE_ID.fullmatch, ids)) and ids:
            self.id_kinds[depth] = _IdKind.PAGE
        elif not len(ids) == len(set(positions)) == len(records):
            self.id_kinds[depth] = _IdKind.ENTITY
        elif not all(positions) or any(value.isdecimal() for value in positions[0]):
            self.id_kinds[depth] = _IdKind.PAGE
        else:  # every object has a cursor, as the first pages of several entities would
            self.id_kinds.setdefault(depth, _IdKind.AMBIGUOUS)

    def iter_reviews(self, value: Any, depth: int) -> Iterator[Record | None]:
        """None stands for a value that is not a review."""
        if isinstance(value, str):
            yield {self.columns.text or "text": value}
        elif not isinstance(value, Mapping) or depth > _MAX_DEPTH:
            yield None
        elif depth == 0 and (grid := self._get_grid(value)):
            header, *rows = grid
            yield from (dict(zip(header, row, strict=False)) if isinstance(row, list) else None for row in rows)
        elif depth == 0 and (table := self._get_column_lists(value)):
            yield from (dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True))
        else:
            items = self._list_keyed_items(value, "reviews")
            record = self._flatten(value) if items is None else {"data": items}
            if keys := self._find_review_lists(record, depth):
                yield from self._iter_child_reviews(record, keys, depth)
            else:
                yield self._merge_variant_lists(record)

    def _summarize_keys(self, record: Record) -> _KeySummary:
        return _compute_key_summary(tuple(record), self.columns)

    def _flatten(self, record: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> Record:
        flat: Record = {}
        for key, value in record.items():
            if not isinstance(value, dict) or depth >= _MAX_DEPTH:
                flat[f"{prefix}{key}"] = value
            elif (items := self._list_keyed_items(value, str(key))) is None:
                flat.update(self._flatten(value, f"{prefix}{key}.", depth + 1))
            elif _is_reviews_key(key) and not self._is_keyed_by_id(value) and self._is_named_entity(record):
                flat[f"{prefix}{key}"] = [review for item in items for review in item.get("reviews", [item])]
            else:
                flat[f"{prefix}{key}"] = items
        return flat

    def _is_named_entity(self, record: Mapping[Any, Any]) -> bool:
        roles = _compute_key_summary(tuple(map(str, record)), self.columns).roles
        return not roles.keys().isdisjoint(("entity_id", "entity_name", BARE_NAME))

    def _list_keyed_items(self, value: Mapping[Any, Any], parent_key: str) -> list[Any] | None:
        """The items of an object that maps ids to reviews or to entities. None if `value` is a record."""
        if self._is_keyed_by_id(value):
            return list(value.values())
        groups = {str(key): group for key, group in value.items() if isinstance(group, list | dict)}
        if len(groups) < self.min_group_count or not self._are_review_groups(groups, parent_key):
            return None
        matches = (match_name(str(key)) for key in value if str(key) not in groups and value[key] is not None)
        if any(match and match[0] != DESCRIPTION for match in matches):
            return None  # a record with fields of its own, such as "hotel" or "text"
        return [
            {"page" if _PARTITION_KEY.fullmatch(key) else "id": key}
            | (group if isinstance(group, dict) else {"reviews": group})
            for key, group in groups.items()
        ]

    def _are_review_groups(self, groups: Record, parent_key: str) -> bool:
        """Whether `groups` is as {"Mill": [reviews], "Quay": [reviews]}, or has {"reviews": [...]} for each key."""
        lists: list[Any] = [group.get("reviews") if isinstance(group, dict) else group for group in groups.values()]
        if not all(isinstance(items, list) for items in lists) or self.columns.text in groups:
            return False
        first_items = [item for items in lists[:_PROBE_ITEMS] for item in items[:_PROBE_ITEMS]]
        if not first_items or any(map(_is_reviews_key, groups)) or 10 * sum(map(_is_field_name, groups)) > len(groups):
            return False
        if all(isinstance(item, str) for item in first_items):
            is_table = len(set(map(len, lists))) == 1 and all(map(str.islower, groups))
            prose_count = sum(len(item.split()) > 2 for item in first_items)
            return _is_review_container(parent_key) and not is_table and 2 * prose_count > len(first_items)
        return all(not items or self._has_text_items(items) for items in lists[:_PROBE_ITEMS])

    def _has_text_items(self, items: list[Any]) -> bool:
        records = (item for item in items[:_PROBE_ITEMS] if isinstance(item, dict))
        return any(_compute_key_summary(tuple(map(str, record)), self.columns).has_text for record in records)

    def _is_keyed_by_id(self, value: Mapping[Any, Any]) -> bool:
        """Whether `value` maps ids to reviews, as in {"r1": {"text": ...}}."""
        return bool(value) and all(
            isinstance(item, dict)
            and any(map(str.isdigit, str(key)))
            and _compute_key_summary(tuple(map(str, item)), self.columns).has_text
            for key, item in islice(value.items(), _PROBE_ITEMS)
        )

    def _get_grid(self, value: Mapping[Any, Any]) -> list[Any] | None:
        """The header and rows of a table that is a list of lists, as pandas' "split" and spreadsheet APIs write it."""
        for key in ("data", "values", "rows"):
            if isinstance(rows := value.get(key), list) and rows and isinstance(rows[0], list):
                grid = [value["columns"], *rows] if isinstance(value.get("columns"), list) else rows
                if all(isinstance(name, str) for name in grid[0]):
                    return grid if _compute_key_summary(tuple(grid[0]), self.columns).has_text else None
        return None

    def _get_column_lists(self, value: Mapping[Any, Any]) -> dict[str, list[Any]] | None:
        """A column-oriented table: lists, or pandas' objects keyed by row number."""
        if not all(isinstance(cells, list | dict) for cells in value.values()) or any(map(_is_reviews_key, value)):
            return None
        table = {str(key): list(cells.values()) if isinstance(cells, dict) else cells for key, cells in value.items()}
        is_numbered = all(str(row).isdigit() for cells in value.values() if isinstance(cells, dict) for row in cells)
        text_key = self._summarize_keys(table).roles.get("text", "sentences")
        if not is_numbered or text_key == "sentences" or any(isinstance(cell, dict) for cell in table[text_key]):
            return None
        return table if len(set(map(len, table.values()))) == 1 else None

    def _find_review_lists(self, record: Record, depth: int) -> list[str]:
        """The keys of an entity's reviews, or of the list in a wrapper such as {"data": [...]}."""
        keys = [key for key, items in record.items() if isinstance(items, list) and key != self.columns.text]
        if not keys:
            return []
        scalars = self._summarize_keys({key: None for key in record if not isinstance(record[key], list)})
        keys = [key for key in keys if not is_reply_name(key.rpartition(".")[2]) or key.lower() == "responses"]
        if scalars.is_review:
            keys = [key for key in keys if not any(map(is_person_name, key.split(".")))]
        if key := next(filter(_is_reviews_key, keys), None):
            return [key]
        has_rated_author = REVIEWER in scalars.roles and "rating" in scalars.roles
        if depth in self.review_depths or has_rated_author or (scalars.is_review and len(scalars.roles) > 1):
            keys = list(filter(_is_review_container, keys))
        elif scalars.is_review:  # only a text, which may be a wrapper's note
            keys = [key for key in keys if _is_review_container(key) or self._has_rated_items(record[key])]
        elif "rating" in scalars.roles:
            keys = [key for key in keys if not is_reply_name(key)]
        if not scalars.has_text and (empty_keys := [k for k in keys if not record[k] and _is_review_container(k)]):
            keys = [key for key in keys if self._contains_reviews(record[key], depth)]
            return (keys or empty_keys)[:1]
        keys = [key for key in keys if self._contains_reviews(record[key], depth)]
        keys = list(filter(_is_review_container, keys)) or keys
        are_partitions = all(_mentions_reviews(key) and _PARTITION_KEY.fullmatch(split_words(key)[0]) for key in keys)
        return keys if len(keys) == 1 or are_partitions else []

    def _has_rated_items(self, items: list[Any]) -> bool:
        records = (self._flatten(item) for item in items[:_PROBE_ITEMS] if isinstance(item, dict))
        return any("rating" in self._summarize_keys(record).roles for record in records)

    def _contains_reviews(self, items: list[Any], depth: int) -> bool:
        for item in items[:_PROBE_ITEMS]:
            if isinstance(item, dict) and depth < _MAX_DEPTH:
                record = self._flatten(item)
                if self._summarize_keys(self._merge_variant_lists(record)).has_text:
                    return True
                if self._find_review_lists(record, depth + 1):
                    return True
        return False

    def _merge_variant_lists(self, record: Record) -> Record:
        """Flatten lists of tagged objects, as in "comments": [{"userComment": {...}}, {"developerComment": {...}}]."""
        for key in [key for key, items in record.items() if isinstance(items, list) and items]:
            items = record[key]
            if all(isinstance(item, dict) for item in items):
                record = {other_key: value for other_key, value in record.items() if other_key != key}
                if all(len(item) == 1 and isinstance(next(iter(item.values())), dict) for item in items):
                    for item in reversed(items):
                        record |= self._flatten(item, f"{key}.")
        return record

    def _iter_child_reviews(self, parent: Record, keys: list[str], depth: int) -> Iterator[Record | None]:
        """The reviews under `keys`, with the parent's entity id and name. No other field is inherited."""
        id_key, name_key = self.columns.entity_id or "entity_id", self.columns.entity_name or "entity_name"
        key, items = keys[0], [item for key in keys for item in parent[key]]
        fields = {name: value for name, value in parent.items() if not isinstance(value, list)}
        for prefix in [key[: dot.end()] for dot in re.finditer(r"\.", key)]:
            fields |= {name.removeprefix(prefix): value for name, value in fields.items() if name.startswith(prefix)}
        fields = {name: value for name, value in fields.items() if value not in (None, "")}
        summary = self._summarize_keys(fields)
        roles = summary.roles
        is_explicit = "entity_id" in roles or "entity_name" in roles
        is_person = not is_explicit and any(normalize_name(name) in ("email", "username", "userid") for name in fields)
        name = None if is_person else fields.get(roles.get("entity_name", roles.get(BARE_NAME, "name")))
        id_kind = _IdKind.ENTITY if is_explicit or name else self.id_kinds.get(depth, _IdKind.ENTITY)
        generic_id = None if is_person or id_kind is _IdKind.PAGE else fields.get("id", name)
        entity_id = fields.get(roles.get("entity_id", roles.get("entity_name", "")), generic_id)
        default_id = None
        self.is_paginated |= summary.is_page or id_kind is _IdKind.PAGE
        if _mentions_reviews(key):
            index = next(self.entity_indices)
            default_id = f"{self.label}-{0 if self.is_paginated and 'title' not in fields else index}"
        if not summary.is_page and _mentions_reviews(key):
            name = name or fields.get("title")

        self.record_review_depth(items, depth + 1)
        self.record_id_kind(items, depth + 1)
        for item in items:
            for review in self.iter_reviews(item, depth + 1):
                if not review or self._is_entity_record(review):
                    yield None
                    continue
                own_entities = self._get_own_entities(review)
                if id_kind is _IdKind.AMBIGUOUS and not own_entities and self.columns.entity_id is None:
                    raise InputError(
                        f"The 'id' beside each list of reviews in {self.label} could identify an entity or a page. "
                        'Pass --entity-column id for entities, or --entity-column "" for one entity a file.'
                    )
                # A page has an id too, so a generic one yields to the entity that the review names.
                if is_explicit or not own_entities or entity_id in own_entities or name in own_entities:
                    inherited_id = entity_id
                    if inherited_id is None and not own_entities:
                        resource = _RESOURCE_NAME.fullmatch(str(review.get("name")))
                        inherited_id = resource[1] if resource else default_id
                    inherited = {id_key: inherited_id, name_key: name}
                    review = {field: value for field, value in inherited.items() if value is not None} | review
                yield review

    def _is_entity_record(self, record: Record) -> bool:
        """Whether a list item describes the entity: it has a title, a name such as "im:name", and no review field."""
        roles = self._summarize_keys(record).roles
        return (
            "title" in roles
            and roles.keys().isdisjoint((*TEXT_ROLES, "rating", REVIEWER))
            and any(key != "name" and split_path(key) == ["name"] for key in record)
        )

    def _get_own_entities(self, review: Record) -> list[Any]:
        roles = self._summarize_keys(review).roles
        values = (review[roles[role]] for role in ("entity_id", "entity_name") if role in roles)
        return [value for value in values if value not in (None, "")]


@lru_cache(maxsize=256)  # most records of a file have the same keys
def _compute_key_summary(keys: Sequence[str], columns: Columns) -> _KeySummary:
    candidates = find_candidates(keys, columns)
    texts = {key: match for role in TEXT_ROLES for key, match in candidates.get(role, {}).items()}
    text_keys = [key for key, match in texts.items() if match.tier < Tier.QUESTION]
    own_keys = [key for key in text_keys if texts[key].tier == Tier.EXACT] + list(candidates.get("review_id", ()))
    return _KeySummary(
        roles={role: next(iter(matches)) for role, matches in candidates.items() if role not in WEAK_ROLES},
        has_text=bool(text_keys),
        is_review=any(normalize_name(key) not in ("message", "reviews", "id") and "." not in key for key in own_keys),
        is_page=any(not _PAGINATION_WORDS.isdisjoint(split_words(key)) for key in keys),
    )


def _list_pagination_values(record: Record) -> list[Any]:
    """The page number, offset and cursors of `record`."""
    return [
        value
        for key, value in record.items()
        if not _PAGINATION_WORDS.isdisjoint(words := split_words(key))
        and _NON_POSITION_WORDS.isdisjoint(words)
        and not isinstance(value, list | bool)
        and value not in (None, "")
    ]


def _is_field_name(key: str) -> bool:
    """Whether `key` is a conventional name for a field or a list. "Mill" and "Park Hotel" are not."""
    match = match_name(key)
    is_role = match is not None and (match[1].tier == Tier.EXACT or match[0] in ("positive", "negative"))
    return (is_role and not _PARTITION_KEY.fullmatch(key)) or (
        " " not in key and (_is_review_container(key) or is_reply_name(key) or is_person_name(key))
    )


def _is_reviews_key(key: Any) -> bool:
    return str(key).lower().rpartition(".")[2] == "reviews"


def _mentions_reviews(key: str) -> bool:
    return "reviews" in split_words(key) or split_words(key)[:2] == ["review", "list"]


def _is_review_container(key: str) -> bool:
    return _mentions_reviews(key) or key.rpartition(".")[2].lower() in _CONTAINER_WORDS
