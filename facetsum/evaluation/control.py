"""Measure whether a summary covers each requested aspect and no other.

`AspectJudge` is trained on human labels, so it is for evaluation only: its predictions must not influence the
training of a model or the selection of a summary's sentences.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch

from facetsum.errors import InputError
from facetsum.evaluation.faithfulness import split_summaries
from facetsum.evaluation.labels import SentenceLabels
from facetsum.evaluation.references import ASPECT_SEPARATOR, GENERAL, Summaries, SummaryKey
from facetsum.evaluation.sources import SIMILARITY_MODEL
from facetsum.modeling.batching import batch_by_length
from facetsum.modeling.encoder import Encoder

type Coverage = Literal["exact", "extra", "missing", "none"]

_COVERAGE_CLASSES: tuple[Coverage, ...] = ("exact", "extra", "missing", "none")
# A sentence on cleanliness names what was clean, and the judge usually predicts that as a second aspect.
_IMPLIED_ASPECTS = {"cleanliness": ("rooms", "building")}

_EPOCHS = 5
_BATCH_CHARACTERS = 1200
_ENCODER_LEARNING_RATE = 1e-4
_HEAD_LEARNING_RATE = 3e-3


class AspectJudge:
    """A separate encoder, which the constructor fine-tunes on `labels`. Token logits are max-pooled per sentence."""

    def __init__(
        self, labels: SentenceLabels, model: str = SIMILARITY_MODEL, epochs: int = _EPOCHS, seed: int = 0
    ) -> None:
        self.domain, self.encoder = labels.domain, Encoder(model)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            self.head = torch.nn.Linear(self.encoder.hidden_size, len(self.domain.names)).to(self.encoder.device)
            self._fit(labels, epochs)

    def predict(self, sentences: Sequence[str]) -> np.ndarray:
        """A boolean (sentences, aspects) array."""
        predicted = np.zeros((len(sentences), len(self.domain.names)), bool)
        with torch.no_grad():
            for indices in _create_batches(sentences):
                predicted[indices] = (self._compute_logits([sentences[index] for index in indices]) > 0).cpu().numpy()
        return predicted

    def _fit(self, labels: SentenceLabels, epochs: int) -> None:
        model = self.encoder.model.float().train()
        model.get_input_embeddings().requires_grad_(False)
        batches = _create_batches(labels.texts)
        targets = torch.from_numpy(labels.aspects).float().to(self.encoder.device)
        optimizer = torch.optim.AdamW([{"params": model.parameters()}, {"params": self.head.parameters()}], fused=True)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(
            optimizer,
            max_lr=[_ENCODER_LEARNING_RATE, _HEAD_LEARNING_RATE],
            total_steps=epochs * len(batches),
            pct_start=0.15,
            cycle_momentum=False,
        )
        for _ in range(epochs):
            for batch_index in torch.randperm(len(batches)).tolist():
                indices = batches[batch_index].tolist()
                logits = self._compute_logits([labels.texts[index] for index in indices])
                optimizer.zero_grad()
                torch.nn.functional.binary_cross_entropy_with_logits(logits, targets[indices]).backward()
                optimizer.step()
                scheduler.step()
        model.eval()

    def _compute_logits(self, texts: list[str]) -> torch.Tensor:
        inputs = self.encoder.tokenizer(
            texts, truncation=True, max_length=self.encoder.max_tokens, padding=True, return_tensors="pt"
        ).to(self.encoder.device)
        token_logits: torch.Tensor = self.head(self.encoder.model(**inputs)[0])
        return token_logits.masked_fill(inputs["attention_mask"][..., None] == 0, -torch.inf).amax(dim=1)


def classify_coverage(summaries: Summaries, judge: AspectJudge, lenient: bool = False) -> dict[SummaryKey, Coverage]:
    """The coverage of each aspect summary. A summary covers the aspects of all its sentences.

    exact: all requested aspects and no other. extra: at least one requested aspect, and another. missing: only some
    requested aspects. none: no requested aspect. With `lenient`, an aspect that a requested aspect of the same
    sentence implies is not extra.
    """
    sentences = split_summaries({key: text for key, text in summaries.items() if key[1] != GENERAL})
    if not sentences:
        raise InputError("Control is measured on aspect summaries, but all summaries are general.")
    predicted = judge.predict([sentence for group in sentences.values() for sentence in group])
    split_offsets = np.cumsum([len(group) for group in sentences.values()])[:-1]

    names = judge.domain.names
    coverage: dict[SummaryKey, Coverage] = {}
    for key, rows in zip(sentences, np.split(predicted, split_offsets), strict=True):
        requested = {names[index] for index in judge.domain.indices(key[1].split(ASPECT_SEPARATOR))}
        covered: set[str] = set()
        for row in rows:
            detected = {names[index] for index in np.flatnonzero(row)}
            implied = {other for aspect in detected & requested for other in _IMPLIED_ASPECTS.get(aspect, ())}
            covered |= detected - (implied - requested) if lenient else detected
        if not requested & covered:
            coverage[key] = "none"
        elif covered - requested:
            coverage[key] = "extra"
        else:
            coverage[key] = "exact" if covered == requested else "missing"
    return coverage


def control_shares(summaries: Summaries, judge: AspectJudge, lenient: bool = False) -> dict[str, float]:
    """The percentage of summaries in each class of `classify_coverage`. Several aspects are keyed as "rooms + food"."""
    counts = Counter(classify_coverage(summaries, judge, lenient).values())
    return {coverage: 100 * counts[coverage] / counts.total() for coverage in _COVERAGE_CLASSES}


def _create_batches(texts: Sequence[str]) -> list[np.ndarray]:
    return list(batch_by_length([len(text) for text in texts], _BATCH_CHARACTERS))
