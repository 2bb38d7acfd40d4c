"""Find a target in its sentence, allowing for differences in spacing, letter case or a few characters."""

import re
from difflib import SequenceMatcher

type Span = tuple[int, int]  # start and end offset

_MIN_SIMILARITY = 0.6


def find_exact_span(target: str, text: str) -> Span | None:
    """The first occurrence at word boundaries: verbatim if there is one, else ignoring spacing and case."""
    start = text.find(target)
    while start >= 0:
        end = start + len(target)
        if not _is_inside_word(text, start) and not _is_inside_word(text, end):
            return start, end
        start = text.find(target, start + 1)
    pattern = r"\s*".join(map(re.escape, "".join(target.split())))
    match = re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", text, re.IGNORECASE)
    return match.span() if match else None


def find_closest_span(target: str, text: str) -> Span | None:
    """The sequence of words that is most similar to `target`, or None if none exceeds the minimum similarity."""
    if span := find_exact_span(target, text):
        return span
    word_spans = [match.span() for match in re.finditer(r"\w+", text)]
    max_word_count = len(re.findall(r"\w+", target)) + 1
    matcher = SequenceMatcher(b=target.casefold(), autojunk=False)
    best_span, best_similarity = None, _MIN_SIMILARITY
    for index, (start, _) in enumerate(word_spans):
        for _, end in word_spans[index : index + max_word_count]:
            matcher.set_seq1(text[start:end].casefold())
            if matcher.quick_ratio() > best_similarity and (similarity := matcher.ratio()) > best_similarity:
                best_span, best_similarity = (start, end), similarity
    return best_span


def _is_inside_word(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and text[offset - 1 : offset + 1].isalnum()
