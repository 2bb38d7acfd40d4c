"""Run a frozen pretrained model over many texts, in batches of similar length."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoModelForSequenceClassification

from facetsum.modeling.batching import batch_by_length, pad_sequences
from facetsum.modeling.pretrained import load_model, load_tokenizer, select_device, select_dtype

_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}


class FrozenModel:
    """A tokenizer and a model in inference mode. Texts are truncated to `max_tokens`."""

    auto_class: Any = AutoModel

    def __init__(self, name: str, max_tokens: int = 128) -> None:
        self.name = name
        self.device = select_device()
        self.tokenizer = load_tokenizer(name)
        self.max_tokens: int = min(max_tokens, self.tokenizer.model_max_length)
        self.model = load_model(self.auto_class, name, dtype=select_dtype(self.device)).to(self.device).eval()

    def run_batches(self, encoded: Any) -> Iterator[tuple[np.ndarray, torch.Tensor, torch.Tensor]]:
        """For each batch of the tokenizer output `encoded`: text indices, model output and attention mask."""
        lengths = [len(token_ids) for token_ids in encoded["input_ids"]]
        padding_values = {"input_ids": self.tokenizer.pad_token_id or 0}
        for indices in batch_by_length(lengths, _BATCH_TOKENS[self.device.type]):
            inputs = {
                name: pad_sequences([rows[index] for index in indices], padding_values.get(name, 0)).to(self.device)
                for name, rows in encoded.items()
            }
            with torch.no_grad():
                output = self._forward(inputs)
            yield indices, output, inputs["attention_mask"]

    def _forward(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        output: torch.Tensor = self.model(**inputs)[0]
        return output


class Encoder(FrozenModel):
    """Any Hugging Face encoder."""

    @property
    def hidden_size(self) -> int:
        return int(self.model.config.hidden_size)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A (texts, hidden size) array: the mean of each text's hidden states, normalized to unit length."""
        embeddings = np.zeros((len(texts), self.hidden_size), np.float32)
        if len(texts):
            encoded = self.tokenizer(list(texts), truncation=True, max_length=self.max_tokens)
            for indices, hidden_states, mask in self.run_batches(encoded):
                summed = (hidden_states.float() * mask[..., None]).sum(1)
                embeddings[indices] = torch.nn.functional.normalize(summed, dim=-1).cpu().numpy()
        return embeddings


class Classifier(FrozenModel):
    """A sentiment or entailment model."""

    auto_class = AutoModelForSequenceClassification

    @property
    def labels(self) -> list[str]:
        return [label.lower() for _, label in sorted(self.model.config.id2label.items())]

    def compute_logits(self, texts: Sequence[str], text_pairs: Sequence[str] | None = None) -> np.ndarray:
        """A (texts, labels) array. `text_pairs` has the second text of each input, such as an NLI hypothesis."""
        logits = np.zeros((len(texts), len(self.labels)), np.float32)
        if len(texts):
            columns = [list(texts)] if text_pairs is None else [list(texts), list(text_pairs)]
            encoded = self.tokenizer(*columns, truncation=True, max_length=self.max_tokens)
            for indices, batch_logits, _ in self.run_batches(encoded):
                logits[indices] = batch_logits.float().cpu().numpy()
        return logits
