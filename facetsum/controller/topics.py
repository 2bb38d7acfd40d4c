"""The aspects of a clause, from its keywords and from the similarity of its topic vector to each aspect's seeds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.aspects.domain import Domain
from facetsum.judgement.model import load_clause_model
from facetsum.judgement.vectors import decode_vectors, normalize_rows, view_vectors

NEAREST_SEED_WEIGHT = 0.4  # in a similarity, of the nearest seed against the mean of all seeds
MIN_SIMILARITY_WITH_KEYWORD = 0.15  # below this, the keyword is incidental: "a short walk to restaurants"
MIN_SIMILARITY_WITHOUT_KEYWORD = 0.55
# These raise MIN_SIMILARITY_WITHOUT_KEYWORD.
MARGIN_PENALTY = 2.0  # times the difference from the similarity of the nearest aspect
VERDICT_PENALTY = 0.5  # times the probability that the clause gives no reason
NEUTRALITY_PENALTY = 0.15  # times one minus its absolute sentiment
NARRATION_PENALTY = 0.3
_LOGIT_SCALE = 6


class AspectTopics:
    """The topic vectors of each aspect's name and seeds. They are pretrained, and store nothing of the reviews."""

    def __init__(self, domain: Domain) -> None:
        model, groups = load_clause_model(), []
        for name, seeds in domain.seeds.items():
            judged = model.judge([name, *seeds], split=False)
            is_kept = judged.verdict < 0.5  # out of context, the seed "garbage" is a verdict on anything
            is_kept[0] = True
            groups.append(model.project_topics(judged.vectors[is_kept]))
        self.seed_topics, self.seed_starts = np.concatenate(groups), np.cumsum([0, *map(len, groups[:-1])])
        self.centroids = normalize_rows(np.add.reduceat(self.seed_topics, self.seed_starts))

    def compute_similarities(self, topics: np.ndarray) -> np.ndarray:
        """A (topics, aspects) array."""
        nearest = np.maximum.reduceat(topics @ self.seed_topics.T, self.seed_starts, axis=1)
        return np.asarray(NEAREST_SEED_WEIGHT * nearest + (1 - NEAREST_SEED_WEIGHT) * topics @ self.centroids.T)

    def score_clauses(self, clauses: pa.Table, keyword_scores: np.ndarray) -> np.ndarray:
        """A (clauses, aspects) array from -1 to 1. `keyword_scores` has the highest word score of each clause."""
        topics = load_clause_model().project_topics(decode_vectors(view_vectors(clauses["vector"])))
        similarities = self.compute_similarities(topics)
        is_narration, is_other = (pc.equal(clauses["kind"], kind).to_numpy() for kind in ("narration", "other"))
        penalties = MARGIN_PENALTY * (similarities.max(1, keepdims=True) - similarities)
        penalties += (
            VERDICT_PENALTY * clauses["verdict"].to_numpy()
            + NEUTRALITY_PENALTY * (1 - np.abs(clauses["sentiment"].to_numpy()))
            + NARRATION_PENALTY * is_narration
        )[:, None]
        keyword_weights = (keyword_scores + 1) / 2
        thresholds = keyword_weights * MIN_SIMILARITY_WITH_KEYWORD
        thresholds += (1 - keyword_weights) * (MIN_SIMILARITY_WITHOUT_KEYWORD + penalties)
        is_excluded = is_other | ~pc.match_substring_regex(clauses["text"], r"[\pL\pN]").to_numpy()
        return np.where(is_excluded[:, None], np.float32(-1), np.tanh(_LOGIT_SCALE * (similarities - thresholds)))
