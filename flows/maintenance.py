"""Keep a trained workspace current: refresh its reviews, train a candidate summarizer, promote it or revert."""

import logging
from typing import Annotated, Any

from prefect import flow
from pydantic import Field

from facetsum.aspects.domain import Domain
from facetsum.config.settings import MAX_REMOVED_SHARE, RETRAIN_SHARE
from facetsum.errors import InputError, SettingsError, WorkspaceError
from facetsum.evaluation.references import load_references
from facetsum.flows import ingestion, stages, training
from facetsum.flows.events import send_events, send_pending_events
from facetsum.flows.parameters import Overrides, References, Share, ThemesFile, WorkspaceUrl
from facetsum.flows.run_context import RunContext
from facetsum.flows.session import lock_workspace
from facetsum.flows.shards import create_task_runner
from facetsum.flows.source_lists import expand_source_list
from facetsum.ingest.options import Columns
from facetsum.key_points.theme_file import resolve_themes
from facetsum.report.publishing import check_entry_page
from facetsum.tasks.analysis import find_new_complaints
from facetsum.workspace.diff import ReviewChanges
from facetsum.workspace.metadata import PairsMetadata
from facetsum.workspace.state import PendingEvent, WorkspaceState

CORPUS_CHANGED, CANDIDATE_TRAINED = "facetsum.corpus.changed", "facetsum.candidate.trained"
COMPLAINTS_RISING, COMPLAINTS_SEVERE = "facetsum.complaints.rising", "facetsum.complaints.severe"
MAX_EVENT_KEY_POINTS = 200  # Prefect limits the size of an event
_TOO_FEW_VALIDATION_PAIRS = (
    "Too few pairs are held out for validation (see corpus.validation_share and summaries.least_validation_pairs) "
    "to compare a candidate with the current summarizer. Raise the first setting, or lower the second."
)

log = logging.getLogger("facetsum")


@flow(name="facetsum-refresh", task_runner=create_task_runner(), persist_result=False)
def refresh(
    workspace: WorkspaceUrl,
    reviews: Annotated[
        list[str] | None, Field(description="All the reviews, old and new. None: the sources of the last run.")
    ] = None,
    retrain_share: Annotated[
        Share, Field(description="Training is triggered once this share of the reviews has changed.")
    ] = RETRAIN_SHARE,
    most_removed: Annotated[
        Share, Field(description="The run fails if more than this share of the reviews would be removed.")
    ] = MAX_REMOVED_SHARE,
    columns: Annotated[Columns | None, Field(description="They override the workspace's. Kept ones are added.")] = None,
    themes: ThemesFile = None,
) -> WorkspaceState:
    """Ingest new, edited and deleted reviews, through to the report. The models are kept."""
    with lock_workspace(workspace) as store:
        run = RunContext.resume(store)
        domain = Domain(run.snapshot.require_aspects())
        if not (sources := expand_source_list(reviews) if reviews else run.state.sources):
            raise InputError(f"{store.url} does not record which files its reviews came from. Pass the reviews.")
        run.state.themes, run.state.themes_file = resolve_themes(themes, run.previous)
        check_entry_page(store)
        for model_id in filter(None, (run.state.controller, run.snapshot.active_summarizer)):
            store.verify_artifact(model_id)

        columns = Columns.from_dict(run.state.columns).override(columns or Columns())
        changes = ingestion.ingest(run, sources, columns, required_domain=domain)
        _check_removed_share(run, changes, most_removed)
        stages.score_reviews(run)
        stages.store_key_points(run)
        stages.build_corpus(run)
        stages.store_summaries(run)
        stages.build_report(run)
        findings = find_new_complaints(workspace_url=run.url, state=run.state, previous_state=run.previous)
        run.state.reported_rises = findings.reported_rises
        _queue_findings(run, COMPLAINTS_RISING, "Rising complaints", findings.rising)
        _queue_findings(run, COMPLAINTS_SEVERE, "New severe complaints", findings.severe)
        run.publish()
        send_pending_events(store)
        _request_training_if_due(run, retrain_share)
        return store.read_state()


@flow(name="facetsum-train", persist_result=False)
def train(workspace: WorkspaceUrl, settings: Overrides = None) -> str | None:
    """Train a candidate summarizer on the current pairs. Evaluation decides whether it replaces the current one."""
    if other := [name for name in settings or {} if not name.startswith("training.")]:
        raise SettingsError(f"A candidate takes only training settings. To change {other[0]}, use `facetsum run`.")
    with lock_workspace(workspace, "training") as store:  # refreshes continue meanwhile
        run = RunContext.resume(store)
        if not run.settings.trains_summarizer:
            raise WorkspaceError(f"{store.url} trains no summarizer: it is extractive, or imports one.")
        if training.may_have_enough_pairs(run):
            run.snapshot.require_pairs()
            if not _can_promote_candidate(run):
                raise WorkspaceError(_TOO_FEW_VALIDATION_PAIRS)
        run.settings = run.settings.override(settings or {})
        if candidate_id := training.train_on_pairs(run):
            with store.acquire_lock("writing", wait=True):
                latest = RunContext.resume(store)
                latest.state.candidate = candidate_id
                remaining_count = latest.state.changed_review_count - run.state.changed_review_count
                latest.state.changed_review_count = max(0, remaining_count)
                latest.state.pending_events.append(PendingEvent(name=CANDIDATE_TRAINED))
                latest.publish()
                send_pending_events(store)
    return candidate_id


