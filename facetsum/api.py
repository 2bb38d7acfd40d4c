"""The Python interface to a trained workspace. Nothing here changes it, and models load only when they are needed."""

import itertools
import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa

from facetsum.aspects.domain import Domain
from facetsum.config.opinions import MIN_CONFIDENCE
from facetsum.errors import InputError, WorkspaceError
from facetsum.ingest.filters import NO_FILTER, ReviewFilter
from facetsum.ingest.options import COLUMN_OPTIONS, Columns
from facetsum.key_points import lookup
from facetsum.opinions.triples import LabelledFiles
from facetsum.report.alerts import list_sentence_alerts
from facetsum.report.publishing import ENTRY_PAGE
from facetsum.summarizer.lookup import iter_summary_tables, iter_written_key_points
from facetsum.workspace.entities import resolve_entity_ids
from facetsum.workspace.schemas import POLARITY
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.state import Themes, WorkspaceState
from facetsum.workspace.store import Workspace

_TAG_BATCH_SIZE = 4096
_READER_OPTIONS = COLUMN_OPTIONS | {"sheet": "--sheet", "keep": "--keep-column"}  # by field of `Columns`

type Filters = ReviewFilter | str | Sequence[str] | None  # a string is a condition, such as "rating<=2"

log = logging.getLogger(__name__)


