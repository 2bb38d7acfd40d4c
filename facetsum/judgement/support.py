"""The support network: whether a reviewer who wrote a clause is counted under a claim.

A cosine is symmetric, and support is not: "the waiter ignored us" supports "poor service", but not the reverse.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from facetsum.judgement.labels import VECTOR_WIDTH

SUPPORT_FILE = "support.safetensors"
_INPUT_WIDTH, _HIDDEN_WIDTH = VECTOR_WIDTH + 2, 192


def build_support_inputs(vectors: np.ndarray, sentiment: np.ndarray, verdict: np.ndarray) -> Tensor:
    """A row for each claim or clause. The unit `vectors` are scaled to the variance of the other columns."""
    return torch.from_numpy(np.column_stack([vectors * VECTOR_WIDTH**0.5, sentiment, verdict]).astype(np.float32))


class SupportNetwork(nn.Module):
    def __init__(self, dropout: float = 0) -> None:
        super().__init__()
        self.claim, self.clause, self.product = (nn.Linear(_INPUT_WIDTH, _HIDDEN_WIDTH) for _ in range(3))
        self.cosine, self.output = nn.Linear(1, _HIDDEN_WIDTH), nn.Linear(_HIDDEN_WIDTH, 1)
        self.cosine_weight, self.dropout = nn.Parameter(torch.tensor(1.5)), nn.Dropout(dropout)

    def forward(self, claims: Tensor, clauses: Tensor) -> Tensor:
        """A logit for each row of `clauses`. `claims` has as many rows, or one."""
        products = claims * clauses
        cosines = 6 * products[:, :VECTOR_WIDTH].mean(1, keepdim=True) - 3  # about zero mean and unit variance
        hidden = self.clause(self.dropout(clauses)) + self.product(self.dropout(products))
        hidden += self.claim(self.dropout(claims)) + self.cosine(cosines)
        logits: Tensor = self.output(self.dropout(functional.gelu(hidden))) + self.cosine_weight * cosines
        return logits[:, 0]
