"""The stages that apply the run's models. Each submits one task for each shard, and records the artifacts."""

import dataclasses
import itertools
import logging
from contextlib import nullcontext

from facetsum.aspects.domain import Domain
from facetsum.evaluation.formatting import format_results
from facetsum.flows.run_context import RunContext
from facetsum.flows.shards import reserve_gpus, wait_for_shards
from facetsum.flows.training import may_have_enough_pairs, warn_of_obsolete_summarizer
from facetsum.key_points.lookup import should_verify
from facetsum.report.publishing import ENTRY_PAGE
from facetsum.summarizer.stored_answers import iter_new_usages
from facetsum.summarizer.usage import log_usage
from facetsum.tasks.controller import score_shard
from facetsum.tasks.corpus import build_key_point_pairs, build_pairs
from facetsum.tasks.evaluation import evaluate_summaries
from facetsum.tasks.key_points import build_key_points, group_shard, identify_key_points, judge_shard
from facetsum.tasks.opinions import extract_shard
from facetsum.tasks.report import assemble_report, build_pages
from facetsum.tasks.summaries import build_background, summarize_shard
from facetsum.workspace.metadata import KeyPointsMetadata

log = logging.getLogger("facetsum")


def judge_clauses(run: RunContext) -> None:
    with reserve_gpus():
        futures = {
            shard: judge_shard.submit(
                workspace_url=run.url, reviews_id=run.snapshot.require_reviews(), shard=shard, previous_ids=previous_ids
            )
            for shard, previous_ids in run.match_shards(run.previous.clauses).items()
        }
    run.state.clauses = wait_for_shards("judge clauses", futures)


def score_reviews(run: RunContext) -> None:
    judge_clauses(run)
    with reserve_gpus():
        futures = {
            shard: score_shard.submit(
                workspace_url=run.url,
                reviews_id=run.snapshot.require_reviews(),
                shard=shard,
                clauses_id=run.state.clauses[shard],
                controller_id=run.snapshot.require_controller(),
                previous_ids=previous_ids,
            )
            for shard, previous_ids in run.match_shards(run.previous.scores).items()
        }
    run.state.scores = wait_for_shards("score", futures)


def store_key_points(run: RunContext) -> None:
    with reserve_gpus():
        futures = {
            shard: group_shard.submit(
                workspace_url=run.url,
                clauses_id=run.state.clauses[shard],
                controller_id=run.snapshot.require_controller(),
                settings=run.settings,
                previous_ids=previous_ids,
            )
            for shard, previous_ids in run.match_shards(run.previous.groups).items()
        }
    run.state.groups = wait_for_shards("group opinions", futures)
    run.state.key_point_ids = identify_key_points(
        workspace_url=run.url, group_ids=run.state.groups, previous_ids=run.previous.key_point_ids
    )
    verify = bool(run.state.themes and run.state.themes.track) and should_verify(run.snapshot)
    with reserve_gpus() if run.state.themes else nullcontext():  # only the themes need a model
        futures = {
            shard: build_key_points.submit(
                workspace_url=run.url,
                groups_id=groups_id,
                identities_id=run.state.key_point_ids[shard],
                clauses_id=run.state.clauses[shard],
                controller_id=run.snapshot.require_controller(),
                themes=run.state.themes,
                verify=verify,
            )
            for shard, groups_id in run.state.groups.items()
        }
    run.state.key_points = wait_for_shards("store key points", futures)
    _warn_of_unknown_ids(run)
    run.state.background = build_background(
        workspace_url=run.url,
        key_point_ids=list(run.state.key_points.values()),
        controller_id=run.snapshot.require_controller(),
        previous_id=run.previous.background,
    )


def _warn_of_unknown_ids(run: RunContext) -> None:
    """Not an error, since a key point disappears with the reviews that support it."""
    if themes := run.state.themes:
        shards = (KeyPointsMetadata.read(run.workspace, name) for name in run.state.key_points.values())
        known_ids = {key_point_id for shard in shards for key_point_id in shard.referenced_ids} | set(themes.track)
        if unknown_ids := [name for name in themes.list_referenced_ids() if name not in known_ids]:
            log.warning("The themes name ids that no key point has: %s.", ", ".join(unknown_ids))


