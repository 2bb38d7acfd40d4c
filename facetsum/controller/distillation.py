"""Distill the controller's scores into a student."""

import numpy as np
import torch

from facetsum.controller.bags import Bags
from facetsum.controller.fitting import fit_model
from facetsum.controller.student import ProjectedEmbedding, Student, create_windows
from facetsum.controller.vocabulary import Vocabulary
from facetsum.modeling.reductions import bag_max
from facetsum.modeling.token_encoder import TokenEncoder
from facetsum.progress import Progress
from facetsum.text.ragged import gather_group_indices, offsets_to_group_ids

EMBEDDING_WIDTH = 32
WORD_LOSS_WEIGHT = 4.0
OUTPUT_BIAS = 0.5  # added to the logits after training: a word with inconsistent labels is usually a keyword


def distill_aspects(
    bags: Bags,
    word_scores: np.ndarray,
    sentence_scores: np.ndarray,
    vocabulary: Vocabulary,
    common_ids: np.ndarray,
    encoder: TokenEncoder,
    steps: int,
    seed: int,
    progress: Progress,
) -> Student:
    """The student predicts each word's logit for each aspect. A sentence's logit is the maximum over its words."""
    word_ids = vocabulary.encode(bags.words)
    windows = create_windows(word_ids, bags.word_offsets)
    word_targets, sentence_targets = (torch.from_numpy((scores + 1) / 2) for scores in (word_scores, sentence_scores))
    torch.manual_seed(seed)
    student = Student(0, EMBEDDING_WIDTH, word_scores.shape[1])
    student.embedding = embedding = ProjectedEmbedding(vocabulary, common_ids, encoder, EMBEDDING_WIDTH)
    torch.nn.init.constant_(student.output.bias, -4.0)  # most words are about no aspect
    cross_entropy = torch.nn.functional.binary_cross_entropy_with_logits

    def compute_loss(sentence_indices: np.ndarray) -> torch.Tensor:
        word_indices, offsets = gather_group_indices(bags.word_offsets, sentence_indices)
        logits = student(windows[word_indices], offsets)
        pooled = bag_max(logits, torch.from_numpy(offsets_to_group_ids(offsets)), len(sentence_indices))
        word_loss = cross_entropy(logits, word_targets[word_indices])
        return WORD_LOSS_WEIGHT * word_loss + cross_entropy(pooled, sentence_targets[sentence_indices])

    fit_model(
        student,
        compute_loss,
        bags.sentence_count,
        batch_size=128,
        steps=steps,
        learning_rate=1e-2,
        seed=seed,
        progress=progress,
    )
    student.embedding = embedding.to_embedding()
    student.output.bias.data += OUTPUT_BIAS
    return student
