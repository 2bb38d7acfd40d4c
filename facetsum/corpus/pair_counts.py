"""Count the training pairs that a workspace can yield, without building them."""

import numpy as np

from facetsum.corpus.opinions import MAX_OPINION_COUNT
from facetsum.workspace.metadata import PairsMetadata
from facetsum.workspace.snapshot import KEY_POINTS_FILE, Snapshot

MAX_INPUTS_PER_KEY_POINT = 4


def count_available_pairs(snapshot: Snapshot) -> int | None:
    """With statement targets, the rows of key_point_pairs.sql before its limit. Otherwise the stored training pairs.

    It is 0 if pairs were built and none is for training, and None if they must be built to be counted.
    """
    workspace, state, settings = snapshot.workspace, snapshot.state, snapshot.settings.corpus
    stored_count = sum(PairsMetadata.read(workspace, artifact_id).train for artifact_id in state.pairs.values())
    if settings.target != "statement" or not state.key_points or (state.pairs and not stored_count):
        return stored_count if state.pairs else None
    pair_count = 0
    for artifact_id in state.key_points.values():
        support = workspace.read_table(f"{artifact_id}/{KEY_POINTS_FILE}", ["support"])["support"].to_numpy()
        other_review_counts = support[support >= settings.min_reviews] - 1
        pair_count += int(np.ceil(other_review_counts / MAX_OPINION_COUNT).clip(max=MAX_INPUTS_PER_KEY_POINT).sum())
    return pair_count
