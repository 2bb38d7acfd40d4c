"""The clause network: a bidirectional LSTM over a sentence's words, and heads on the pooled words of each clause."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from facetsum.judgement.labels import KINDS, SEVERE_KINDS, VECTOR_WIDTH
from facetsum.modeling.reductions import bag_max

TOPIC_WIDTH = 64
CONTEXT_INPUT_WIDTH = 128  # the first columns of a word's embedding, which the LSTM reads
LEXICAL_WIDTH = 192  # the other columns, which are summed with learned weights
_LSTM_WIDTH, _HIDDEN_WIDTH = 96, 384


class ClauseOutputs(NamedTuple):
    """One row for each clause. All but `vectors` are logits."""

    vectors: Tensor  # of unit length
    kind: Tensor  # over KINDS
    severity: Tensor  # over none, then SEVERE_KINDS
    verdict: Tensor  # it gives no reason: "great hotel"
    clarity: Tensor  # the share of words that it has in common with a plain statement of its claim
    threshold: Tensor  # see `compute_match_threshold`
    introduces_other: Tensor  # the next sentence may be about another entity
    continues_other: Tensor  # it would be about an entity that the previous sentence introduced


class ClauseHeads(nn.Module):
    """The layers that the teacher and the shipped student have in common."""

    def __init__(self, feature_width: int, hidden_width: int = _HIDDEN_WIDTH) -> None:
        super().__init__()
        self.widths = [VECTOR_WIDTH, len(KINDS), 1 + len(SEVERE_KINDS), 1, 1, 1, 1, 1]
        self.hidden = nn.Linear(feature_width, hidden_width)
        self.output = nn.Linear(hidden_width, sum(self.widths))
        self.topic = nn.Sequential(nn.Linear(VECTOR_WIDTH, 256), nn.ReLU(), nn.Linear(256, TOPIC_WIDTH))

    def forward(self, features: Tensor, vector_offsets: Tensor) -> ClauseOutputs:
        outputs = self.output(functional.gelu(self.hidden(features))).float()
        vectors, kind, severity, *scalars = outputs.split(self.widths, dim=1)
        vectors = functional.normalize(vectors + vector_offsets, dim=1)
        return ClauseOutputs(vectors, kind, severity, *(scalar[:, 0] for scalar in scalars))

    def project_topics(self, vectors: Tensor) -> Tensor:
        """Unit vectors for the subject of a claim, whatever is said about it."""
        return functional.normalize(self.topic(vectors).float(), dim=1)


def compute_match_threshold(logits: Tensor) -> Tensor:
    """The cosine from which a clause supports a statement. It is lower for a broader statement."""
    return 0.65 + 0.25 * torch.tanh(logits)


def sum_groups(values: Tensor, offsets: Tensor, weights: Tensor | None = None) -> Tensor:
    """The weighted sum of the rows of each group of a ragged array."""
    rows = torch.arange(len(values), device=values.device)
    return functional.embedding_bag(rows, values, offsets[:-1], mode="sum", per_sample_weights=weights)


class ClauseNetwork(nn.Module):
    """It has no embedding table of its own: training computes one, and inference loads it."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(CONTEXT_INPUT_WIDTH, _LSTM_WIDTH, batch_first=True, bidirectional=True)
        self.word_outputs = nn.Linear(2 * _LSTM_WIDTH, 3)  # a clause starts here; weight in its clause; in the sentence
        self.heads = ClauseHeads(4 * _LSTM_WIDTH + 2 * LEXICAL_WIDTH)
        self.lexical_projection = nn.Linear(LEXICAL_WIDTH, VECTOR_WIDTH, bias=False)

    def judge_clauses(
        self, lexical: Tensor, states: Tensor, word_outputs: Tensor, offsets: Tensor, clause_offsets: Tensor
    ) -> ClauseOutputs:
        """`lexical` has those columns of each word. `offsets` groups words by sentence, `clause_offsets` by clause."""
        weights = word_outputs[:, 1:].sigmoid()
        lengths = clause_offsets.diff()
        sentence_ids = torch.searchsorted(offsets, clause_offsets[:-1], right=True) - 1
        clause_words = functional.normalize(sum_groups(lexical, clause_offsets, weights[:, 0].contiguous()), dim=1)
        sentence_words = functional.normalize(sum_groups(lexical, offsets, weights[:, 1].contiguous()), dim=1)
        clause_ids = torch.repeat_interleave(lengths, output_size=len(states))
        features = [
            sum_groups(states, clause_offsets) / lengths[:, None],
            bag_max(states, clause_ids, len(lengths)),
            clause_words * LEXICAL_WIDTH**0.5 / 2,
            sentence_words[sentence_ids] * LEXICAL_WIDTH**0.5 / 4,
        ]
        outputs: ClauseOutputs = self.heads(torch.cat(features, dim=1), 8 * self.lexical_projection(clause_words))
        return outputs
