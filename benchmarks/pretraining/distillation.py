"""Label sentences with the teacher, and fit the shipped student to those labels."""

from __future__ import annotations

import logging
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.lr_scheduler import LambdaLR

from benchmarks.pretraining.teacher import DEVICE, Teacher, Texts, to_device
from benchmarks.pretraining.teacher_data import TrainingSet
from benchmarks.pretraining.teacher_training import compute_principal_axes, select_rows
from facetsum.judgement.network import CONTEXT_INPUT_WIDTH, LEXICAL_WIDTH, ClauseNetwork, ClauseOutputs
from facetsum.modeling.pretrained import compute_learning_rate_factor
from facetsum.text.ragged import gather_group_indices, offsets_to_group_ids

_PRETRAINED_WIDTH = 448
_LABEL_WEIGHT = 0.6  # of a label, against the teacher's prediction

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Targets:
    boundaries: Tensor  # a probability for each word
    is_start: np.ndarray  # for each word, whether it starts one of `clauses`
    clauses: ClauseOutputs


@torch.no_grad()
def label_texts(teacher: Teacher, texts: Texts, data: TrainingSet) -> Targets:
    """`texts` starts with those of `data`, whose labels are blended with the teacher's."""
    offsets, example_count = texts.words.offsets, len(data.examples)
    boundaries, is_start = torch.empty(offsets[-1], device=DEVICE), np.zeros(offsets[-1], bool)
    labelled_starts = offsets[offsets_to_group_ids(data.clause_offsets)] + data.first_words
    is_start[labelled_starts] = is_start[offsets[:-1]] = True
    # A tenth of the other texts stay whole too, so that the student learns to embed an unsplit sentence.
    may_split = (np.arange(len(offsets) - 1) >= len(data.strings)) & (np.arange(len(offsets) - 1) % 10 > 0)
    parts, starts = [], []
    for text_ids in texts.iter_batches(np.arange(len(offsets) - 1)):
        states, (word_ids, _) = teacher.encode_words(texts, text_ids), gather_group_indices(offsets, text_ids)
        boundaries[to_device(word_ids)] = probabilities = teacher.predict_boundaries(states).sigmoid()
        is_start[word_ids] |= (probabilities > 0.5).cpu().numpy() & may_split[text_ids].repeat(np.diff(states.offsets))
        starts.append(word_ids[is_start[word_ids]])
        parts.append(teacher.judge_clauses(states, np.flatnonzero(np.append(is_start[word_ids], True))))
    clauses = ClauseOutputs(*map(torch.cat, zip(*parts, strict=True)))
    clauses = select_rows(clauses, np.argsort(np.concatenate(starts)))

    words, rows = slice(offsets[example_count]), slice(len(labelled_starts))
    boundaries[words] = boundaries[words].lerp(to_device(is_start[words]).float(), _LABEL_WEIGHT)
    for logits, labels in ((clauses.kind, data.kinds), (clauses.severity, data.severities)):
        expected = functional.one_hot(to_device(labels), logits.shape[1]).float()
        logits[rows] = logits[rows].softmax(1).lerp(expected, _LABEL_WEIGHT).log()
    statement_vectors = clauses.vectors[to_device(len(labelled_starts) + data.statements - example_count)].mean(0)
    clauses.vectors[rows] = functional.normalize(clauses.vectors[rows].lerp(statement_vectors, _LABEL_WEIGHT), dim=1)
    return Targets(boundaries, is_start, clauses)


class PieceEmbedding(nn.Module):
    """A shared function of pretrained vectors, which also serves pieces that training rarely sees, plus residuals."""

    def __init__(self, pretrained: Tensor, lexical: Tensor) -> None:
        super().__init__()
        width = CONTEXT_INPUT_WIDTH + LEXICAL_WIDTH
        reduced = (pretrained - pretrained.mean(0)) @ compute_principal_axes(pretrained, _PRETRAINED_WIDTH)
        self.pretrained = functional.layer_norm(reduced, reduced.shape[1:])
        lexical = lexical @ compute_principal_axes(lexical, LEXICAL_WIDTH)
        lexical = lexical * LEXICAL_WIDTH**0.5 / 3 / lexical.norm(dim=1).median()
        self.initial = functional.pad(lexical, (CONTEXT_INPUT_WIDTH, 0))
        self.function = nn.Sequential(nn.Linear(_PRETRAINED_WIDTH, 256), nn.GELU(), nn.Linear(256, width))
        self.function[-1].weight.data[CONTEXT_INPUT_WIDTH:] *= 0.2  # the lexical columns start near `initial`
        self.residuals = nn.Parameter(torch.zeros(len(pretrained), width))

    def forward(self, piece_ids: Tensor) -> Tensor:
        vectors: Tensor = self.initial[piece_ids] + self.function(self.pretrained[piece_ids])
        return vectors + functional.embedding(piece_ids, self.residuals, sparse=True)


