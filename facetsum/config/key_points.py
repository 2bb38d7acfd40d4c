"""How opinions are grouped into key points. Similarities are cosines between vectors of the clause model."""

from dataclasses import dataclass

from facetsum.config.base import BaseSettings, setting


@dataclass(frozen=True)
class KeyPointSettings(BaseSettings):
    min_similarity: float = setting(
        0.6,
        "An opinion supports the closest key point from this similarity. A higher value gives narrower key points.",
        minimum=0.3,
        maximum=0.9,
        invalidates=("groups",),
    )
    max_verified_reviews: int = setting(
        20_000,
        "Up to this many reviews, a slower model verifies the uncertain matches of `match` and of tracked statements.",
        minimum=0,
        invalidates=(),  # the decision is an input of `key-points`
    )
