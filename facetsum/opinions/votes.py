"""Combine the opinions of several element orders by a vote."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from facetsum.opinions.triples import Opinion


def combine_votes(opinions_by_order: Sequence[Iterable[Opinion]]) -> list[Opinion]:
    """Each distinct opinion, with its mean confidence over the orders. An order that lacks it contributes 0."""
    shares: dict[Opinion, float] = defaultdict(float)
    for opinions in opinions_by_order:
        for opinion in deduplicate_opinions(opinions):
            shares[replace(opinion, confidence=None)] += (opinion.confidence or 0) / len(opinions_by_order)
    return [replace(opinion, confidence=share) for opinion, share in shares.items()]


def deduplicate_opinions(opinions: Iterable[Opinion]) -> list[Opinion]:
    """Keep the first of the opinions that differ only in confidence."""
    unique: dict[Opinion, Opinion] = {}
    for opinion in opinions:
        unique.setdefault(replace(opinion, confidence=None), opinion)
    return list(unique.values())
