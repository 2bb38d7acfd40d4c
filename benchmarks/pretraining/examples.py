"""Parse the model-labelled and model-written examples in data/. labelling.md defines the labels."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from facetsum.judgement.labels import SEVERE_KINDS

DATA_DIRECTORY = Path(__file__).with_name("data")
KIND_CODES = "PCRFNO"  # in the order of KINDS
LABEL_PATTERN = re.compile(rf"([{KIND_CODES}])(?:!({'|'.join(SEVERE_KINDS)}))?(?: (.+: .+))?")


@dataclass(frozen=True)
class Clause:
    start: int  # in characters of its sentence
    kind: int
    severity: int  # 0 for none
    claims: tuple[tuple[str, str], ...]  # topic and statement


@dataclass(frozen=True)
class Example:
    text: str
    domain: str
    clauses: tuple[Clause, ...]
    is_written: bool


def hash_sentence(text: str) -> str:
    """Labels name a sentence by its hash, so that no review text is committed."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def is_held_out(text: str) -> bool:
    return int(hash_sentence(text), 16) % 20 == 0


def parse_clause(start: int, label: str) -> Clause:
    if not (match := LABEL_PATTERN.fullmatch(label.strip())):
        raise ValueError(f"{label!r} is not a label")
    code, severity, claims = match.groups()
    parts = [claim.partition(": ") for claim in claims.split(" & ")] if claims else []
    return Clause(
        start,
        KIND_CODES.index(code),
        SEVERE_KINDS.index(severity) + 1 if severity else 0,
        tuple((topic.lower(), statement) for topic, _, statement in parts if statement),
    )


def iter_labelled_examples(sentences: list[str]) -> Iterator[Example]:
    """Those of `sentences` that labels.tsv has: a hash, a domain, and then `START LABEL` for each clause."""
    rows = {digest: fields for digest, *fields in read_fields("labels.tsv", "\t")}
    for text in sentences:
        if fields := rows.pop(hash_sentence(text), None):
            clauses = [field.split(" ", 1) for field in fields[1:]]
            yield Example(text, fields[0], tuple(parse_clause(int(start), label) for start, label in clauses), False)


def iter_written_examples() -> Iterator[Example]:
    """paraphrases.txt has `# DOMAIN` lines, and `LABEL | WORDING | WORDING...` lines."""
    domain = ""
    for label, *wordings in read_fields("paraphrases.txt", " | "):
        if label.startswith("#"):
            domain = label.removeprefix("# ")
        for wording in wordings:
            yield Example(wording, domain, (parse_clause(0, label),), True)


def read_passages() -> list[tuple[str, str, bool]]:
    """Two consecutive sentences, and whether the second is about another entity."""
    return [(first, second, code == "O") for code, first, second in read_fields("passages.tsv", "\t")]


def read_statement_pairs() -> list[tuple[str, str, bool]]:
    """A statement, a candidate text, and whether a reviewer who writes the candidate is counted under the statement."""
    return [
        (statement, candidate[1:], candidate[0] == "+")
        for file_name in ("entailment.tsv", "cases.tsv")
        for statement, *candidates in read_fields(file_name, "\t")
        for candidate in candidates
    ]


def read_fields(file_name: str, separator: str) -> list[list[str]]:
    return [line.split(separator) for line in (DATA_DIRECTORY / file_name).read_text("utf-8").splitlines()]
