"""Inference for a bidirectional LSTM over words, which multiplies each distinct word by the input weights only once.

That product is more than half of an LSTM's arithmetic, and `nn.LSTM` repeats it for every occurrence of a word.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

_SENTENCES_PER_BATCH = {"cpu": 384, "cuda": 1 << 15}  # on a CPU, the gates of one step stay in the cache


def compute_lstm_states(lstm: nn.LSTM, embeddings: Tensor, indices: np.ndarray, offsets: np.ndarray) -> Tensor:
    """The outputs of the one-layer `lstm` for the words `embeddings[indices]`, which `offsets` groups by sentence."""
    device, width = embeddings.device, lstm.hidden_size
    input_weights, hidden_weights, input_biases, hidden_biases = (
        torch.stack([getattr(lstm, f"{name}_l0"), getattr(lstm, f"{name}_l0_reverse")])
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    # With tanh(x) = 2 sigmoid(2x) - 1, one contiguous sigmoid computes all four gates.
    scales = torch.tensor([1.0, 1, 2, 1], device=device).repeat_interleave(width)
    hidden_weights = (hidden_weights.mT * scales).contiguous()
    # Row 2 * i + d of `gate_inputs` and of `states` is for word i in direction d.
    gate_inputs = nn.functional.linear(
        embeddings, (input_weights * scales[:, None]).flatten(0, 1), ((input_biases + hidden_biases) * scales).flatten()
    ).view(-1, 4 * width)
    states = embeddings.new_empty(2 * len(indices), width)

    lengths, directions = np.diff(offsets), np.array([[0], [1]])
    order = np.argsort(-lengths, kind="stable")
    for start in range(0, len(order), _SENTENCES_PER_BATCH[device.type]):
        batch = order[start : start + _SENTENCES_PER_BATCH[device.type]]
        first_words = np.stack([offsets[batch], offsets[batch + 1] - 1])
        hidden = cell = embeddings.new_zeros(2, len(batch), width)
        for step, count in enumerate(np.searchsorted(-lengths[batch], -np.arange(lengths[batch[0]])).tolist()):
            words = first_words[:, :count] + step * (1 - 2 * directions)
            rows = torch.from_numpy(2 * np.stack([indices[words], words]) + directions).to(device).flatten(1)
            gates = gate_inputs.index_select(0, rows[0]).view(2, count, -1).baddbmm_(hidden[:, :count], hidden_weights)
            input_gate, forget_gate, candidate, output_gate = gates.sigmoid_().chunk(4, dim=2)
            cell = (forget_gate * cell[:, :count]).sub_(input_gate).addcmul_(input_gate, candidate, value=2)
            hidden = (2 * cell).sigmoid_().mul_(2).sub_(1).mul_(output_gate)
            states.index_copy_(0, rows[1], hidden.flatten(0, 1))
    return states.view(len(indices), 2 * width)
