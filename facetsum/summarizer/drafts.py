"""One summary while it is composed. Some faults show only once its key points are written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.config.composition import RULES
from facetsum.judgement.labels import KIND_POLARITIES
from facetsum.summarizer.mentions import EntityMentions
from facetsum.summarizer.quality import estimate_quality, judge_texts
from facetsum.summarizer.queries import SENTIMENTS, Query
from facetsum.summarizer.selection import Candidate, Selector
from facetsum.summarizer.spans import mask_usable_texts
from facetsum.summarizer.statements import Statement, create_statement


class Wording(NamedTuple):
    statement: Statement
    vector: np.ndarray  # of its text
    stems: frozenset[str]  # of its content words, except those that are a bare verdict by themselves, such as "great"
    is_verdict: bool
    is_doubtful: bool  # it is a span in quotation marks, reads as another polarity, or has a low quality


@dataclass
class Draft:
    """A row is an index in a KEY_POINTS table, in which the entity's key points start at `first_row`."""

    entity: EntityMentions
    query: Query
    selector: Selector
    first_row: int
    statements: list[Statement] = field(default_factory=list)  # in order of priority
    _selected: list[Candidate] = field(default_factory=list)
    _excluded: set[int] = field(default_factory=set)

    def select_rows(self) -> list[int]:
        self._selected = self.selector.select_key_points(self.query, self._excluded)
        return [self.first_row + candidate.index for candidate in self._selected]

    def apply_wordings(self, wordings: Mapping[int, Wording]) -> bool:
        """Set `statements` from the wording of each selected row. False: select again.

        A key point is excluded if it repeats an earlier one or is vague beside the others. So is a minor one with a
        doubtful wording, unless it is the only statement, or of a few reviews, the only one with its polarity. Praise
        that needs quotation marks yields to any other praise. Of very few reviews, one's doubtful praise is left out
        of an aspect's summary even if nothing replaces it.
        """
        selected = [wordings[self.first_row + candidate.index] for candidate in self._selected]
        has_many_reviews = self.entity.review_count > RULES.max_reviews_for_single_opponent
        stated_polarities = {wording.statement.polarity for wording in selected if not wording.is_doubtful}
        kept: list[Wording] = []
        excluded_count = len(self._excluded)
        for candidate, wording in zip(self._selected, selected, strict=True):
            has_alternative = candidate.polarity in stated_polarities or (has_many_reviews and bool(kept))
            is_dispensable = wording.is_doubtful and has_alternative and self.selector.is_minor(candidate)
            if wording.statement.is_quoted_span and candidate.polarity != "negative":
                is_dispensable |= candidate.polarity in stated_polarities
            if self.query.aspects and not has_many_reviews and candidate.support == 1:
                is_dispensable |= wording.is_doubtful and candidate.polarity != "negative"
            is_vague = not self.selector.is_required(candidate) and _is_vague(wording, selected)
            if is_dispensable or is_vague or _is_repetition(wording, kept):
                self._excluded.add(candidate.index)
            else:
                kept.append(wording)
                stated_polarities.add(candidate.polarity)
        self.statements = [wording.statement for wording in kept]
        return len(self._excluded) == excluded_count


def create_wordings(key_points: pa.Table, is_extractive: bool) -> list[Wording]:
    """One for each row of KEY_POINTS."""
    quotations = pl.DataFrame(key_points.select(["text", "origin"])).select(
        pl.when(pl.col("origin") == "quoted", not is_extractive).then("text")
    )
    plain_mask = mask_usable_texts(quotations.to_series(), key_points)
    statements = [
        create_statement(key_point, is_extractive, is_plain)
        for key_point, is_plain in zip(key_points.drop_columns("vector").to_pylist(), plain_mask, strict=True)
    ]
    judged = judge_texts(pl.Series([statement.text for statement in statements], dtype=pl.String))
    clauses = judged.clauses
    # "Some complain that" needs a claim that is criticism by itself. Praise may be a plain fact.
    is_negative = np.array([statement.polarity == "negative" for statement in statements], bool)
    is_doubtful = np.where(
        is_negative, clauses.sentiment > RULES.max_complaint_sentiment, np.take(KIND_POLARITIES, clauses.kinds) < 0
    )
    is_quoted, is_generated = (key_points["origin"].to_numpy() == origin for origin in ("quoted", "generated"))
    if is_extractive:  # the statement is a review's sentence, even if the stored text is the writer's
        is_quoted, is_generated = is_quoted | is_generated, np.zeros_like(is_generated)
    quality = estimate_quality(judged, key_points, is_generated)
    is_doubtful |= is_quoted & (quality < (RULES.min_extractive_quality if is_extractive else RULES.min_quality))
    is_doubtful |= is_generated & (quality < RULES.min_generated_quality)
    rows = zip(statements, clauses.vectors, judged.claim_stems, clauses.verdict > 0.5, is_doubtful, strict=True)
    return [
        Wording(item, vector, stems, bool(is_verdict) and not item.is_severe, item.is_quoted_span or bool(doubt))
        for item, vector, stems, is_verdict, doubt in rows
    ]


def _is_vague(wording: Wording, selected: list[Wording]) -> bool:
    """A bare verdict beside enough reasons, or "It works" beside "It works with a Mac" with half its support."""
    polarity, support = wording.statement.polarity, wording.statement.support
    claims = [
        other
        for other in selected
        if other.statement.polarity == polarity and not (other.is_doubtful or other.is_verdict)
    ]
    if wording.is_verdict:
        return len(claims) > RULES.max_claims_with_verdict
    return bool(wording.stems) and any(
        wording.stems < other.stems and 2 * other.statement.support >= support for other in claims
    )


def _is_repetition(wording: Wording, earlier: list[Wording]) -> bool:
    """Whether it means the same as an earlier one, or adds no word: "The room is great" after "The room is large"."""
    polarity = wording.statement.polarity
    agreeing = [other for other in earlier if {other.statement.polarity, polarity} != set(SENTIMENTS)]
    return any(wording.statement.text == other.statement.text for other in earlier) or any(
        wording.vector @ other.vector > RULES.max_written_similarity
        or (bool(wording.stems) and wording.stems <= other.stems)
        for other in agreeing
    )
