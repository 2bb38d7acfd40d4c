"""The teacher's training set, as arrays."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
from tokenizers import Tokenizer

from benchmarks.pretraining.examples import Example, is_held_out, read_passages, read_statement_pairs
from benchmarks.pretraining.teacher import Texts
from facetsum.judgement.labels import KIND_POLARITIES, KINDS

FACT = KINDS.index("fact")
VERDICT_TOPIC = "overall"


def join_examples(examples: list[Example], count: int) -> list[Example]:
    """Sentences of two written claims from one domain, so that clause boundaries are learnt in every domain."""
    generator, by_domain = random.Random(0), defaultdict(list)
    for example in examples:
        if example.is_written and example.clauses[0].claims and not example.domain.startswith("phenomena"):
            by_domain[example.domain].append(example)
    joined = []
    for domain in generator.choices(list(by_domain), k=count):
        first, second = generator.choices(by_domain[domain], k=2)
        if first.clauses == second.clauses:
            continue
        agree = KIND_POLARITIES[first.clauses[0].kind] == KIND_POLARITIES[second.clauses[0].kind]
        opening = first.text.rstrip(".!?") + generator.choice([" ", ", "])
        closing = generator.choice(["", *2 * ["and " if agree else "but "]]) + second.text[0].lower() + second.text[1:]
        clauses = (first.clauses[0], replace(second.clauses[0], start=len(opening)))
        joined.append(Example(opening + closing, domain, clauses, False))
    return joined


def compute_word_overlap(text: str, statement: str) -> float:
    words, statement_words = (re.findall(r"\w+", value.lower()) for value in (text, statement))
    return 2 * len(set(words) & set(statement_words)) / max(1, len(words) + len(statement_words))


class TrainingSet:
    """Every text has an id in `texts`. The ids of the examples come first.

    A clause with no claim has its own text as its statement, which keeps the vectors of narration meaningful.
    """

    def __init__(self, examples: list[Example], tokenizer: Tokenizer) -> None:
        self.examples = examples = [example for example in examples if not is_held_out(example.text)]
        text_ids: dict[str, int] = defaultdict(lambda: len(examples) + len(text_ids))
        word_starts = Texts.tokenize([example.text for example in examples], tokenizer).words
        rows, clause_counts, self.statement_clauses = [], [], defaultdict(list)
        for index, example in enumerate(examples):
            starts = word_starts.starts[word_starts.offsets[index] : word_starts.offsets[index + 1]]
            clauses = {int(np.searchsorted(starts, clause.start, "right")) - 1: clause for clause in example.clauses}
            ends = [*(clause.start for clause in list(clauses.values())[1:]), None]
            clause_counts.append(len(clauses))
            for (word, clause), end in zip(clauses.items(), ends, strict=True):
                text = example.text[clause.start : end]
                (topic, statement), (_, last_statement) = (
                    (clause.claims or [("", text)])[0],
                    (clause.claims or [("", text)])[-1],
                )
                self.statement_clauses[text_ids[statement]].append(len(rows))
                rows.append(
                    (
                        word,
                        clause.kind,
                        clause.severity,
                        text_ids[statement],
                        text_ids[last_statement],
                        text_ids[topic] if topic else -1,
                        topic == VERDICT_TOPIC,
                        round(100 * compute_word_overlap(text, statement)) if topic else 0,
                    )
                )
        columns = np.array(rows).T
        self.first_words, self.kinds, self.severities = columns[:3]
        self.statements, self.topics, self.verdicts, self.clarities = columns[3:5], *columns[5:7], columns[7] / 100
        self.clause_offsets = np.cumsum([0, *clause_counts])
        self.is_written = np.array([example.is_written for example in examples])
        self.domains = np.unique([example.domain for example in examples], return_inverse=True)[1]
        self.is_distinct_claim = self.is_written & [not example.domain.startswith("phenomena") for example in examples]

        passages = [passage for passage in read_passages() if not is_held_out(passage[0])]
        self.passages = np.array([(text_ids[first], text_ids[second], flag) for first, second, flag in passages])
        pairs = [pair for pair in read_statement_pairs() if not is_held_out(pair[0])]
        self.pairs = np.array([(text_ids[first], text_ids[second], flag) for first, second, flag in pairs])
        self.strings = [*(example.text for example in examples), *text_ids]
        self.texts = Texts.tokenize(self.strings, tokenizer)

    def create_batches(self, batch_size: int, generator: np.random.Generator) -> list[np.ndarray]:
        """Example ids. Runs of 32 share a domain, so that a batch has similar claims to tell apart."""
        order = np.lexsort((generator.random(len(self.domains)), self.domains))
        runs = np.array_split(order, len(order) // 32)
        shuffled = np.concatenate([runs[index] for index in generator.permutation(len(runs))])
        return np.array_split(shuffled, len(shuffled) // batch_size)
