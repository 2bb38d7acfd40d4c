"""Group each entity's opinions into key points. The result depends only on that entity's clauses."""

import hashlib
import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.config.key_points import KeyPointSettings
from facetsum.controller.scorer import Controller
from facetsum.judgement.labels import KIND_POLARITIES, KINDS, VECTOR_WIDTH
from facetsum.judgement.vectors import encode_vectors, view_vectors
from facetsum.key_points.aspects import assign_aspects
from facetsum.key_points.clustering import (
    Assignments,
    Thresholds,
    assign_opinions,
    compute_contrast_minimums,
    find_centroids,
)
from facetsum.key_points.counting import list_rank_keys
from facetsum.key_points.spans import collect_evidence, format_as_sentence, iter_spans, read_spans
from facetsum.key_points.tables import KeyPointTables
from facetsum.key_points.wording import rank_matches
from facetsum.workspace import schemas

MAX_SINGLE_REVIEW_RANK = 5  # within an aspect and polarity, a claim of one review is a key point only up to this rank
# A clause whose polarity is in doubt also has an imprecise vector, which is close to other such vectors. So below the
# first absolute sentiment it forms a cluster only for lack of others, and must be very close to join one. Below the
# second it joins none.
MIN_CLUSTER_SENTIMENT, MIN_MATCH_SENTIMENT = 0.5, 0.3
_MATCHES_PER_BATCH = 1 << 17  # bounds the memory of their texts
_SPAN_COLUMNS = [name for name in schemas.MATCHES.names if name != "key_point_id"]
_POLARITIES = {kind: KIND_POLARITIES[KINDS.index(kind)] for kind in ("praise", "complaint", "request", "fact")}


def group_clauses(
    clauses: pa.Table, controller: Controller, settings: KeyPointSettings, rows: np.ndarray | None = None
) -> KeyPointTables:
    """Every key point has an id of its own. `identifiers.py` replaces those with shared ones.

    `clauses` must have whole sentences, since evidence quotes them. To group only some, pass their sorted `rows`.
    """
    thresholds = Thresholds.from_min_similarity(settings.min_similarity)
    opinions = pl.concat(map(_select_opinions, iter_spans(clauses, rows)))
    centroids, all_matches = _match_opinions(opinions, view_vectors(clauses["vector"]), thresholds)
    group_parts, match_parts = [], []
    for batch in _iter_group_batches(all_matches):
        matches = rank_matches(read_spans(clauses, batch["row"].to_numpy()).hstack(batch.drop("row")), ["group"])
        group_parts.append(describe_groups(matches, clauses, controller))
        match_parts.append(matches.select("group", *_SPAN_COLUMNS))
    # The index distinguishes key points whose best match is the same clause.
    centroid_index = pl.int_range(pl.len()).over("entity_id", "first_match")
    groups = _rank_groups(pl.concat(group_parts).sort("group").with_columns(centroid_index=centroid_index))
    own_ids = [_create_own_id(*key) for key in groups.select("entity_id", "first_match", "centroid_index").iter_rows()]
    groups = groups.with_columns(key_point_id=pl.Series(own_ids, dtype=pl.String))
    key_points = groups.select(schemas.KEY_POINTS.names[:-1]).to_arrow()
    key_points = key_points.append_column("vector", encode_vectors(centroids[groups["group"].to_numpy()]))
    return KeyPointTables(key_points.cast(schemas.KEY_POINTS), _collect_matches(groups, pl.concat(match_parts)))


def describe_groups(matches: pl.DataFrame, clauses: pa.Table, controller: Controller) -> pl.DataFrame:
    """The fields of KEY_POINTS, except the id and the vector, for each `group` of spans of the CLAUSES `clauses`.

    `matches` has `group_polarity` and `similarity`, and is sorted by group, the best first.
    """
    originals = pl.DataFrame(clauses.select([*schemas.REVIEW_KEY, "is_copy"])).filter(~pl.col("is_copy"))
    review_counts = originals.group_by("entity_id").agg(review_count=pl.col("review_id").n_unique())
    return (
        _aggregate_matches(matches)
        .join(assign_aspects(matches, clauses, controller), on="group", how="left")
        .join(review_counts, on="entity_id")
        .with_columns(
            polarity=pl.col("group_polarity").replace_strict(schemas.POLARITY, return_dtype=pl.String),
            origin=pl.lit("quoted"),
        )
    )


def _select_opinions(spans: pl.DataFrame) -> pl.DataFrame:
    """Without their texts, which are read again for one batch of groups at a time."""
    polarity = pl.col("kind").replace_strict(_POLARITIES, default=None, return_dtype=pl.Int8)
    return spans.filter(
        polarity.is_not_null(),
        pl.col("text").str.contains(r"[\pL\pN\pS]"),  # an emoji is an opinion, and punctuation is not
        (polarity == 0) | _is_confident(MIN_MATCH_SENTIMENT),
    ).select("entity_id", "row", polarity=polarity, is_confident=_is_confident(MIN_CLUSTER_SENTIMENT))


