"""The rules that word key points and compose summaries. A change needs a new version of `summaries` in kinds.py."""

from dataclasses import dataclass
from typing import NamedTuple


class LengthLimits(NamedTuple):
    single_aspect: int  # statements in a summary of one aspect
    each_aspect: int  # statements on each aspect in a summary of several
    opposing: int  # further statements on an aspect, with the less common polarity
    general: int  # statements in the general summary
    min_relative_importance: float  # of an optional statement, relative to the most important one


LENGTH_LIMITS = {
    "short": LengthLimits(1, 1, 1, 4, 0.15),
    "medium": LengthLimits(4, 2, 1, 12, 0.15),
    "long": LengthLimits(8, 4, 3, 20, 0.0),
}


@dataclass(frozen=True)
class CompositionRules:
    """A share is a fraction of the entity's reviews unless its comment says otherwise. A similarity is a cosine."""

    # importance = support * weight / (background share + background_offset) ** background_exponent
    background_offset: float = 0.03
    background_exponent: float = 0.4
    verdict_weight: float = 0.15
    fact_weight: float = 0.6
    severe_weight: float = 3.0
    covered_aspect_weight: float = 0.7  # in the general summary, for each selected statement on the same aspect

    frequent_share: float = 0.15  # a complaint, or a polarity, with this share is always stated
    min_severe_share: float = 0.02  # and so is a severe complaint with this share
    max_reviews_for_singletons: int = 20  # with more, a key point of one review is stated only for lack of another
    max_reviews_for_single_opponent: int = 5  # with more, one review does not make a minority
    min_split_share: float = 0.4  # opinions are split if each polarity has this share of the non-neutral reviews
    max_repeated_similarity: float = 0.85  # between two key points of a summary
    max_written_similarity: float = 0.75  # between the sentences that are written for them
    # Of the probability that a statement is useful.
    min_final_quality: float = 0.75  # from it, a span is as good as the writer's sentence, and needs no T5
    min_quality: float = 0.5  # below it, a quoted statement is doubtful
    min_generated_quality: float = 0.6  # and so is a written one below this
    min_extractive_quality: float = 0.1  # a whole sentence is longer and less plain than a statement
    max_complaint_sentiment: float = -0.5  # a complaint's statement with a higher one is doubtful
    min_log_probability: float = -3.0  # of a whole sentence of T5; below it, a third or more are faulty
    min_major_count: int = 5  # a key point with less support, or less than frequent_share, is minor
    max_claims_with_verdict: int = 1  # a bare verdict is omitted beside more statements with its polarity
    max_selection_rounds: int = 3  # a summary is selected again without the key points that read badly

    many_share: float = 0.2
    min_many_count: int = 5  # also the fewest reviews that are "some"
    min_asserted_share: float = 0.05  # undisputed praise needs no quantifier with it, and that count or many_share

    written_count: int = 12  # of each entity and kind, the key points that are written though no summary uses them


RULES = CompositionRules()


@dataclass(frozen=True)
class WordingRules:
    """The score of a match as its key point's wording is its similarity, plus these weighted terms."""

    clarity_weight: float = 0.15
    max_free_distance: float = 0.15  # a match this much less similar than the closest one may make another claim
    distance_penalty: float = 4.0  # for the distance beyond that
    consensus_weight: float = 12.0
    unshared_word_penalty: float = 0.25  # for each content word that few other matches have
    detail_weight: float = 0.4  # for each content word that other matches share
    full_detail_count: int = 4  # a word has its full weight if this many other matches have it, and none if one has
    min_detail_share: float = 0.15  # a word that no more of the other matches have is unshared
    definite_subject_weight: float = 0.3
    plain_statement_weight: float = 1.0
    sentence_share_weight: float = 0.2  # the share of its sentence that the span is

    length_offset: int = 50  # consensus = shared n-grams / (words + length_offset); a higher one admits rarer details
    max_compared_count: int = 64  # of each key point's matches, the most typical ones


WORDING_RULES = WordingRules()  # a change needs a new version of `groups` too
