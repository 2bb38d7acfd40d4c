"""The paper's experiments on a trained workspace, as one flow that writes tables."""

import math
from typing import Any

from prefect import flow

from facetsum.aspects.domain import Domain, load_domain
from facetsum.config.settings import Settings
from facetsum.evaluation.experiments.comparison import ComparisonTables, average_over_domains
from facetsum.evaluation.experiments.settings import VARIANTS, Budget
from facetsum.evaluation.labels import load_auto_seeds
from facetsum.evaluation.references import load_references
from facetsum.flows.pipeline import pipeline
from facetsum.flows.session import lock_workspace
from facetsum.tasks.controller import train_controller
from facetsum.tasks.corpus import build_pairs
from facetsum.tasks.experiments import compare_poolings, compare_systems, run_baselines, run_system, write_tables
from facetsum.tasks.summarizer import PairShard, train_summarizer
from facetsum.workspace.inventory import NESTED_WORKSPACE_DIRECTORY
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace


@flow(name="facetsum-experiments", persist_result=False)
def experiments(
    workspace: str,
    references: str,
    outputs: list[str] | None = None,
    auto_seeds: str | None = None,
    domains: dict[str, str] | None = None,
    domain_reviews: list[str] | None = None,
    budget: dict[str, Any] | None = None,
) -> str:
    """Return the id of the artifact with tables.md. What is current in the workspace does not change.

    `references`, and each file of `domains` (aspects -> file), holds entities with their reviews and summaries.
    """
    limits = Budget().override(budget or {})
    with lock_workspace(workspace, "training") as store:  # excludes `clean`, and lets refreshes continue
        trained = Snapshot.read(store)
        trained.require_scores()
        domain, reduced_settings = Domain(trained.require_aspects()), limits.create_reduced_settings(trained.settings)
        load_references(references, domain)

        output_ids = _run_own_systems(trained, trained.state.summarizer, trained.settings, references)
        baselines_id = run_baselines(
            workspace_url=store.url, controller_id=trained.require_controller(), references=references
        )
        output_ids.append(baselines_id)
        output_ids += [_run_variant(trained, name, limits, references, baselines_id) for name in VARIANTS]
        if auto_seeds:
            seed_sets = {"human seeds": domain, "automatic seeds": load_auto_seeds(auto_seeds, like=domain)}
            output_ids += [
                _run_with_seeds(trained, name, seeds, reduced_settings, references) for name, seeds in seed_sets.items()
            ]
        poolings_id = compare_poolings(
            workspace_url=store.url,
            reviews_id=trained.require_reviews(),
            domain=domain,
            settings=reduced_settings,
            references=references,
        )
        systems = compare_systems(
            workspace_url=store.url,
            output_ids=output_ids,
            released_files=outputs or [],
            domain=domain,
            references=references,
        )
        results = {
            "budget": limits.to_flat_dict(),
            "systems": systems,
            "poolings": store.read_metadata(poolings_id),
            "domains": _compare_domains(store, domains, domain_reviews or [], reduced_settings) if domains else None,
        }
        return write_tables(workspace_url=store.url, results=results)


def _run_own_systems(trained: Snapshot, summarizer_id: str | None, settings: Settings, references: str) -> list[str]:
    return [
        run_system(
            workspace_url=trained.workspace.url,
            name=name,
            controller_id=trained.require_controller(),
            background_id=trained.state.background,
            summarizer_id=summarizer_id if method == "abstractive" else None,
            settings=settings.override({"summaries.method": method}),
            references=references,
        )
        for name, method in (("facetsum", "abstractive"), ("facetsum, extractive", "extractive"))
    ]


def _run_variant(trained: Snapshot, name: str, budget: Budget, references: str, baselines_id: str) -> str:
    """Train and run one variant of the published recipe."""
    url, settings, score_ids = (
        trained.workspace.url,
        budget.create_variant_settings(name, trained.settings),
        trained.require_scores(),
    )
    pair_ids = [
        build_pairs(
            workspace_url=url,
            scores_id=scores_id,
            aspect_names=list(trained.require_aspects()),
            pair_count=math.ceil(settings.corpus.pairs / len(score_ids)),
            settings=settings,
        )
        for scores_id in score_ids.values()
    ]
    shards = [PairShard(url, artifact_id) for artifact_id in pair_ids]
    return run_system(
        workspace_url=url,
        name=name,
        controller_id=trained.require_controller(),
        summarizer_id=train_summarizer(workspace_url=url, shards=shards, settings=settings),
        settings=settings,
        references=references,
        baselines_id=baselines_id,
    )


def _run_with_seeds(trained: Snapshot, name: str, domain: Domain, settings: Settings, references: str) -> str:
    """Run the workspace's summarizer with a controller trained on other seed words."""
    url = trained.workspace.url
    return run_system(
        workspace_url=url,
        name=name,
        controller_id=train_controller(
            workspace_url=url, reviews_id=trained.require_reviews(), domain=domain, settings=settings
        ),
        background_id=trained.state.background,
        summarizer_id=trained.state.summarizer,
        settings=trained.settings,
        references=references,
    )


def _compare_domains(
    workspace: Workspace, domains: dict[str, str], reviews: list[str], settings: Settings
) -> ComparisonTables:
    """A nested workspace and a controller for each domain, and one summarizer trained on the pairs of all."""
    snapshots = {}
    for index, (aspects, references) in enumerate(domains.items()):
        nested = Workspace(workspace.get_url(NESTED_WORKSPACE_DIRECTORY, str(index)))
        if not nested.read_state().list_artifacts():
            nested.publish_state(WorkspaceState(is_temporary=True))
        state = pipeline(
            reviews=[references, *reviews],
            workspace=nested.url,
            aspects=aspects,
            settings=settings.to_flat_dict(),
            until="build-corpus",
        )
        snapshots[aspects] = Snapshot(nested, state)
    shards = [
        PairShard(snapshot.workspace.url, artifact_id)
        for snapshot in snapshots.values()
        for artifact_id in snapshot.state.pairs.values()
    ]
    shared_id = train_summarizer(workspace_url=workspace.url, shards=shards, settings=settings)
    rows = []
    for aspects, snapshot in snapshots.items():
        workspace.copy_artifact(shared_id, snapshot.workspace)
        rows.append(
            compare_systems(
                workspace_url=snapshot.workspace.url,
                output_ids=_run_own_systems(snapshot, shared_id, settings, domains[aspects]),
                released_files=[],
                domain=load_domain(aspects),
                references=domains[aspects],
            )
        )
    return average_over_domains(rows)
