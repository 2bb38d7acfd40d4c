"""The main flow, from review files to the report."""

import logging
from typing import Annotated, Any

from prefect import flow
from pydantic import Field

from facetsum.aspects.domain import load_domain
from facetsum.config.endpoint import URL_VARIABLE, read_endpoint
from facetsum.config.settings import STAGES, Preset, Stage, create_settings
from facetsum.errors import SettingsError
from facetsum.evaluation.references import load_references
from facetsum.flows import ingestion, stages, training
from facetsum.flows.parameters import Overrides, References, ThemesFile, WorkspaceUrl
from facetsum.flows.run_context import RunContext
from facetsum.flows.session import lock_workspace
from facetsum.flows.shards import create_task_runner
from facetsum.flows.source_lists import expand_source_list
from facetsum.flows.training import TrainingPolicy
from facetsum.ingest.options import Columns
from facetsum.key_points.theme_file import resolve_themes
from facetsum.report.alerts import load_alerts
from facetsum.report.publishing import check_entry_page
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace

# The fields of the state that each stage derives from earlier ones. Models are not listed: no run discards them.
_DERIVED_FIELDS: dict[Stage, set[str]] = {
    "score": {"clauses", "scores"},
    "key-points": {"groups", "key_points"},
    "build-corpus": {"pairs"},
    "summarize": {"summaries"},
    "evaluate": {"evaluation"},
    "report": {"pages", "report"},
}
# No derived field depends on these, except through another field.
_FIELDS_WITHOUT_DEPENDENTS = {
    "sources",
    "columns",
    "themes_file",
    "configured_aspects",
    "controller_settings",
    "summarizer_settings",
    "changed_review_count",
    "pairs",
}

log = logging.getLogger("facetsum")


@flow(name="facetsum", task_runner=create_task_runner(), persist_result=False)
def pipeline(
    reviews: Annotated[
        list[str], Field(description="Files, directories, globs or s3:// URLs. Empty: the workspace's own.")
    ],
    workspace: WorkspaceUrl,
    aspects: Annotated[
        str | dict[str, list[str]] | None,
        Field(description="A built-in domain such as hotels, a TOML file, or seed words. None: they are discovered."),
    ] = None,
    preset: Annotated[Preset | None, Field(description="None keeps the workspace's settings.")] = "fast",
    settings: Overrides = None,
    until: Annotated[Stage, Field(description="The last stage to run.")] = "report",
    columns: Annotated[Columns | None, Field(description="Columns with unusual names, and those to keep.")] = None,
    references: References = None,
    alerts: Annotated[str | None, Field(description="A TOML file with your own list of severe complaints.")] = None,
    keep_models: Annotated[bool, Field(description="Replace no model, except that of the last stage.")] = False,
    themes: ThemesFile = None,
) -> WorkspaceState:
    """From review files to summaries and a report. It trains the models whose reviews or settings have changed."""
    included = STAGES[: STAGES.index(until) + 1]

    def select_policy(stage: Stage) -> TrainingPolicy:
        if keep_models and stage != until:
            return TrainingPolicy.NEVER
        return TrainingPolicy.ON_ANY_CHANGE if reviews or stage == until else TrainingPolicy.ON_SETTINGS_CHANGE

    with lock_workspace(workspace) as store:
        run = _start_run(store, aspects, preset, settings or {}, alerts, themes)
        chosen_aspects = ingestion.read_chosen_aspects(run)
        if references:
            load_references(references, chosen_aspects)  # an invalid file should fail before training
        if "report" in included:
            check_entry_page(store)

        if reviews:
            ingestion.ingest(run, expand_source_list(reviews), columns or Columns(), required_domain=chosen_aspects)
        if "train-controller" in included:
            training.train_controller(run, select_policy("train-controller"))
        if "score" in included:
            stages.score_reviews(run)
        if "key-points" in included:
            stages.store_key_points(run)
        if "build-corpus" in included:
            stages.build_corpus(run, even_if_unused=until == "build-corpus")
        if "report" in included and run.state.pairs and not run.state.summarizer:
            stages.publish_preliminary_report(run)
        if "train-summarizer" in included:
            training.train_summarizer(run, select_policy("train-summarizer"))
        if "summarize" in included:
            stages.store_summaries(run)
        if "evaluate" in included and references:
            stages.evaluate_against(run, references)
        if "report" in included:
            stages.build_report(run)

        _skip_stages(run, STAGES[len(included) :])
        return run.publish()


def _start_run(
    workspace: Workspace,
    aspects: str | dict[str, list[str]] | None,
    preset: Preset | None,
    overrides: dict[str, Any],
    alerts: str | None,
    themes: str | None,
) -> RunContext:
    """With no `preset`, the settings, aspects, alerts and themes that are not given are the published ones."""
    previous = workspace.read_state()
    inherited = previous if preset is None else WorkspaceState()
    settings = create_settings(preset or "fast", inherited.settings | overrides)
    for message in settings.describe_ineffective(overrides):
        log.warning("%s", message)
    if settings.summaries.uses_language_model and not read_endpoint() and "summaries.language_model" in overrides:
        raise SettingsError(f"Setting summaries.language_model needs an endpoint. Set {URL_VARIABLE} to its base URL.")
    state = previous.model_copy(deep=True)
    state.settings = settings.to_flat_dict()
    state.alerts = load_alerts(alerts).seeds if alerts else inherited.alerts
    state.themes, state.themes_file = resolve_themes(themes, inherited)
    state.configured_aspects = load_domain(aspects).seeds if aspects else inherited.configured_aspects
    return RunContext(workspace, previous, state, settings)


def _skip_stages(run: RunContext, skipped: tuple[Stage, ...]) -> None:
    """Keep the models of the `skipped` stages, and their other results only if no input has changed."""
    state = run.state
    if "train-controller" in skipped:
        training.inspect_controller(run).log_pending_changes()
    if "train-summarizer" in skipped and run.settings.summaries.method != "extractive":
        training.inspect_summarizer(run).log_pending_changes()
    if state.model_dump(exclude=_FIELDS_WITHOUT_DEPENDENTS) != run.previous.model_dump(
        exclude=_FIELDS_WITHOUT_DEPENDENTS
    ):
        stale_fields = {name for stage in skipped for name in _DERIVED_FIELDS.get(stage, ())}
        run.state = WorkspaceState.model_validate(state.model_dump(exclude=stale_fields))
