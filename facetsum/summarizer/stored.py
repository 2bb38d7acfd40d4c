"""Write the summaries that a workspace stores for one shard, and its key points in the same words."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.compute as pc
import pyarrow.parquet as pq

from facetsum.key_points.tables import write_entity_table
from facetsum.summarizer.mentions import SENTENCE_COLUMNS
from facetsum.summarizer.output_cache import OUTPUTS_FILE
from facetsum.summarizer.queries import HIGHLIGHT_QUERIES, create_standard_queries
from facetsum.summarizer.stored_answers import ANSWERS_FILE, USAGE_FIELD
from facetsum.summarizer.summaries import Summarizer
from facetsum.workspace import schemas
from facetsum.workspace.incremental import EntityPlan
from facetsum.workspace.snapshot import KEY_POINTS_FILE
from facetsum.workspace.store import Workspace

_ROW_GROUP_SIZE = 1024


class SummaryInputFiles(NamedTuple):
    """The names of one shard's SENTENCES, KEY_POINTS and CLAUSES tables."""

    sentences: str
    key_points: str
    clauses: str


def write_summaries(
    summarizer: Summarizer, workspace: Workspace, files: SummaryInputFiles, plan: EntityPlan, output_directory: Path
) -> dict[str, Any]:
    """Summarize the changed entities of `plan`, and copy the others' rows. Returns the metadata."""
    queries = [*create_standard_queries(len(summarizer.controller.domain.names)), *HIGHLIGHT_QUERIES]
    sentence_columns = None if summarizer.is_published_recipe else [*SENTENCE_COLUMNS, "text"]
    summary_parts, key_point_parts = [], []
    for entities in plan.iter_changed_batches():
        summaries, key_points = summarizer.summarize(
            workspace.read_table(files.sentences, sentence_columns, entities),
            workspace.read_table(files.key_points, entities=entities),
            partial(workspace.read_table, files.clauses, entities=entities),
            queries,
            writes_top_ranked=True,
        )
        summary_parts.append(summaries)
        key_point_parts.append(key_points.cast(schemas.KEY_POINTS))
    key_points = plan.merge_rows(KEY_POINTS_FILE, schemas.KEY_POINTS, key_point_parts)
    write_entity_table(key_points, output_directory / KEY_POINTS_FILE)
    is_standard = pc.field("sentiment").is_null()
    for file_name, row_filter in (("summaries.parquet", is_standard), ("highlights.parquet", ~is_standard)):
        rows = plan.merge_rows(file_name, schemas.SUMMARIES, (part.filter(row_filter) for part in summary_parts))
        pq.write_table(rows, output_directory / file_name, _ROW_GROUP_SIZE)
    if cache := summarizer.output_cache:
        outputs = plan.merge_rows(OUTPUTS_FILE, schemas.ANSWERS, [cache.list_used_outputs()])
        pq.write_table(outputs, output_directory / OUTPUTS_FILE)
    summarized_count = sum(map(len, summary_parts)) // len(queries)
    counts = {"entities": len(rows) // len(HIGHLIGHT_QUERIES), "summarized": summarized_count}
    if not (language_model := summarizer.language_model):
        plan.write_digests(output_directory)
        return counts
    answers = language_model.list_answers()
    pq.write_table(plan.merge_rows(ANSWERS_FILE, schemas.ANSWERS, [answers]), output_directory / ANSWERS_FILE)
    failed_entities = answers.filter(pc.field("answer").is_null())["entity_id"].unique().to_pylist()
    plan.write_digests(output_directory, excluded_entities=failed_entities)
    return counts | {USAGE_FIELD: language_model.get_usage().model_dump()}