@flow(name="facetsum-evaluate", task_runner=create_task_runner(), persist_result=False)
def evaluate(workspace: WorkspaceUrl, references: References = None) -> WorkspaceState:
    """Promote the candidate summarizer if it validates better, and score the summaries against any references."""
    with lock_workspace(workspace) as store:
        run = RunContext.resume(store)
        candidate_id, run.state.candidate = run.state.candidate, None
        if references:
            load_references(references, Domain(run.snapshot.require_aspects()))
        elif not candidate_id:
            log.info("There is no candidate summarizer, and no references were given.")

        if candidate_id and _should_promote(run, candidate_id):
            run.state.summarizer, run.state.summarizer_settings = candidate_id, run.state.settings
        if references or run.state.summarizer != run.previous.summarizer:
            stages.store_summaries(run)
            stages.build_report(run)
        if references:
            stages.evaluate_against(run, references)
        return run.publish()


@flow(name="facetsum-restore", task_runner=create_task_runner(), persist_result=False)
def restore(workspace: WorkspaceUrl) -> WorkspaceState:
    """Revert to the summarizer that the current one replaced, or to the shipped writer. Restoring again undoes that."""
    with lock_workspace(workspace) as store:
        run = RunContext.resume(store)
        current_id, previous_id = run.state.summarizer, run.state.previous_summarizer
        if not previous_id and not (current_id and run.settings.fine_tunes_shipped_writer):
            raise WorkspaceError(f"{store.url} has no earlier summarizer to revert to.")
        run.state.summarizer = previous_id
        stages.store_summaries(run)
        stages.build_report(run)
        return run.publish()


def _check_removed_share(run: RunContext, changes: ReviewChanges | None, max_removed_share: float) -> None:
    if changes is None:
        if max_removed_share < 1:
            raise InputError(
                "The workspace's reviews and scores are missing or damaged, so the sources cannot be checked for lost "
                "reviews, and nothing was changed. If the sources are complete, pass --most-removed 1."
            )
        return
    previous_count = run.read_reviews_metadata().rows_kept - changes.added + changes.removed
    if changes.removed > max_removed_share * previous_count:
        raise InputError(
            f"The sources lack {changes.removed:,} of the workspace's {previous_count:,} reviews, so nothing was "
            "changed. Check for a missing or truncated file. If they were deleted, pass --most-removed 1."
        )
    if run.previous.reviews:
        counts = (f"{count:,}" for count in (changes.added, changes.edited, changes.removed))
        log.info("Reviews: %s added, %s edited, %s removed.", *counts)


def _request_training_if_due(run: RunContext, retrain_share: float) -> None:
    threshold = max(1, retrain_share * run.read_reviews_metadata().rows_kept)
    is_due = run.settings.trains_summarizer and run.state.changed_review_count >= threshold
    # Only training resets `changed_review_count`, so with too few pairs every later refresh would request it.
    if is_due and training.may_have_enough_pairs(run):
        log.info("%s reviews have changed since the summarizer was trained.", f"{run.state.changed_review_count:,}")
        if _can_promote_candidate(run):
            send_events(run.workspace, [PendingEvent(name=CORPUS_CHANGED)])  # not stored: each refresh repeats it
        else:
            log.info("%s", _TOO_FEW_VALIDATION_PAIRS)


def _can_promote_candidate(run: RunContext) -> bool:
    shards = (PairsMetadata.read(run.workspace, artifact_id) for artifact_id in run.state.pairs.values())
    validation_count = sum(shard.pairs - shard.train for shard in shards)
    return run.state.summarizer is None or validation_count >= run.settings.summaries.least_validation_pairs


def _should_promote(run: RunContext, candidate_id: str) -> bool:
    current_id = run.state.summarizer
    if current_id == candidate_id:
        log.info("The candidate is the current summarizer.")
        return False
    if current_id is None and not run.settings.fine_tunes_shipped_writer:
        log.info("The candidate is the first summarizer.")
        return True
    run.snapshot.require_pairs()  # a run during training may have discarded them
    is_better = training.validate_candidate(run, candidate_id, current_id)
    if is_better is None and current_id:
        log.warning("%s", _TOO_FEW_VALIDATION_PAIRS)
    return current_id is None if is_better is None else is_better


def _queue_findings(run: RunContext, event_name: str, description: str, rows: list[dict[str, Any]]) -> None:
    """The event is published with the results, because a later run would find nothing new in them."""
    if rows:
        log.info("%s: %s.", description, f"{len(rows):,}")
        payload = {"count": len(rows), "key_points": rows[:MAX_EVENT_KEY_POINTS]}
        run.state.pending_events.append(PendingEvent(name=event_name, payload=payload))
