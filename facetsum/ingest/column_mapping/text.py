"""Choose the columns that hold the review text."""

from collections.abc import Sequence

from facetsum.ingest.column_mapping.selection import MIN_REPEATS, RoleSelection
from facetsum.ingest.column_names import (
    ALTERNATE_TEXT,
    DESCRIPTION,
    ENTITY_ROLES,
    REVIEWER,
    TEXT_ROLES,
    Tier,
    find_candidates,
    has_text_role,
    is_version_name,
)
from facetsum.ingest.column_profile import TextStatistics
from facetsum.ingest.headers import describe_header

_MIN_PROSE_WORDS = 3
_MAX_LABEL_COUNT = 10


def choose_text(selection: RoleSelection) -> None:
    names = selection.list_filled("text")
    has_named_text = any(selection.get_match("text", name).tier == Tier.EXACT for name in names)
    for role in ("positive", "negative"):
        halves = [name for name in selection.list_filled(role) if _count_mean_words(selection, name) > 0]
        selection.assign(
            role, [n for n in halves if not has_named_text or selection.get_match(role, n).tier == Tier.EXACT]
        )
    if selection.is_configured("text"):
        return selection.assign("text", list(selection.candidates.get("text", ())))
    if has_text_role(selection.chosen):
        names = [name for name in names if selection.get_match("text", name).tier == Tier.EXACT]
    elif selection.profile.is_survey:
        names += [
            n for n in selection.profile.values if find_candidates([n], selection.columns).keys() <= {DESCRIPTION}
        ]
    elif descriptions := [n for n in selection.list_filled(DESCRIPTION) if _is_review_description(selection, n, names)]:
        return selection.assign("text", descriptions)
    if len(names) == 1 and selection.get_match("text", names[0]).tier < Tier.QUESTION:
        return selection.assign("text", names)

    statistics = {name: selection.profile.compute_text_statistics(name) for name in names}
    names = [
        name
        for name in names
        if selection.get_match("text", name).tier < Tier.QUESTION
        or (statistics[name].mean_word_count >= _MIN_PROSE_WORDS and statistics[name].distinct_share > 0.5)
    ]
    prose_names = [name for name in names if statistics[name].mean_word_count >= _MIN_PROSE_WORDS]
    competing_columns = [name for name in prose_names[:20] if selection.get_match("text", name).tier < Tier.QUESTION]
    names = [
        name
        for name in names
        if not any(
            _is_better_text(statistics[other_column], statistics[name])
            or selection.profile.count_filled(other_column) > 10 * selection.profile.count_filled(name)
            for other_column in competing_columns
        )
        and (statistics[name].mean_word_count > 0 or len(names) == 1)
    ] or names
    selection.assign("text", names or _list_named_text(selection))
    if not has_text_role(selection.chosen):
        selection.mapping.ambiguity = describe_missing_text(selection.source, selection.profile.header)
    elif names and (best := selection.get_match("text", names[0])).tier >= Tier.WORDS:
        tied = [name for name in names if selection.get_match("text", name) == best]
        if len({tuple(selection.profile.values[name]) for name in tied}) > 1:
            selection.report_ambiguity("text", tied)
    return None


def report_label_text(selection: RoleSelection) -> None:
    """Stop if the text column repeats a few labels, such as "Complaint", and another column may be the text."""
    profile, name = selection.profile, selection.chosen.get("text")
    if not name or not selection.chosen.keys().isdisjoint(("positive", "negative")):
        return
    unknown_names = [other_name for other_name in profile.header if other_name and other_name not in profile.values]
    label_count = len(profile.get_distinct(name))
    is_repetitive = 1 < label_count <= _MAX_LABEL_COUNT and profile.count_filled(name) >= MIN_REPEATS * label_count
    if unknown_names and is_repetitive and _count_mean_words(selection, name) < _MIN_PROSE_WORDS:
        selection.report_ambiguity("text", [name, *unknown_names], ": the first holds only a few short labels")


def _is_review_description(selection: RoleSelection, name: str, text_names: Sequence[str]) -> bool:
    """Whether a "description" column holds the reviews: it is no entity attribute, and `text_names` hold labels."""
    profile = selection.profile
    entity_column = next((column for role in ENTITY_ROLES for column in selection.list_filled(role)), None)
    repeat_count = profile.count_repeats(name, entity_column)
    # With one row for each entity, only the other columns separate reviews from a product catalog.
    has_review_fields = len(profile.header) == 1 or any(map(selection.list_filled, ("rating", "date", REVIEWER)))
    if repeat_count or (repeat_count == 0 and not (has_review_fields or text_names)):
        return False
    description = profile.compute_text_statistics(name)

    def is_label(text_name: str) -> bool:
        if len(profile.get_distinct(text_name)) == 1 < profile.count_filled(text_name):
            return description.distinct_share > 0.5
        text = profile.compute_text_statistics(text_name)
        is_short = text.mean_word_count < _MIN_PROSE_WORDS <= description.mean_word_count
        return repeat_count is None and is_short and 2 * text.distinct_share <= description.distinct_share

    return description.mean_word_count > 0 and all(map(is_label, text_names))


def choose_alternate_text(selection: RoleSelection) -> None:
    """The translation beside an original, or the reverse. Cleaning takes the English one in each row."""
    if text_name := selection.chosen.get("text"):
        names = [
            name
            for name, match in selection.candidates.get("text", {}).items()
            if name != text_name and match.tier < Tier.QUESTION and not _is_flag(selection, name)
        ]
        versions = sorted(filter(is_version_name, names), key=lambda name: not selection.profile.count_filled(name))
        selection.assign(ALTERNATE_TEXT, versions or (names if is_version_name(text_name) else []))


def _is_flag(selection: RoleSelection, name: str) -> bool:
    """Whether the column holds only values such as "true" or "fr"."""
    values = selection.profile.get_distinct(name)
    return bool(values) and all(len(value) <= len("false") and value.isascii() for value in values)


def _list_named_text(selection: RoleSelection) -> list[str]:
    """Text columns by name alone, for a file whose rows are all rejected or have only titles."""
    if has_text_role(selection.chosen):
        return []
    matches = (item for role in TEXT_ROLES for item in selection.candidates.get(role, {}).items())
    return [name for name, match in matches if match.tier < Tier.QUESTION]


def _count_mean_words(selection: RoleSelection, name: str) -> float:
    return selection.profile.compute_text_statistics(name).mean_word_count


def describe_missing_text(source: str, header: Sequence[str]) -> str:
    return f"{source} has no column of review text. Name one with --text-column. {describe_header(header)}"


def _is_better_text(other_column: TextStatistics, column: TextStatistics) -> bool:
    """Whether `column` holds labels, a repeated message or replies, and `other_column` does not."""
    return (
        (column.mean_word_count < _MIN_PROSE_WORDS and other_column.mean_word_count > 2 * column.mean_word_count)
        or 2 * column.distinct_share <= other_column.distinct_share
        or (column.reply_share > 0.5 >= other_column.reply_share)
    ) and (other_column.reply_share <= 0.5 or column.mean_word_count == 0)
