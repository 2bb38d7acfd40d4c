"""The fields of a key point, as the pages of one entity and of all entities read them."""

import polars as pl

from facetsum.aspects.domain import Domain

KEY_POINT_FIELDS = ["key", "text", "kind", "aspect", "alert", "is_verdict"]
EFFECT = pl.struct("points_lost", "points_lost_low", "points_lost_high", "total_effect").alias("effect")


def index_aspect(name: pl.Expr, domain: Domain) -> pl.Expr:
    return name.cast(pl.Enum(domain.names), strict=False).to_physical()
