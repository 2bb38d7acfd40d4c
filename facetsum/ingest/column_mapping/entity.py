"""Choose the entity's columns, and the title and review id, whose names an entity's column may also have."""

import re
from collections import Counter
from collections.abc import Sequence

from facetsum.ingest.column_mapping.selection import MIN_REPEATS, RoleSelection
from facetsum.ingest.column_names import (
    BARE_NAME,
    ENTITY_ROLES,
    POSSIBLE_ENTITY,
    REVIEWER,
    Tier,
    normalize_name,
    split_path,
    split_words,
)

_MIN_ROWS_PER_ENTITY = 4
_PLACEHOLDER_IDS = {"0", "-1", "-", "none", "unknown", "undefined"}
_ORGANIZATION_WORDS = {"store", "shop", "company", "business", "merchant", "domain"}
_LOWER_CASE_NAME_WORD = re.compile(r"a|an|and|at|by|de|for|in|la|of|on|the|to")
# The vocabulary of review titles, which separates a repeated title ("Five Stars") from a repeated name.
_OPINION_WORD = re.compile(
    r"good|great|nice|excellent|amazing|awesome|perfect|wonderful|fantastic|lovely|love[ds]?|best|fine|ok|okay|bad|"
    r"poor|terrible|awful|horrible|worst|disappoint\w+|avoid|broken|dirty|clean|rude|friendly|noisy|recommend\w*|"
    r"stars?|not|never|very|too|wow|meh|works?|exceptional|superb|pleasant|average|untitled|reviews?|title|feedback"
)
_GENERIC_TITLE_WORD = re.compile(r"one|two|three|four|five|hotel|stay|product|app|service|place|it|value|experience")


def choose_entity(selection: RoleSelection) -> None:
    selection.assign("entity_name", selection.list_filled("entity_name"))
    if selection.is_configured("entity_id"):
        return selection.assign("entity_id", list(selection.candidates.get("entity_id", ())))
    matches = [
        (selection.get_match(role, name).tier > Tier.EXACT, role == "entity_name", index, name)
        for role in ENTITY_ROLES
        for index, name in enumerate(selection.list_filled(role))
        if can_identify_entities(selection, name)
    ]
    names = [name for *_, name in sorted(matches)]
    max_filled = max(map(selection.profile.count_filled, names), default=0)
    names = [name for name in names if 2 * selection.profile.count_filled(name) > max_filled]
    if len(names) > 1 and len(selection.profile.get_distinct(names[0])) == 1:
        selection.mapping.is_provisional |= _is_organization(names[0])
        if _is_organization(names[0]):  # the seller of several products, or the owner of several locations
            varying = [n for n in names if len(selection.profile.get_distinct(n)) > 1 and not _is_organization(n)]
            names = varying or names
    selection.assign("entity_id", names)
    _report_constant_entity_id(selection, names)
    if names and not selection.is_configured("entity_name"):
        selection.chosen.pop("entity_name", None)
        is_varying = len(selection.profile.get_distinct(names[0])) > 1
        display_names = [
            name
            for name in selection.list_filled("entity_name")
            if not (is_varying and _is_organization(name) and len(selection.profile.get_distinct(name)) == 1)
        ]
        selection.assign("entity_name", [names[0]] if names[0] in display_names else display_names)
    return None


def _report_constant_entity_id(selection: RoleSelection, names: Sequence[str]) -> None:
    """A constant id beside varying names is either a placeholder or the id of one entity with variants."""
    if (
        not names
        or names[0] not in selection.list_filled("entity_id")
        or len(selection.profile.get_distinct(names[0])) > 1
    ):
        return
    varying_names = [
        name
        for name in selection.list_filled("entity_name")
        if not _is_organization(name) and len(set(map(normalize_name, selection.profile.get_distinct(name)))) > 1
    ]
    if varying_names:
        hint = ": the id is the same in every row, but the names differ"
        selection.report_ambiguity("entity_id", [names[0], *varying_names], hint)


def can_identify_entities(selection: RoleSelection, name: str) -> bool:
    values = selection.profile.get_distinct(name)
    if split_words(name)[-1:] in (["domain"], ["package"]):
        return 2 * sum("." in value for value in values) > len(values)
    has_alternative = sum(len(selection.list_filled(role)) for role in ENTITY_ROLES) > 1
    return not (has_alternative and {value.lower() for value in values} <= _PLACEHOLDER_IDS)


def choose_title(selection: RoleSelection) -> None:
    for name in selection.list_non_text_candidates("title"):
        is_bare = normalize_name(split_path(name)[-1]) == "title" and "review" not in name.lower()
        if selection.is_configured("title") or not is_bare or not _is_entity_title(selection, name):
            selection.chosen["title"] = name
            return
        _assign_entity_name(selection, name)


def _assign_entity_name(selection: RoleSelection, name: str) -> None:
    for role in ENTITY_ROLES:
        if not selection.is_configured(role):
            selection.chosen.setdefault(role, name)


