"""Find the stored entities that a user identifies by id or by name."""

import difflib
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from facetsum.errors import InputError
from facetsum.workspace.snapshot import Snapshot

_MAX_LISTED_ENTITIES = 5
_NAME_COLUMNS = ["entity_id", "entity_name"]

log = logging.getLogger(__name__)


def resolve_entity_ids(snapshot: Snapshot, entities: Sequence[str]) -> list[str]:
    """The id of each of `entities`: an exact id, or else the id or name of one entity, ignoring case and spacing."""
    if not entities:
        return []
    with suppress(InputError):  # exact ids need only their own row groups
        next(snapshot.iter_reviews(entities, ["entity_id"]))
        return list(entities)
    ids_by_name: defaultdict[str, set[str]] = defaultdict(set)
    for table in snapshot.iter_reviews((), _NAME_COLUMNS):
        for row in table.group_by(_NAME_COLUMNS).aggregate([]).to_pylist():
            for name in filter(None, row.values()):
                ids_by_name[_normalize_name(name)].add(row["entity_id"])
    return [_resolve_entity_id(entity, ids_by_name) for entity in entities]


def _resolve_entity_id(entity: str, ids_by_name: dict[str, set[str]]) -> str:
    entity_ids = sorted(ids_by_name.get(key := _normalize_name(entity), ()))
    if entity in entity_ids:
        return entity
    if len(entity_ids) == 1:
        log.info('"%s" is the entity "%s".', entity, entity_ids[0])
        return entity_ids[0]
    if entity_ids:
        raise InputError(f'{len(entity_ids):,} entities are named "{entity}". Give an id: {_format_ids(entity_ids)}.')
    names = [name for name in ids_by_name if key and key in name] or difflib.get_close_matches(key, ids_by_name)
    similar_ids = sorted({entity_id for name in names for entity_id in ids_by_name[name]})
    hint = f"Did you mean {_format_ids(similar_ids)}?" if similar_ids else "The SQL view `reviews` lists both."
    raise InputError(f'Unknown entity "{entity}": no review has that entity_id or entity_name. {hint}')


def _normalize_name(name: str) -> str:
    return " ".join(name.casefold().split())


def _format_ids(entity_ids: list[str]) -> str:
    return " or ".join(f'"{entity_id}"' for entity_id in entity_ids[:_MAX_LISTED_ENTITIES])
