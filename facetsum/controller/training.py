"""Train a controller from a sample of reviews and seed words."""

import tempfile
from collections.abc import Sequence

import numpy as np

from facetsum.aspects.domain import Domain
from facetsum.aspects.seeds import mask_seed_words
from facetsum.config.controller import ControllerSettings
from facetsum.controller.bags import Bags
from facetsum.controller.distillation import distill_aspects
from facetsum.controller.encodings import encode_words, load_encoder
from facetsum.controller.scorer import Controller
from facetsum.controller.silver_labels import compute_contextual_labels, compute_exact_labels
from facetsum.controller.teacher import compute_teacher_scores, train_teacher
from facetsum.controller.vocabulary import Vocabulary, find_common_words, list_dictionary_words, list_public_words
from facetsum.progress import ProgressFactory, create_silent_progress
from facetsum.text.ragged import reduce_groups

LABEL_WEIGHT = 0.85  # in a student's target, of the contextual label against the teacher's score


def train_controller(
    reviews: Sequence[Sequence[str]],
    domain: Domain,
    settings: ControllerSettings,
    seed: int = 0,
    progress_factory: ProgressFactory = create_silent_progress,
) -> Controller:
    """`reviews` has each review's sentences, in random order. The result stores none of their rare words."""
    bags = Bags.from_reviews(reviews)
    encoder = load_encoder(settings)
    # The encoder is frozen, so the sample is encoded once. The result may be larger than memory.
    with tempfile.TemporaryFile() as file:
        encodings = np.memmap(file, np.float16, "w+", shape=(max(1, len(bags.words)), encoder.hidden_size))
        encode_words(encoder, bags, encodings, progress_factory("encode the sample"))
        is_contextual = settings.labels == "contextual"
        labels = (
            compute_contextual_labels(bags, encodings, domain) if is_contextual else compute_exact_labels(bags, domain)
        )
        teacher = train_teacher(bags, encodings, labels, settings, seed, progress_factory("train the controller"))
        word_scores, sentence_scores, _ = compute_teacher_scores(teacher, bags, encodings)
    if is_contextual:
        signs = labels * np.float32(2) - 1
        word_scores += LABEL_WEIGHT * (signs - word_scores)
        sentence_scores += LABEL_WEIGHT * (reduce_groups(np.maximum, signs, bags.word_offsets, -1) - sentence_scores)

    common_words = find_common_words(bags)
    vocabulary = Vocabulary.build(common_words, list_public_words(list_dictionary_words(encoder.tokenizer), domain))
    common_ids = vocabulary.encode(common_words)
    student = None
    if settings.scorer == "student":
        progress = progress_factory("distill the student")
        student = distill_aspects(
            bags, word_scores, sentence_scores, vocabulary, common_ids, encoder, settings.student_steps, seed, progress
        )
    unseen = np.flatnonzero(~mask_seed_words(bags.words, bags.word_offsets, domain).any(0)).tolist()
    return Controller(domain, settings, unseen, vocabulary, teacher, student)
