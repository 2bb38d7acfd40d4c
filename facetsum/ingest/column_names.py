"""Match a column's name to the roles that it could fill. `column_mapping` chooses among the matches by value."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from facetsum.ingest.options import COLUMN_OPTIONS, Columns

TEXT_ROLES = ("text", "positive", "negative")
ENTITY_ROLES = ("entity_id", "entity_name")
REVIEWER = "reviewer"  # distinguishes authors during ingest, and is never stored
BARE_NAME = "name"  # the entity's or the reviewer's, depending on its values
POSSIBLE_ENTITY = "possible_entity"  # may group the reviews by entity, or by something else
REPLY_MARKER = "reply_marker"  # marks the rows that are replies
ALTERNATE_TEXT = "alternate_text"  # the review in another language
DESCRIPTION = "description"  # the review text or an attribute of the entity, depending on its values
TRANSACTION_ID = "transaction_id"  # distinguishes purchases during ingest, and is never stored
# Their names are too common to show that a record is a review.
WEAK_ROLES = (POSSIBLE_ENTITY, REPLY_MARKER, DESCRIPTION, TRANSACTION_ID)

_MAX_NAME_CHARACTERS = 200


class Tier(IntEnum):
    """The kind of a match, strongest first."""

    EXACT = 0  # the whole name is a conventional one
    NESTED = 1  # the last segment of a dotted name is a conventional one
    WORDS = 2  # the name is composed of the role's words
    QUESTION = 3  # a survey question, or its code


class NameMatch(NamedTuple):
    tier: Tier
    rank: int  # lower is better


def _parse_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _expand_column_names(words: str, prefixes: str = "-", suffixes: str = "-") -> list[str]:
    """Every prefix + word + suffix, in order of preference. A dash is the empty string."""
    combinations = product(words.split(), prefixes.split(), suffixes.split())
    return [f"{prefix}{word}{suffix}".replace("-", "") for word, prefix, suffix in combinations]


_ENTITY_TYPES = (
    "entity product item business hotel restaurant listing property place app application offering course book "
    "movie game company store branch shop venue airline clothing drug"
)
# Best first. A bare "location" is omitted, since it is usually the reviewer's.
_CONVENTIONAL_NAMES = {
    "text": _expand_column_names("text body content", "- review reviews comment feedback")
    + _expand_column_names("review comment feedback", "- customer user guest full product", "- s")
    + _expand_column_names("reviewdescription verifiedreviews verbatim opinion message sentences sentence"),
    "positive": _expand_column_names("pros positivereview reviewpositive positivetext positivecomment reviewpros"),
    "negative": _expand_column_names("cons negativereview reviewnegative negativetext negativecomment reviewcons"),
    "entity_id": _expand_column_names("entityid asin")
    + _expand_column_names(_ENTITY_TYPES, "-", "id")
    + _expand_column_names("parentasin asins asinid sku gmapid isbn commentpostid"),
    "entity_name": _expand_column_names(_ENTITY_TYPES, "-", "name title") + _expand_column_names(_ENTITY_TYPES),
    "review_id": _expand_column_names("reviewid reviewsid commentid feedbackid id"),
    "title": _expand_column_names("title headline summary heading subject", "review reviews -"),
    "rating": _expand_column_names("rating stars score", "review reviews reviewer")
    + _expand_column_names("rating stars score", "- star overall user customer")
    + _expand_column_names("overall ratings star ratingsoverall ratingvalue"),
    "date": _expand_column_names("date", "- review reviews")
    + _expand_column_names("unixreviewtime reviewtime dateofreview timestamp datetime")
    + _expand_column_names("reviewed created published posted submitted", "- date", "- at on date atdate")
    + _expand_column_names("at time"),
    BARE_NAME: ["name"],
    DESCRIPTION: ["description"],
    TRANSACTION_ID: _expand_column_names("order transaction purchase booking reservation", "-", "id number no ref"),
    POSSIBLE_ENTITY: _expand_column_names("site brand employer", "-", "- name"),
    REPLY_MARKER: _expand_column_names("reply response", "is isowner isdeveloper ismanagement")
    + _expand_column_names("type kind", "- record row entry comment message")
    + _expand_column_names("commentparent parentcomment parentreview parent inreplyto replyto", "-", "- id"),
}
_CONVENTIONAL_ROLES = {key: (role, rank) for role, keys in _CONVENTIONAL_NAMES.items() for rank, key in enumerate(keys)}
# Beside a text column these are more often scores or votes than prose.
_POLARITY_ROLES = {
    **dict.fromkeys(_expand_column_names("positive positives liked likes", "- review", "- text"), "positive"),
    **dict.fromkeys(_expand_column_names("negative negatives disliked dislikes", "- review", "- text"), "negative"),
}

_ENTITY_WORDS = _parse_word_set(
    f"{_ENTITY_TYPES} location package bundle podcast film attraction accommodation merchant outlet clinic tour "
    "prod variant dealer dealership resort hostel park museum school hospital facility recipe"
)
_ENTITY_ID_WORDS = (
    *("id", "ids", "uuid", "key", "code", "asin", "sku", "handle", "slug", "domain", "url", "link", "number", "model"),
)
# An id of one of these groups reviews, but not by entity.
_ATTRIBUTE_WORDS = _parse_word_set(
    "source language lang locale status state category type country region city channel platform version page batch "
    "file survey collector question sentiment label aspect rating group session thread row room"
)
_ENTITY_FILLER_WORDS = _parse_word_set("unit info details data display google parent external reviewed")
_REPLY_WORDS = _parse_word_set("reply replies replied response responses answer answers owner developer management")
_PERSON_WORDS = _parse_word_set("author reviewer user customer consumer guest respondent member profile buyer")
_IDENTITY_WORDS = _parse_word_set("name username nickname id title display full email")
# The last segment of a typed or labelled scalar: {"$oid": ...}, {"label": ...}, {"S": ...}.
_VALUE_SEGMENT = re.compile(r"\$\w*|label|value|raw|rendered|_?seconds|[#_]text|[SN]|\w+Value")

_TEXT_WORDS = _parse_word_set("text body content comment comments review feedback snippet translation")
_TEXT_QUALIFIERS = _parse_word_set(
    "published original translated full raw plain html en english main written public additional other general your "
    "customer user guest reviewer free open any the of message description detail details in "
    "and or suggestions satisfaction optional required verbatim"
)
_VERSION_WORDS = _parse_word_set("translation translated english en original")
_RATING_WORDS = _parse_word_set("rating stars star score rate grade")
_RATING_QUALIFIERS = _parse_word_set(
    "review reviewer user customer guest overall published given value numeric five ten out of 5 10 x y your bubble "
    "individual satisfaction"
)
_CREATION_WORDS = _parse_word_set(
    "review reviewed create created creation publish published publication post posted submit submitted submission "
    "written recorded added"
)
_TICKET_WORDS = _parse_word_set("opened received")  # of a support ticket, but also of an account or a delivery
_UPDATE_WORDS = _parse_word_set("update updated modified edited last end")
_DATE_WORDS = _parse_word_set("date time timestamp datetime at on millis epoch ts dt updated modified")
_DATE_QUALIFIERS = _parse_word_set(
    "and of since utc gmt local iso unix ms seconds start completion completed comment feedback survey rating"
)
_UNRELATED_PARENT_WORDS = _parse_word_set(
    "order stay visit trip photo image video device scrape crawl export request account related similar"
)
_PROMPT = re.compile(
    r"(?i)(?:[^?]*\?\s+)?(?:please )?(?:tell us|let us know|(?:describe|share|leave) (?:your|any)|explain)\b"
)
_QUESTION = re.compile(r"Q\d+(?:[._]\w+)?|.*\?\s*(?:\([^()]*\)|\*)?", re.DOTALL)
_NOTE = re.compile(r"\([^()\d]+\)")
_NOTE_PENALTY = 1_000  # more than any other rank
_RATING_QUESTION = re.compile(
    r"(?i)(?:overall,? )?how (?:would|do) you rate (?:us|your (?:overall )?(?:stay|visit|experience|purchase))\b[^?]*\?"
)
_ENTITY_QUESTION = re.compile(rf"(?i)which (?:of our )?(?:{'|'.join(_ENTITY_WORDS)})s? (?:did|are) you\b[^?]*\?")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


def normalize_name(name: str) -> str:
    """Lower case, without spaces, punctuation or a parenthesized note such as "(1-5)"."""
    return re.sub(r"\([^()]*\)|[\W_]", "", name[:_MAX_NAME_CHARACTERS].casefold()) or name


def split_words(name: str) -> list[str]:
    """The lower-case words of a snake_case, camelCase or spaced name."""
    return [word.lower() for word in _WORD.findall(re.sub(r"\([^()]*\)", "", name[:_MAX_NAME_CHARACTERS]))]


def unwrap_notes(name: str) -> str:
    """`name` in a form whose parenthesized notes `normalize_name` and `split_words` keep."""
    return name.replace("(", " ")


def split_path(name: str) -> list[str]:
    """The segments of a dotted name, without namespaces and trailing value wrappers."""
    segments = [name] if " " in name else [segment.rpartition(":")[2] for segment in name.split(".")]
    while len(segments) > 1 and _VALUE_SEGMENT.fullmatch(segments[-1]):
        segments.pop()
    return segments


def is_reply_name(name: str) -> bool:
    return not _REPLY_WORDS.isdisjoint(split_words(name))


def is_person_name(name: str) -> bool:
    """Whether `name` denotes a person or a list of them, as "author" and "users" do."""
    words = {word.removesuffix("s") for word in split_words(name)} - {"info", "detail", "attribution"}
    return bool(words) and words <= _PERSON_WORDS


def is_version_name(name: str) -> bool:
    """Whether `name` denotes a translation or the original of one."""
    return not _VERSION_WORDS.isdisjoint(split_words(unwrap_notes(name)))


def is_prompt(name: str) -> bool:
    """Whether `name` asks for a free-text answer in the imperative, as "Please describe your stay." does."""
    return bool(_PROMPT.match(name))


def is_id_name(name: str) -> bool:
    return normalize_name(split_path(name)[-1]).endswith(_ENTITY_ID_WORDS)


@lru_cache(maxsize=32_768)
def match_name(name: str) -> tuple[str, NameMatch] | None:
    """The role that a column called `name` could fill, and the strength of the match."""
    key = normalize_name(name)
    if key in _CONVENTIONAL_ROLES:
        role, rank = _CONVENTIONAL_ROLES[key]
        # "Rating (Food)" and "Date (Stay)" yield to the review's own, unlike "Rating (1-5)" and "Date (UTC)".
        if role in ("text", "rating", "date") and _NOTE.search(name):
            rank += 0 if _match_review_words(split_words(unwrap_notes(name))) else _NOTE_PENALTY
        return role, NameMatch(Tier.EXACT, rank)
    if key in _POLARITY_ROLES:
        return _POLARITY_ROLES[key], NameMatch(Tier.WORDS, 0)
    if _RATING_QUESTION.fullmatch(name):
        return "rating", NameMatch(Tier.WORDS, 2)
    if _ENTITY_QUESTION.fullmatch(name):
        return "entity_name", NameMatch(Tier.WORDS, 3)
    if _QUESTION.fullmatch(name) or is_prompt(name):
        return "text", NameMatch(Tier.QUESTION, 0)
    if len(name) > _MAX_NAME_CHARACTERS or is_reply_name(name):
        return None

    *parents, leaf = split_path(name)
    words = split_words(leaf)
    parent_words = [word for parent in parents for word in split_words(parent)]
    if any(map(is_person_name, parents)):
        return (REVIEWER, NameMatch(Tier.NESTED, 0)) if set(words) <= _IDENTITY_WORDS else None
    if (
        words
        and (words[0] in _PERSON_WORDS or normalize_name(leaf) in ("username", "nickname"))
        and set(words[1:]) <= _IDENTITY_WORDS
    ):
        return REVIEWER, NameMatch(Tier.WORDS, 0)
    if not _UNRELATED_PARENT_WORDS.isdisjoint(parent_words):
        return None
    if parents and (match := _match_entity_words(split_words(parents[-1]) + words)):
        return match
    if parents and _match_entity_words([*split_words(parents[-1]), "id"]):
        return _match_entity_words(words)  # any other attribute of an entity is not the review's
    if conventional := _CONVENTIONAL_ROLES.get(normalize_name(leaf)):
        role, rank = conventional
        return (
            None if role in (BARE_NAME, *WEAK_ROLES) else (role, NameMatch(Tier.NESTED, 10 * rank + len(parent_words)))
        )
    if match := _match_entity_words(words) or _match_review_words(words):
        return match
    if not parents and words[1:] == ["id"] and words[0] not in _ATTRIBUTE_WORDS | _UNRELATED_PARENT_WORDS:
        return POSSIBLE_ENTITY, NameMatch(Tier.WORDS, 0)
    return None


def _match_entity_words(words: list[str]) -> tuple[str, NameMatch] | None:
    words = [word for word in words if word not in _ENTITY_FILLER_WORDS]
    if words[:2] == ["name", "of"]:
        words = [word for word in words[2:] if word != "the"] + ["name"]
    if words in (["domain"], ["package"]):
        return "entity_id", NameMatch(Tier.WORDS, _ENTITY_ID_WORDS.index("domain"))
    if len(words) == 1 and words[0] in _ENTITY_WORDS - {"location", "bundle", "variant"}:
        return "entity_name", NameMatch(Tier.WORDS, 2)
    if len(words) < 2 or words[0] == "variant" or not set(words[:-1]) <= _ENTITY_WORDS:
        return None
    if words[-1] in _ENTITY_ID_WORDS:
        return "entity_id", NameMatch(Tier.WORDS, _ENTITY_ID_WORDS.index(words[-1]))
    return ("entity_name", NameMatch(Tier.WORDS, 0)) if words[-1] in ("name", "title") else None


def _match_review_words(words: list[str]) -> tuple[str, NameMatch] | None:
    word_set = set(words)
    if word_set & _TEXT_WORDS and word_set <= _TEXT_WORDS | _TEXT_QUALIFIERS:
        return "text", NameMatch(Tier.WORDS, int("original" in word_set))
    # "value_rating" rates value for money, unlike "rating_value".
    if word_set & _RATING_WORDS and word_set <= _RATING_WORDS | _RATING_QUALIFIERS and words[0] != "value":
        return "rating", NameMatch(Tier.WORDS, int("review" not in word_set))
    event_words = word_set - _DATE_WORDS - _DATE_QUALIFIERS
    if word_set & _DATE_WORDS and event_words <= _CREATION_WORDS | _TICKET_WORDS | _UPDATE_WORDS:
        rank = 3 if word_set & _UPDATE_WORDS else 0 if word_set & _CREATION_WORDS else 2 if event_words else 1
        return "date", NameMatch(Tier.WORDS, rank)
    return None


def find_named_columns(names: Sequence[str], requested_names: Collection[str]) -> dict[str, str]:
    """The column of `names` for each of `requested_names` that is present, ignoring case, spaces and punctuation."""
    if not requested_names:
        return {}
    by_key = {normalize_name(".".join(split_path(name))): name for name in reversed(names)}
    by_key |= {normalize_name(name): name for name in reversed(names)}
    found = {name: name if name in names else by_key.get(normalize_name(name)) for name in requested_names}
    return {requested_name: name for requested_name, name in found.items() if name}


def find_configured_columns(names: Sequence[str], columns: Columns) -> dict[str, str]:
    """The column of `names` for each role that `columns` sets and that is present."""
    configured = {role: name for role in COLUMN_OPTIONS if (name := getattr(columns, role))}
    found = find_named_columns(names, configured.values())
    return {role: found[name] for role, name in configured.items() if name in found}


def find_candidates(names: Sequence[str], columns: Columns) -> dict[str, dict[str, NameMatch]]:
    """For each role, the columns that could fill it, best first. A role that `columns` sets has at most one."""
    configured = find_configured_columns(names, columns)
    candidates = {role: {name: NameMatch(Tier.EXACT, 0)} for role, name in configured.items()}
    matches = [(name, *match) for name in names if (match := match_name(name)) and name not in configured.values()]
    for name, role, name_match in sorted(matches, key=lambda match: match[2]):
        if getattr(columns, "text" if role in TEXT_ROLES else role, None) is None:
            candidates.setdefault(role, {})[name] = name_match
    return candidates


def has_text_role(roles: Iterable[str]) -> bool:
    return any(role in TEXT_ROLES for role in roles)


def select_candidate_names(names: Sequence[str], columns: Columns) -> list[str]:
    """The columns that a reader must load, in the order of `names`."""
    selected = {name for matches in find_candidates(names, columns).values() for name in matches}
    selected.update(find_named_columns(names, columns.keep).values())
    return [name for name in dict.fromkeys(names) if name in selected]
