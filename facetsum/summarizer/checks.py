"""Check a written sentence against its key point's own opinions. Each rejection has a named reason."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import Stemmer

from facetsum.corpus.opinions import Quote, read_opinion
from facetsum.judgement.labels import KIND_POLARITIES, KINDS
from facetsum.judgement.model import load_clause_model
from facetsum.judgement.vectors import decode_vectors, view_vectors
from facetsum.text.function_words import FUNCTION_WORDS
from facetsum.text.negation import NEGATOR_PATTERN

type Fault = Literal[
    "form", "number", "name", "negation", "quantifier", "preposition", "new words", "polarity", "meaning"
]

# A margin is the cosine of a sentence and its key point, less the threshold at which a clause supports that sentence.
MIN_PARAPHRASE_MARGIN = 0.1  # for a sentence with a content word that the opinions lack; 0 for any other
MAX_NEW_WORDS = 2
_MAX_CACHED_TEXTS = 1 << 14  # each candidate sentence of a key point is compared with the same quotes

# Closed word classes, whose members the clause model's vectors do not distinguish reliably.
_QUANTIFIERS = frozenset(
    "all every each always most mostly usually many often some sometimes several few occasionally rarely".split()  # noqa: SIM905
)
_RELATIONS = frozenset(
    "near over under above below within before after until behind inside outside beside opposite less more".split()  # noqa: SIM905
)
_LOCATIVES, _DIRECTIONS = frozenset({"in", "on", "at"}), frozenset({"to", "from", "near"})
_OTHER_PREPOSITIONS = frozenset({"of", "for", "with", "by", "into"})
_DEGREE_WORDS = frozenset({"very", "really", "so", "too", "quite", "even", "much", "just", "only", "also", "ever"})
_NUMBER_WORDS = frozenset("two three four five six seven eight nine ten twenty hundred once twice half".split())  # noqa: SIM905
_PERSONAL_PRONOUNS = frozenset({"i", "me", "my", "we", "our", "he", "she", "his", "her"})
_MODIFIERS = _QUANTIFIERS | _RELATIONS | _LOCATIVES | _DIRECTIONS | _OTHER_PREPOSITIONS

_NEGATOR_PATTERN = re.compile(rf"{NEGATOR_PATTERN}|lack\w*")
# A number keeps its signs and currency symbols, which T5's vocabulary may lack: "<5", "-5", "₹500", "20%".
_SYMBOL = r"""[^\w\s.,;:!?()\[\]"'“”/&*#–—-]"""
_NUMBER = rf"(?:{_SYMBOL}+ ?|(?<![\w-])[–-])*+\d+(?:[.,:/–-]\d+)*(?:[%+°$€£₹¥])?"
_TOKEN_PATTERN = re.compile(rf"{_NUMBER}|[^\W\d]+(?:'[^\W\d]+)?|[,.;:!?()]")
_SENTENCE_PATTERN = re.compile(r"(?![a-z])(?!.*(?:\w{3}[.!?] [A-Z]|[|»]))\w.* .*[\w)%\"'+°]\.")  # "St. Paul" is allowed


class _Term(NamedTuple):
    """A content word or a number."""

    stem: str
    is_negated: bool
    modifier: str  # the quantifier or preposition that precedes it, if any


class _Source(NamedTuple):
    """A quote, as the checks compare it."""

    opinion_tokens: list[str]
    opinion_terms: list[_Term]
    sentence_words: frozenset[str]
    sentence_stems: frozenset[str]


def find_faults(sentences: Sequence[str], key_points: pa.Table) -> list[Fault | None]:
    """For each sentence, why it cannot stand for its row of KEY_POINTS, or None if it can."""
    texts = [sentence if _is_well_formed(sentence) else "" for sentence in sentences]
    judged = load_clause_model().judge(texts, split=False)
    checked = key_points.select(["kind", "evidence", "vector"]).take(judged.sentence_indices)
    similarities = np.einsum("ij,ij->i", judged.vectors, decode_vectors(view_vectors(checked["vector"])))
    margins = similarities - judged.thresholds
    faults: list[Fault | None] = ["form"] * len(sentences)
    for index, row, kind, margin in zip(
        judged.sentence_indices, checked.drop_columns("vector").to_pylist(), judged.kinds, margins, strict=True
    ):
        new_word_count = count_new_words(texts[index], row["evidence"])
        if fault := find_wording_fault(texts[index], row["evidence"]):
            faults[index] = fault
        elif KIND_POLARITIES[kind] * KIND_POLARITIES[KINDS.index(row["kind"])] < 0:
            faults[index] = "polarity"
        elif margin < 0:
            faults[index] = "meaning"
        elif new_word_count > MAX_NEW_WORDS or (new_word_count and margin < MIN_PARAPHRASE_MARGIN):
            faults[index] = "new words"
        else:
            faults[index] = None
    return faults


def find_wording_fault(sentence: str, quotes: Sequence[Quote]) -> Fault | None:
    """Compare the words on which a claim depends, and that barely change its vector."""
    tokens, sources = _split_tokens(sentence), _parse_quotes(quotes)
    opinions = [source.opinion_tokens for source in sources]
    if not all(_is_shared_number(*pair, opinions) for pair in itertools.pairwise(tokens) if _is_number(pair[0])):
        return "number"
    names = re.findall(r"(?<=[ -])[A-Z][^\W\d]+", sentence)
    if set(_stem_words([name.lower() for name in names])).difference(*(source.sentence_stems for source in sources)):
        return "name"
    if _QUANTIFIERS.intersection(tokens).difference(*(source.sentence_words for source in sources)):
        return "quantifier"
    source_terms: dict[str, list[_Term]] = defaultdict(list)
    for term in itertools.chain.from_iterable(source.opinion_terms for source in sources):
        source_terms[term.stem].append(term)
    for term in _iter_terms(tokens):
        if others := source_terms.get(term.stem):
            if all(other.is_negated != term.is_negated for other in others):
                return "negation"
            modifiers = {other.modifier for other in others}
            if _changes_modifier(term.modifier, modifiers):
                return "quantifier" if _QUANTIFIERS & {term.modifier, *modifiers} else "preposition"
    return None


def count_new_words(sentence: str, quotes: Sequence[Quote]) -> int:
    """The content words of `sentence` that are in no quote's sentence."""
    return len(collect_content_stems(sentence).difference(*(source.sentence_stems for source in _parse_quotes(quotes))))


def is_confirmed(sentence: str, quotes: Sequence[Quote]) -> bool:
    """No other opinion confirms the rewrite of a single review, so it may change only the grammar of its span."""
    return len(quotes) > 1 or has_same_content(sentence, quotes[0])


def is_impersonal(sentence: str) -> bool:
    """Whether `sentence` has no pronoun that refers to its author or to one person."""
    return _PERSONAL_PRONOUNS.isdisjoint(re.findall(r"\w+", sentence.lower()))


def has_same_content(sentence: str, quote: Quote) -> bool:
    """Whether `sentence` has every content word of the quote's span, and none that the quote lacks."""
    is_complete = collect_content_stems(read_opinion(quote).text) <= collect_content_stems(sentence)
    return is_complete and not count_new_words(sentence, [quote])


@lru_cache(_MAX_CACHED_TEXTS)
def collect_content_stems(text: str) -> frozenset[str]:
    return frozenset(term.stem for term in _iter_terms(_split_tokens(text)))


def _parse_quotes(quotes: Sequence[Quote]) -> list[_Source]:
    return [_parse_quote(quote["text"], quote["start"], quote["end"]) for quote in quotes]


@lru_cache(_MAX_CACHED_TEXTS)
def _parse_quote(text: str, start: int, end: int) -> _Source:
    words, tokens = _split_tokens(text), _split_tokens(" ".join(read_opinion(Quote(text=text, start=start, end=end))))
    return _Source(tokens, list(_iter_terms(tokens)), frozenset(words), frozenset(_stem_words(words)))


def _is_well_formed(sentence: str) -> bool:
    """One complete sentence in the third person, in which no content word is repeated."""
    stems = [term.stem for term in _iter_terms(_split_tokens(sentence))]
    return bool(_SENTENCE_PATTERN.fullmatch(sentence)) and len(set(stems)) == len(stems) and is_impersonal(sentence)


def _is_number(token: str) -> bool:
    return token in _NUMBER_WORDS or any(map(str.isdigit, token))


def _is_shared_number(number: str, unit: str, opinions: Sequence[list[str]]) -> bool:
    """Whether two opinions, or the only one, have `number`, and with no other `unit` after it."""

    def has_number(tokens: list[str]) -> bool:
        return any(
            token == number
            and (len(set(_stem_words([unit, following]))) == 1 or not all(map(_is_content, (unit, following))))
            for token, following in itertools.pairwise([*tokens, "."])
        )

    return sum(map(has_number, opinions)) >= min(2, len(opinions))


def _changes_modifier(modifier: str, source_modifiers: set[str]) -> bool:
    if modifier in source_modifiers:
        return False
    restrictive = _QUANTIFIERS | _RELATIONS
    return (
        source_modifiers <= restrictive
        or modifier in restrictive - {"near"}  # which stands for "close to" and "a short walk from"
        or (modifier in _LOCATIVES and source_modifiers <= _DIRECTIONS)
    )


def _is_content(token: str) -> bool:
    return any(map(str.isalnum, token)) and not (
        token in FUNCTION_WORDS or token in _MODIFIERS or token in _DEGREE_WORDS or _NEGATOR_PATTERN.fullmatch(token)
    )


def _iter_terms(tokens: list[str]) -> Iterator[_Term]:
    """A negator or a modifier applies to the next content word of its phrase."""
    is_negated, modifier = False, ""
    for token, stem in zip(tokens, _stem_words(tokens), strict=True):
        if _is_content(token):
            yield _Term(stem, is_negated, modifier)
            is_negated, modifier = False, ""
        elif not token[0].isalpha() or token in ("and", "but"):
            is_negated, modifier = False, ""
        elif _NEGATOR_PATTERN.fullmatch(token):
            is_negated = True
        elif token in _MODIFIERS and modifier not in _QUANTIFIERS | _RELATIONS:  # "some of the rooms"
            modifier = token


def _split_tokens(text: str) -> list[str]:
    return [token.replace(" ", "") for token in _TOKEN_PATTERN.findall(text.lower().replace("’", "'"))]


def _stem_words(words: list[str]) -> list[str]:
    stems: list[str] = Stemmer.Stemmer("english", 0).stemWords(words)  # an instance is not thread-safe
    return stems
