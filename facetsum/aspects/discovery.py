"""Find aspects and their seed words in reviews, or seed words for aspects that the user names."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from facetsum.aspects.domain import MAX_ASPECTS, Domain
from facetsum.aspects.grouping import assign_topics, find_topic_centroids
from facetsum.aspects.naming import choose_name, deduplicate_seeds, rank_seeds
from facetsum.aspects.opinions import TOO_LITTLE_TEXT_MESSAGE, OpinionSample
from facetsum.errors import InputError
from facetsum.judgement.model import load_clause_model
from facetsum.judgement.vectors import normalize_rows
from facetsum.text.frequency import MIN_REVIEW_COUNT

DEFAULT_MIN_ASPECTS, DEFAULT_MAX_ASPECTS = 5, 10
MIN_REVIEW_SHARE = 0.03  # without a `count`, fewer reviews with an opinion on a topic do not make it an aspect
MAX_VERDICT_SHARE = 0.2  # a cluster with more bare verdicts among its opinions is about the entity as a whole
MIN_NAME_SIMILARITY = 0.75  # a given name needs clauses this similar, or it would take a related topic's words


def discover_aspects(sentences: pa.Table, count: int | None = None) -> Domain:
    """The aspects that reviewers evaluate, by descending review count: at most `count`, or by default ten.

    `sentences` has `entity_id`, `review_id` and `text`, one row for each sentence. A few thousand reviews are enough.
    """
    if count is not None and not 1 <= count <= MAX_ASPECTS:
        raise InputError(f"Ask for between 1 and {MAX_ASPECTS} aspects, not {count}.")
    sample = OpinionSample(sentences)
    is_specific = sample.is_opinion & ~sample.is_verdict
    if not is_specific.any():
        raise InputError(TOO_LITTLE_TEXT_MESSAGE)
    centroids = find_topic_centroids(sample.topics[is_specific])
    labels = assign_topics(sample.topics, centroids)
    review_counts = np.array([sample.count_reviews(is_specific & (labels == i)) for i in range(len(centroids))])
    min_review_count = 1 if count else MIN_REVIEW_SHARE * sample.count_reviews(is_specific)

    seeds: dict[str, list[str]] = {}
    is_used = np.zeros(len(sample.words), bool)
    for label in np.argsort(-review_counts, kind="stable"):
        if len(seeds) == (count or DEFAULT_MAX_ASPECTS) or review_counts[label] < min_review_count:
            break
        is_member = labels == label
        indices = rank_seeds(sample, is_member, centroids[label])
        indices = indices[~is_used[indices]]
        if not len(indices) or sample.is_verdict[is_member & sample.is_opinion].mean() > MAX_VERDICT_SHARE:
            continue
        name, words = (
            choose_name(sample, indices, centroids[label]),
            deduplicate_seeds([sample.words[i] for i in indices]),
        )
        # An aspect with one seed is unreliable, and is added only to reach `count` or DEFAULT_MIN_ASPECTS.
        if name not in seeds and (len(words) > 1 or len(seeds) < (count or DEFAULT_MIN_ASPECTS)):
            seeds[name] = words
            is_used |= np.isin(sample.term_ids, sample.term_ids[np.isin(sample.words, words)])
    if not seeds:
        raise InputError(TOO_LITTLE_TEXT_MESSAGE)
    return Domain(seeds)


def suggest_seeds(sentences: pa.Table, names: Sequence[str]) -> Domain:
    """For each of `names`, in order, the most characteristic terms of the clauses on that topic.

    A name is its own first seed, and its only one if no term is similar enough.
    """
    names = list(dict.fromkeys(name.strip() for name in names))
    if not names or not all(any(map(str.isalnum, name)) for name in names):
        raise InputError('Name each aspect with a word or phrase, such as "parking".')
    sample, centroids = OpinionSample(sentences), load_clause_model().embed_topics(names)
    labels = assign_topics(sample.topics, centroids)
    # The name's own vector counts as much as MIN_REVIEW_COUNT clauses, so a few stray ones cannot move it far.
    topic_sums = np.stack([sample.topics[labels == label].sum(0) for label in range(len(names))])
    adapted_centroids = normalize_rows(topic_sums + MIN_REVIEW_COUNT * centroids)
    word_labels = assign_topics(sample.word_topics, adapted_centroids)
    similar_counts = np.array(
        [sample.count_reviews(mask) for mask in centroids @ sample.topics.T >= MIN_NAME_SIMILARITY]
    )
    seeds = {name: [name.lower()] for name in names}
    for label in np.flatnonzero(similar_counts >= MIN_REVIEW_COUNT):
        name = names[label]
        indices = rank_seeds(sample, labels == label, adapted_centroids[label])
        seeds[name] = deduplicate_seeds([name.lower(), *(sample.words[i] for i in indices if word_labels[i] == label)])
    return Domain(seeds)
