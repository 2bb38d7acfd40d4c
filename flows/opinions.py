"""The opinion flows: train a model, and extract with it over a workspace's reviews."""

import logging
from typing import Annotated

from prefect import flow
from pydantic import Field

from facetsum.config.opinions import OpinionPreset, create_opinion_settings
from facetsum.flows import stages
from facetsum.flows.parameters import Overrides, WorkspaceUrl
from facetsum.flows.run_context import RunContext
from facetsum.flows.session import lock_workspace
from facetsum.flows.shards import create_task_runner
from facetsum.flows.source_lists import expand_source_list
from facetsum.tasks.opinions import train_opinion_model
from facetsum.workspace.metadata import OpinionModelMetadata
from facetsum.workspace.snapshot import Snapshot

log = logging.getLogger("facetsum")


@flow(name="facetsum-train-opinions", persist_result=False)
def opinion_training(
    labelled: Annotated[
        list[str], Field(description="Files of labelled sentences. With none, the key points are used.")
    ],
    workspace: WorkspaceUrl,
    preset: OpinionPreset = "fast",
    settings: Overrides = None,
) -> str:
    """Train the workspace's opinion model. Stored opinions stay as they are until they are next extracted."""
    with lock_workspace(workspace, "training") as store:
        model_id = train_opinion_model(
            workspace_url=store.url,
            files=expand_source_list(labelled),
            settings=create_opinion_settings(preset, settings),
        )
        with store.acquire_lock("writing", wait=True):
            state = store.read_state()
            previous_id, state.opinion_model, state.extraction_model = state.opinion_model, model_id, None
            store.publish_state(state)
        _log_training(OpinionModelMetadata.read(store, model_id), is_model_labelled=not labelled)
        if previous_id not in (None, model_id):
            log.info("Replaced the opinion model %s with %s.", previous_id, model_id)
    return model_id


@flow(name="facetsum-extract-opinions", task_runner=create_task_runner(), persist_result=False)
def opinion_extraction(
    workspace: WorkspaceUrl,
    model: Annotated[str | None, Field(description="Another workspace, whose opinion model is copied in.")] = None,
) -> dict[str, str]:
    """Store the opinions of the workspace's reviews, and put them in its report. Later runs keep them up to date."""
    with lock_workspace(workspace) as store:
        run, source = RunContext.resume(store), Snapshot.read(model or store)
        run.snapshot.require_reviews()
        model_id = source.require_opinion_model()
        source.workspace.copy_artifact(model_id, store)
        run.state.opinion_model = run.state.opinion_model or model_id  # only training replaces it
        run.state.extraction_model = None if model_id == run.state.opinion_model else model_id
        run.state.extracts_opinions = True
        if run.state.report:
            stages.build_report(run)
        else:
            stages.extract_opinions(run)
        return run.publish().opinions


def _log_training(model: OpinionModelMetadata, is_model_labelled: bool) -> None:
    message = f"Trained {model.task} on {model.sentences:,} {'model-labelled ' if is_model_labelled else ''}sentences."
    if model.validation_f1 is not None:
        message += f" Micro-F1 on {model.validation_sentences:,} held out: {model.validation_f1:.1f}."
    log.info("%s", message)
    if not model.without_opinion and not is_model_labelled:
        log.warning("Every sentence had an opinion, so the model will find one in any text. Add some with none.")
