"""Choose the columns of a review's rating and date, and the one that marks replies."""

import re

from facetsum.ingest.column_mapping.selection import MIN_REPEATS, RoleSelection
from facetsum.ingest.column_names import (
    REPLY_MARKER,
    NameMatch,
    Tier,
    split_path,
    split_words,
)
from facetsum.ingest.dates import NUMERIC_DATE
from facetsum.ingest.replies import is_parent_name, is_reply_row


def choose_reply_marker(selection: RoleSelection) -> None:
    """A marker is not used if it marks most rows or rated rows, or refers to ids that no review has."""
    profile = selection.profile
    review_ids = profile.get_distinct(selection.chosen["review_id"]) if "review_id" in selection.chosen else set()
    ratings = profile.values.get(selection.chosen.get("rating", ""), [None] * profile.row_count)
    for name in selection.list_filled(REPLY_MARKER):
        replies = [pair for pair in zip(profile.values[name], ratings, strict=True) if is_reply_row(name, pair[0])]
        valid_count = sum(
            rating in (None, "0") and (not is_parent_name(name) or marker in review_ids) for marker, rating in replies
        )
        if 2 * valid_count > len(replies) and 3 * len(replies) <= 2 * profile.row_count:
            selection.chosen[REPLY_MARKER] = name
            return


def choose_rating(selection: RoleSelection) -> None:
    profile, entity_column = selection.profile, selection.chosen.get("entity_id")
    ratings = {name: profile.parse_ratings(name) for name in selection.list_filled("rating")}
    names = [name for name, values in ratings.items() if 2 * len(values) >= profile.count_filled(name)]
    if not names:  # the column is reported as unreadable
        return selection.assign("rating", [n for n in ratings if selection.get_match("rating", n).tier == Tier.EXACT])
    max_count = max(len(ratings[name]) for name in names)
    names = [name for name in names if 10 * len(ratings[name]) >= max_count]
    best, *others = names
    repeat_count = profile.count_repeats(best, entity_column)
    if repeat_count is None or selection.is_configured("rating") or "review" in best.lower():
        return selection.assign("rating", names)

    # `best` is constant within each entity, so it may be the entity's average.
    others = [name for name in others if not profile.are_disjoint(best, name)]
    competing_columns = [name for name in others if min(ratings[name]) > 0 and max(ratings[name]) <= 10]
    varying = [name for name in competing_columns if profile.count_repeats(name, entity_column) is None]
    integral = [name for name in competing_columns if all(map(float.is_integer, ratings[name]))]
    is_fractional = not all(map(float.is_integer, ratings[best]))
    selection.mapping.is_provisional |= bool(competing_columns)
    if varying or (is_fractional and integral):
        return selection.assign("rating", varying or integral)
    entity_count = len(profile.get_distinct(entity_column)) if entity_column else 1
    # On a five-star scale, a reviewer gives at most half stars.
    is_mean = max(ratings[best]) <= 5 and any(2 * value % 1 for value in ratings[best])
    min_repeats = 1 if is_mean else MIN_REPEATS
    if is_fractional and repeat_count >= min_repeats and (entity_count == 1 or len(set(ratings[best])) > 1):
        return None
    conflicting = [name for name in competing_columns if ratings[name] != ratings[best] and name in integral]
    if conflicting and not repeat_count:
        selection.report_ambiguity("rating", [best, *conflicting])
    return selection.assign("rating", names)


def choose_date(selection: RoleSelection) -> None:
    filled = selection.list_filled("date")
    exact = [name for name in filled if selection.get_match("date", name).tier == Tier.EXACT]
    if filled == exact and len(exact) <= 1:
        return selection.assign("date", exact)

    text_parents = split_path(selection.chosen.get("text", ""))[:-1]

    def compute_rank(name: str) -> tuple[bool, NameMatch, bool]:
        is_outside = name not in exact and split_path(name)[: len(text_parents)] != text_parents
        needs_order = any(re.match(NUMERIC_DATE, value) for value in selection.profile.get_distinct(name))
        return is_outside, selection.get_match("date", name), needs_order

    names = sorted(filter(selection.profile.has_dates, filled), key=compute_rank)
    max_filled = max(map(selection.profile.count_filled, names), default=0)
    names = [name for name in names if 10 * selection.profile.count_filled(name) >= max_filled]
    # A date that is constant within each entity is that of the export, or of the entity itself.
    repeat_counts = {name: selection.profile.count_repeats(name, selection.chosen.get("entity_id")) for name in names}
    if names and (repeat_counts[names[0]] or 0) >= 2 and "review" not in names[0].lower():
        varying = [name for name in names if repeat_counts[name] is None and _is_creation_date(selection, name)]
        names = varying or names
    return selection.assign("date", names or exact)


def _is_creation_date(selection: RoleSelection, name: str) -> bool:
    match = selection.get_match("date", name)
    return match.rank == 0 or (match.tier < Tier.WORDS and len(split_words(name)) > 1)
