"""A word-level network small enough to score a whole corpus."""

import itertools
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from facetsum.controller.vocabulary import PADDING_ID, UNKNOWN_ID, Vocabulary
from facetsum.modeling.reductions import bag_mean
from facetsum.modeling.token_encoder import TokenEncoder
from facetsum.text.ragged import offsets_to_group_ids


def create_windows(word_ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The ids of the previous, current and next word, as (words, 3). PADDING_ID lies beyond a sentence's ends."""
    result = np.empty((len(word_ids) + 1, 3), np.int32)
    result[1:, 0], result[:-1, 1], result[:-2, 2] = word_ids, word_ids, word_ids[1:]
    result[offsets, 0] = result[offsets - 1, 2] = PADDING_ID
    return result[:-1]


class Student(nn.Module):
    """An embedding, one width-3 convolution that also sees the sentence's mean, and a few outputs for each word."""

    def __init__(self, vocabulary_size: int, width: int, output_count: int) -> None:
        super().__init__()
        self.embedding: Any = nn.Embedding(vocabulary_size, width)
        self.window = nn.Linear(3 * width, width)
        self.context = nn.Linear(width, width, bias=False)
        self.output = nn.Linear(width, output_count)

    @classmethod
    def from_weights(cls, weights: dict[str, Tensor]) -> Student:
        vocabulary_size, width = weights["embedding.weight"].shape
        student = cls(vocabulary_size, width, len(weights["output.bias"]))
        student.load_state_dict(weights)
        return student

    def forward(self, window_ids: np.ndarray, offsets: np.ndarray) -> Tensor:
        device = self.output.weight.device
        embedded = self.embedding(torch.from_numpy(window_ids).to(device))  # (N, 3, width)
        sentence_ids = torch.from_numpy(offsets_to_group_ids(offsets)).to(device)
        context = self.context(bag_mean(embedded[:, 1], sentence_ids, len(offsets) - 1))
        hidden = torch.relu(self.window(embedded.flatten(1)) + context.index_select(0, sentence_ids))
        logits: Tensor = self.output(hidden)
        return logits

    @cached_property
    def _lookup_tables(self) -> tuple[Tensor, Tensor]:
        """Each word's contribution to the hidden layer: from each window position, and through the sentence mean."""
        vectors = self.embedding.weight
        position_table = [vectors @ weight.T for weight in self.window.weight.chunk(3, dim=1)]
        return torch.cat(position_table), self.context(vectors) + self.window.bias

    @torch.inference_mode()
    def predict(self, word_ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The result of `forward` for a trained student, computed by table lookups in chunks that fit the CPU cache."""
        (position_table, context_table), device = self._lookup_tables, self.output.weight.device
        rows = create_windows(word_ids, offsets) + np.arange(3, dtype=np.int32) * len(context_table)
        chunk_size = 8192 if device.type == "cpu" else 1 << 20
        chunk_offsets = np.unique(
            [0, *np.searchsorted(offsets, np.arange(chunk_size, len(word_ids), chunk_size)), len(offsets) - 1]
        )
        result = np.empty((len(word_ids), self.output.out_features), np.float32)
        for first, last in itertools.pairwise(chunk_offsets):
            span, local_offsets = slice(offsets[first], offsets[last]), offsets[first : last + 1] - offsets[first]
            arrays = (
                rows[span],
                word_ids[span].astype(np.int64),
                local_offsets[:-1],
                offsets_to_group_ids(local_offsets),
            )
            window, words, starts, sentence_ids = (torch.from_numpy(array).to(device) for array in arrays)
            hidden = nn.functional.embedding_bag(window, position_table, mode="sum")
            context = nn.functional.embedding_bag(words, context_table, starts, mode="mean")
            hidden += context.index_select(0, sentence_ids)
            result[span] = self.output(hidden.relu_()).cpu().numpy()
        return result


def compute_pretrained_vectors(vocabulary: Vocabulary, teacher: TokenEncoder) -> Tensor:
    """For each word, the mean of the teacher's input embeddings of its pieces, centered and normalized."""
    words = [f" {word}" for word in vocabulary.words.to_pylist()]
    pieces = [word.ids for word in teacher.tokenizer.encode_batch_fast(words, add_special_tokens=False)]
    lengths = torch.tensor([0, *map(len, pieces)])
    piece_ids = torch.tensor([piece_id for word in pieces for piece_id in word])
    vectors = nn.functional.embedding_bag(piece_ids, teacher.input_embeddings, lengths.cumsum(0)[:-1])
    vectors = nn.functional.normalize(vectors - vectors.mean(0), dim=1)
    vectors[[PADDING_ID, UNKNOWN_ID]] = 0
    return vectors


class ProjectedEmbedding(nn.Module):
    """A trainable projection of a teacher's input embeddings, plus a residual for each of `residual_ids`.

    A non-zero residual shows that its word was in the training data, so pass no rare word. The projection gives every
    other word a vector near those of similar words. `to_embedding` exports a plain embedding.
    """

    def __init__(self, vocabulary: Vocabulary, residual_ids: np.ndarray, teacher: TokenEncoder, width: int) -> None:
        super().__init__()
        self.vectors = compute_pretrained_vectors(vocabulary, teacher)
        residual_ids = np.union1d(residual_ids, [PADDING_ID, UNKNOWN_ID])
        self.residual_rows = torch.zeros(len(self.vectors), dtype=torch.long)
        self.residual_rows[torch.from_numpy(residual_ids)] = torch.arange(1, len(residual_ids) + 1)
        self.residuals = nn.Embedding(len(residual_ids) + 1, width, padding_idx=0)
        self.projection = nn.Linear(self.vectors.shape[1], width, bias=False)
        nn.init.zeros_(self.residuals.weight)
        nn.init.normal_(self.projection.weight, std=0.3)

    def forward(self, word_ids: Tensor) -> Tensor:
        distinct, inverse = word_ids.unique(return_inverse=True)
        projected = self.projection(self.vectors.index_select(0, distinct))
        vectors: Tensor = projected + 0.3 * self.residuals(self.residual_rows[distinct])
        return vectors.index_select(0, inverse.flatten()).view(*inverse.shape, vectors.shape[1])

    def to_embedding(self) -> nn.Embedding:
        embedding: nn.Embedding = nn.Embedding.from_pretrained(self(torch.arange(len(self.residual_rows))).detach())
        return embedding
