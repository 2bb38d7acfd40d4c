"""Summarize any number of entities from their key points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl
import pyarrow as pa

from facetsum.config.composition import RULES
from facetsum.config.key_points import KeyPointSettings
from facetsum.controller.scorer import Controller
from facetsum.controller.scoring import score_table
from facetsum.judgement.tables import judge_reviews
from facetsum.key_points.grouping import group_clauses
from facetsum.key_points.tables import split_by_entity
from facetsum.summarizer.drafts import Draft, Wording, create_wordings
from facetsum.summarizer.mentions import EntityMentions, count_aspect_mentions
from facetsum.summarizer.output_cache import OutputCache
from facetsum.summarizer.prose import arrange_statements, join_statements, write_paragraph
from facetsum.summarizer.queries import Query
from facetsum.summarizer.selection import Selector
from facetsum.summarizer.spans import select_plain_spans
from facetsum.summarizer.statements import Statement
from facetsum.workspace import schemas

if TYPE_CHECKING:
    from facetsum.summarizer.language_model import LanguageModelWriter
    from facetsum.summarizer.writing import Writer


@dataclass(frozen=True)
class Summarizer:
    """With no `writer`, summaries are extractive. `background` is a BACKGROUND table."""

    controller: Controller
    writer: Writer | None
    minority_share: float
    background: pa.Table = field(default_factory=schemas.BACKGROUND.empty_table)
    language_model: LanguageModelWriter | None = None
    output_cache: OutputCache | None = None

    @property
    def is_published_recipe(self) -> bool:
        return self.writer is not None and self.writer.corpus_settings.target == "review"

    def summarize_reviews(self, reviews: pa.Table, queries: Sequence[Query], settings: KeyPointSettings) -> pa.Table:
        """The SUMMARIES of REVIEWS that are in no workspace."""
        clauses = judge_reviews(reviews)
        key_points = group_clauses(clauses, self.controller, settings).key_points
        return self.summarize(score_table(self.controller, reviews), key_points, lambda: clauses, queries)[0]

    def summarize(
        self,
        sentences: pa.Table,
        key_points: pa.Table,
        read_clauses: Callable[[], pa.Table],
        queries: Sequence[Query],
        writes_top_ranked: bool = False,
    ) -> tuple[pa.Table, pa.Table]:
        """As `compose_summaries`, from the SENTENCES, KEY_POINTS and CLAUSES of the same entities."""
        mentions = count_aspect_mentions(sentences, self.controller.domain.names)
        if not (self.writer and self.is_published_recipe):
            return self.compose_summaries(key_points, mentions, queries, writes_top_ranked)
        from facetsum.summarizer.published import write_published_statements

        drafts = write_published_statements(sentences, read_clauses(), mentions, queries, self.controller, self.writer)
        rows = [
            self._create_row(entity, query, drafts.get((entity.entity_id, query), []))
            for entity in mentions
            for query in queries
        ]
        return pa.Table.from_pylist(rows, schemas.SUMMARIES), key_points

    def compose_summaries(
        self,
        key_points: pa.Table,
        mentions: Sequence[EntityMentions],
        queries: Sequence[Query],
        writes_top_ranked: bool = False,
    ) -> tuple[pa.Table, pa.Table]:
        """SUMMARIES, one for each entity and query in that order, and `key_points` with the used ones written.

        With `writes_top_ranked`, each entity's top-ranked key points are written too. No row is written twice.
        """
        ranges, drafts = split_by_entity(key_points), []
        for entity in mentions:
            rows = ranges.get(entity.entity_id, slice(0, 0))
            selector = Selector(
                key_points[rows], entity.counts, entity.review_count, self.background, self.minority_share
            )
            drafts += [Draft(entity, query, selector, rows.start) for query in queries]
        pending, written_rows = drafts, _list_top_ranked_rows(key_points) if writes_top_ranked else []
        key_points = self.write_key_points(key_points, written_rows)
        wordings: dict[int, Wording] = {}
        for _ in range(RULES.max_selection_rounds):
            new_rows = sorted({row for draft in pending for row in draft.select_rows()} - wordings.keys())
            key_points = self.write_key_points(key_points, sorted(set(new_rows).difference(written_rows)))
            written = key_points.take(pa.array(new_rows, pa.int64()))
            wordings.update(zip(new_rows, create_wordings(written, is_extractive=not self.writer), strict=True))
            pending = [draft for draft in pending if not draft.apply_wordings(wordings)]
            if not pending:
                break
        summaries = [self._create_row(draft.entity, draft.query, draft.statements) for draft in drafts]
        return pa.Table.from_pylist(summaries, schemas.SUMMARIES), key_points

    def write_key_points(self, key_points: pa.Table, rows: Sequence[int] | None = None) -> pa.Table:
        """`key_points` with a plain sentence as the `text` in `rows`: by default, each entity's top-ranked key points.

        It is the language model's, or else a good span of the evidence, or else the writer's sentence, or else
        any plain span. A row keeps its text if that is already written, or if there is none.
        """
        if not self.writer or self.is_published_recipe:
            return key_points
        pending = pl.Series(_list_top_ranked_rows(key_points) if rows is None else rows, dtype=pl.UInt32)
        pending = pending.filter(pl.Series(key_points["origin"]).gather(pending) == "quoted")
        if self.language_model and len(pending):
            answers = pl.Series(
                self.language_model.write_key_points(key_points.take(pending.to_numpy())), dtype=pl.String
            )
            key_points = _replace_texts(key_points, pending, answers, "generated")
            pending = pending.filter(answers.is_null())
        if pending.is_empty():
            return key_points
        spans, is_final = select_plain_spans(key_points.take(pending.to_numpy()))
        rewritten_rows = pending.filter(~is_final)
        sentences = self.writer.write_key_points(key_points.take(rewritten_rows.to_numpy()), self.output_cache)
        key_points = _replace_texts(key_points, pending, spans, "quoted")
        return _replace_texts(key_points, rewritten_rows, pl.Series(sentences, dtype=pl.String), "generated")

    def _create_row(self, entity: EntityMentions, query: Query, statements: list[Statement]) -> dict[str, Any]:
        """`statements` are in order of priority."""
        if query.max_words:
            statements = self._fit_word_limit(entity, query, statements, query.max_words)
        summary, statements = self._format_summary(entity, statements)
        names = list(entity.counts)
        aspects = [names[aspect] for aspect in query.aspects]
        return {
            "entity_id": entity.entity_id,
            "aspects": aspects,
            "sentiment": query.sentiment,
            "summary": summary,
            "method": "abstractive" if self.writer else "extractive",
            "sentences": [statement.to_row(entity.counts) for statement in statements],
            "counts": [{"aspect": name} | vars(entity.counts[name]) for name in aspects or names],
            "review_count": entity.review_count,
        }

    def _format_summary(self, entity: EntityMentions, statements: list[Statement]) -> tuple[str, list[Statement]]:
        """The text, and the statements in its order."""
        if not all(statement.kind for statement in statements):  # the published recipe wrote them as one text
            return join_statements(statements), statements
        sections = arrange_statements(statements, entity.counts, entity.review_count)
        ordered = [statement for section in sections for statement in section.statements]
        return write_paragraph(sections, entity.review_count) if self.writer else join_statements(ordered), ordered

    def _fit_word_limit(
        self, entity: EntityMentions, query: Query, statements: list[Statement], max_words: int
    ) -> list[Statement]:
        kept: list[Statement] = []
        for index, statement in enumerate(statements):
            # Alone, a minority's statement would read as the overall opinion.
            if index and query.sentiment is None and statement.is_minority(entity.counts) and not kept:
                continue
            if len(self._format_summary(entity, [*kept, statement])[0].split()) <= max_words:
                kept.append(statement)
        return kept


def _replace_texts(key_points: pa.Table, rows: pl.Series, texts: pl.Series, origin: str) -> pa.Table:
    """A null in `texts` leaves its row unchanged."""
    rows = rows.filter(texts.is_not_null())
    for name, values in (("text", texts.drop_nulls()), ("origin", origin)):
        column = pl.Series(key_points[name]).scatter(rows, values).to_arrow().cast(pa.string())
        key_points = key_points.set_column(key_points.schema.get_field_index(name), name, column)
    return key_points


def _list_top_ranked_rows(key_points: pa.Table) -> list[int]:
    is_shared = (pl.col("support") > 1) | (pl.col("review_count") <= RULES.max_reviews_for_singletons)
    is_top = pl.int_range(pl.len()).over("entity_id", "kind") < RULES.written_count
    is_severe = pl.col("alert").is_not_null()
    is_top_severe = is_severe & (is_severe.cum_sum().over("entity_id") <= RULES.written_count)
    is_written = (is_top & is_shared & (pl.col("kind") != "fact")) | is_top_severe
    return (
        pl.DataFrame(key_points.drop_columns(["evidence", "vector"]))
        .select(is_written.arg_true())
        .to_series()
        .to_list()
    )
