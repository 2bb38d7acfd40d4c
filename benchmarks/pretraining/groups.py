"""Parse the model-labelled groups of real clauses and sentences in data/. labelling.md defines the labels."""

from __future__ import annotations

import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from benchmarks.pretraining.examples import hash_sentence, is_held_out, read_fields
from facetsum.corpus.opinions import Quote

PARTIAL_SUPPORT = 0.45


@dataclass(frozen=True)
class LabelledKeyPoint:
    kind: str
    statement: str  # empty if no sentence is worth printing
    evidence: list[Quote]
    neighbors: list[Quote]  # further matches, and near misses
    is_supporting: list[bool]  # for `evidence`, and then `neighbors`

    @property
    def is_held_out(self) -> bool:
        return is_held_out(self.evidence[0]["text"])


@dataclass(frozen=True)
class LabelledStatement:
    statement: str
    sentences: list[str]
    labels: list[float]  # 0, PARTIAL_SUPPORT or 1 for each sentence

    @property
    def is_held_out(self) -> bool:
        return is_held_out(self.sentences[0])


def read_referenced_hashes() -> set[str]:
    """Of the sentences that key_points.tsv, grades.tsv and support.tsv name."""
    quotes = [" ".join(fields[2:]) for fields in read_fields("key_points.tsv", "\t")]
    quotes += [fields[-1] for fields in read_fields("grades.tsv", "\t")]
    hashes = {reference[1:].partition(":")[0] for line in quotes for reference in line.split()}
    return hashes.union(*(fields[0].split() for fields in read_fields("support.tsv", "\t")))


def parse_quote(reference: str, texts: dict[str, str]) -> Quote:
    """`reference` is + or -, and `HASH:START:END`. `texts` has the sentences by hash."""
    digest, start, end = reference[1:].split(":")
    return Quote(text=texts[digest], start=int(start), end=int(end))


def iter_labelled_key_points(sentences: Iterable[str]) -> Iterator[LabelledKeyPoint]:
    """A line has the kind, the statement, the evidence and the neighbors. A supporting quote has a +."""
    texts = {hash_sentence(text): text for text in sentences}
    for kind, statement, *fields in read_fields("key_points.tsv", "\t"):
        evidence, neighbors = (field.split() for field in fields)
        is_supporting = [reference[0] == "+" for reference in evidence + neighbors]
        quotes = [parse_quote(reference, texts) for reference in evidence + neighbors]
        yield LabelledKeyPoint(kind, statement, quotes[: len(evidence)], quotes[len(evidence) :], is_supporting)


def iter_labelled_statements(sentences: Iterable[str]) -> Iterator[LabelledStatement]:
    """A line has the hashes of sentences a, b, c and so on, and then `LETTERS STATEMENT` for each statement."""
    texts = {hash_sentence(text): text for text in sentences}
    for hashes, *fields in read_fields("support.tsv", "\t"):
        candidates = [texts[digest] for digest in hashes.split()]
        for letters, statement in (field.split(" ", 1) for field in fields):
            labels = [
                1.0 if letter in letters else PARTIAL_SUPPORT * (letter.upper() in letters)
                for letter in string.ascii_lowercase[: len(candidates)]
            ]
            yield LabelledStatement(statement, candidates, labels)
