"""Give each workspace deployments of its own, where several share one Prefect server."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import TypedDict

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import VariableCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterName, FlowFilter, FlowFilterName
from prefect.exceptions import ObjectAlreadyExists

from facetsum.errors import SettingsError
from facetsum.flows.artifacts import compute_workspace_key
from facetsum.workspace.store import Workspace

_RESERVATION_VARIABLE = "facetsum-deployment-names"
_RESERVATION_TIMEOUT = timedelta(minutes=2)  # to register the deployments, which then record the owner themselves


class TemplateValues(TypedDict):
    """The values of the placeholders in prefect.yaml."""

    workspace_url: str
    workspace_key: str
    name_suffix: str


def resolve_template_values(workspace: str) -> TemplateValues:
    """The first workspace on the server has no `name_suffix`, and every workspace keeps the suffix that it has."""
    if not workspace:
        raise SettingsError("Set FACETSUM_WORKSPACE to the workspace's full path or s3:// URL.")
    store = Workspace(workspace)
    directory_name = re.sub(r"[^a-z0-9]+", "-", PurePosixPath(store.url).name.lower())[:30].strip("-")
    suffix = "-" + f"{directory_name}-{compute_workspace_key(store)}".lstrip("-")
    with get_client(sync_client=True) as client:
        if _read_default_workspace(client, f"refresh{suffix}") is None:
            owner_url = _read_default_workspace(client, "refresh") or _reserve_plain_names(client, store.url)
            if Workspace(owner_url).url == store.url:
                suffix = ""
    return create_template_values(store, suffix)


def create_template_values(workspace: Workspace, name_suffix: str) -> TemplateValues:
    return TemplateValues(
        workspace_url=workspace.url, workspace_key=compute_workspace_key(workspace), name_suffix=name_suffix
    )


def _read_default_workspace(client: SyncPrefectClient, deployment_name: str) -> str | None:
    deployments = client.read_deployments(
        flow_filter=FlowFilter(name=FlowFilterName(any_=["facetsum-refresh"])),
        deployment_filter=DeploymentFilter(name=DeploymentFilterName(any_=[deployment_name])),
    )
    return deployments[0].parameters.get("workspace") if deployments else None


def _reserve_plain_names(client: SyncPrefectClient, workspace_url: str) -> str:
    """The URL of the workspace that holds the reservation. Variable names are unique, so this is atomic."""
    reservation = client.read_variable_by_name(_RESERVATION_VARIABLE)
    if reservation and reservation.created and datetime.now(UTC) - reservation.created > _RESERVATION_TIMEOUT:
        with suppress(httpx.HTTPStatusError):  # another process has deleted it first
            client.request("DELETE", "/variables/{id}", path_params={"id": reservation.id})
        reservation = None
    if reservation is None:
        with suppress(ObjectAlreadyExists):
            client.create_variable(VariableCreate(name=_RESERVATION_VARIABLE, value=workspace_url))
        reservation = client.read_variable_by_name(_RESERVATION_VARIABLE)
    return str(reservation.value) if reservation else workspace_url
