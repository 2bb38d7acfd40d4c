"""The stages that train a model, and the rules for when a run keeps the current one instead."""

import enum
import logging
from dataclasses import dataclass

from facetsum.corpus.pair_counts import count_available_pairs
from facetsum.errors import SettingsError, WorkspaceError
from facetsum.flows.artifacts import show_markdown
from facetsum.flows.ingestion import get_or_discover_aspects, read_chosen_aspects
from facetsum.flows.run_context import RunContext
from facetsum.io.markdown import format_markdown_table
from facetsum.summarizer.config_file import CONFIG_FILENAME, decode_config
from facetsum.tasks import controller as controller_tasks
from facetsum.tasks import summarizer as summarizer_tasks
from facetsum.tasks.summarizer import PairShard
from facetsum.workspace.metadata import ComparisonMetadata, ControllerMetadata
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.state import SettingValues
from facetsum.workspace.store import Workspace

log = logging.getLogger("facetsum")


class TrainingPolicy(enum.Enum):
    """When a run replaces a current model. A missing model is always trained."""

    ON_ANY_CHANGE = enum.auto()  # of its fingerprint, which covers the reviews
    ON_SETTINGS_CHANGE = enum.auto()
    NEVER = enum.auto()  # and a run that changes its settings fails


@dataclass(frozen=True)
class ModelStatus:
    """How a run's configuration differs from the one that a current model was built with."""

    artifact_id: str | None
    training_command: str
    changes: list[str]
    new_changes: list[str]  # those of `changes` that no earlier run has published

    def log_pending_changes(self) -> None:
        if self.artifact_id and self.changes:
            message = "Keeping %s. The change of %s takes effect with `facetsum %s`."
            log.warning(message, self.artifact_id, self.changes[0], self.training_command)

    def should_keep(self, workspace: Workspace, policy: TrainingPolicy) -> bool:
        """Under NEVER, raises WorkspaceError if the model is damaged or the run's own changes need another."""
        if self.artifact_id is None or policy == TrainingPolicy.ON_ANY_CHANGE:
            return False
        if policy == TrainingPolicy.ON_SETTINGS_CHANGE:
            return not self.changes and workspace.is_intact(self.artifact_id)
        if self.new_changes:
            raise WorkspaceError(
                f"A change of {self.new_changes[0]} needs a new model, and this command keeps {self.artifact_id}. "
                f"Make the change with `facetsum {self.training_command}`."
            )
        workspace.verify_artifact(self.artifact_id)
        self.log_pending_changes()
        return True


def train_controller(run: RunContext, policy: TrainingPolicy) -> None:
    state = run.state
    if inspect_controller(run).should_keep(run.workspace, policy):
        if state.discovery_is_stale and state.aspects == state.discovered_aspects:
            log.warning("The aspects were discovered for other entities. `facetsum train-controller` replaces them.")
        return
    domain = get_or_discover_aspects(run)
    state.controller = controller_id = controller_tasks.train_controller(
        workspace_url=run.url, reviews_id=run.snapshot.require_reviews(), domain=domain, settings=run.settings
    )
    state.aspects, state.controller_settings = domain.seeds, state.settings
    for name in ControllerMetadata.read(run.workspace, controller_id).unseen:
        log.info('No review has a seed word of "%s": it is matched by meaning alone.', name)


def train_summarizer(run: RunContext, policy: TrainingPolicy) -> None:
    """Train the summarizer or import it, as the `summaries` settings say. With none, the shipped writer is used."""
    state, settings, status = run.state, run.settings.summaries, inspect_summarizer(run)
    if settings.method == "extractive" or status.should_keep(run.workspace, policy):
        return
    if (
        policy != TrainingPolicy.ON_ANY_CHANGE
        and not state.summarizer
        and state.summarizer_settings
        and not status.changes
    ):
        return  # a model with these settings was already trained and rejected
    if settings.model:
        summarizer_id = summarizer_tasks.import_summarizer(workspace_url=run.url, source_url=settings.model)
    elif not (summarizer_id := train_on_pairs(run)):
        return
    elif run.settings.fine_tunes_shipped_writer and validate_candidate(run, summarizer_id, None) is False:
        summarizer_id = None
    if summarizer_id != state.summarizer:
        state.candidate = None  # it was trained to compete with the replaced summarizer
    state.summarizer, state.summarizer_settings, state.changed_review_count = summarizer_id, state.settings, 0


def warn_of_obsolete_summarizer(run: RunContext) -> None:
    summarizer_id = run.snapshot.active_summarizer
    if summarizer_id is None:
        return
    with run.workspace.open_file(f"{summarizer_id}/{CONFIG_FILENAME}") as file:
        config = decode_config(file.read(), run.url)
    if config.get("is_obsolete"):
        log.warning(
            "The summarizer %s was trained by release 0.4.0 or earlier on another kind of input, "
            "so the shipped writer is used instead.",
            run.settings.summaries.model or summarizer_id,
        )


