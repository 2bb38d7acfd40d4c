"""Fine-tune the teacher on the labelled and written examples."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_model, save_model
from torch import Tensor
from torch.nn import functional

from benchmarks.pretraining.teacher import DEVICE, Teacher, to_device
from benchmarks.pretraining.teacher_data import FACT, TrainingSet
from facetsum.judgement.labels import KIND_POLARITIES, KINDS, VECTOR_WIDTH
from facetsum.judgement.network import TOPIC_WIDTH, ClauseOutputs, compute_match_threshold
from facetsum.modeling.pretrained import compute_learning_rate_factor
from facetsum.text.ragged import gather_group_indices, offsets_to_group_ids

MATCH_SCALE = 15  # the logit of a match is this times (cosine - threshold)
_TEMPERATURE = 0.05
_MAX_NEGATIVE_SIMILARITY = 0.55  # statements that the pretrained encoder puts further apart are different claims

log = logging.getLogger(__name__)
binary_loss = functional.binary_cross_entropy_with_logits


def compute_principal_axes(vectors: Tensor, count: int) -> Tensor:
    return torch.linalg.eigh(vectors.T.cov()).eigenvectors.flip(1)[:, :count]


def select_rows(outputs: ClauseOutputs, rows: np.ndarray) -> ClauseOutputs:
    indices = to_device(rows)
    return ClauseOutputs(*(values[indices] for values in outputs))


def compute_masked_mean(losses: Tensor, weights: np.ndarray) -> Tensor:
    return (losses * to_device(weights)).sum() / max(1, weights.sum())


class TeacherLoss:
    """`prior` has the vectors of statements and topics before fine-tuning. It tells which are probably paraphrases."""

    def __init__(self, teacher: Teacher, data: TrainingSet, generator: np.random.Generator) -> None:
        self.teacher, self.data, self.generator = teacher, data, generator
        first_id = len(data.examples)
        vectors = teacher.embed_texts(data.texts, np.arange(first_id, len(data.strings)))
        self.prior = torch.cat([vectors.new_zeros(first_id, vectors.shape[1]), vectors])
        axes = compute_principal_axes(vectors, VECTOR_WIDTH)
        teacher.projection.weight.data = axes.T.clone(memory_format=torch.contiguous_format)
        teacher.projection.bias.data = -vectors.mean(0) @ axes
        topics = self.prior[to_device(np.unique(data.topics[data.topics >= 0]))]
        projected = (self.prior - topics.mean(0)) @ compute_principal_axes(topics, TOPIC_WIDTH)
        self.topic_targets = functional.normalize(projected, dim=1)

    def compute_losses(self, example_ids: np.ndarray) -> dict[str, Tensor]:
        teacher, data, generator = self.teacher, self.data, self.generator
        clause_ids, offsets = gather_group_indices(data.clause_offsets, example_ids)
        owners = offsets_to_group_ids(offsets)
        states = teacher.encode_words(data.texts, example_ids)
        starts = states.offsets[owners] + data.first_words[clause_ids]
        clauses = teacher.judge_clauses(states, np.append(starts, states.offsets[-1]))
        is_start = np.zeros(states.offsets[-1], np.float32)
        is_start[starts] = 1
        # A written wording has one label even where a labelled sentence would be split.
        word_weights = np.where(data.is_written[example_ids], 0.2, 1)[offsets_to_group_ids(states.offsets)]
        word_weights[states.offsets[:-1]] = 0
        boundary_losses = binary_loss(teacher.predict_boundaries(states), to_device(is_start), reduction="none")

        has_claim = data.topics[clause_ids] >= 0
        statement_ids = data.statements[generator.integers(0, 2, len(clause_ids)), clause_ids]
        topic_ids = data.topics[generator.choice(clause_ids[has_claim], len(example_ids) // 8)]
        # Consecutive pairs share their first statement, which is then encoded once.
        pair_starts = generator.integers(0, len(data.pairs), len(example_ids) // 6)
        pairs = data.pairs[(pair_starts[:, None] + np.arange(3)).ravel() % len(data.pairs)]
        passages = data.passages[generator.integers(0, len(data.passages), len(example_ids) // 16)]
        groups = [statement_ids, topic_ids, pairs[:, 0], pairs[:, 1], passages[:, 0], passages[:, 1]]
        statements, topics, anchors, candidates, firsts, seconds = self._judge_whole_texts(groups)

        kinds, is_other = to_device(data.kinds[clause_ids]), data.kinds[clause_ids] == KINDS.index("other")
        severities, verdicts = to_device(data.severities[clause_ids]), to_device(data.verdicts[clause_ids]).float()
        topic_targets = self.topic_targets[to_device(data.topics[clause_ids])]
        losses = {"boundary": 4 * compute_masked_mean(boundary_losses, word_weights.astype(np.float32))}
        for name, outputs, weights in (("", clauses, np.ones(len(kinds), bool)), ("statement ", statements, has_claim)):
            values = functional.cross_entropy(outputs.kind, kinds, reduction="none", label_smoothing=0.02)
            values = values + functional.cross_entropy(outputs.severity, severities, reduction="none")
            values = values + 0.5 * binary_loss(outputs.verdict, verdicts, reduction="none")
            losses[f"{name}classes"] = compute_masked_mean(values, weights) * (0.2 if name else 1.5)
            similarities = (teacher.heads.project_topics(outputs.vectors) * topic_targets).sum(1)
            losses[f"{name}topic"] = compute_masked_mean(1 - similarities, has_claim)
        losses["clarity"] = 2 * binary_loss(clauses.clarity, to_device(data.clarities[clause_ids]).float())
        similarities = (teacher.heads.project_topics(topics.vectors) * self.topic_targets[to_device(topic_ids)]).sum(1)
        neutral_loss = functional.cross_entropy(topics.kind, torch.full((len(topic_ids),), FACT, device=DEVICE))
        losses["bare topic"] = 0.5 * (1 - similarities).mean() + 0.05 * neutral_loss

        probabilities = firsts.introduces_other.sigmoid() * seconds.continues_other.sigmoid()
        introduces_losses = functional.softplus(clauses.introduces_other)
        losses["other"] = 0.3 * functional.binary_cross_entropy(probabilities, to_device(passages[:, 2]).float())
        losses["introduces"] = 0.5 * compute_masked_mean(introduces_losses, ~is_other)
        cosines = (anchors.vectors * candidates.vectors).sum(1)
        logits = MATCH_SCALE * (cosines - compute_match_threshold(anchors.threshold))
        losses["entailment"] = binary_loss(logits, to_device(pairs[:, 2]).float())
        return losses | self._compute_vector_losses(clauses, statements, clause_ids, statement_ids, example_ids[owners])

    def _judge_whole_texts(self, groups: list[np.ndarray]) -> list[ClauseOutputs]:
        """Each text as one clause. A text that occurs twice is encoded once."""
        distinct, inverse = np.unique(np.concatenate(groups), return_inverse=True)
        states = self.teacher.encode_words(self.data.texts, distinct)
        outputs = self.teacher.judge_clauses(states, states.offsets)
        rows = np.split(inverse, np.cumsum([len(group) for group in groups[:-1]]))
        return [select_rows(outputs, group_rows) for group_rows in rows]

    def _compute_vector_losses(
        self,
        clauses: ClauseOutputs,
        statements: ClauseOutputs,
        clause_ids: np.ndarray,
        statement_ids: np.ndarray,
        example_ids: np.ndarray,
    ) -> dict[str, Tensor]:
        data, prior = self.data, self.prior[to_device(statement_ids)]
        polarities = to_device(np.take(KIND_POLARITIES, data.kinds[clause_ids]))
        is_opposite = polarities[:, None] * polarities < 0
        is_same = to_device(statement_ids[:, None] == statement_ids)
        domains = np.where(data.is_distinct_claim[example_ids], data.domains[example_ids], -1)
        is_distinct = to_device((domains[:, None] == domains) & (domains >= 0)) & ~is_same
        expected = prior @ prior.T * torch.where(is_opposite, 0.4, torch.where(is_distinct, 0.8, 1))
        targets = (expected / _TEMPERATURE).softmax(1)
        cosines, clause_cosines = clauses.vectors @ statements.vectors.T, clauses.vectors @ clauses.vectors.T
        logits = MATCH_SCALE * (cosines - compute_match_threshold(statements.threshold))
        is_negative = (expected < _MAX_NEGATIVE_SIMILARITY) & ~is_same
        has_claim = data.topics[clause_ids] >= 0
        negative_losses = (functional.softplus(logits) * is_negative).topk(4, dim=0).values.sum(0)
        return {
            "ranking": functional.cross_entropy(cosines / _TEMPERATURE, targets) / 2
            + functional.cross_entropy(cosines.T / _TEMPERATURE, targets) / 2,
            "geometry": 10 * functional.mse_loss(clause_cosines, expected)
            + 10 * functional.mse_loss(cosines, expected),
            "match": compute_masked_mean(functional.softplus(-logits.diagonal()) + negative_losses, has_claim) / 2,
        }


def train_teacher(
    teacher: Teacher, data: TrainingSet, checkpoint: Path, epochs: float, batch_size: int, learning_rate: float
) -> None:
    """Continues from `checkpoint` if that file exists, and then replaces it."""
    generator = np.random.default_rng(len(data.examples))
    loss = TeacherLoss(teacher.eval(), data, generator) if epochs else None
    if checkpoint.exists():
        load_model(teacher, checkpoint)
    if loss is None:
        return
    batches = [batch for _ in range(int(np.ceil(epochs))) for batch in data.create_batches(batch_size, generator)]
    batches = batches[: int(len(batches) * epochs / np.ceil(epochs))]
    teacher.encoder.embeddings.requires_grad_(False)
    heads = [value for name, value in teacher.named_parameters() if not name.startswith("encoder.")]
    groups = [{"params": teacher.encoder.parameters(), "lr": learning_rate}, {"params": heads, "lr": 1e-3}]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: compute_learning_rate_factor(step + 1, len(batches), 60)
    )
    teacher.train()
    for step, batch in enumerate(batches):
        losses = loss.compute_losses(batch)
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(teacher.parameters(), 5)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step % max(1, len(batches) // 8) == 0:
            values = ", ".join(f"{name} {value.item():.2f}" for name, value in losses.items())
            log.info("Teacher step %d of %d: %s", step, len(batches), values)
    save_model(teacher.eval(), str(checkpoint))
