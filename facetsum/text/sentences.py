"""Split reviews into sentences: with sentencex, and at boundaries that lack punctuation."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import sentencex

MAX_WORDS = 60
MAX_CHARACTERS = 2_000
_MIN_SEGMENT_WORDS = 8
_WRAPPED_LINE_CHARACTERS = 50
_BLOCK_CHARACTERS = 10_000  # sentencex is quadratic in unclosed quotes, so it gets about this much at a time


def _parse_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Words that start sentences, and that no one capitalises in the middle of one.
_SENTENCE_INITIAL_WORDS = _parse_word_set(
    "The This That These There They We Our My It Its You He She If When While After Although However Also But "
    "Having Just Overall Unfortunately What Very Would Will Had Have Was Stayed Booked Spent Bought Got Went Once "
    "Recently Arrived Returned Everything Anyone Both Within Because Despite Therefore Since Do Did Don"
)
# Words that a sentence does not end with, and that start phrases.
_NON_FINAL_WORDS = _parse_word_set(
    "a an the and or but of at in on to for from with by near as is was are were my our your their its this that "
    "very if when because so than like about into called named i we they which who while since although though "
    "after before unless until then"
)
# An opening phrase with one of these words is a clause or an adverbial, not a title.
_CLAUSE_WORDS = _NON_FINAL_WORDS - _parse_word_set("a and but in for very with") | _parse_word_set(
    "best worst most only all every everything anything nothing something one first last next what why how where "
    "overall however unfortunately well yes ok now today yesterday ago it you he she me glad wish sorry sure time "
    "thing things year years week month day night once what's it's that's"
)
_CONJUNCTIONS = _parse_word_set("but however although though whereas also so plus")
_SUBJECTS = _parse_word_set("i we they it there he she you the our my")

_LINE_BREAK = re.compile(r"[\n\r\x85\u2028\u2029]\s*")
_INITIAL_LETTERS = "".join(sorted({word[0] for word in _SENTENCE_INITIAL_WORDS}))
_WORD_REMAINDERS = "|".join(f"{word[1:]}(?<={word})" for word in sorted(_SENTENCE_INITIAL_WORDS))
# Starts with the capital, which lets the regex engine skip most of a text.
_SENTENCE_INITIAL_WORD = re.compile(
    rf"[{_INITIAL_LETTERS}](?<=[\w)] .)(?:{_WORD_REMAINDERS})(?:['’][a-z]+)?,? (?:[a-z0-9]|I )"
)
_CAPITAL = re.compile(r" (?<=[a-z0-9] )(?=[A-Z][a-z]* [a-z])")
_TITLE_THEN_I = re.compile(r"([^\s.!?:]{1,30}(?: [^\s.!?:]{1,30}){1,7}?)(?<=\w) I(?:['’][a-z]+)? [a-z]")
_UNSPACED_PERIOD = re.compile(
    r"\.(?<=[a-z]{3}\.)(?<!www\.)(?!(?:com?|net|org|edu|gov|info|uk|de|fr|es|io|exe|jpg|pdf|html?|zip|txt)\b)"
    r"(?=[a-z]+[ ,'’])"
)
_TERMINATOR = re.compile(r"[.!?](?!\d)")
_UNAMBIGUOUS_BOUNDARY = re.compile(r"[a-z]{4}[.!?] (?=[A-Z])")
_WORD_BOUNDARY = re.compile(r"\s|(?=[^\w\s'’.,-])")
_WORD = re.compile(r"\S+")
_BOUNDED_SEGMENT = re.compile(rf"\S.{{0,{MAX_CHARACTERS - 1}}}(?!\S)|\S{{{MAX_CHARACTERS}}}", re.DOTALL)
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


def split_sentences(texts: Iterable[str]) -> list[list[str]]:
    """Each text's sentences: stripped substrings, in order, within `MAX_WORDS` and `MAX_CHARACTERS`.

    Only a word longer than `MAX_CHARACTERS` is split. Segments with no letter or digit are omitted.
    """
    return [_split_text(text) for text in texts]


def split_by_length(sentence: str) -> list[str]:
    """Stripped substrings of at most `MAX_CHARACTERS`, split at whitespace where possible."""
    return [part.strip() for part in _BOUNDED_SEGMENT.findall(sentence)]


def _split_text(text: str) -> list[str]:
    sentences: list[str] = []
    for start, end in pairwise([0, *sorted(_iter_unmarked_boundaries(text)), len(text)]):
        for segment in sentencex.segment("en", text[start:end]):
            # Counting is faster than splitting, and the space is the only printable whitespace.
            may_be_long = len(segment) > 2 * MAX_WORDS and (
                segment.count(" ") >= MAX_WORDS or not segment.isprintable()
            )
            if may_be_long and len(segment.split()) > MAX_WORDS:
                sentences.extend(_split_run_on(segment))
            else:
                sentences.append(segment.strip())
    if len(text) > MAX_CHARACTERS and max(map(len, sentences), default=0) > MAX_CHARACTERS:
        sentences = [part for sentence in sentences for part in split_by_length(sentence)]
    return list(filter(_LETTER_OR_DIGIT.search, sentences))


def _iter_unmarked_boundaries(text: str) -> Iterator[int]:
    """Offsets of sentences that do not follow a terminator and a space."""
    if "\n" in text or "\r" in text or not text.isascii():
        yield from _iter_line_boundaries(text)
    for start in range(_BLOCK_CHARACTERS, len(text) - _BLOCK_CHARACTERS, _BLOCK_CHARACTERS):
        window = (start, start + _BLOCK_CHARACTERS)
        if boundary := _UNAMBIGUOUS_BOUNDARY.search(text, *window) or _WORD_BOUNDARY.search(text, *window):
            yield boundary.end()
    for period in _UNSPACED_PERIOD.finditer(text):
        yield period.end()
    for word in _SENTENCE_INITIAL_WORD.finditer(text):
        if _can_end_sentence(text, word.start()):
            yield word.start()
    if not _TERMINATOR.search(text):  # capitals are the only signal, as in exports that strip punctuation
        for boundary in _CAPITAL.finditer(text):
            if _can_end_sentence(text, boundary.start()) and _is_unpunctuated_boundary(text, boundary.start()):
                yield boundary.end()
    elif (title := _TITLE_THEN_I.match(text)) and _is_title(title[1]):
        yield title.end(1)


def _iter_line_boundaries(text: str) -> Iterator[int]:
    """A line break ends a sentence, except where a long line was wrapped in the middle of one."""
    start = 0
    for boundary in _LINE_BREAK.finditer(text):
        line, following = text[start : boundary.start()].rstrip(), text[boundary.end() : boundary.end() + 1]
        is_continued = following.islower() or (following.isalnum() and not _can_end_sentence(line, len(line)))
        is_single = len(boundary[0].replace("\r\n", "\n").rstrip(" ")) == 1
        if not (is_single and is_continued and len(line) >= _WRAPPED_LINE_CHARACTERS and line[-1] not in ".!?:"):
            yield boundary.end()
        start = boundary.end()


def _get_preceding_words(text: str, end: int) -> list[str]:
    return text[max(end - 40, 0) : end].split() or [""]


def _can_end_sentence(text: str, end: int) -> bool:
    return _get_preceding_words(text, end)[-1].lower() not in _NON_FINAL_WORDS


def _is_unpunctuated_boundary(text: str, boundary: int) -> bool:
    """Not after a sentence's first word; and "I" is a capital anywhere, so it needs some words before it."""
    before = _get_preceding_words(text, boundary)
    if text.startswith("I ", boundary + 1):
        return len(before) >= 4 and all(word.islower() for word in before[-4:]) and before[-1] not in _CLAUSE_WORDS
    return len(before) > 1 and before[-1][0].islower()


