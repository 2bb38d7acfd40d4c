"""Every setting of a run. A preset is a set of values for them, and any value can be overridden."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from facetsum.config.base import BaseSettings, setting, setting_group
from facetsum.config.controller import ControllerSettings
from facetsum.config.corpus import CorpusSettings
from facetsum.config.key_points import KeyPointSettings
from facetsum.config.summaries import SummarySettings
from facetsum.config.training import DEFAULT_MODEL, TrainingSettings
from facetsum.errors import SettingsError

Stage = Literal[
    "ingest",
    "train-controller",
    "score",
    "key-points",
    "build-corpus",
    "train-summarizer",
    "summarize",
    "evaluate",
    "report",
]
STAGES: tuple[Stage, ...] = get_args(Stage)
Preset = Literal["fast", "paper"]
DEFAULT_WORKSPACE = "facetsum-workspace"
RETRAIN_SHARE = 0.1  # a refresh triggers training once this share of the reviews has changed
MAX_REMOVED_SHARE = 0.2  # above this share, a missing file is more likely than a deletion
_TRAINS_SUMMARIZER = {"summaries.method": ("abstractive",), "summaries.model": ("",)}


@dataclass(frozen=True)
class Settings(BaseSettings):
    seed: int = setting(
        0, "Fixes every random choice.", minimum=0, maximum=2**31 - 1, invalidates=("controller", "pairs", "summarizer")
    )
    reviews_per_shard: int = setting(
        25000, "About how many reviews one task works on.", minimum=1, invalidates=("reviews",)
    )
    pairs_from: str = setting(
        "",
        "Other workspaces, separated by commas, whose pairs also train the summarizer.",
        invalidates=("summarizer",),
        applies_when=_TRAINS_SUMMARIZER,
    )
    controller: ControllerSettings = ControllerSettings()
    key_points: KeyPointSettings = KeyPointSettings()
    corpus: CorpusSettings = setting_group(CorpusSettings(), applies_when=_TRAINS_SUMMARIZER)
    training: TrainingSettings = setting_group(
        TrainingSettings(
            steps=60,
            epochs=3,
            batch_size=32,
            learning_rate=2e-4,
            validate_every=30,
            freeze_embeddings=True,
            pack=True,
        ),
        applies_when=_TRAINS_SUMMARIZER,
    )
    summaries: SummarySettings = SummarySettings()

    @property
    def trains_summarizer(self) -> bool:
        """False if summaries are extractive, or come from a summarizer that was trained elsewhere."""
        return not self.find_unmet_conditions(_TRAINS_SUMMARIZER)

    @property
    def fine_tunes_shipped_writer(self) -> bool:
        """Whether training starts from the shipped writer, which its result must then beat in validation."""
        return self.corpus.target == "statement" and self.training.model == DEFAULT_MODEL


PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    # Amplayo, Angelidis and Lapata (2021), section 4.
    "paper": {
        "controller.encoder": "distilbert/distilroberta-base",
        "controller.sample_reviews": 20_000,
        "controller.sample_sentences": 240_000,
        "controller.labels": "exact",
        "controller.steps": 100_000,
        "controller.learning_rate": 1e-4,
        "controller.warmup_steps": 10_000,
        "controller.scorer": "controller",
        "corpus.target": "review",
        "corpus.pairs": 512_000,
        "corpus.input_tokens": 500,
        "corpus.min_words": 30,
        "corpus.max_words": 100,
        "corpus.min_reviews": 10,
        "training.steps": 500_000,
        "training.epochs": 0,
        "training.batch_size": 16,
        "training.learning_rate": 1e-6,
        "training.warmup_steps": 10_000,
        "training.validate_every": 10_000,
        "training.dropout": 0.1,
        "training.freeze_embeddings": False,
        "training.pack": False,
        "summaries.least_pairs": 50,
        "summaries.beams": 2,
        "summaries.no_repeat_ngram": 3,
        "summaries.max_tokens": 128,
    },
}


def create_settings(preset: str = "fast", overrides: Mapping[str, Any] | None = None) -> Settings:
    if preset not in PRESETS:
        raise SettingsError(f'Unknown preset "{preset}". The presets are: {", ".join(PRESETS)}.')
    return Settings().override(PRESETS[preset]).override(overrides or {})
