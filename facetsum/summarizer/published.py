"""The published recipe at inference: T5 writes a whole summary from ranked sentences and keywords, unchecked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl
import pyarrow as pa

from facetsum.controller.bags import Bags
from facetsum.controller.scorer import Controller
from facetsum.corpus.pairs import rank_inputs
from facetsum.judgement.labels import KIND_POLARITIES
from facetsum.judgement.model import load_clause_model
from facetsum.key_points.statements import StatementMatcher
from facetsum.key_points.tables import split_by_entity
from facetsum.summarizer.mentions import EntityMentions
from facetsum.summarizer.queries import Query
from facetsum.summarizer.statements import Statement
from facetsum.summarizer.writing import Writer
from facetsum.text.sentences import split_sentences
from facetsum.workspace.schemas import POLARITY


def write_published_statements(
    sentences: pa.Table,
    clauses: pa.Table,
    mentions: Sequence[EntityMentions],
    queries: Sequence[Query],
    controller: Controller,
    writer: Writer,
) -> dict[tuple[str, Query], list[Statement]]:
    """The sentences of each (entity_id, query). A query on aspects that no review mentions has no entry."""
    names, clause_ranges = controller.domain.names, split_by_entity(clauses)
    generated: dict[str, list[tuple[Query, str]]] = defaultdict(list)
    for entity_id, query, text in _iter_generated_sentences(sentences, mentions, queries, names, writer):
        generated[entity_id].append((query, text))
    drafts: dict[tuple[str, Query], list[Statement]] = defaultdict(list)
    for entity_id, lines in generated.items():
        texts = [text for _, text in lines]
        scores = controller.score(Bags.from_sentences(texts))
        kinds = load_clause_model().judge(texts, split=False).kinds
        matches = StatementMatcher(texts).count_reviews(clauses[clause_ranges[entity_id]])
        for index, ((query, text), match) in enumerate(zip(lines, matches, strict=True)):
            best = int(scores.sentences[index].argmax())
            aspect = names[best] if scores.sentences[index, best] > 0 else None
            polarity = POLARITY[KIND_POLARITIES[kinds[index]]]
            drafts[entity_id, query].append(Statement(text, aspect, polarity, match["support"], match["evidence"]))
    return drafts


def _iter_generated_sentences(
    sentences: pa.Table, mentions: Sequence[EntityMentions], queries: Sequence[Query], names: list[str], writer: Writer
) -> Iterator[tuple[str, Query, str]]:
    """The entity_id, the query and the text of each sentence that has a word. A query's sentiment filters the input."""
    originals = sentences.filter(~sentences["is_copy"].to_numpy())
    totals = pl.Series(originals["sentiment"]).list.sum().to_numpy()
    for sentiment in dict.fromkeys(query.sentiment for query in queries):
        requests = [
            (query, entity.entity_id, mentioned)
            for entity in mentions
            for query in queries
            if query.sentiment == sentiment
            and (mentioned := [i for i in query.aspects or range(len(names)) if entity.counts[names[i]].reviews])
        ]
        filtered = originals.filter(totals > 0 if sentiment == "positive" else totals < 0) if sentiment else originals
        ranked = rank_inputs(filtered, [request[1:] for request in requests], names, writer.corpus_settings)
        outputs = split_sentences(writer.generate(ranked["input"].to_list()))
        for index, texts in zip(ranked["query"], outputs, strict=True):
            query, entity_id, _ = requests[index]
            yield from ((entity_id, query, text) for text in texts if any(map(str.isalnum, text)))
