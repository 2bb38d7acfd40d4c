"""Train and apply the multiple-instance model on the frozen encoder's output."""

from typing import NamedTuple

import numpy as np
import torch

from facetsum.config.controller import ControllerSettings
from facetsum.controller.bags import Bags
from facetsum.controller.fitting import fit_model
from facetsum.controller.mil import MultipleInstanceModel, Predictions, compute_soft_margin_loss
from facetsum.modeling.pretrained import select_device
from facetsum.progress import Progress
from facetsum.text.ragged import gather_group_indices, offsets_to_group_ids, reduce_groups

WORD_LOSS_WEIGHT = 4.0
_REVIEWS_PER_CHUNK = 128


class Scores(NamedTuple):
    """Each array has a column for each aspect, and values from -1 to 1."""

    words: np.ndarray
    sentences: np.ndarray
    reviews: np.ndarray


def train_teacher(
    bags: Bags, encodings: np.ndarray, labels: np.ndarray, settings: ControllerSettings, seed: int, progress: Progress
) -> MultipleInstanceModel:
    """`labels` is a (words, aspects) mask. The published loss uses only its reduction to whole reviews.

    Contextual labels are accurate enough to supervise sentences and words too. A long review has every label, so its
    labels alone do not locate an aspect.
    """
    torch.manual_seed(seed)
    model = MultipleInstanceModel(encodings.shape[1], labels.shape[1], settings.pooling, settings.heads)
    model.to(select_device())
    sentence_labels = reduce_groups(np.logical_or, labels, bags.word_offsets, False)
    review_labels = reduce_groups(np.logical_or, sentence_labels, bags.sentence_offsets, False)

    def to_signs(mask: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(mask).to(select_device()) * 2.0 - 1.0

    def compute_loss(reviews: np.ndarray) -> torch.Tensor:
        z, words, sentences = _predict_reviews(model, bags, encodings, reviews)
        if settings.labels == "exact":
            return compute_soft_margin_loss(z.documents, to_signs(review_labels[reviews]))
        # tanh bounds the margin at 1, and the loss of a rare aspect is then lowest if it is never predicted.
        logits = [torch.atanh(level * 0.9999) * 2 for level in z]
        return (
            WORD_LOSS_WEIGHT * compute_soft_margin_loss(logits[0], to_signs(labels[words]))
            + compute_soft_margin_loss(logits[1], to_signs(sentence_labels[sentences]))
            + compute_soft_margin_loss(logits[2], to_signs(review_labels[reviews])) / WORD_LOSS_WEIGHT
        )

    fit_model(
        model,
        compute_loss,
        bags.review_count,
        batch_size=settings.batch_reviews,
        steps=settings.steps,
        learning_rate=settings.learning_rate,
        warmup_steps=settings.warmup_steps,
        seed=seed,
        progress=progress,
    )
    return model


def compute_teacher_scores(model: MultipleInstanceModel, bags: Bags, encodings: np.ndarray) -> Scores:
    chunks = np.array_split(np.arange(bags.review_count), bags.review_count // _REVIEWS_PER_CHUNK + 1)
    with torch.no_grad():
        parts = [_predict_reviews(model, bags, encodings, reviews)[0] for reviews in chunks]
    return Scores(*(torch.cat(level).cpu().numpy() for level in zip(*parts, strict=True)))


def _predict_reviews(
    model: MultipleInstanceModel, bags: Bags, encodings: np.ndarray, reviews: np.ndarray
) -> tuple[Predictions, np.ndarray, np.ndarray]:
    sentences, sentence_offsets = gather_group_indices(bags.sentence_offsets, reviews)
    words, word_offsets = gather_group_indices(bags.word_offsets, sentences)
    arrays = (encodings[words], offsets_to_group_ids(word_offsets), offsets_to_group_ids(sentence_offsets))
    e, sentence_ids, document_ids = (torch.from_numpy(array).to(model.predict.weight.device) for array in arrays)
    return model(e.float(), sentence_ids, len(sentences), document_ids, len(reviews)), words, sentences