class Pipeline:
    """The state that was current when the workspace was opened."""

    def __init__(self, workspace: str | os.PathLike[str]) -> None:
        self.snapshot = Snapshot.read(workspace)
        self.workspace, self.state, self.settings = self.snapshot.workspace, self.snapshot.state, self.snapshot.settings

    @property
    def domain(self) -> Domain:
        return Domain(self.snapshot.require_aspects())

    @property
    def report(self) -> str:
        """The path or URL of the report's entry page."""
        self.snapshot.require_report()
        return self.workspace.get_url(ENTRY_PAGE)

    def summarize(self, reviews: Any = None, **options: Any) -> list[dict[str, Any]]:
        """The rows of `summary_tables`, as dicts."""
        return [row for table in self.summary_tables(reviews, **options) for row in table.to_pylist()]

    def summary_tables(
        self,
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
        filters: Filters = None,
    ) -> Iterator[pa.Table]:
        """Summaries of the workspace's entities, or of `reviews`: paths, a list, a frame or an Arrow table.

        With no `aspects`, each entity gets a general summary and one for each aspect. With some, it gets one summary
        of just those. `about` names a topic that need not be an aspect.
        """
        entities, filters = self._resolve_scope(reviews, entities, columns, filters)
        return iter_summary_tables(
            self.snapshot,
            reviews,
            entities=entities,
            aspects=_to_string_list(aspects, "aspects"),
            about=about,
            method=method,
            sentiment=sentiment,
            length=length,
            max_words=max_words,
            columns=columns,
            filters=filters,
        )

    def key_points(self, reviews: Any = None, **options: Any) -> list[dict[str, Any]]:
        """The rows of `iter_key_points`, as a list."""
        return list(self.iter_key_points(reviews, **options))

    def iter_key_points(
        self,
        reviews: Any = None,
        *,
        entities: Sequence[str] = (),
        aspects: Sequence[str] = (),
        about: str | None = None,
        sentiment: str | None = None,
        top: int | None = None,
        columns: Columns | None = None,
        filters: Filters = None,
    ) -> Iterator[dict[str, Any]]:
        """Each entity's key points in order of rank. `top` keeps that many of each kind."""
        from facetsum.key_points.selection import select_key_points

        entities, filters = self._resolve_scope(reviews, entities, columns, filters)
        domain = self.domain
        names = [domain.names[index] for index in domain.indices(_to_string_list(aspects, "aspects"))]
        snapshot = self.snapshot if about is None else self.snapshot.without_outdated_vectors
        given_reviews = lookup.resolve_reviews(snapshot, reviews, entities, columns, filters)
        for tables in iter_written_key_points(snapshot, given_reviews, entities, filters):
            yield from select_key_points(tables, names, about, sentiment, top).to_rows()

    def match(self, statements: Sequence[str], reviews: Any = None, **options: Any) -> list[dict[str, Any]]:
        """The rows of `iter_matches`, as a list."""
        return list(self.iter_matches(statements, reviews, **options))

    def iter_matches(
        self,
        statements: Sequence[str],
        reviews: Any = None,
        *,
        entities: Sequence[str] = (),
        columns: Columns | None = None,
        filters: Filters = None,
        verify: bool | None = None,
    ) -> Iterator[dict[str, Any]]:
        """For each entity and statement, the reviews that support it.

        With `verify`, a slower model judges the uncertain matches. None: up to `key_points.max_verified_reviews`.
        """
        from facetsum.key_points.statements import StatementMatcher

        entities, filters = self._resolve_scope(reviews, entities, columns, filters)
        given_reviews = lookup.resolve_reviews(self.snapshot, reviews, entities, columns, filters)
        verify = lookup.should_verify(self.snapshot, given_reviews) if verify is None else verify
        matcher = StatementMatcher(_to_string_list(statements, "statements"), verify)
        for clauses in lookup.iter_clauses(self.snapshot, given_reviews, entities, filters):
            yield from matcher.count_reviews(clauses)

    def changes(
        self,
        reviews: Any = None,
        *,
        since: date | str | None = None,
        entities: Sequence[str] = (),
        columns: Columns | None = None,
        filters: Filters = None,
    ) -> list[dict[str, Any]]:
        """The key points whose share from `since` on differs from that before beyond chance, the strongest first.

        With None, the later period is each entity's latest third of reviews, at most 1,000.
        """
        from facetsum.analysis.lookup import read_changes
        from facetsum.ingest.dates import parse_start_date

        entities, filters = self._resolve_scope(reviews, entities, columns, filters)
        start_date = None if since is None else parse_start_date(since, columns.date_order if columns else None)
        given_reviews = lookup.resolve_reviews(self.snapshot, reviews, entities, columns, filters)
        return read_changes(self.snapshot, given_reviews, entities, start_date, filters).significant.to_dicts()

    def effects(self, reviews: Any = None, **options: Any) -> list[dict[str, Any]]:
        """The rows of `iter_effects`, as a list."""
        return list(self.iter_effects(reviews, **options))

    def iter_effects(
        self,
        reviews: Any = None,
        *,
        entities: Sequence[str] = (),
        top: int | None = None,
        columns: Columns | None = None,
        filters: Filters = None,
    ) -> Iterator[dict[str, Any]]:
        """The rating points associated with each complaint, by total effect. `top` keeps that many of each entity."""
        from facetsum.analysis.frames import select_top
        from facetsum.analysis.lookup import iter_effects

        entities, filters = self._resolve_scope(reviews, entities, columns, filters)
        given_reviews = lookup.resolve_reviews(self.snapshot, reviews, entities, columns, filters)
        for effects in iter_effects(self.snapshot, given_reviews, entities, filters):
            yield from select_top(effects, top, ["entity_id"]).iter_rows(named=True)

    def compare(
        self, first: str, second: str | None = None, *, top: int | None = None, filters: Filters = None
    ) -> list[dict[str, Any]]:
        """What two entities share and where they differ beyond chance. With one, it is compared with all the others.

        `top` keeps that many rows of each `relation`.
        """
        from facetsum.analysis.frames import select_top
        from facetsum.analysis.lookup import read_comparison

        sides = [_to_string(first, "first"), *([] if second is None else [_to_string(second, "second")])]
        entities, filters = self._resolve_scope(None, sides, None, filters)
        rows = read_comparison(self.snapshot, entities[0], None if second is None else entities[1], filters)
        return select_top(rows, top, ["first_entity_id", "relation"]).to_dicts()

    def compare_segments(
        self,
        segment: Filters,
        against: Filters = None,
        *,
        entities: Sequence[str] = (),
        pooled: bool = False,
        top: int | None = None,
        filters: Filters = None,
    ) -> list[dict[str, Any]]:
        """As `compare`, for two sets of each entity's reviews, or with `pooled`, of all entities' together.

        A string is one condition, such as "version=1.2". With no `against`, the second set is all the other reviews.
        """
        from facetsum.analysis.frames import select_top
        from facetsum.analysis.lookup import read_segment_comparison

        entities, filters = self._resolve_scope(None, entities, None, filters)
        first, second = _to_filter(segment, "segment"), _to_filter(against, "against") or None
        if not first:
            raise InputError('The segment has no condition. Give one such as "version=1.2".')
        rows = read_segment_comparison(self.snapshot, entities, (first, second), filters, pooled)
        return select_top(rows, top, ["first_entity_id", "relation"]).to_dicts()

    def tag(self, sentences: Sequence[str]) -> list[dict[str, Any]]:
        """For each sentence: `scores` (above 0: it is about the aspect), `sentiment` (if it is) and `alerts`."""
        from facetsum.controller.clause_scores import score_sentences
        from facetsum.controller.loading import load_controller

        names, controller = self.domain.names, load_controller(self.workspace, self.snapshot.require_controller())
        rows = []
        for batch in itertools.batched(_to_string_list(sentences, "sentences"), _TAG_BATCH_SIZE, strict=False):
            result, clauses = score_sentences(controller, list(batch))
            alerts = list_sentence_alerts(clauses, len(batch), Domain(self.state.alerts) if self.state.alerts else None)
            for text, scores, sentiments, kinds in zip(
                batch, result.sentences.tolist(), result.sentiment.tolist(), alerts, strict=True
            ):
                rounded = {name: float(f"{score:.4g}") for name, score in zip(names, scores, strict=True)}
                polarities = dict(zip(names, (POLARITY[(v > 0) - (v < 0)] for v in sentiments), strict=True))
                rows.append({"text": text, "scores": rounded, "sentiment": polarities, "alerts": kinds})
        return rows

    def opinions(self, texts: Sequence[str], least_confidence: float = MIN_CONFIDENCE) -> list[dict[str, Any]]:
        """For each sentence or review, its `opinions`: target, category, polarity, start, end and confidence."""
        model_id, texts = self.snapshot.require_opinion_model(), _to_string_list(texts, "texts")
        from facetsum.opinions.loading import load_extractor

        opinions = load_extractor(self.workspace, model_id).extract(texts, least_confidence=least_confidence)
        return [{"text": text, "opinions": list(map(asdict, row))} for text, row in zip(texts, opinions, strict=True)]

    def evaluate_opinions(self, labelled: LabelledFiles) -> list[dict[str, Any]]:
        """Score the opinion model on files of labelled sentences: a row for each task and way of counting."""
        from facetsum.opinions.readers import read_labelled_sentences

        model_id, expected = self.snapshot.require_opinion_model(), read_labelled_sentences(labelled)
        from facetsum.opinions.evaluation import evaluate_extractor
        from facetsum.opinions.loading import load_extractor

        return evaluate_extractor(load_extractor(self.workspace, model_id), expected)

    def reviews(self, entities: Sequence[str] = ()) -> Iterator[pa.Table]:
        """The workspace's reviews, or those of some entities, a shard at a time."""
        return self.snapshot.iter_reviews(resolve_entity_ids(self.snapshot, _to_string_list(entities, "entities")))

    def sql(self, query: str) -> pa.Table:
        """Query the workspace's views with DuckDB. `SHOW TABLES` lists them."""
        from facetsum.workspace.views import run_query

        with run_query(self.snapshot, query) as batches:
            return batches.read_all()

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        entities: Sequence[str] = (),
        since: date | str | None = None,
        filters: Filters = None,
    ) -> list[Path] | list[str]:
        """Write summaries, counts, key points, matches, changes and effects as .csv, .xlsx or .parquet.

        Returns the files. `since` is that of `changes`.
        """
        from facetsum.ingest.dates import parse_start_date
        from facetsum.report.destinations import export_workspace

        entities, filters = self._resolve_scope(None, entities, None, filters)
        start_date = None if since is None else parse_start_date(since, None)
        return export_workspace(self.snapshot, path, entities, start_date, filters)

    def save(self, target: str | os.PathLike[str]) -> None:
        """Copy the models and settings to a new directory or S3 prefix that `load` opens.

        The copy has no reviews, and its controller stores no word that only one or two reviews contain.
        """
        from facetsum.controller.saving import copy_controller

        state, target_workspace = self.state, Workspace(target)
        if not state.opinion_model:
            self.snapshot.require_controller()
        if target_workspace.read_state() != WorkspaceState():
            raise WorkspaceError(f"{target} is already a workspace. Save to a new directory.")
        saved_state = WorkspaceState(
            settings=state.settings,
            controller_settings=state.controller_settings,
            summarizer_settings=state.summarizer_settings,
            alerts=state.alerts,
            themes=state.themes and Themes(track=state.themes.track),  # the copy has no ids to rename, merge or hide
            aspects=state.aspects,
            configured_aspects=state.aspects,
            controller=copy_controller(self.snapshot, target_workspace) if state.controller else None,
            background=state.background,
            summarizer=state.summarizer,
            opinion_model=state.opinion_model,
        )
        for artifact_id in filter(None, (state.background, state.summarizer, state.opinion_model)):
            self.workspace.copy_artifact(artifact_id, target_workspace)
        target_workspace.publish_state(saved_state)

    def _resolve_scope(
        self, reviews: Any, entities: Sequence[str], columns: Columns | None, filters: Filters
    ) -> tuple[list[str], ReviewFilter]:
        """Validate the arguments that select reviews. Returns the entity ids and the filter."""
        if not isinstance(columns, Columns | None):
            raise InputError('`columns` must be a facetsum.ingest.options.Columns, such as Columns(text="Body").')
        entity_ids = _to_string_list(entities, "entities")
        if reviews is None:
            entity_ids = resolve_entity_ids(self.snapshot, entity_ids)
            for field, option in _READER_OPTIONS.items():
                if getattr(columns, field, None) not in (None, ()):
                    log.warning("%s has no effect on stored reviews. Pass it to `facetsum refresh`.", option)
        return entity_ids, _to_filter(filters, "filters")


