"""The result of column mapping, and the working state that the rules of each role share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from facetsum.ingest.column_names import (
    ENTITY_ROLES,
    REPLY_MARKER,
    REVIEWER,
    TRANSACTION_ID,
    NameMatch,
    Tier,
    find_candidates,
    split_path,
)
from facetsum.ingest.column_profile import ColumnProfile
from facetsum.ingest.headers import describe_column
from facetsum.ingest.options import COLUMN_OPTIONS, Columns

MIN_REPEATS = 10  # this many rows that repeat a value are not a coincidence
_UNSTORED_ROLES = (REVIEWER, REPLY_MARKER, TRANSACTION_ID)


@dataclass
class ColumnMapping:
    """`sources` lists each role's columns: a row takes the first that it fills."""

    sources: dict[str, list[str]] = field(default_factory=dict)
    ambiguity: str | None = None  # the error message, if a role cannot be assigned
    is_provisional: bool = False  # more rows could change the mapping

    def get_roles(self) -> dict[str, str]:
        """The primary column of each stored role."""
        return {role: names[0] for role, names in self.sources.items() if role not in _UNSTORED_ROLES}


class RoleSelection:
    """The `candidates` of each role, from the best-named column down, and the columns `chosen` so far."""

    def __init__(self, source: str, profile: ColumnProfile, columns: Columns, partition_names: Collection[str]) -> None:
        self.source, self.profile, self.columns = source, profile, columns
        self.candidates = find_candidates(list(profile.values), columns)
        self.mapping = ColumnMapping()
        self.chosen: dict[str, str] = {}
        for roles in (ENTITY_ROLES, ("rating",), ("date",)):
            if any(name not in partition_names for role in roles for name in self.list_filled(role)):
                for role in self.candidates.keys() & roles:
                    if not self.is_configured(role):
                        matches = self.candidates[role].items()
                        self.candidates[role] = {name: match for name, match in matches if name not in partition_names}

    def is_configured(self, role: str) -> bool:
        return getattr(self.columns, role, None) is not None

    def get_match(self, role: str, name: str) -> NameMatch:
        return self.candidates.get(role, {}).get(name, NameMatch(Tier.QUESTION, 0))

    def list_filled(self, role: str) -> list[str]:
        return [name for name in self.candidates.get(role, ()) if self.profile.count_filled(name)]

    def assign(self, role: str, names: Sequence[str]) -> None:
        if names:
            self.chosen[role] = names[0]

    def report_ambiguity(self, role: str, names: Sequence[str], hint: str = "") -> None:
        if not self.is_configured(role) and not self.mapping.ambiguity:
            candidates = " or ".join(describe_column(self.profile.header, name) for name in names[:10])
            self.mapping.ambiguity = (
                f"The {role.removesuffix('_id')} in {self.source} could be {candidates}. "
                f"Name the column with {COLUMN_OPTIONS[role]}{hint}."
            )

    def list_non_text_candidates(self, role: str) -> list[str]:
        """A nested title or id belongs to the review only if it is nested as the text is."""
        text_name = self.chosen.get("text", "")
        is_nested = self.get_match("text", text_name).tier > Tier.EXACT
        return [
            name
            for name in self.list_filled(role)
            if self.get_match(role, name).tier == Tier.EXACT
            or (is_nested and split_path(name)[:-1] == split_path(text_name)[:-1])
        ]