def compute_student_loss(outputs: ClauseOutputs, expected: ClauseOutputs) -> Tensor:
    loss = 8 * (1 - (outputs.vectors * expected.vectors).sum(1)).mean()
    loss += 1.5 * functional.cross_entropy(outputs.kind, expected.kind.softmax(1))
    loss += 3 * functional.cross_entropy(outputs.severity, expected.severity.softmax(1))
    loss += 2 * functional.mse_loss(outputs.threshold.tanh(), expected.threshold.tanh())
    for name, weight in {"verdict": 0.5, "clarity": 2, "introduces_other": 1, "continues_other": 0.3}.items():
        probabilities = getattr(expected, name).sigmoid()
        loss += weight * functional.binary_cross_entropy_with_logits(getattr(outputs, name), probabilities)
    return loss


def create_batches(text_ids: np.ndarray, lengths: np.ndarray, words_per_batch: int, seed: int) -> list[np.ndarray]:
    """Batches of texts of equal length, in random order."""
    generator, batches = np.random.default_rng(seed), []
    for length in np.unique(lengths[text_ids]):
        shuffled = generator.permutation(text_ids[lengths[text_ids] == length])
        if len(shuffled) * length >= words_per_batch // 8:
            batches += np.array_split(shuffled, -(-len(shuffled) * max(length, 8) // words_per_batch))
    return [batches[index] for index in generator.permutation(len(batches))]


def train_student(
    embedding: PieceEmbedding, texts: Texts, targets: Targets, text_ids: np.ndarray, epochs: int, words_per_batch: int
) -> ClauseNetwork:
    """`text_ids` is one epoch. It may repeat texts."""
    network, offsets = ClauseNetwork().to(DEVICE), texts.words.offsets
    clause_rows = np.cumsum(targets.is_start) - 1
    batches = [
        batch for epoch in range(epochs) for batch in create_batches(text_ids, np.diff(offsets), words_per_batch, epoch)
    ]
    groups = [
        {"params": network.parameters(), "lr": 4e-3, "weight_decay": 0.02},
        {"params": embedding.function.parameters(), "lr": 1e-3, "weight_decay": 0.02},
    ]
    optimizers = [
        torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True),
        torch.optim.SparseAdam([embedding.residuals], lr=8e-3, betas=(0.5, 0.98)),
    ]
    schedules = [
        LambdaLR(optimizer, lambda step: compute_learning_rate_factor(step + 1, len(batches), 200))
        for optimizer in optimizers
    ]
    for step, batch in enumerate(batches):
        pieces, piece_offsets, word_offsets = texts.gather_pieces(batch)
        word_ids, _ = gather_group_indices(offsets, batch)
        is_start = targets.is_start[word_ids]
        is_used = np.bincount(pieces) > 0
        table = embedding(to_device(np.flatnonzero(is_used)))
        rows = to_device((np.cumsum(is_used) - 1)[pieces])
        words = functional.embedding_bag(rows, table, to_device(piece_offsets[:-1]), mode="sum")
        inputs = functional.dropout(words[:, :CONTEXT_INPUT_WIDTH], 0.1)
        states = network.lstm(inputs.unflatten(0, (len(batch), -1)))[0].flatten(0, 1)
        word_outputs, lexical = network.word_outputs(states), words[:, CONTEXT_INPUT_WIDTH:].contiguous()
        clause_offsets = to_device(np.flatnonzero(np.append(is_start, True)))
        outputs = network.judge_clauses(lexical, states, word_outputs, to_device(word_offsets), clause_offsets)
        loss = compute_student_loss(outputs, select_rows(targets.clauses, clause_rows[word_ids[is_start]]))
        boundary_losses = functional.binary_cross_entropy_with_logits(
            word_outputs[:, 0], targets.boundaries[to_device(word_ids)], reduction="none"
        )
        loss += 6 * boundary_losses.view(len(batch), -1)[:, 1:].sum() / len(word_ids)
        loss.backward()
        torch.nn.utils.clip_grad_norm_([*network.parameters(), *embedding.function.parameters()], 2)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        if step % max(1, len(batches) // 8) == 0:
            log.info("Student step %d of %d: loss %.3f", step, len(batches), loss.item())
    return network.eval()
