"""Model-labelled training sentences from a workspace's key points."""

import random
from collections.abc import Iterator
from typing import Any

import polars as pl

from facetsum.errors import InputError
from facetsum.judgement.labels import KIND_POLARITIES, KINDS
from facetsum.key_points.counting import SENTENCE_KEY
from facetsum.key_points.lookup import CLAUSES_FILE
from facetsum.key_points.spans import read_spans
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables
from facetsum.opinions.targets import TargetFinder
from facetsum.opinions.triples import LabelledSentence, Opinion
from facetsum.workspace.schemas import REVIEW_KEY
from facetsum.workspace.snapshot import Snapshot

GENERAL_CATEGORY = "general"  # of a key point that fits no aspect
MAX_NO_OPINION_SHARE = 0.25
_SAMPLE_REVIEW_COUNT = 5000  # or one for each requested sentence, if that is more
_POLARITY_BY_KIND = {
    kind: "positive" if sign > 0 else "negative" for kind, sign in zip(KINDS, KIND_POLARITIES, strict=True) if sign
}


def create_examples(snapshot: Snapshot, sentence_count: int, seed: int) -> list[LabelledSentence]:
    """A sample of at most `sentence_count` distinct sentences. Each praise, complaint or request is one opinion.

    A sentence with such a clause that matches no key point is excluded, because its labels would be incomplete.
    """
    shards = snapshot.require_key_points()
    review_count = -(-max(_SAMPLE_REVIEW_COUNT, sentence_count) // len(shards))
    clauses = pl.concat(_sample_clauses(snapshot, shard, review_count, seed) for shard in shards)
    sentences = list({sentence.text: sentence for sentence in _iter_sentences(clauses)}.values())
    random.Random(seed).shuffle(sentences)
    opinionated = [sentence for sentence in sentences if sentence.opinions]
    if not opinionated:
        raise InputError("No key point is praise or a complaint, so there is nothing to learn. Add reviews.")
    total_count = min(sentence_count, len(opinionated) / (1 - MAX_NO_OPINION_SHARE))
    without_opinion = [sentence for sentence in sentences if not sentence.opinions]
    del without_opinion[int(MAX_NO_OPINION_SHARE * total_count) :]
    return opinionated[: sentence_count - len(without_opinion)] + without_opinion


def _sample_clauses(snapshot: Snapshot, shard: str, review_count: int, seed: int) -> pl.DataFrame:
    """The clauses of `review_count` reviews, each with the `category` of its closest key point, or null if none."""
    workspace, state = snapshot.workspace, snapshot.state
    clauses = pl.DataFrame(workspace.read_table(f"{state.clauses[shard]}/{CLAUSES_FILE}"))
    reviews = clauses.filter(~pl.col("is_copy")).select(REVIEW_KEY).unique(maintain_order=True)
    reviews = reviews.sample(min(review_count, len(reviews)), seed=seed)
    spans = read_spans(clauses.join(reviews, on=REVIEW_KEY, how="semi", maintain_order="left").to_arrow())
    tables = KeyPointTables.read(workspace, state.key_points[shard])
    categories = (
        pl.DataFrame(tables.matches)
        .join(reviews, on=REVIEW_KEY, how="semi")
        .join(pl.DataFrame(tables.key_points.select([*KEY_POINT_KEY, "aspect"])), on=KEY_POINT_KEY)
        .group_by(*SENTENCE_KEY, "start")
        .agg(category=pl.col("aspect").fill_null(GENERAL_CATEGORY).sort_by("similarity", "key_point_id").last())
    )
    return spans.join(categories, on=[*SENTENCE_KEY, "start"], how="left", maintain_order="left")


def _iter_sentences(clauses: pl.DataFrame) -> Iterator[LabelledSentence]:
    finder = TargetFinder(clauses["text"])

    def create_opinion(clause: dict[str, Any]) -> Opinion:
        category, polarity = clause["category"], _POLARITY_BY_KIND[clause["kind"]]
        if (span := finder.find_target(clause["text"])) is None:
            return Opinion(None, category, polarity)
        return Opinion(clause["text"][slice(*span)], category, polarity, *span).shift_offsets(clause["start"])

    opinion_clauses = pl.struct("start", "text", "kind", "category").filter(pl.col("kind").is_in([*_POLARITY_BY_KIND]))
    sentences = clauses.group_by(SENTENCE_KEY, maintain_order=True).agg(pl.first("sentence"), opinion_clauses)
    for entity_id, review_id, _, text, rows in sentences.iter_rows():
        if all(row["category"] for row in rows):
            opinions = tuple(dict.fromkeys(map(create_opinion, rows)))
            yield LabelledSentence(text, opinions, f"{entity_id}/{review_id}")
