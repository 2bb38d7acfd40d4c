"""Counts and metrics of a workspace as Markdown. They go to Prefect, so they contain no review text."""

from facetsum.io.markdown import format_markdown_table
from facetsum.workspace.metadata import PairsMetadata, ReviewsMetadata, ScoresMetadata, SummarizerMetadata
from facetsum.workspace.snapshot import Snapshot


def format_corpus_statistics(snapshot: Snapshot) -> str:
    workspace, state = snapshot.workspace, snapshot.state
    reviews = ReviewsMetadata.read(workspace, snapshot.require_reviews())
    counts = {"reviews": reviews.rows_kept, "entities": reviews.entities, "copies": reviews.copies}
    counts |= {f"rejected: {reason}": row_count for reason, row_count in reviews.rejected.items()}
    counts["shards"] = len(reviews.shards)
    if state.scores:
        counts["sentences"] = sum(ScoresMetadata.read(workspace, name).sentences for name in state.scores.values())
    if state.pairs:
        counts["pairs"] = sum(PairsMetadata.read(workspace, name).pairs for name in state.pairs.values())
    counts["reviews changed since training"] = state.changed_review_count
    return format_markdown_table({name: {"count": f"{count:,}"} for name, count in counts.items()}, "corpus")


def format_model_metrics(snapshot: Snapshot) -> str:
    """The training record of each summarizer. Empty if there is none."""
    state, rows = snapshot.state, {}
    roles = {"current": state.summarizer, "candidate": state.candidate, "previous": state.previous_summarizer}
    for role, artifact_id in roles.items():
        if artifact_id and (manifest := snapshot.workspace.find_manifest(artifact_id)):
            record = SummarizerMetadata.model_validate(manifest.metadata)
            loss = record.best and f"{record.best.value:.2f}"
            rows[role] = {"artifact": artifact_id, "pairs": record.pairs, "steps": record.step, "loss": loss}
    return format_markdown_table(rows, "summarizer") if rows else ""
