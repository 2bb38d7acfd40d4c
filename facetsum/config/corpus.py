"""Settings of the synthetic (input, pseudo-summary) pairs."""

from dataclasses import dataclass

from facetsum.config.base import BaseSettings, setting

_REVIEW_TARGET = {"target": ("review",)}


@dataclass(frozen=True)
class CorpusSettings(BaseSettings):
    target: str = setting(
        "statement",
        "A pseudo-summary is a key point's sentence, or a review as published.",
        choices=("statement", "review"),
        invalidates=("pairs",),
    )
    pairs: int = setting(3000, "Maximum number of pairs.", minimum=1, invalidates=("pairs",))
    validation_share: float = setting(
        0.03,
        "Share of the key points, or with review targets of the entities, kept for validation.",
        minimum=0,
        maximum=0.5,
        invalidates=("pairs",),
    )
    input_tokens: int = setting(
        40,
        "Budget for an input's sentences, in estimated T5 tokens.",
        minimum=8,
        invalidates=("pairs",),
        applies_when=_REVIEW_TARGET,
    )
    keywords: int = setting(
        10, "Keywords in an input; 0 for none.", minimum=0, invalidates=("pairs",), applies_when=_REVIEW_TARGET
    )
    codes: bool = setting(
        True, "Whether the input has aspect codes.", invalidates=("pairs",), applies_when=_REVIEW_TARGET
    )
    ranking: str = setting(
        "loss",
        "For a review target, sentences are ranked by soft-margin loss, at random or by similarity to it.",
        choices=("loss", "random", "similar"),
        invalidates=("pairs",),
        applies_when=_REVIEW_TARGET,
    )
    min_words: int = setting(
        4, "Minimum words in a pseudo-summary.", minimum=1, invalidates=("pairs",), applies_when=_REVIEW_TARGET
    )
    max_words: int = setting(
        28, "Maximum words in a pseudo-summary.", minimum=1, invalidates=("pairs",), applies_when=_REVIEW_TARGET
    )
    min_reviews: int = setting(
        4, "A key point or an entity with fewer reviews gives no pairs.", minimum=2, invalidates=("pairs",)
    )
