"""The multiple-instance model of Amplayo, Angelidis and Lapata (2021), equations 2 to 7.

Bags have different sizes, so instances are kept in one flat tensor, with a tensor of their bag ids.
N is the number of words, S of sentences, D of documents, M of aspects and H of heads. `e`, `z` and `a` are the
paper's encodings, predictions and attention weights.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from facetsum.modeling.reductions import bag_max, bag_mean, bag_sum

HEAD_WIDTH = 16


class Predictions(NamedTuple):
    tokens: Tensor  # (N, M)
    sentences: Tensor  # (S, M)
    documents: Tensor  # (D, M)


class Pooling(nn.Module):
    """From the predictions of instances to the predictions of their bags. `attention` is `mip` with one head."""

    def __init__(self, width: int, kind: str, head_count: int) -> None:
        super().__init__()
        self.kind, head_count = kind, head_count if kind == "mip" else 1
        self.key = nn.Linear(width, head_count * HEAD_WIDTH)
        self.query = nn.Parameter(torch.randn(head_count, HEAD_WIDTH) / HEAD_WIDTH**0.5)

    def forward(self, e: Tensor, z: Tensor, bag_ids: Tensor, bag_count: int) -> Tensor:
        if self.kind == "max":
            return bag_max(z, bag_ids, bag_count)
        if self.kind == "mean":
            return bag_mean(z, bag_ids, bag_count)
        key = torch.tanh(self.key(e)).unflatten(1, self.query.shape)  # (5): (N, H, HEAD_WIDTH)
        logit = (key * self.query).sum(-1)  # (N, H)
        weight = torch.exp(logit - bag_max(logit.detach(), bag_ids, bag_count).index_select(0, bag_ids))
        a = weight / bag_sum(weight, bag_ids, bag_count).index_select(0, bag_ids)  # (4): a softmax within each bag
        z_h = bag_sum(a[:, :, None] * z[:, None, :], bag_ids, bag_count)  # (3): (bags, H, M)
        return z_h.amax(1)  # (6): (bags, M)


class MultipleInstanceModel(nn.Module):
    def __init__(self, width: int, aspect_count: int, pooling: str, head_count: int) -> None:
        super().__init__()
        self.predict = nn.Linear(width, aspect_count)
        self.pool_words = Pooling(width, pooling, head_count)
        self.pool_sentences = Pooling(width, pooling, head_count)

    def forward(
        self, e: Tensor, sentence_ids: Tensor, sentence_count: int, document_ids: Tensor, document_count: int
    ) -> Predictions:
        """`e` is (N, width). `sentence_ids` (N,) and `document_ids` (S,) are the bag ids of words and sentences."""
        z_t = torch.tanh(self.predict(e))  # (2): (N, M)
        z_s = self.pool_words(e, z_t, sentence_ids, sentence_count)  # (S, M)
        z_d = self.pool_sentences(
            bag_mean(e, sentence_ids, sentence_count), z_s, document_ids, document_count
        )  # (D, M)
        return Predictions(z_t, z_s, z_d)


def compute_soft_margin_loss(z: Tensor, labels: Tensor) -> Tensor:
    """Equation 7, averaged over the rows. `labels` are -1 or 1."""
    return nn.functional.softplus(-z * labels).sum() / max(1, len(z))
