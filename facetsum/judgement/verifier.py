"""The verifier: a cross-encoder that reads a statement beside a review's sentences, and judges whether they support it.

It is hundreds of times slower than the support network, so it gets only the pairs that that network is unsure of.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cache
from itertools import starmap

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from facetsum.judgement.model import WEIGHTS_DIRECTORY, load_network
from facetsum.modeling.adapters import get_or_create_merged_model
from facetsum.modeling.token_encoder import load_token_encoder

BASE_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
ADAPTER_FILE, HEAD_FILE = "verifier.safetensors", "verifier_head.safetensors"
MAX_TOKENS = 128
_PAIRS_PER_CHUNK = 4096  # bounds the memory of their token ids
_WIDTH = 384
_load_lock = threading.Lock()


class VerifierHead(nn.Module):
    """It has the form of the base model's pooler and classifier."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, 1)

    def forward(self, states: Tensor) -> Tensor:
        """A logit for each pair, from the hidden `states` of its tokens."""
        logits: Tensor = self.output(self.hidden(states[:, 0]).tanh())
        return logits[:, 0]


class Verifier:
    def __init__(self) -> None:
        directory = get_or_create_merged_model(BASE_MODEL, WEIGHTS_DIRECTORY / ADAPTER_FILE)
        self._encoder = load_token_encoder(str(directory), MAX_TOKENS, allow_int8=True)
        self._head = load_network(VerifierHead, load_file(WEIGHTS_DIRECTORY / HEAD_FILE))

    @torch.inference_mode()
    def score_pairs(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """The logit that the text of each (statement, text) pair supports its statement."""
        logits = np.empty(len(pairs), np.float32)
        for start in range(0, len(pairs), _PAIRS_PER_CHUNK):
            # One encoding at a time: that of a truncated pair retains every combination of its texts' overflows.
            encodings = starmap(self._encoder.tokenizer.encode, pairs[start : start + _PAIRS_PER_CHUNK])
            token_ids, type_ids = map(list, zip(*((item.ids, item.type_ids) for item in encodings), strict=True))
            for indices, states in self._encoder.iter_hidden_states(token_ids, type_ids):
                logits[start + indices] = self._head(states).numpy()
        return logits


def load_verifier() -> Verifier:
    """Loads it once for each process."""
    with _load_lock:
        return _load_cached()


_load_cached = cache(Verifier)