def _iter_group_batches(matches: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """At least one part of `matches`, which is sorted by group. No group is in two."""
    groups = matches["group"].to_numpy()
    starts = np.unique([0, *groups.searchsorted(groups[::_MATCHES_PER_BATCH])]).tolist()
    return (matches[start:end] for start, end in itertools.pairwise([*starts, len(matches)]))


def _collect_matches(groups: pl.DataFrame, matches: pl.DataFrame) -> pa.Table:
    """MATCHES, in the order of `groups`. Converting them all at once would hold their texts three times."""
    rows = matches.select("group").with_row_index("row")
    rows = groups.select("group", "key_point_id").join(rows, "group", maintain_order="left_right")
    parts = (matches[part["row"]].with_columns(part["key_point_id"]) for part in rows.iter_slices(_MATCHES_PER_BATCH))
    tables = (part.select(schemas.MATCHES.names).to_arrow().cast(schemas.MATCHES) for part in parts)
    return pa.concat_tables([schemas.MATCHES.empty_table(), *tables])


def _is_confident(min_sentiment: float) -> pl.Expr:
    return (pl.col("sentiment").abs() >= min_sentiment) | pl.col("alert").is_not_null()


def _match_opinions(
    opinions: pl.DataFrame, vectors: np.ndarray, thresholds: Thresholds
) -> tuple[np.ndarray, pl.DataFrame]:
    """The centroids, and the `row`, `group`, `group_polarity` and `similarity` of each match, sorted by group."""
    rows, polarities, is_confident = (opinions[name].to_numpy() for name in ("row", "polarity", "is_confident"))
    offsets = np.concatenate([[0], opinions["entity_id"].rle().struct.field("len").to_numpy().cumsum(dtype=np.int64)])
    centroid_parts = [np.empty((0, VECTOR_WIDTH), np.float32)]
    group_polarities: list[int] = []
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))]
    for start, end in itertools.pairwise(offsets):
        arrays = vectors, rows[start:end], polarities[start:end], is_confident[start:end]
        for polarity, centroids, assignments in _group_entity(*arrays, thresholds):
            parts.append(
                (assignments.opinions + start, assignments.clusters + len(group_polarities), assignments.similarities)
            )
            centroid_parts.append(centroids)
            group_polarities += [polarity] * len(centroids)
    indices, groups, similarities = map(np.concatenate, zip(*parts, strict=True))
    matches = pl.DataFrame({"row": rows[indices]}).with_columns(
        group=groups, group_polarity=np.array(group_polarities, np.int8)[groups], similarity=similarities.round(3)
    )
    return np.concatenate(centroid_parts), matches.sort("group", "row")


def _group_entity(
    vectors: np.ndarray, rows: np.ndarray, polarities: np.ndarray, is_confident: np.ndarray, thresholds: Thresholds
) -> Iterator[tuple[int, np.ndarray, Assignments]]:
    """A fact may support praise or a complaint ("there is a wine hour"). The other facts form neutral key points."""
    is_unmatched = np.ones(len(rows), bool)
    for polarity in (-1, 1, 0):
        candidates = np.flatnonzero(is_unmatched & ((polarities == polarity) | (polarities == 0)))
        is_member = polarities[candidates] == polarity
        if polarity and is_confident[candidates[is_member]].any():
            is_member &= is_confident[candidates]
        centroids = find_centroids(vectors[rows[candidates[is_member]]], thresholds)
        assignments = assign_opinions(vectors[rows[candidates]], centroids, thresholds)
        is_kept = is_member[assignments.opinions] | (assignments.similarities >= thresholds.doubtful)
        minimums = compute_contrast_minimums(vectors[rows[candidates]], centroids, assignments)
        is_kept &= assignments.similarities >= minimums[assignments.clusters]
        opinions = candidates[assignments.opinions[is_kept]]
        is_unmatched[opinions] = False
        yield (
            polarity,
            centroids,
            Assignments(opinions, assignments.clusters[is_kept], assignments.similarities[is_kept]),
        )


def _aggregate_matches(matches: pl.DataFrame) -> pl.DataFrame:
    polarity, alert = pl.col("group_polarity").first(), pl.col("alert")
    return (
        matches.group_by("group", maintain_order=True)
        .agg(
            pl.first("entity_id", "group_polarity", "text", "similarity", "clarity"),
            collect_evidence(),
            first_match=pl.format("{} {} {}", pl.first("review_id"), pl.first("position"), pl.first("start")),
            kind=pl.when(polarity > 0)
            .then(pl.lit("praise"))
            .when(polarity == 0)
            .then(pl.lit("fact"))
            .when((pl.col("kind") == "request").mean() > 0.5)
            .then(pl.lit("request"))
            .otherwise(pl.lit("complaint")),
            alert=pl.when(alert.is_not_null().mean() >= 0.5).then(alert.drop_nulls().mode().sort().first()),
            is_verdict=pl.col("verdict").mean() > 0.5,
            support=pl.col("review_id").n_unique(),
        )
        .with_columns(text=format_as_sentence(pl.col("text")))
    )


def _rank_groups(groups: pl.DataFrame) -> pl.DataFrame:
    ranked = groups.sort(*list_rank_keys(), -pl.col("clarity"), "group")
    rank = pl.int_range(pl.len()).over("entity_id", "aspect", "group_polarity")
    is_notable = (rank < MAX_SINGLE_REVIEW_RANK) & ((pl.col("group_polarity") != 0) | pl.col("aspect").is_not_null())
    return ranked.filter((pl.col("support") > 1) | pl.col("alert").is_not_null() | is_notable)


def _create_own_id(entity_id: str, first_match: str, centroid_index: int) -> str:
    return "k" + hashlib.blake2b(repr((entity_id, first_match, centroid_index)).encode(), digest_size=6).hexdigest()