def train_on_pairs(run: RunContext) -> str | None:
    """The id of a summarizer trained on the run's pairs and on those of `pairs_from`. None if they are too few."""
    settings = run.settings
    pair_count = sum(count_available_pairs(source) or 0 for source in _list_pair_sources(run))
    if pair_count < settings.summaries.least_pairs:
        log.log(
            logging.INFO if settings.fine_tunes_shipped_writer else logging.WARNING,
            "The reviews can yield %d pairs, too few to train T5 (summaries.least_pairs is %d), so %s.",
            pair_count,
            settings.summaries.least_pairs,
            "the current summarizer stays" if run.state.summarizer else "the shipped writer is used",
        )
        return None
    return summarizer_tasks.train_summarizer(workspace_url=run.url, shards=list_pair_shards(run), settings=settings)


def may_have_enough_pairs(run: RunContext) -> bool:
    """False if `train_on_pairs` is known to train nothing."""
    pair_count = count_available_pairs(run.snapshot)
    return bool(run.settings.pairs_from) or pair_count is None or pair_count >= run.settings.summaries.least_pairs


def list_pair_shards(run: RunContext) -> list[PairShard]:
    """The run's pairs and those of `pairs_from`."""
    return [
        PairShard(source.workspace.url, artifact_id)
        for source in _list_pair_sources(run)
        for artifact_id in source.state.pairs.values()
    ]


def _list_pair_sources(run: RunContext) -> list[Snapshot]:
    """The run's workspace and those of `pairs_from`. Raises an error if the pairs of one are missing or unusable."""
    target = run.settings.corpus.target
    others = list(map(Snapshot.read, filter(None, map(str.strip, run.settings.pairs_from.split(",")))))
    for source in others:
        source.require_pairs()
    for source in (sources := [run.snapshot, *others]):
        workspace, pair_ids = source.workspace, source.state.pairs.values()
        if source.settings.corpus.target != target:
            raise SettingsError(f"The pairs of {workspace.url} have another corpus.target.")
        if target == "statement" and not all("key_points" in workspace.read_manifest(name).inputs for name in pair_ids):
            raise WorkspaceError(
                f"The pairs of {workspace.url} are from an earlier release. "
                "Run `facetsum refresh` and then `facetsum build-corpus` on it."
            )
    return sources


def validate_candidate(run: RunContext, candidate_id: str, current_id: str | None) -> bool | None:
    """Whether the candidate validates better on enough pairs, or None if there are no validation pairs.

    A `current_id` of None is the shipped writer.
    """
    summarizer_ids = {"current": current_id, "candidate": candidate_id}
    writes_key_points = run.settings.corpus.target == "statement"
    comparison_id = summarizer_tasks.compare_summarizers(
        workspace_url=run.url,
        shards=list_pair_shards(run),
        key_points_id=next(iter(run.state.key_points.values()), None) if writes_key_points else None,
        summarizer_ids=summarizer_ids,
        settings=run.settings,
    )
    comparison = ComparisonMetadata.read(run.workspace, comparison_id)
    if not (losses := comparison.losses):
        return None
    if comparison.pairs < (min_pair_count := run.settings.summaries.least_validation_pairs):
        message = "The candidate is not used: %d pairs are held out, and summaries.least_validation_pairs is %d."
        log.warning(message, comparison.pairs, min_pair_count)
        return False
    is_better, accepted = comparison.is_better("candidate", "current"), comparison.accepted
    message = (
        f"Loss on {comparison.pairs:,} held-out pairs: {losses['candidate']:.4f} for the candidate, "
        f"{losses['current']:.4f} for the {'current summarizer' if current_id else 'shipped writer'}, "
        f"which {'is replaced' if is_better else 'stays'}."
    )
    if accepted:
        message += f" Their sentences pass the checks for {accepted['candidate']} and {accepted['current']} key points."
    log.info("%s", message)
    rows = {
        role: {"artifact": summarizer_ids[role] or "the shipped writer", "loss": f"{loss:.4f}"}
        for role, loss in losses.items()
    }
    show_markdown(run.workspace, "validation", f"{message}\n\n{format_markdown_table(rows, '')}")
    return is_better


def inspect_controller(run: RunContext) -> ModelStatus:
    chosen, trained = read_chosen_aspects(run), run.state.aspects or {}
    has_other_aspects = chosen is not None and list(chosen.seeds.items()) != list(trained.items())
    names = list(run.settings.select_invalidating("controller"))
    changes = _compare_settings(run, names, run.state.controller_settings, ["the aspects"] * has_other_aspects)
    return ModelStatus(run.state.controller, "train-controller", *changes)


def inspect_summarizer(run: RunContext) -> ModelStatus:
    names, other_changes = ["summaries.model"], []
    if run.settings.trains_summarizer:
        names += run.settings.select_invalidating("pairs", "summarizer")
        other_changes = ["the controller"] * (run.state.controller != run.previous.controller)
    changes = _compare_settings(run, names, run.state.summarizer_settings, other_changes)
    return ModelStatus(run.state.summarizer, "train-summarizer", *changes)


def _compare_settings(
    run: RunContext, names: list[str], model_settings: SettingValues, other_changes: list[str]
) -> tuple[list[str], list[str]]:
    """The `changes` and `new_changes` of a `ModelStatus`. `other_changes` are not of settings, and count as new."""
    values = run.state.settings
    changes = [name for name in names if model_settings.get(name, values[name]) != values[name]]
    new_changes = [name for name in changes if run.previous.settings.get(name) != values[name]]
    return other_changes + changes, other_changes + new_changes
