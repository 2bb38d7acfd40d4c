"""Assign roles to a file's columns. Each role gets its best-named candidate, unless the values contradict the name."""

from collections.abc import Collection
from functools import partial

from facetsum.errors import InputError
from facetsum.ingest.column_mapping.attributes import choose_date, choose_rating, choose_reply_marker
from facetsum.ingest.column_mapping.entity import (
    can_identify_entities,
    choose_entity,
    choose_review_id,
    choose_title,
    report_possible_entities,
    resolve_bare_name,
)
from facetsum.ingest.column_mapping.selection import ColumnMapping, RoleSelection
from facetsum.ingest.column_mapping.text import (
    choose_alternate_text,
    choose_text,
    describe_missing_text,
    report_label_text,
)
from facetsum.ingest.column_names import (
    DESCRIPTION,
    REVIEWER,
    TEXT_ROLES,
    TRANSACTION_ID,
    Tier,
    find_candidates,
    find_configured_columns,
    normalize_name,
)
from facetsum.ingest.column_profile import ColumnProfile
from facetsum.ingest.headers import describe_header, is_data_row, score_header
from facetsum.ingest.options import COLUMN_OPTIONS, Columns
from facetsum.ingest.rows import Batch


def validate_header(source: str, batch: Batch, columns: Columns) -> None:
    """Raise InputError if the text column or a configured column is missing."""
    configured = find_configured_columns(batch.header, columns)
    for role, option in COLUMN_OPTIONS.items():
        if (name := getattr(columns, role)) and role not in configured:
            raise InputError(f"{source} has no column {name!r} ({option}). {describe_header(batch.header)}")
    candidates = find_candidates(batch.header, columns)
    tiers = [match.tier for role in (*TEXT_ROLES, DESCRIPTION) for match in candidates.get(role, {}).values()]
    has_named_text = any(tier < Tier.QUESTION for tier in tiers)
    has_text = has_named_text or batch.is_survey or score_header(batch.header, columns).has_text
    if not has_text or is_data_row(batch.header, columns):
        raise InputError(describe_missing_text(source, batch.header))


def map_columns(
    source: str, profile: ColumnProfile, columns: Columns, partition_names: Collection[str] = ()
) -> ColumnMapping:
    """The columns in `partition_names` come from the file's path, and fill only roles that no other column does."""
    selection = RoleSelection(source, profile, columns, partition_names)
    selection.assign(REVIEWER, selection.list_filled(REVIEWER))
    selection.assign(TRANSACTION_ID, selection.list_filled(TRANSACTION_ID))
    choose_text(selection)
    report_label_text(selection)
    choose_alternate_text(selection)
    choose_entity(selection)
    choose_title(selection)
    resolve_bare_name(selection)
    choose_review_id(selection)
    report_possible_entities(selection)
    choose_rating(selection)
    choose_date(selection)
    choose_reply_marker(selection)
    selection.chosen |= find_configured_columns(selection.profile.header, selection.columns)
    selection.mapping.sources = {
        role: [name, *_find_synonyms(selection, role, name)] for role, name in selection.chosen.items()
    }
    selection.mapping.is_provisional |= bool(selection.mapping.ambiguity) or any(
        selection.chosen.get(role) != next(iter(matches))
        for role, matches in selection.candidates.items()
        if matches and role in COLUMN_OPTIONS
    )
    return selection.mapping


def _find_synonyms(selection: RoleSelection, role: str, name: str) -> list[str]:
    """Columns that hold the role in rows that lack `name`, as where the keys of JSON records vary."""
    names = selection.list_filled(role)
    if role == "entity_id" and not selection.is_configured(role):
        names = list(filter(partial(can_identify_entities, selection), names + selection.list_filled("entity_name")))
    return [
        other_name
        for other_name in names
        if other_name != name
        and (role != "text" or selection.get_match(role, other_name).tier < Tier.QUESTION)
        and (role not in ("text", "title") or normalize_name(other_name) != "message")
        and selection.profile.are_disjoint(name, other_name)
    ]
