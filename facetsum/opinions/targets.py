"""Find the target of a clause without labels, from which words the same reviews use as subjects."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from facetsum.judgement.model import load_clause_model
from facetsum.opinions.spans import Span
from facetsum.text.function_words import DEGREE_WORDS, FUNCTION_WORDS

MIN_SUBJECT_RATE = 0.12
MAX_WORD_SENTIMENT = 0.3  # a word beyond it in either direction is the opinion, not a part of its target
_PRIOR_COUNT = 10  # occurrences as a non-subject that are added to each word, so that rare words rank low
_MAX_TARGET_WORDS = 3
_COPULAS = frozenset({"is", "are", "was", "were", "isn't", "aren't", "wasn't", "weren't"})
_NON_TARGET_WORDS = FUNCTION_WORDS | DEGREE_WORDS
_TOKEN_PATTERN = re.compile(r"[^\W_]+(?:[-'’][^\W_]+)*|\S")


class TargetFinder:
    """A word's subject rate is the share of its occurrences in `texts` that precede a copula, as in "the bed was".

    What reviewers evaluate has a high rate, which also identifies it where it is no subject, as in "a lumpy bed".
    """

    def __init__(self, texts: Iterable[str]) -> None:
        word_counts: Counter[str] = Counter()
        self._subject_counts: Counter[tuple[str, ...]] = Counter()  # of each subject's last 1 to 3 words
        for text in texts:
            words = [word for word, _ in _iter_tokens(text)]
            word_counts.update(words)
            for end, word in enumerate(words):
                if word in _COPULAS:
                    self._subject_counts.update(_iter_phrases(words, end))
        vocabulary = sorted({word for phrase in self._subject_counts for word in phrase})
        sentiments = load_clause_model().judge(vocabulary, split=False).sentiment.tolist() if vocabulary else []
        self._neutral_words = {
            word for word, sentiment in zip(vocabulary, sentiments, strict=True) if abs(sentiment) <= MAX_WORD_SENTIMENT
        }
        self._subject_rates = {
            word: self._subject_counts[word,] / (word_counts[word] + _PRIOR_COUNT) for word in vocabulary
        }

    def find_target(self, clause: str) -> Span | None:
        """The clause's first subject, or else the word with the highest subject rate, with its modifiers."""
        tokens = list(_iter_tokens(clause))
        words = [word for word, _ in tokens]

        def compute_score(index: int) -> float:
            rate = self._subject_rates.get(words[index], 0)
            is_subject = rate > 0 and not _COPULAS.isdisjoint(words[index + 1 : index + 2])
            return 1 + 1 / (1 + index) if is_subject else rate

        head = max(range(len(words)), key=compute_score, default=None)
        if head is None or compute_score(head) < MIN_SUBJECT_RATE:
            return None
        word_count = max(
            len(phrase)
            for phrase in _iter_phrases(words, head + 1)
            if phrase in self._subject_counts and self._neutral_words.issuperset(phrase[:-1])
        )
        return tokens[head + 1 - word_count][1][0], tokens[head][1][1]


def _iter_tokens(text: str) -> Iterator[tuple[str, Span]]:
    return ((match[0].lower().replace("’", "'"), match.span()) for match in _TOKEN_PATTERN.finditer(text))


def _iter_phrases(words: list[str], end: int) -> Iterator[tuple[str, ...]]:
    """The sequences of content words that end before the index `end`, shortest first."""
    for start in reversed(range(max(0, end - _MAX_TARGET_WORDS), end)):
        if words[start] in _NON_TARGET_WORDS or not words[start][0].isalpha():
            return
        yield tuple(words[start:end])
