"""The steps of the experiments. Each set of summaries is an artifact, so an interrupted run resumes."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from facetsum.aspects.domain import Domain
from facetsum.config.settings import Settings
from facetsum.controller.loading import load_controller
from facetsum.evaluation.experiments import comparison, pooling, systems
from facetsum.evaluation.references import SummaryKey, load_outputs, load_references
from facetsum.ingest.pipeline import read_reviews
from facetsum.io.files import compute_file_digest
from facetsum.key_points.background import read_background
from facetsum.summarizer.loading import load_summarizer
from facetsum.tasks.base import stage_task
from facetsum.tasks.controller import draw_sample
from facetsum.workspace.kinds import ALGORITHM_VERSIONS
from facetsum.workspace.store import Workspace

TABLES_FILE = "tables.md"
_FILTERED_INPUTS = "seed-filtered inputs"

type Outputs = Mapping[str, Mapping[SummaryKey, Any]]  # by system


@stage_task
def run_baselines(*, workspace_url: str, controller_id: str, references: str) -> str:
    workspace = Workspace(workspace_url)

    def compute_outputs() -> Outputs:
        controller = load_controller(workspace, controller_id)
        expected = load_references(references, controller.domain)
        outputs, filtered_inputs = systems.generate_baseline_summaries(controller, read_reviews(references), expected)
        return {**outputs, _FILTERED_INPUTS: filtered_inputs}

    inputs = {"controller": controller_id, "references": compute_file_digest(references)}
    return _store_outputs(workspace, inputs, compute_outputs)


@stage_task
def run_system(
    *,
    workspace_url: str,
    name: str,
    controller_id: str,
    summarizer_id: str | None,
    settings: Settings,
    references: str,
    baselines_id: str | None = None,
    background_id: str | None = None,
) -> str:
    workspace = Workspace(workspace_url)

    def compute_outputs() -> Outputs:
        filtered_inputs = _read_outputs(workspace, baselines_id)[_FILTERED_INPUTS] if baselines_id else None
        summarizer = load_summarizer(workspace, controller_id, summarizer_id, settings.summaries)
        summarizer = dataclasses.replace(summarizer, background=read_background(workspace, background_id))
        reviews = read_reviews(references)
        return {name: systems.generate_system_summaries(summarizer, reviews, settings.key_points, filtered_inputs)}

    inputs = {
        "name": name,
        "controller": controller_id,
        "model": summarizer_id,
        "method": settings.summaries.method,
        "background": background_id,
        "versions": [ALGORITHM_VERSIONS[kind] for kind in ("clauses", "groups", "summaries")],
        "settings": settings.select_invalidating("groups", "summaries"),
        "references": compute_file_digest(references),
    }
    return _store_outputs(workspace, inputs, compute_outputs)


@stage_task
def compare_poolings(
    *, workspace_url: str, reviews_id: str, domain: Domain, settings: Settings, references: str
) -> str:
    workspace = Workspace(workspace_url)

    def build(output_directory: Path) -> dict[str, Any]:
        sample, expected = draw_sample(workspace, reviews_id, domain, settings), load_references(references, domain)
        return pooling.compare_poolings(sample, domain, settings.controller, expected, settings.seed)

    inputs = {
        "reviews": reviews_id,
        "aspects": domain.seeds,
        "settings": settings.select_invalidating("controller"),
        "references": compute_file_digest(references),
    }
    return workspace.get_or_build_artifact("poolings", inputs, build)


@stage_task
def compare_systems(
    *, workspace_url: str, output_ids: list[str], released_files: list[str], domain: Domain, references: str
) -> comparison.ComparisonTables:
    outputs: dict[str, dict[SummaryKey, Any]] = {}
    for artifact_id in output_ids:
        outputs |= _read_outputs(Workspace(workspace_url), artifact_id)
    outputs.pop(_FILTERED_INPUTS, None)
    for path in released_files:
        outputs |= {f"{name} (released)": summaries for name, summaries in load_outputs(path, domain).items()}
    return comparison.build_comparison_tables(outputs, load_references(references, domain))


@stage_task
def write_tables(*, workspace_url: str, results: dict[str, Any]) -> str:
    def build(output_directory: Path) -> dict[str, Any]:
        (output_directory / TABLES_FILE).write_text(comparison.format_experiment_results(results), encoding="utf-8")
        (output_directory / "results.json").write_text(json.dumps(results, indent=1))
        return {}

    return Workspace(workspace_url).get_or_build_artifact("experiments", results, build)


def _store_outputs(workspace: Workspace, inputs: dict[str, Any], compute_outputs: Callable[[], Outputs]) -> str:
    def build(output_directory: Path) -> dict[str, Any]:
        rows = {name: [[*key, value] for key, value in values.items()] for name, values in compute_outputs().items()}
        (output_directory / "outputs.json").write_text(json.dumps(rows))
        return {}

    return workspace.get_or_build_artifact("outputs", inputs, build)


def _read_outputs(workspace: Workspace, artifact_id: str) -> dict[str, dict[SummaryKey, Any]]:
    with workspace.open_file(f"{artifact_id}/outputs.json") as file:
        return {
            name: {(entity, aspect): value for entity, aspect, value in rows} for name, rows in json.load(file).items()
        }
