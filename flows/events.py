"""Send a workspace's events to Prefect, at least once."""

from collections.abc import Sequence
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.events import Event, Resource
from prefect.events.related import related_resources_from_run_context
from prefect.utilities.asyncutils import run_coro_as_sync

from facetsum.flows.artifacts import compute_workspace_key
from facetsum.workspace.state import PendingEvent
from facetsum.workspace.store import Workspace


def send_pending_events(workspace: Workspace) -> None:
    """Send the events of the published state, and then remove them from it. The caller holds the writing lock."""
    state = workspace.read_state()
    if state.pending_events:
        send_events(workspace, state.pending_events)
        state.pending_events = []
        workspace.publish_state(state)


def send_events(workspace: Workspace, events: Sequence[PendingEvent]) -> None:
    """Raises an error unless the server accepts them. Prefect's `emit_event` only queues an event, and logs errors."""
    # The triggers in prefect.yaml match the resource's id, so each fires only for its own workspace.
    resource_id = f"facetsum.workspace.{compute_workspace_key(workspace)}"
    resource = Resource({"prefect.resource.id": resource_id, "prefect.resource.name": workspace.url})

    async def post_events() -> None:
        async with get_client() as client:
            related = await related_resources_from_run_context(client)
            batch = [
                Event(event=event.name, id=UUID(event.id), payload=event.payload, resource=resource, related=related)
                for event in events
            ]
            await client.request("POST", "/events", json=[event.model_dump(mode="json") for event in batch])

    run_coro_as_sync(post_events())