def build_corpus(run: RunContext, *, even_if_unused: bool = False) -> None:
    """Each shard contributes pairs in proportion to its reviews."""
    run.state.pairs = {}
    if not run.settings.trains_summarizer or not (even_if_unused or may_have_enough_pairs(run)):
        return
    sizes = run.read_reviews_metadata().sizes
    review_offsets = list(itertools.accumulate(sizes.values(), initial=0))
    pair_offsets = [run.settings.corpus.pairs * offset // review_offsets[-1] for offset in review_offsets]
    futures, previous_ids = {}, run.match_shards(run.previous.pairs)
    with reserve_gpus():
        for shard, (start, end) in zip(sizes, itertools.pairwise(pair_offsets), strict=True):
            scores_id, pair_count = run.state.scores[shard], end - start
            if run.settings.corpus.target == "statement":
                futures[shard] = build_key_point_pairs.submit(
                    workspace_url=run.url,
                    scores_id=scores_id,
                    key_points_id=run.state.key_points[shard],
                    pair_count=pair_count,
                    settings=run.settings,
                    previous_ids=previous_ids[shard],
                )
            else:
                futures[shard] = build_pairs.submit(
                    workspace_url=run.url,
                    scores_id=scores_id,
                    aspect_names=list(run.snapshot.require_aspects()),
                    pair_count=pair_count,
                    settings=run.settings,
                )
    run.state.pairs = wait_for_shards("build pairs", futures)


def store_summaries(run: RunContext) -> None:
    if not run.state.key_points or run.snapshot.has_outdated_vectors:  # the last run was by another release
        score_reviews(run)
        store_key_points(run)
    warn_of_obsolete_summarizer(run)
    with reserve_gpus():
        futures = {
            shard: summarize_shard.submit(
                workspace_url=run.url,
                scores_id=run.snapshot.require_scores()[shard],
                clauses_id=run.state.clauses[shard],
                key_points_id=run.state.key_points[shard],
                controller_id=run.snapshot.require_controller(),
                background_id=run.state.background,
                summarizer_id=run.snapshot.active_summarizer,
                settings=run.settings,
                previous_ids=previous_ids,
            )
            for shard, previous_ids in run.match_shards(run.previous.summaries).items()
        }
    run.state.summaries = wait_for_shards("summarize", futures)
    if run.state.summaries != run.previous.summaries:
        run.state.evaluation = None
    if run.settings.summaries.uses_language_model:
        log_usage(iter_new_usages(run.workspace, run.state.summaries.values(), set(run.previous.summaries.values())))


def evaluate_against(run: RunContext, references: str) -> None:
    run.state.evaluation = evaluation_id = evaluate_summaries(
        workspace_url=run.url, state=run.state, references=references
    )
    log.info("%s", format_results(run.workspace.read_metadata(evaluation_id)))


def extract_opinions(run: RunContext) -> None:
    with reserve_gpus():
        futures = {
            shard: extract_shard.submit(
                workspace_url=run.url,
                reviews_id=run.snapshot.require_reviews(),
                shard=shard,
                model_id=run.state.extraction_model or run.snapshot.require_opinion_model(),
                previous_ids=previous_ids,
            )
            for shard, previous_ids in run.match_shards(run.previous.opinions).items()
        }
    run.state.opinions = wait_for_shards("extract opinions", futures)


def publish_preliminary_report(run: RunContext) -> None:
    """Publish the key points and a report without summaries, unless that would replace published summaries."""
    if run.previous.summaries:
        return
    preliminary = dataclasses.replace(run, state=run.state.model_copy(deep=True))
    if run.state.controller != run.previous.controller:
        preliminary.state.summarizer_settings = {}  # a retry would otherwise see no change, and not train
    build_report(preliminary)
    preliminary.publish()
    log.info("Report, without summaries until T5 is trained: %s", run.workspace.get_url(ENTRY_PAGE))


def build_report(run: RunContext) -> None:
    """The report shows opinions, so they are extracted first if the workspace stores them."""
    state, domain = run.state, Domain(run.snapshot.require_aspects())
    if not state.key_points:  # the last run was by a release without them
        store_summaries(run)
    if state.extracts_opinions:
        extract_opinions(run)
    alerts = Domain(state.alerts) if state.alerts else None
    key_point_files, previous_ids = run.snapshot.list_key_point_files(), run.match_shards(run.previous.pages)
    futures = {
        shard: build_pages.submit(
            workspace_url=run.url,
            reviews_id=run.snapshot.require_reviews(),
            shard=shard,
            scores_id=scores_id,
            clauses_id=state.clauses[shard],
            key_point_files=key_point_files[shard],
            summaries_id=state.summaries.get(shard),
            opinions_id=state.opinions.get(shard),
            domain=domain,
            alerts=alerts,
            previous_ids=previous_ids[shard],
        )
        for shard, scores_id in state.scores.items()
    }
    state.pages = wait_for_shards("report", futures)
    state.report = assemble_report(workspace_url=run.url, state=state)
