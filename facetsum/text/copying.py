"""Detect sentences that are near copies of each other."""

from collections.abc import Hashable, Sequence

MIN_NEAR_COPY_F1 = 0.9


def compute_lcs_length(a: Sequence[Hashable], b: Sequence[Hashable]) -> int:
    """The length of the longest common subsequence. Each row of the dynamic-programming table is one bit vector."""
    position_masks: dict[Hashable, int] = {}
    for position, item in enumerate(a):
        position_masks[item] = position_masks.get(item, 0) | 1 << position
    row = all_bits = (1 << len(a)) - 1
    for item in b:
        matched = row & position_masks.get(item, 0)
        row = ((row + matched) | (row - matched)) & all_bits
    return len(a) - row.bit_count()


def is_near_copy(a_words: Sequence[Hashable], b_words: Sequence[Hashable]) -> bool:
    """Whether the longest common subsequence's F1 reaches MIN_NEAR_COPY_F1. Pass lower-case words or their ids."""
    total_length = len(a_words) + len(b_words)
    if not total_length or 2 * min(len(a_words), len(b_words)) / total_length < MIN_NEAR_COPY_F1:
        return False
    return 2 * compute_lcs_length(a_words, b_words) / total_length >= MIN_NEAR_COPY_F1
