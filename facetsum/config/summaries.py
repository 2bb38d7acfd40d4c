"""Settings of summary generation."""

from dataclasses import dataclass

from facetsum.config.base import BaseSettings, setting

METHODS = ("abstractive", "extractive")
_ABSTRACTIVE = {"method": ("abstractive",)}


@dataclass(frozen=True)
class SummarySettings(BaseSettings):
    # The first four select a summarizer, whose artifact id is in the fingerprint of the summaries.
    method: str = setting(
        "abstractive", "T5 writes the sentences, or they are quoted.", choices=METHODS, invalidates=()
    )
    model: str = setting(
        "",
        "A summarizer trained elsewhere: its directory or workspace. None is trained then.",
        invalidates=(),
        applies_when=_ABSTRACTIVE,
    )
    least_pairs: int = setting(
        50_000,
        "If the reviews can yield fewer pairs than this, no T5 is trained, and the shipped writer is used.",
        minimum=1,
        invalidates=(),
        applies_when=_ABSTRACTIVE | {"model": ("",)},
    )
    least_validation_pairs: int = setting(
        30,
        "A candidate that is compared on fewer held-out pairs than this does not replace the current summarizer.",
        minimum=1,
        maximum=2_000,
        invalidates=(),
        applies_when=_ABSTRACTIVE | {"model": ("",)},
    )
    language_model: str = setting(
        "",
        "A model of the OpenAI-compatible endpoint in FACETSUM_LLM_URL, which then writes the key points.",
        invalidates=("summaries",),
        applies_when=_ABSTRACTIVE,
    )
    minority_share: float = setting(
        0.25,
        "Minimum share of reviews for a minority opinion to be stated.",
        minimum=0,
        maximum=1,
        invalidates=("summaries",),
    )
    beams: int = setting(1, "Beam size.", minimum=1, invalidates=("summaries",), applies_when=_ABSTRACTIVE)
    no_repeat_ngram: int = setting(
        0,
        "No n-gram of this size is generated twice; 0 for no limit.",
        minimum=0,
        invalidates=("summaries",),
        applies_when=_ABSTRACTIVE,
    )
    max_tokens: int = setting(
        48, "Maximum tokens in an output of T5.", minimum=4, invalidates=("summaries",), applies_when=_ABSTRACTIVE
    )

    @property
    def uses_language_model(self) -> bool:
        return self.method == "abstractive" and bool(self.language_model)
