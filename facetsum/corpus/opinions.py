"""The text from which T5 writes a key point's sentence. Pretraining, fine-tuning and inference all build it here."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple, TypedDict

NO_STATEMENT = "none"  # the writer's output for opinions that share no claim worth printing
MAX_OPINION_COUNT = 4
MAX_INPUT_WORDS = 40  # the encoder dominates the cost of a sentence
MAX_CONTEXT_WORDS = 7
_CONTEXT_MARKER, _OPINION_SEPARATOR = " » ", " | "  # each is one token
# A clause that starts like this has its own subject, so its context would only lengthen the input.
_SUBJECT_PATTERN = re.compile(r"(?i)(?:the|our|my|there|this|i|we)\b")
_SPACE_BEFORE_CLITIC_PATTERN = re.compile(r" (?=[,.;:!?)](?: |$)|(?:n't|'s|'re|'ve|'ll|'m|'d)\b)")
# T5's vocabulary lacks curly quotation marks, and review text must not contain a marker.
_REPLACEMENTS = str.maketrans("’‘“”»|", '\'\'"""/')


class Quote(TypedDict):
    """A sentence, and the span of it that makes a claim."""

    text: str
    start: int
    end: int


class Opinion(NamedTuple):
    context: str  # the words before the span, if it may lack its subject
    text: str


def select_opinions(quotes: Iterable[Quote]) -> list[Opinion]:
    """The first distinct opinions that fit the word limits. None is truncated, which could reverse its meaning."""
    opinions: dict[str, Opinion] = {}
    word_count = 0
    for quote in quotes:
        opinion = read_opinion(quote)
        length = len(opinion.context.split()) + len(opinion.text.split())
        if opinion.text and word_count + length <= MAX_INPUT_WORDS:
            key = f"{opinion.context} {opinion.text}".casefold()
            word_count += length * (key not in opinions)
            opinions.setdefault(key, opinion)
        if len(opinions) == MAX_OPINION_COUNT:
            break
    return list(opinions.values())


def read_opinion(quote: Quote) -> Opinion:
    text = _normalize_text(quote["text"][quote["start"] : quote["end"]]).rstrip(" .!")
    preceding = "" if _SUBJECT_PATTERN.match(text) else _normalize_text(quote["text"][: quote["start"]])
    return Opinion(" ".join(preceding.split()[-MAX_CONTEXT_WORDS:]), text)


def format_opinions(kind: str, opinions: Iterable[Opinion]) -> str:
    """For example, `complaint: thin walls | The room was clean but » noisy`."""
    parts = (context + _CONTEXT_MARKER + text if context else text for context, text in opinions)
    return f"{kind}: " + _OPINION_SEPARATOR.join(parts).translate({ord("<"): "(", ord(">"): ")"})


def _normalize_text(text: str) -> str:
    text = _SPACE_BEFORE_CLITIC_PATTERN.sub("", " ".join(text.translate(_REPLACEMENTS).split()))
    return text.lower() if text.isupper() else text