def _is_title(opening: str) -> bool:
    words = opening.lower().split()
    is_phrase = words[0] not in _NON_FINAL_WORDS and _CLAUSE_WORDS.isdisjoint(words)
    return words[-1] not in _NON_FINAL_WORDS and (is_phrase or (opening.istitle() and len(words) > 3))


def _split_run_on(sentence: str) -> Iterator[str]:
    """Split a sentence of over `MAX_WORDS` words at its highest-scoring boundaries."""
    spans = [word.span() for word in _WORD.finditer(sentence)]
    words = [sentence[start:end] for start, end in spans]
    scores = [0.0, *(_score_boundary(before, after) for before, after in pairwise(words))]
    first = 0
    while len(words) - first > MAX_WORDS:
        boundaries = range(first + _MIN_SEGMENT_WORDS, min(first + MAX_WORDS, len(words) - _MIN_SEGMENT_WORDS) + 1)
        split_index = max(
            (scores[boundary] - abs(boundary - first - MAX_WORDS / 2) / MAX_WORDS, boundary) for boundary in boundaries
        )[1]
        yield sentence[spans[first][0] : spans[split_index - 1][1]]
        first = split_index
    yield sentence[spans[first][0] : spans[-1][1]]


def _score_boundary(before: str, after: str) -> float:
    if before.lower() in _NON_FINAL_WORDS:
        return -1
    mark = before.rstrip("\"')”’")[-1:] or " "
    punctuation_score = 5 if mark in ".!?…" else 4 if mark == ";" else 2 if mark in ",:-–—" else 0
    word = after.lower()
    word_score = 1.5 if word in _CONJUNCTIONS else 1 if word in _SUBJECTS or word == "and" else 0
    return punctuation_score + word_score + 0.5 * after.istitle()
