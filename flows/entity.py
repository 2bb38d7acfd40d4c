"""Summarize one entity on request, for people who work in Prefect's UI."""

from typing import Annotated, Literal

from prefect import flow
from pydantic import Field

from facetsum.config.environment import limit_thread_spinning
from facetsum.flows.artifacts import show_file_links
from facetsum.flows.parameters import WorkspaceUrl
from facetsum.io.files import translate_storage_errors
from facetsum.tasks.summaries import QUERY_JSON_FILE, QUERY_TEXT_FILE, query_summaries
from facetsum.workspace.store import Workspace


@flow(name="facetsum-summarize", persist_result=False)
def summarize_entity(
    workspace: WorkspaceUrl,
    entity: Annotated[str, Field(description="Its entity_id.")],
    aspects: Annotated[
        list[str] | None, Field(description="One summary of these. None: the general one, and one for each aspect.")
    ] = None,
    sentiment: Annotated[Literal["positive", "negative"] | None, Field(description="Only praise or criticism.")] = None,
    length: Literal["short", "medium", "long"] = "medium",
) -> str:
    """Store one entity's summaries, with their quotes, and link to them. What is current does not change."""
    limit_thread_spinning()
    with translate_storage_errors():
        artifact_id = query_summaries(
            workspace_url=workspace, entity_id=entity, aspects=aspects or [], sentiment=sentiment, length=length
        )
    file_names = [f"{artifact_id}/{name}" for name in (QUERY_TEXT_FILE, QUERY_JSON_FILE)]
    show_file_links(Workspace(workspace), "summary", file_names)
    return artifact_id
