"""Settings and presets for training an opinion extractor."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from facetsum.config.base import BaseSettings, setting
from facetsum.config.training import TrainingSettings
from facetsum.errors import SettingsError

OpinionPreset = Literal["fast", "full", "paper"]

# The elements of an opinion that each task extracts.
TASKS = {
    "AD": ("category",),
    "TD": ("target",),
    "TAD": ("target", "category"),
    "ASD": ("category", "polarity"),
    "TSD": ("target", "polarity"),
    "TASD": ("target", "category", "polarity"),
}
MIN_CONFIDENCE = 0.4  # selected by validation F1: most opinions below it are incorrect

_DEFAULT_TRAINING = TrainingSettings(
    model="google-t5/t5-base",
    steps=100_000,
    epochs=4,
    batch_size=16,
    learning_rate=4e-4,
    freeze_embeddings=True,
    pack=True,
    max_input_tokens=128,
    max_target_tokens=128,
    validate_every=222,  # twice on SemEval-16
    checkpoint_seconds=300,
)


@dataclass(frozen=True)
class OpinionSettings(BaseSettings):
    task: str = setting(
        "joint",
        "One task, or joint for every element that the data has.",
        choices=("joint", *TASKS),
        invalidates=("opinion-model",),
    )
    form: str = setting(
        "phrase", "Output form of the model.", choices=("phrase", "sentence"), invalidates=("opinion-model",)
    )
    plain_labels: bool = setting(
        True, 'Encode FOOD#QUALITY as "food quality", and NULL as "it".', invalidates=("opinion-model",)
    )
    swaps: float = setting(
        0.3,
        "Share of sentences whose targets are replaced by others of the same category.",
        minimum=0,
        maximum=1,
        invalidates=("opinion-model",),
    )
    orders: int = setting(
        1,
        "Element orders to train on, in rotation. The sentence form has one.",
        minimum=1,
        maximum=6,
        invalidates=("opinion-model",),
    )
    votes: int = setting(
        3,
        "Element orders that extraction decodes and votes over, at most `orders`.",
        minimum=1,
        maximum=6,
        invalidates=("opinion-model",),
    )
    context: bool = setting(
        False, "Append the review's previous sentence to the input.", invalidates=("opinion-model",)
    )
    constrained: bool = setting(
        False, "Decode only spans of the sentence and known labels. Phrase form only.", invalidates=("opinion-model",)
    )
    no_opinion_weight: int = setting(
        1, "Occurrences in each epoch of a sentence with no opinion.", minimum=1, invalidates=("opinion-model",)
    )
    examples: int = setting(
        2000,
        "Sentences to sample from the key points if no labelled file is given.",
        minimum=10,
        invalidates=("opinion-model",),
    )
    validation_share: float = setting(
        0.1,
        "Share of the sentences in the validation set, which selects the checkpoint.",
        minimum=0,
        maximum=0.5,
        invalidates=("opinion-model",),
    )
    seed: int = setting(0, "Random seed.", minimum=0, invalidates=("opinion-model",))
    training: TrainingSettings = _DEFAULT_TRAINING


PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    # For a GPU. Several element orders with a vote are from Gou, Guo and Yang (2023).
    "full": {
        "orders": 6,
        "training.epochs": 24,
        "training.batch_size": 64,
        "training.learning_rate": 3e-4,
        "training.dropout": 0.1,
        "training.validate_every": 1000,
    },
    # Chebolu, Dernoncourt, Lipka and Solorio (2021).
    "paper": {
        "plain_labels": False,
        "swaps": 0,
        "training.epochs": 50,
        "training.learning_rate": 4e-5,
        "training.dropout": 0.1,
        "training.freeze_embeddings": False,
        "training.pack": False,
        "training.max_target_tokens": 256,
    },
}


def create_opinion_settings(preset: str = "fast", overrides: Mapping[str, Any] | None = None) -> OpinionSettings:
    if preset not in PRESETS:
        raise SettingsError(f'Unknown preset "{preset}". The presets are: {", ".join(PRESETS)}.')
    return OpinionSettings().override(PRESETS[preset] | dict(overrides or {}))