def _to_filter(value: Filters, parameter: str) -> ReviewFilter:
    if value is None or isinstance(value, ReviewFilter):
        return value or NO_FILTER
    if not isinstance(value, str | list | tuple):
        raise InputError(
            f'`{parameter}` must be a facetsum.ingest.filters.ReviewFilter, or conditions such as "rating<=2", '
            f"not a {type(value).__name__}."
        )
    return ReviewFilter(where=value)


def _to_string_list(values: Any, parameter: str) -> list[str]:
    """None, one value, a list or a column as strings. A missing item becomes "", which keeps results aligned."""
    if hasattr(values, "columns"):  # iterating over a frame gives its columns or their names
        raise InputError(f"`{parameter}` must be a list or one column, not a {type(values).__name__}.")
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_pylist()
    elif hasattr(values, "iloc"):  # pandas has several missing values
        values = values.astype(object).where(values.notna(), None)
    elif isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        values = [] if values is None else [values]
    return [_to_string(value, parameter) for value in values]


def _to_string(value: object, parameter: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, os.PathLike | Iterable) and not isinstance(value, str):
        raise InputError(f"Expected a string in `{parameter}`, but got the type {type(value).__name__}.")
    text = str(value)
    if text != (replaced := text.encode(errors="replace").decode()):
        raise InputError(f'The text "{replaced[:40]}" in `{parameter}` is not valid UTF-8.')
    return text
