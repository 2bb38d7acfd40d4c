"""Each token's hidden state from a frozen encoder: through CTranslate2 in int8, or else through transformers."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from facetsum.modeling.batching import batch_by_length
from facetsum.modeling.derived import get_or_create_derived_model
from facetsum.modeling.pretrained import select_device
from facetsum.modeling.progress_bars import hide_progress_bars
from facetsum.modeling.revisions import fetch_model_directory, resolve_revision

type HiddenStates = Iterator[tuple[np.ndarray, torch.Tensor]]

_CONVERSION_VERSION = 1  # increment it when `_convert_encoder` gives a different result
_TOKENIZER_FILE, _EMBEDDINGS_FILE = "tokenizer.json", "embeddings.safetensors"
_INT8_BATCH_TOKENS = 512  # the activations of a larger batch exceed the CPU cache


class TokenEncoder(Protocol):
    tokenizer: Tokenizer  # it truncates, and does not pad
    input_embeddings: torch.Tensor  # (vocabulary, width), in float32 on the CPU
    hidden_size: int

    def iter_hidden_states(self, token_ids: list[list[int]], type_ids: list[list[int]] | None = None) -> HiddenStates:
        """For each batch: its indices in `token_ids`, and a (rows, longest row, hidden size) tensor in float32.

        `type_ids` tell the two texts of a pair apart.
        """


def load_token_encoder(name: str, max_tokens: int, *, allow_int8: bool = False) -> TokenEncoder:
    """With `allow_int8`, a BERT model on a CPU is twice as fast, and once it is cached transformers is not imported."""
    if allow_int8 and select_device().type == "cpu" and _is_plain_bert(name):
        return _Int8Encoder(name, max_tokens)
    return _TransformersEncoder(name, max_tokens)


class _TransformersEncoder:
    def __init__(self, name: str, max_tokens: int) -> None:
        from facetsum.modeling.encoder import Encoder  # transformers takes seconds to import

        self._encoder = encoder = Encoder(name, max_tokens)
        self.tokenizer: Tokenizer = encoder.tokenizer.backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(encoder.max_tokens)
        self.input_embeddings: torch.Tensor = encoder.model.get_input_embeddings().weight.detach().float().cpu()
        self.hidden_size = encoder.hidden_size

    def iter_hidden_states(self, token_ids: list[list[int]], type_ids: list[list[int]] | None = None) -> HiddenStates:
        inputs = {"input_ids": token_ids, "attention_mask": [[1] * len(row) for row in token_ids]}
        if type_ids:
            inputs["token_type_ids"] = type_ids
        for indices, states, _ in self._encoder.run_batches(inputs):
            yield indices, states.float().cpu()


class _Int8Encoder:
    def __init__(self, name: str, max_tokens: int) -> None:
        import ctranslate2

        key = f"{_CONVERSION_VERSION} {ctranslate2.__version__} {resolve_revision(name)} {max_tokens}"
        directory = get_or_create_derived_model("encoder", key, lambda path: _convert_encoder(name, max_tokens, path))
        self.tokenizer = Tokenizer.from_file(str(directory / _TOKENIZER_FILE))
        self.input_embeddings = load_file(directory / _EMBEDDINGS_FILE)["weight"]
        self.hidden_size = self.input_embeddings.shape[1]
        self._thread_count = torch.get_num_threads()
        self._encoder = ctranslate2.Encoder(str(directory), inter_threads=self._thread_count, intra_threads=1)
        torch.set_num_threads(self._thread_count)  # intra_threads also changed the OpenMP runtime that torch uses

    def iter_hidden_states(self, token_ids: list[list[int]], type_ids: list[list[int]] | None = None) -> HiddenStates:
        def encode_batch(indices: np.ndarray) -> tuple[np.ndarray, torch.Tensor]:
            types = [type_ids[index] for index in indices] if type_ids else None
            output = self._encoder.forward_batch([token_ids[index] for index in indices], token_type_ids=types)
            return indices, torch.from_numpy(np.array(output.last_hidden_state))

        batches = batch_by_length(list(map(len, token_ids)), _INT8_BATCH_TOKENS)
        with ThreadPoolExecutor(self._thread_count) as executor:
            yield from executor.map(encode_batch, batches, buffersize=2 * self._thread_count)


def _is_plain_bert(name: str) -> bool:
    """False also for an unreadable configuration, so that transformers reports the error."""
    try:
        config = json.loads((fetch_model_directory(name) / "config.json").read_bytes())
    except OSError, ValueError:
        return False
    position_type = config.get("position_embedding_type") or "absolute"
    return (config.get("model_type"), config.get("hidden_act"), position_type) == ("bert", "gelu", "absolute")


def _convert_encoder(name: str, max_tokens: int, output_directory: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    source = _TransformersEncoder(name, max_tokens)  # raises ModelError if the model is damaged
    with hide_progress_bars():
        TransformersConverter(str(fetch_model_directory(name))).convert(str(output_directory), quantization="int8")
    source.tokenizer.save(str(output_directory / _TOKENIZER_FILE))
    save_file({"weight": source.input_embeddings}, output_directory / _EMBEDDINGS_FILE)
