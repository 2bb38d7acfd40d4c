"""Train the support network on the shipped clause model's vectors."""

import random
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.pretraining.examples import Example, is_held_out, read_statement_pairs
from benchmarks.pretraining.support_pairs import LabelledPair
from facetsum.judgement.model import Clauses, load_clause_model
from facetsum.judgement.support import SupportNetwork, build_support_inputs

EPOCH_COUNT, BATCH_SIZE, LEARNING_RATE, DROPOUT = 8, 512, 3e-3, 0.15
STATEMENTS_PER_EPOCH = 10_000  # each is paired with a clause that is labelled with it, and with unrelated ones
MAX_CLAUSE_COUNT = 4  # of a text

type Rows = list[int]  # the clauses of a text, in `PairSampler.inputs`
type Pair = tuple[Rows, Rows, float]  # statement, candidate, label


def judge_texts(texts: Iterable[str]) -> tuple[Clauses, Tensor, dict[str, Rows]]:
    """The clauses of `texts`, the support network's input for each, and the rows of each text."""
    distinct = list(dict.fromkeys(texts))
    judged = load_clause_model().judge(distinct)
    offsets = np.searchsorted(judged.sentence_indices, np.arange(len(distinct) + 1))
    rows = {text: list(range(*offsets[index : index + 2])) for index, text in enumerate(distinct)}
    return judged, build_support_inputs(judged.vectors, judged.sentiment, judged.verdict), rows


def score_pairs(pairs: list[LabelledPair]) -> np.ndarray:
    """The shipped support network's logit for each pair."""
    _, inputs, rows = judge_texts(text for *texts, _ in pairs for text in texts)
    network, indexed = load_clause_model().support_network, [(rows[a], rows[b], label) for a, b, label in pairs]
    batches = (indexed[start : start + BATCH_SIZE] for start in range(0, len(pairs), BATCH_SIZE))
    return torch.cat([compute_logits(network, inputs, batch) for batch in batches]).numpy()


class PairSampler:
    """A labelled clause often stands in for its statement, so that the network sees reviewers' wording."""

    def __init__(self, examples: list[Example], real_pairs: list[LabelledPair]) -> None:
        self.generator = random.Random(0)
        self.pairs = [pair for pair in read_statement_pairs() if not is_held_out(pair[0])]
        examples = [example for example in examples if not is_held_out(example.text)]
        texts = [example.text for example in examples] + [text for *pair, _ in self.pairs for text in pair]
        texts += [statement for example in examples for clause in example.clauses for _, statement in clause.claims]
        judged, self.inputs, self.rows = judge_texts(texts + [text for *pair, _ in real_pairs for text in pair])
        self.real_pairs = [(self.rows[statement], self.rows[text], label) for statement, text, label in real_pairs]

        self.wordings: dict[str, list[Rows]] = defaultdict(list)
        self.subjects: dict[str, tuple[str, str]] = {}  # the domain and the topic of each statement
        self.domain_clauses: dict[str, list[tuple[Rows, set[str]]]] = defaultdict(list)  # with their topics
        for example in examples:
            ends = [*(clause.start for clause in example.clauses[1:]), len(example.text)]
            for clause, end in zip(example.clauses, ends, strict=True):
                # The model's boundaries may differ from the labels'.
                rows = [row for row in self.rows[example.text] if judged.starts[row] < end]
                rows = [row for row in rows if judged.starts[row] >= clause.start] or rows[-1:]
                self.domain_clauses[example.domain].append((rows, {topic for topic, _ in clause.claims}))
                for topic, statement in clause.claims:
                    self.wordings[statement].append(rows)
                    self.subjects[statement] = example.domain, topic

    def sample_epoch(self) -> list[Pair]:
        generator = self.generator
        pairs: list[Pair] = [
            (self._sample_wording(statement, 0.3), self._sample_wording(candidate, 0.75), label)
            for statement, candidate, label in self.pairs
        ]
        # Written cases have only hard negatives. Another statement's case is an easy one.
        cases = [(first, second) for first, second, label in self.pairs if label and second not in self.wordings]
        for statement, case in cases:
            pairs.append((self.rows[statement], self.rows[case], True))
            pairs += [(self.rows[statement], self.rows[other], False) for _, other in generator.sample(cases, 2)]
        for statement in generator.sample(list(self.wordings), STATEMENTS_PER_EPOCH):
            domain, topic = self.subjects[statement]
            pairs.append((self._sample_wording(statement, 0.3), self._sample_wording(statement, 1), True))
            for rows, topics in generator.choices(self.domain_clauses[domain], k=2):
                if topic not in {*topics, "overall"}:
                    pairs.append((self._sample_wording(statement, 0.3), rows, False))
        pairs += self.real_pairs
        generator.shuffle(pairs)
        return [pair for pair in pairs if pair[0] and pair[1]]

    def _sample_wording(self, text: str, probability: float) -> Rows:
        """With `probability`, a clause that is labelled with the statement `text`, if there is one."""
        if text in self.wordings and self.generator.random() < probability:
            return self.generator.choice(self.wordings[text])
        return self.rows[text]


def compute_logits(network: SupportNetwork, inputs: Tensor, pairs: list[Pair]) -> Tensor:
    """As in `StatementMatcher`: the mean over a statement's claims of the best logit among the candidate's clauses."""
    claims, clauses = (
        torch.tensor([(pair[side] + [-1] * MAX_CLAUSE_COUNT)[:MAX_CLAUSE_COUNT] for pair in pairs]) for side in (0, 1)
    )
    is_pair = (claims >= 0)[:, :, None] & (clauses >= 0)[:, None]
    index, claim, clause = is_pair.nonzero(as_tuple=True)
    scores = network(inputs[claims[index, claim]], inputs[clauses[index, clause]])
    best = torch.full(is_pair.shape, -torch.inf).masked_scatter(is_pair, scores).amax(2)
    return best.where(claims >= 0, 0).sum(1) / (claims >= 0).sum(1)


def train_support_network(examples: list[Example], real_pairs: list[LabelledPair]) -> SupportNetwork:
    torch.manual_seed(0)
    sampler, network = PairSampler(examples, real_pairs), SupportNetwork(DROPOUT)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    for epoch in range(EPOCH_COUNT):
        pairs = sampler.sample_epoch()
        for start in range(0, len(pairs), BATCH_SIZE):
            batch = pairs[start : start + BATCH_SIZE]
            labels = torch.tensor([float(label) for *_, label in batch])
            functional.binary_cross_entropy_with_logits(
                compute_logits(network, sampler.inputs, batch), labels
            ).backward()
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - (epoch + start / len(pairs)) / EPOCH_COUNT)
            optimizer.step()
            optimizer.zero_grad()
    return network.eval().requires_grad_(False)
