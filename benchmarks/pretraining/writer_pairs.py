"""The writer's training pairs: a few opinions, and the statement that they share."""

from __future__ import annotations

import difflib
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from benchmarks.pretraining.examples import Example, is_held_out
from benchmarks.pretraining.groups import LabelledKeyPoint
from facetsum.corpus.opinions import NO_STATEMENT, Opinion, Quote, format_opinions, select_opinions
from facetsum.judgement.labels import KINDS

MAX_PARAPHRASED_WORD_COUNT = 1  # of a real group's statement
MIN_GENERAL_WORD_COUNT = 3  # in the statements of every domain of real reviews
_CLAUSE_PATTERN = re.compile(
    r"(?is)\W*?(?:(?:and|but|or|also|plus|however|although|though|yet|so)\b[\s,]+)*(.*?)[\s,;:(-]*"
)


class Claim(NamedTuple):
    kind: str
    topic: str
    statement: str


class PairSampler:
    """It uses no held-out example."""

    def __init__(self, examples: list[Example], seed: int) -> None:
        self.rng = random.Random(seed)
        self.general_words = find_general_words(examples)
        self.quotes: dict[Claim, list[Quote]] = defaultdict(list)
        self.compound_quotes: dict[Claim, list[Quote]] = defaultdict(list)  # they make a second claim too
        for example in examples:
            if not is_held_out(example.text):
                for claims, quote in iter_quotes(example):
                    for claim in claims:
                        (self.quotes if len(claims) == 1 else self.compound_quotes)[claim].append(quote)
        self.related: dict[tuple[str, str], list[Claim]] = defaultdict(list)
        for claim in self.quotes:
            self.related[claim.kind, claim.topic].append(claim)
        self._detailed_quotes: dict[Claim, list[Quote]] = {}

    def sample_epoch(self) -> list[tuple[str, str]]:
        """A claim's share grows sublinearly with its frequency, so that bare verdicts do not dominate."""
        pairs = []
        for claim, quotes in self.quotes.items():
            for _ in range(round(len(quotes) ** 0.7)):
                opinions = select_opinions(self._sample_quotes(claim))
                if opinions and self._is_grounded(claim.statement, opinions):
                    pairs.append((format_opinions(claim.kind, opinions), claim.statement))
        self.rng.shuffle(pairs)
        return pairs

    def sample_key_point_pairs(self, key_points: Iterable[LabelledKeyPoint]) -> list[tuple[str, str]]:
        """A pair for each real group, unless no selection of its evidence has the words of its statement."""
        pairs = []
        for key_point in key_points:
            evidence, statement = key_point.evidence, key_point.statement
            orders = [self.rng.sample(evidence, len(evidence)) for _ in range(3)]
            for opinions in map(select_opinions, [evidence] * (self.rng.random() < 0.5) + orders):
                if opinions and self._is_grounded(statement, opinions, MAX_PARAPHRASED_WORD_COUNT):
                    pairs.append((format_opinions(key_point.kind, opinions), statement or NO_STATEMENT))
                    break
        return pairs

    def _sample_quotes(self, claim: Claim) -> list[Quote]:
        rng, own = self.rng, self.quotes[claim]
        count = rng.choice((1, 2, 3, 3) if len(own) > 1 else (1, 1, 1, 2))
        quotes = rng.sample(own, min(count, len(own)))
        if count == 1:
            return quotes
        if (detailed := self._find_detailed_quotes(claim)) and rng.random() < 0.6:
            quotes = [*quotes[: count - 1], rng.choice(detailed)]  # a detail of one opinion is not in the target
        elif len(quotes) == 3 and rng.random() < 0.15:  # a clustering error
            quotes[2] = rng.choice(self.quotes[rng.choice(self.related[claim.kind, claim.topic])])
        # Few rare claims have a second wording, and the writer must learn to keep the details that opinions share.
        if len(quotes) < count or (
            rng.random() < 0.3 and not self._is_grounded(claim.statement, select_opinions(quotes))
        ):
            quotes = [*quotes[-(count - 1) :], imitate_review(claim.statement, rng)]
        return rng.sample(quotes, len(quotes))

    def _find_detailed_quotes(self, claim: Claim) -> list[Quote]:
        """The quotes that make `claim` and say more."""
        if claim not in self._detailed_quotes:
            words = split_words(claim.statement)
            others = [other for other in self.related[claim.kind, claim.topic] if split_words(other.statement) > words]
            quotes = [quote for other in others for quote in self.quotes[other]]
            self._detailed_quotes[claim] = quotes + self.compound_quotes.get(claim, [])
        return self._detailed_quotes[claim]

    def _is_grounded(self, statement: str, opinions: list[Opinion], max_new_word_count: int = 0) -> bool:
        """Whether the opinions have the specific words of `statement`, in some inflection or spelling."""
        source = split_words(" ".join(part for opinion in opinions for part in opinion))
        words = split_words(statement) - source - self.general_words
        new_word_count = sum(
            not (any(other[:4] == word[:4] for other in source) or difflib.get_close_matches(word, source, 1, 0.75))
            for word in words
        )
        return new_word_count <= max_new_word_count and not any(map(str.isdigit, words))


@cache
def split_words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d]+|\d+", text.lower()))


def find_general_words(examples: Iterable[Example]) -> frozenset[str]:
    """The words that statements use in every domain, such as "is", "poor" and "needs". A target may introduce them."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        if not example.is_written:
            statements = (statement for clause in example.clauses for _, statement in clause.claims)
            counts[example.domain].update(word for statement in statements for word in split_words(statement))
    return frozenset(
        word
        for word in next(iter(counts.values()))
        if word.isalpha() and all(count[word] >= MIN_GENERAL_WORD_COUNT for count in counts.values())
    )


def iter_quotes(example: Example) -> Iterator[tuple[list[Claim], Quote]]:
    """Each clause's claims, and its span without the conjunction and the separator, as in a key point's evidence."""
    ends = [clause.start for clause in example.clauses[1:]] + [len(example.text)]
    for clause, clause_end in zip(example.clauses, ends, strict=True):
        if match := _CLAUSE_PATTERN.fullmatch(example.text, clause.start, clause_end):
            claims = [Claim(KINDS[clause.kind], *claim) for claim in clause.claims]
            yield claims, Quote(text=example.text, start=match.start(1), end=match.end(1))


def imitate_review(statement: str, rng: random.Random) -> Quote:
    """`statement` with some of the tense, person, intensifiers and omissions of a review."""
    substitutions = (
        (0.5, r"\b(is|are)\b", lambda match: {"is": "was", "are": "were"}[match[0]]),
        (0.3, r"\b(is|are|was|were) (?=\w+\.)", rf"\1 {rng.choice(('very', 'really', 'so', 'super', 'extremely'))} "),
        (0.5, r"^The ", rng.choice(("", "", "Our ", "My ", "I found that the "))),
        (0.5, r"^It needs", rng.choice(("Please add", "I wish it had", "Needs"))),
        (0.4, r"^It ", rng.choice(("", "This "))),
        (0.4, r"^\w", lambda match: match[0].lower()),
    )
    for probability, pattern, replacement in substitutions:
        if rng.random() < probability:
            statement = re.sub(pattern, replacement, statement)
    return Quote(text=statement, start=0, end=len(statement))
