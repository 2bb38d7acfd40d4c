"""Answer a request for summaries from a workspace: with stored rows where they exist, or else with its models."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from facetsum.aspects.domain import Domain
from facetsum.config.summaries import METHODS
from facetsum.errors import InputError
from facetsum.ingest.filters import NO_FILTER, ReviewFilter
from facetsum.ingest.options import Columns
from facetsum.key_points.background import read_background
from facetsum.key_points.lookup import iter_clauses, iter_key_points, iter_reviews, resolve_reviews, restrict_rows
from facetsum.key_points.tables import KeyPointTables
from facetsum.summarizer.queries import Query, create_standard_queries
from facetsum.summarizer.usage import log_usage
from facetsum.workspace.snapshot import Snapshot

if TYPE_CHECKING:
    from facetsum.summarizer.summaries import Summarizer


def iter_summary_tables(
    snapshot: Snapshot,
    reviews: Any = None,
    *,
    entities: Sequence[str] = (),
    aspects: Sequence[str] = (),
    about: str | None = None,
    method: str | None = None,
    sentiment: str | None = None,
    length: str = "medium",
    max_words: int | None = None,
    columns: Columns | None = None,
    filters: ReviewFilter = NO_FILTER,
) -> Iterator[pa.Table]:
    """SUMMARIES tables. `Pipeline.summary_tables` describes the parameters."""
    if about is not None and aspects:
        raise InputError("Ask about a topic or for aspects, not both.")
    if about is not None and not any(map(str.isalnum, about)):
        raise InputError('Name the topic with a word or phrase, such as "parking".')
    state, domain = snapshot.state, Domain(snapshot.require_aspects())
    aspect_indices = (0,) if about is not None else tuple(domain.indices(aspects))
    standard_queries = create_standard_queries(len(domain.names))
    queries = [
        Query(query.aspects, sentiment, length, max_words)
        for query in ([Query(aspect_indices)] if aspect_indices else standard_queries)
    ]
    if method not in (None, *METHODS):
        raise InputError(f'The method must be {" or ".join(METHODS)}, not "{method}".')
    is_standard = method in (None, snapshot.settings.summaries.method) and set(queries) <= set(standard_queries)
    if is_standard and state.summaries and reviews is None and about is None and not filters:
        for table in snapshot.iter_summaries(entities):
            yield table[standard_queries.index(queries[0]) :: len(standard_queries)] if aspect_indices else table
        return

    snapshot = snapshot.without_outdated_vectors
    given_reviews = resolve_reviews(snapshot, reviews, entities, columns, filters)
    # These modules import PyTorch, which stored rows do not need.
    from facetsum.controller.scoring import score_table
    from facetsum.summarizer.topics import summarize_topic

    summarizer = load_workspace_summarizer(snapshot, method)
    key_points = (tables.key_points for tables in iter_key_points(snapshot, given_reviews, entities, filters))
    clauses = iter_clauses(snapshot, given_reviews, entities, filters)
    if about is not None:
        for shard in zip(key_points, clauses, strict=True):
            yield summarize_topic(summarizer, about.strip(), queries[0], *shard, snapshot.settings.key_points)
        _log_language_model_usage(summarizer)
        return
    if given_reviews is None:
        sentences = snapshot.iter_shards(snapshot.require_scores().values(), "sentences.parquet", entities)
    else:
        sentences = map(partial(score_table, summarizer.controller), iter_reviews(snapshot, given_reviews, entities))
    sentences = restrict_rows(sentences, snapshot, given_reviews, entities, filters)
    for shard in zip(sentences, key_points, strict=True):
        yield summarizer.summarize(*shard, partial(next, clauses), queries)[0]
    _log_language_model_usage(summarizer)


def iter_written_key_points(
    snapshot: Snapshot, reviews: pa.Table | None, entities: Sequence[str] = (), filters: ReviewFilter = NO_FILTER
) -> Iterator[KeyPointTables]:
    """As `iter_key_points`. The workspace's writer writes the top-ranked ones of those that are not stored."""
    shards = iter_key_points(snapshot, reviews, entities, filters)
    if reviews is None and snapshot.state.key_points:
        return shards
    summarizer = load_workspace_summarizer(snapshot)

    def write_shards() -> Iterator[KeyPointTables]:
        yield from (KeyPointTables(summarizer.write_key_points(shard.key_points), shard.matches) for shard in shards)
        _log_language_model_usage(summarizer)

    return write_shards()


def load_workspace_summarizer(snapshot: Snapshot, method: str | None = None) -> Summarizer:
    """`method` is by default that of the stored summaries."""
    from facetsum.summarizer.loading import attach_language_model, load_summarizer

    settings = snapshot.settings.summaries.override({"method": method} if method else {})
    summarizer = load_summarizer(snapshot.workspace, snapshot.require_controller(), snapshot.state.summarizer, settings)
    summarizer = attach_language_model(summarizer, settings)
    background_id = snapshot.without_outdated_vectors.state.background
    return dataclasses.replace(summarizer, background=read_background(snapshot.workspace, background_id))


def _log_language_model_usage(summarizer: Summarizer) -> None:
    if summarizer.language_model:
        log_usage([summarizer.language_model.get_usage()])
