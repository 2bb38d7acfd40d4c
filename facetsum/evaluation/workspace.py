"""Evaluate a trained pipeline together with other systems' outputs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from facetsum.aspects.domain import Domain
from facetsum.errors import InputError
from facetsum.evaluation.faithfulness import SummarySentences
from facetsum.evaluation.metrics import Metrics, evaluate
from facetsum.evaluation.references import (
    ASPECT_SEPARATOR,
    GENERAL,
    References,
    Summaries,
    SummaryKey,
    contains_reviews,
    load_outputs,
    load_references,
)
from facetsum.ingest.in_memory import Location
from facetsum.ingest.pipeline import read_reviews
from facetsum.summarizer.lookup import iter_summary_tables
from facetsum.workspace.snapshot import Snapshot


def index_summaries(rows: Iterable[Mapping[str, Any]]) -> Summaries:
    """The texts of SUMMARIES rows, by (entity_id, aspect)."""
    return {_get_summary_key(row): row["summary"] for row in rows}


def index_claims(rows: Iterable[Mapping[str, Any]]) -> SummarySentences:
    """As `index_summaries`, for the text of each statement."""
    return {_get_summary_key(row): [sentence["text"] for sentence in row["sentences"]] for row in rows}


def _get_summary_key(row: Mapping[str, Any]) -> SummaryKey:
    return row["entity_id"], ASPECT_SEPARATOR.join(row["aspects"]) or GENERAL


def evaluate_systems(
    references_file: str,
    snapshot: Snapshot | None,
    output_files: Sequence[str] = (),
    review_files: Sequence[str] = (),
    method: str | None = None,
    nli_model: str | None = None,
) -> dict[str, Metrics]:
    """The metrics of the pipeline `snapshot` and of each system in `output_files`.

    The reviews are those of `review_files`, else those in `references_file`, else those of the workspace.
    """
    domain = Domain(snapshot.require_aspects()) if snapshot else None
    references: References = {}
    for (entity_id, aspect), texts in load_references(references_file, domain).items():
        references.setdefault((entity_id, _normalize_aspect(aspect)), []).extend(texts)
    entity_ids = sorted({entity_id for entity_id, _ in references})
    if not review_files and contains_reviews(references_file):
        review_files = [references_file]
    locations = list(map(Location, review_files))
    reviews: pa.Table | None = read_reviews(locations) if locations else None
    if nli_model and reviews is None and not snapshot:
        raise InputError("--supported needs the reviews that were summarized. Give --reviews or --workspace.")
    systems: dict[str, Summaries] = {}
    claims: dict[str, SummarySentences] = {}
    if snapshot:
        single_aspects = {_normalize_aspect(name) for name in snapshot.require_aspects()}
        # The standard summaries are the general one and those of single aspects. Any other is a separate request.
        combinations = {aspect for _, aspect in references if aspect not in (GENERAL, *single_aspects)}
        rows = [
            row
            for aspects in [[], *(aspect.split(ASPECT_SEPARATOR) for aspect in sorted(combinations))]
            for table in iter_summary_tables(
                snapshot, locations or None, entities=entity_ids, aspects=aspects, method=method
            )
            for row in table.to_pylist()
        ]
        systems["facetsum"] = _normalize_keys(index_summaries(rows))
        claims["facetsum"] = _normalize_keys(index_claims(rows))
        if reviews is None:
            reviews = pa.concat_tables(snapshot.iter_reviews(entity_ids))
    for path in output_files:
        for name, summaries in load_outputs(path, domain).items():
            systems[f"{name} ({path})" if name in systems else name] = _normalize_keys(summaries)
    return {
        name: evaluate(summaries, references, reviews, nli_model, claims=claims.get(name))
        for name, summaries in systems.items()
    }


def _normalize_keys[Value](values: Mapping[SummaryKey, Value]) -> dict[SummaryKey, Value]:
    return {(entity_id, _normalize_aspect(aspect)): value for (entity_id, aspect), value in values.items()}


def _normalize_aspect(aspect: str) -> str:
    """Files may differ in the letter case of aspects, and in the order of those of one summary."""
    return ASPECT_SEPARATOR.join(sorted(aspect.casefold().split(ASPECT_SEPARATOR)))