def _is_entity_title(selection: RoleSelection, name: str) -> bool:
    """Whether a column called "title" names the entity instead of the review."""
    profile, entity_column = selection.profile, selection.chosen.get("entity_id")
    if any(profile.values[name] == profile.values[other] for other in selection.list_filled("entity_name")):
        return True
    titles = profile.get_distinct(name)
    repeat_count = profile.count_filled(name) - len(titles)
    if profile.count_filled(name) < 0.9 * profile.row_count:
        return False
    if not (_is_entity_attribute(selection, name) if entity_column else repeat_count):
        return False
    opinion_share = sum(any(map(_OPINION_WORD.fullmatch, split_words(title))) for title in titles) / len(titles)
    if entity_column:
        are_names = all(_is_proper_name(title) and not _is_generic_title(title) for title in titles)
        if not repeat_count:
            is_multiword = any(" " in title for title in titles)
            return are_names and is_multiword and len(titles) > 2 and opinion_share < 0.1
        entity_names = profile.values[selection.chosen.get("entity_name", name)]
        pairs = zip(entity_names, profile.values[name], strict=True)
        embeds_name = "entity_name" in selection.chosen and all(
            part in title for part, title in pairs if part and title
        )
        return are_names or embeds_name or (repeat_count >= MIN_REPEATS and len(titles) > 1)
    name_share = sum(map(_is_proper_name, titles)) / len(titles)
    if not _is_grouping_column(selection, name):
        return opinion_share == 0 and name_share == 1 and 3 * repeat_count >= profile.row_count
    if opinion_share < 0.3 and name_share < 0.5 and len(titles) > 1 and not selection.is_configured("title"):
        selection.report_ambiguity("entity_id", [name], ', or pass --entity-column "" if it holds review titles')
    return opinion_share < 0.3 and name_share >= 0.5


def _is_entity_attribute(selection: RoleSelection, name: str) -> bool:
    """Whether the column is constant within each entity, and differs between entities."""
    entity_column = selection.chosen["entity_id"]
    return selection.profile.count_repeats(name, entity_column) is not None and (
        2 * len(selection.profile.get_distinct(name)) > len(selection.profile.get_distinct(entity_column))
    )


def _is_grouping_column(selection: RoleSelection, name: str) -> bool:
    """Whether nearly every row shares its value with several others."""
    counts = Counter(filter(None, selection.profile.values[name]))
    grouped_count = sum(count for count in counts.values() if count >= _MIN_ROWS_PER_ENTITY)
    return grouped_count >= max(MIN_REPEATS, 0.9 * selection.profile.row_count)


def resolve_bare_name(selection: RoleSelection) -> None:
    """A column called "name" is stored only if its values show that it is not the reviewer's."""
    for name in selection.list_filled(BARE_NAME)[:1]:
        profile, reviewer_column = selection.profile, selection.chosen.get(REVIEWER)
        repeat_count = profile.count_filled(name) - len(profile.get_distinct(name))
        spans_reviewers = reviewer_column is not None and profile.count_repeats(reviewer_column, name) is None
        if "entity_id" in selection.chosen:
            has_value_evidence = spans_reviewers or (
                repeat_count >= MIN_REPEATS and len(profile.get_distinct(name)) > 1
            )
            if has_value_evidence and _is_entity_attribute(selection, name):
                return _assign_entity_name(selection, name)
        elif spans_reviewers and (
            _is_grouping_column(selection, name) or _has_author_name_column(selection, repeat_count)
        ):
            return _assign_entity_name(selection, name)
        elif _is_grouping_column(selection, name):
            selection.mapping.is_provisional = True
            if len(profile.get_distinct(name)) > 1:
                hint = ', or pass --entity-column "" if it holds the names of reviewers'
                selection.report_ambiguity("entity_id", [name], hint)
        selection.chosen.setdefault(REVIEWER, name)
    return None


def _has_author_name_column(selection: RoleSelection, repeat_count: int) -> bool:
    words = set(split_words(selection.chosen[REVIEWER]))
    is_name = bool(words & {"author", "reviewer", "reviews"}) and not words & {"id", "email"}
    return is_name and 3 * repeat_count >= selection.profile.row_count


def choose_review_id(selection: RoleSelection) -> None:
    for name in selection.list_non_text_candidates("review_id"):
        text_count = len(selection.profile.get_distinct(selection.chosen["text"])) if "text" in selection.chosen else 0
        entity_column = selection.chosen.get("entity_id")
        is_shared = _is_grouping_column(selection, name) and text_count > 2 * len(selection.profile.get_distinct(name))
        if selection.is_configured("review_id") or not is_shared:
            selection.chosen["review_id"] = name
            return
        if entity_column and selection.profile.count_repeats(name, entity_column) is None:
            selection.chosen["review_id"] = name  # numbered within each entity
            return
        if not entity_column and len(selection.profile.get_distinct(name)) > 1:
            selection.report_ambiguity("entity_id", [name], ', or pass --entity-column "" for one entity a file')


def report_possible_entities(selection: RoleSelection) -> None:
    """Without an entity column, stop if a column such as "site" or "wine_id" divides the reviews into groups."""
    if "entity_id" in selection.chosen:
        return
    names = [name for name in selection.list_filled(POSSIBLE_ENTITY) if _is_grouping_column(selection, name)]
    if names := [name for name in names if len(selection.profile.get_distinct(name)) > 1]:
        selection.report_ambiguity("entity_id", names, ', or pass --entity-column "" for one entity a file')


def _is_organization(name: str) -> bool:
    return not _ORGANIZATION_WORDS.isdisjoint(split_words(name))


def _is_proper_name(title: str) -> bool:
    words = [word for word in title.split() if not _LOWER_CASE_NAME_WORD.fullmatch(word)]
    return not title.endswith((".", "!", "?")) and not any(word.islower() for word in words)


def _is_generic_title(title: str) -> bool:
    return all(_OPINION_WORD.fullmatch(word) or _GENERIC_TITLE_WORD.fullmatch(word) for word in split_words(title))
