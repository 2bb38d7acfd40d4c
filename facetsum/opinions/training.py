"""Fine-tune a sequence-to-sequence model to generate the opinions of a sentence."""

import random
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from facetsum.config.opinions import MIN_CONFIDENCE, OpinionSettings
from facetsum.modeling.seq2seq.batches import Pair
from facetsum.modeling.seq2seq.checkpoints import CheckpointStore
from facetsum.modeling.seq2seq.trainer import Trainer
from facetsum.opinions.calibration import Calibration, create_candidates
from facetsum.opinions.codec import OpinionCodec
from facetsum.opinions.evaluation import TRAINING_HASHES_FILE, extract_labelled
from facetsum.opinions.extractor import Extractor
from facetsum.opinions.scoring import Predictions, list_correctness, score_task
from facetsum.opinions.spans import Span
from facetsum.opinions.triples import LabelledSentence, Opinion, hash_sentence
from facetsum.progress import Progress, ignore_progress

# A few hundred sentences give too few steps to learn even the output form, so an epoch repeats a small training set.
_TARGET_EPOCH_SIZE, _MAX_REPETITIONS = 1000, 3
_CONTEXT_DROPOUT = 0.3  # the model must also handle a sentence whose context is unknown


def train_extractor(
    sentences: list[LabelledSentence],
    settings: OpinionSettings,
    output_directory: Path,
    checkpoints: CheckpointStore,
    progress: Progress = ignore_progress,
) -> dict[str, Any]:
    """Write the model with the best validation F1 to `output_directory`, and return its artifact's metadata."""
    codec = OpinionCodec.from_sentences(sentences, settings)
    training_set, validation_set = split_validation_set(sentences, settings.validation_share, settings.seed)
    trainer = Trainer(settings.training, seed=settings.seed)
    epoch_sentences = _list_epoch_sentences(training_set, settings)
    augmenter = TargetAugmenter(training_set)

    def iter_epoch_pairs(epoch: int) -> Iterator[Pair]:
        rng = random.Random(f"{settings.seed} {epoch}")
        for index in rng.sample(range(len(epoch_sentences)), len(epoch_sentences)):
            sentence, order = epoch_sentences[index], (index + epoch) % codec.order_count
            if rng.random() < settings.swaps:
                sentence = augmenter.replace_targets(sentence, rng)
            context = "" if codec.uses_context and rng.random() < _CONTEXT_DROPOUT else sentence.context
            yield codec.encode_input(sentence.text, context, order), codec.encode_opinions(sentence.opinions, order)

    def compute_validation_error() -> float:
        """100 - F1. Validation loss rises long before F1 peaks, so it would select too early a checkpoint."""
        with tempfile.TemporaryDirectory(prefix="facetsum-", ignore_cleanup_errors=True) as directory:
            trainer.save(Path(directory))
            replace(codec, vote_count=1).save(Path(directory))
            predictions = extract_labelled(Extractor(directory, "transformers"), validation_set)
        return 100 - score_task(validation_set, predictions, codec.form.task, subset="all").f1

    validate = compute_validation_error if validation_set else None
    training_metadata = trainer.fit(iter_epoch_pairs, len(epoch_sentences), validate, checkpoints, progress)
    validation_f1 = None
    if trainer.is_main_process:
        trainer.save(output_directory)
        codec.save(output_directory)
        if validation_set:
            validation_f1 = _calibrate_model(output_directory, validation_set)
        hashes = sorted({hash_sentence(sentence.text) for sentence in training_set})
        (output_directory / TRAINING_HASHES_FILE).write_text("\n".join(hashes), encoding="ascii")
    return {
        "task": codec.form.task,
        "sentences": len(training_set),
        "without_opinion": sum(not sentence.opinions for sentence in training_set),
        "validation_sentences": len(validation_set),
        "validation_f1": validation_f1,
        "training": training_metadata,
    }


def _list_epoch_sentences(training_set: list[LabelledSentence], settings: OpinionSettings) -> list[LabelledSentence]:
    without_opinion = [sentence for sentence in training_set if not sentence.opinions]
    repetitions = min(_MAX_REPETITIONS, max(1, _TARGET_EPOCH_SIZE // len(training_set)))
    return (training_set + without_opinion * (settings.no_opinion_weight - 1)) * repetitions


def _calibrate_model(model_directory: Path, validation_set: list[LabelledSentence]) -> float:
    """Fit the calibration and store it in the model's codec. Returns the validation F1 of the calibrated model."""
    extractor = Extractor(model_directory, "transformers")
    task, texts = extractor.codec.form.task, [sentence.text for sentence in validation_set]
    opinions_by_text = extract_labelled(extractor, validation_set, min_confidence=0)
    calibration = fit_calibration(validation_set, opinions_by_text, task)
    replace(extractor.codec, calibration=calibration).save(model_directory)
    predictions = calibration.select_opinions(texts, opinions_by_text, MIN_CONFIDENCE)
    return score_task(validation_set, predictions, task, subset="all").f1


def fit_calibration(sentences: list[LabelledSentence], predictions: Predictions, task: str) -> Calibration:
    """`predictions` has every uncalibrated opinion of each sentence."""
    candidates = create_candidates([sentence.text for sentence in sentences], predictions)
    return Calibration.fit(candidates, list_correctness(sentences, predictions, task))


def split_validation_set(
    sentences: list[LabelledSentence], validation_share: float, seed: int
) -> tuple[list[LabelledSentence], list[LabelledSentence]]:
    """The training set and the validation set. No review and no text occurs in both."""
    groups = sorted({sentence.review_id or sentence.text for sentence in sentences})
    validation_groups = set(random.Random(seed).sample(groups, int(validation_share * len(groups))))
    training_set = [
        sentence for sentence in sentences if (sentence.review_id or sentence.text) not in validation_groups
    ]
    training_texts = {sentence.text for sentence in training_set}
    return training_set, [sentence for sentence in sentences if sentence.text not in training_texts]


class TargetAugmenter:
    """Creates sentences by replacing each target with another of the same category.

    Without this, a small model memorizes the frequent targets and does not learn to find one from its context.
    """

    def __init__(self, sentences: list[LabelledSentence]) -> None:
        targets_by_category = defaultdict(set)
        for sentence in sentences:
            for (start, end), category in _get_target_categories(sentence).items():
                targets_by_category[category].add(sentence.text[start:end])
        self._targets_by_category = {category: sorted(targets) for category, targets in targets_by_category.items()}

    def replace_targets(self, sentence: LabelledSentence, rng: random.Random) -> LabelledSentence:
        """A sentence whose targets overlap is returned unchanged."""
        text, previous_end = "", 0
        new_spans: dict[int, Span] = {}  # by the target's original start offset
        for (start, end), category in sorted(_get_target_categories(sentence).items()):
            if start < previous_end:
                return sentence
            text += sentence.text[previous_end:start]
            target = rng.choice(self._targets_by_category[category])
            new_spans[start] = len(text), len(text) + len(target)
            text, previous_end = text + target, end
        text += sentence.text[previous_end:]

        def update_target(opinion: Opinion) -> Opinion:
            if opinion.start is None:
                return opinion
            new_start, new_end = new_spans[opinion.start]
            return replace(opinion, target=text[new_start:new_end], start=new_start, end=new_end)

        return replace(sentence, text=text, opinions=tuple(map(update_target, sentence.opinions)))


def _get_target_categories(sentence: LabelledSentence) -> dict[Span, str | None]:
    return {
        (opinion.start, opinion.end): opinion.category
        for opinion in sentence.opinions
        if opinion.start is not None and opinion.end is not None
    }
