"""Train T5 on several short pairs per row. Sentence lengths vary so much that padding would double the computation.

T5's positions are relative, so a pair that attends only to itself has the same loss at any offset in a row.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from facetsum.modeling.batching import pad_sequences
from facetsum.modeling.seq2seq.batches import IGNORE_INDEX, Batch


@dataclass(frozen=True)
class RowLayout:
    """Each dimension is padded to a multiple: kernels are compiled, and graphs captured, for each distinct shape."""

    pairs_per_row: int = 1  # on average
    row_multiple: int = 1
    source_multiple: int = 8
    target_multiple: int = 8


class PackedBatch(NamedTuple):
    """Each tensor is (rows, tokens). `source_pairs` and `target_pairs` have each token's pair index, or -1."""

    input_ids: torch.Tensor
    source_pairs: torch.Tensor
    decoder_input_ids: torch.Tensor
    target_pairs: torch.Tensor
    labels: torch.Tensor


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def pack_batch(batch: Batch, layout: RowLayout, start_token_id: int) -> PackedBatch:
    """`batch` is on the CPU. `start_token_id` is the decoder's first input for each pair."""
    source_mask, target_mask = batch.attention_mask.bool(), batch.labels != IGNORE_INDEX
    rows = _assign_pairs_to_rows(source_mask.sum(1).tolist(), target_mask.sum(1).tolist(), layout.pairs_per_row)
    rows += [[]] * (-len(rows) % layout.row_multiple)
    source_indices, source_pairs = _compute_packed_indices(source_mask, rows, layout.source_multiple)
    target_indices, target_pairs = _compute_packed_indices(target_mask, rows, layout.target_multiple)
    decoder_input_ids = torch.nn.functional.pad(batch.labels[:, :-1].clamp(min=0), (1, 0), value=start_token_id)
    return PackedBatch(
        input_ids=batch.input_ids.take(source_indices),
        source_pairs=source_pairs,
        decoder_input_ids=decoder_input_ids.take(target_indices),
        target_pairs=target_pairs,
        labels=batch.labels.take(target_indices).masked_fill(target_pairs < 0, IGNORE_INDEX),
    )


def compute_packed_loss(model: Any, batch: PackedBatch) -> torch.Tensor:
    """Equal to the loss of `model` on the padded batch. It does not synchronize the device."""
    source_pairs, target_pairs = batch.source_pairs, batch.target_pairs
    encoder_attention = source_pairs[:, :, None] == source_pairs[:, None]
    decoder_attention = (target_pairs[:, :, None] == target_pairs[:, None]).tril()
    # Padding must attend to some key: a fully masked query gives NaN gradients in a GPU's fused attention.
    cross_attention = (target_pairs[:, :, None] == source_pairs[:, None]) | (target_pairs[:, :, None] < 0)

    encoder_outputs = model.encoder(input_ids=batch.input_ids, attention_mask=_to_additive_mask(encoder_attention))
    loss: torch.Tensor = model(
        encoder_outputs=encoder_outputs,
        attention_mask=_to_additive_mask(cross_attention),
        decoder_input_ids=batch.decoder_input_ids,
        decoder_attention_mask=_to_additive_mask(decoder_attention),
        labels=batch.labels,
        use_cache=False,
    ).loss
    return loss


def _to_additive_mask(is_allowed: torch.Tensor) -> torch.Tensor:
    return torch.where(is_allowed, 0.0, -1e9)[:, None]  # (rows, 1, queries, keys)


def _assign_pairs_to_rows(source_lengths: list[int], target_lengths: list[int], pairs_per_row: int) -> list[list[int]]:
    """The pair indices of each row. Each pair, longest first, is appended to the shortest row."""
    lengths = [source + target for source, target in zip(source_lengths, target_lengths, strict=True)]
    rows: list[list[int]] = [[] for _ in range(0, len(lengths), pairs_per_row)]
    for pair_index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        min(rows, key=lambda row: sum(lengths[index] for index in row)).append(pair_index)
    return rows


def _compute_packed_indices(
    token_mask: torch.Tensor, rows: list[list[int]], length_multiple: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """For each packed position, its index in the flattened padded batch and its pair index. Padding has -1."""
    padded_length, lengths = token_mask.shape[1], token_mask.sum(1).tolist()
    indices = pad_sequences(
        [[pair * padded_length + offset for pair in row for offset in range(lengths[pair])] for row in rows], -1
    )
    indices = torch.nn.functional.pad(indices, (0, -indices.shape[1] % length_multiple), value=-1)
    return indices, indices // padded_length
