"""The teacher: a pretrained sentence encoder with the clause heads."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.network import ClauseHeads, ClauseOutputs, sum_groups
from facetsum.judgement.tokenization import Words, split_pieces
from facetsum.modeling.pretrained import enable_mixed_precision, select_device
from facetsum.text.ragged import gather_group_indices, offsets_to_group_ids

DEVICE = select_device()
_PIECES_PER_BATCH = 1 << 16 if DEVICE.type == "cuda" else 2048
_LENGTH_GROUP_COUNT = 1 if DEVICE.type == "cuda" else 5  # of a training batch; a CPU pays for padding


def to_device(values: Any) -> Tensor:
    return torch.as_tensor(values).to(DEVICE, non_blocking=True)


@dataclass(frozen=True)
class Texts:
    """Texts that are tokenized once, and then batched by index."""

    words: Words
    pieces: np.ndarray
    piece_offsets: np.ndarray  # by distinct word

    @classmethod
    def tokenize(cls, texts: list[str], tokenizer: Tokenizer) -> Self:
        words = Words.from_sentences(pa.array(texts))
        return cls(words, *split_pieces(tokenizer, words.distinct))

    def gather_pieces(self, text_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The piece ids of some texts, the offsets that group them by word, and those that group words by text."""
        word_indices, word_offsets = gather_group_indices(self.words.offsets, text_ids)
        piece_indices, piece_offsets = gather_group_indices(self.piece_offsets, self.words.indices[word_indices])
        return self.pieces[piece_indices], piece_offsets, word_offsets

    def iter_batches(self, text_ids: np.ndarray) -> Iterator[np.ndarray]:
        """Indices in `text_ids`, in batches of texts of similar length."""
        _, piece_offsets, word_offsets = self.gather_pieces(text_ids)
        lengths = np.diff(piece_offsets[word_offsets]) + 2
        order = np.argsort(lengths, kind="stable")
        sizes = np.cumsum(lengths[order])
        yield from np.split(order, np.searchsorted(sizes, np.arange(_PIECES_PER_BATCH, sizes[-1], _PIECES_PER_BATCH)))


@dataclass(frozen=True)
class WordStates:
    sums: Tensor  # of the states of each word's pieces
    piece_counts: Tensor
    offsets: np.ndarray  # by text

    def pool(self, offsets: np.ndarray) -> Tensor:
        """The normalized sum of each group of words."""
        return functional.normalize(sum_groups(self.sums, to_device(offsets)), dim=1)


class Teacher(nn.Module):
    def __init__(self, encoder: Any, special_ids: tuple[int, int, int]) -> None:
        """`special_ids` are those of the first token, the last token and padding."""
        super().__init__()
        self.encoder, self.special_ids, width = encoder, special_ids, encoder.config.hidden_size
        self.boundary = nn.Sequential(nn.Linear(2 * width, 256), nn.GELU(), nn.Linear(256, 1))
        self.projection = nn.Linear(width, VECTOR_WIDTH)
        self.heads = ClauseHeads(width, 768)
        nn.init.normal_(self.heads.output.weight, std=0.003)

    def encode_words(self, texts: Texts, text_ids: np.ndarray) -> WordStates:
        pieces, piece_offsets, word_offsets = texts.gather_pieces(text_ids)
        text_offsets = piece_offsets[word_offsets]
        lengths, parts, positions = np.diff(text_offsets), [], []
        order = np.argsort(lengths, kind="stable")
        for group in np.array_split(order, min(len(order), _LENGTH_GROUP_COUNT if self.training else 1)):
            piece_indices, offsets = gather_group_indices(text_offsets, group)
            parts.append(self._encode_pieces(pieces[piece_indices], offsets))
            positions.append(piece_indices)
        piece_states = torch.cat(parts).index_select(0, to_device(np.argsort(np.concatenate(positions))))
        sums = sum_groups(piece_states, to_device(piece_offsets))
        return WordStates(sums, to_device(np.diff(piece_offsets).clip(1)), word_offsets)

    def _encode_pieces(self, pieces: np.ndarray, offsets: np.ndarray) -> Tensor:
        lengths, rows = np.diff(offsets), offsets_to_group_ids(offsets)
        columns = np.arange(len(pieces)) - offsets[rows] + 1
        first_id, last_id, padding_id = self.special_ids
        input_ids = np.full((len(lengths), lengths.max() + 2), padding_id)
        input_ids[:, 0], input_ids[rows, columns] = first_id, pieces
        input_ids[np.arange(len(lengths)), lengths + 1] = last_id
        with enable_mixed_precision(DEVICE):
            states: Tensor = self.encoder(to_device(input_ids), attention_mask=to_device(input_ids != padding_id))[0]
        return states.flatten(0, 1).index_select(0, to_device(rows * input_ids.shape[1] + columns)).float()

    def predict_boundaries(self, states: WordStates) -> Tensor:
        """The logit that a clause starts at each word. It means nothing for a text's first word."""
        words = functional.layer_norm(states.sums / states.piece_counts[:, None], states.sums.shape[1:])
        logits: Tensor = self.boundary(torch.cat([words, words.roll(1, 0)], dim=1))[:, 0]
        return logits

    def judge_clauses(self, states: WordStates, clause_offsets: np.ndarray) -> ClauseOutputs:
        pooled = states.pool(clause_offsets)
        outputs: ClauseOutputs = self.heads(pooled * pooled.shape[1] ** 0.5, 8 * self.projection(pooled))
        return outputs

    @torch.no_grad()
    def embed_texts(self, texts: Texts, text_ids: np.ndarray) -> Tensor:
        """The encoder's own sentence vectors."""
        vectors = torch.empty(len(text_ids), self.encoder.config.hidden_size, device=DEVICE)
        for batch in texts.iter_batches(text_ids):
            states = self.encode_words(texts, text_ids[batch])
            vectors[to_device(batch)] = states.pool(states.offsets)
        return vectors
