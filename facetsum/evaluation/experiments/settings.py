"""The budget of the experiments, and the variants of the published recipe that they train."""

from dataclasses import dataclass
from typing import Any

from facetsum.config.base import BaseSettings, setting
from facetsum.config.settings import Settings, create_settings

ACESUM = "AceSum"
_NO_CONTROL_TOKENS = {"corpus.codes": False, "corpus.keywords": 0}
VARIANTS: dict[str, dict[str, Any]] = {
    ACESUM: {},
    "no codes": {"corpus.codes": False},
    "no keywords": {"corpus.keywords": 0},
    "random sentences": {"corpus.ranking": "random"},
    "T5-random": _NO_CONTROL_TOKENS | {"corpus.ranking": "random"},
    "T5-similar": _NO_CONTROL_TOKENS | {"corpus.ranking": "similar"},
}


@dataclass(frozen=True)
class Budget(BaseSettings):
    """The defaults are sized for two CPU cores."""

    steps: int = setting(40, "Training steps of each variant of the published recipe.", minimum=1, invalidates=())
    batch_size: int = setting(12, "Pairs per step.", minimum=1, invalidates=())
    learning_rate: float = setting(0.0006, "Peak learning rate of the variants.", minimum=0, invalidates=())
    input_tokens: int = setting(160, "Maximum tokens of a variant's input sentences.", minimum=8, invalidates=())
    sample_reviews: int = setting(1200, "Reviews that each extra controller is trained on.", minimum=1, invalidates=())
    shared_steps: int = setting(
        80, "Training steps of the summarizer that the domains share.", minimum=1, invalidates=()
    )

    def create_variant_settings(self, name: str, base: Settings) -> Settings:
        """The `paper` preset's corpus and decoding, with the T5 of `base` and few steps at a high learning rate."""
        overrides = {
            "corpus.pairs": 2 * self.steps * self.batch_size,
            "corpus.input_tokens": self.input_tokens,
            "corpus.validation_share": 0,
            "training.model": base.training.model,
            "training.steps": self.steps,
            "training.batch_size": self.batch_size,
            "training.learning_rate": self.learning_rate,
            "training.dropout": 0,
            "training.freeze_embeddings": True,
            "seed": base.seed,
        }
        return create_settings("paper", overrides | VARIANTS[name])

    def create_reduced_settings(self, base: Settings) -> Settings:
        """`base` with this budget, for the extra controllers and the shared summarizer."""
        return base.override(
            {
                "controller.sample_reviews": self.sample_reviews,
                "controller.sample_sentences": 12 * self.sample_reviews,
                "controller.steps": self.sample_reviews // 8 + 1,
                "controller.student_steps": self.sample_reviews // 2 + 1,
                "training.steps": self.shared_steps,
                "pairs_from": "",
                "summaries.model": "",
            }
        )
