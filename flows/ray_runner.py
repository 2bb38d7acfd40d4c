"""The task runner for FACETSUM_RUNNER=ray. Importing this module needs the extra "ray"."""

import socket
from collections.abc import Mapping
from typing import Any, Self
from urllib.parse import urlsplit

import ray
from prefect.settings import get_current_settings
from prefect_ray.task_runners import RayTaskRunner

from facetsum.config.endpoint import is_loopback_host
from facetsum.errors import SettingsError


class CheckedRayTaskRunner(RayTaskRunner[Any]):  # type: ignore[misc]  # prefect-ray is untyped
    """Refuses, before the flow's first task, a cluster whose workers cannot reach the Prefect server."""

    def __enter__(self) -> Self:
        super().__enter__()
        try:
            if ray.get_runtime_context().worker.mode != ray.WORKER_MODE:  # each task enters a copy of the runner
                check_api_reachable(get_current_settings().api.url or "", ray.nodes())  # type: ignore[no-untyped-call]
        except BaseException:
            self.__exit__(None, None, None)
            raise
        return self


def check_api_reachable(api_url: str, nodes: list[Mapping[str, Any]]) -> None:
    """Workers are given `api_url` as it is. On another host, a loopback address is that host's own."""
    if not is_loopback_host(urlsplit(api_url).hostname or ""):
        return
    for node in nodes:
        if node["Alive"] and node["Resources"].get("CPU") and not _is_local_node(node):
            raise SettingsError(
                f"The Ray node {node['NodeManagerHostname']} ({node['NodeManagerAddress']}) cannot reach the Prefect "
                f"server at {api_url}, which is a loopback address. Set PREFECT_API_URL to a server that every node "
                "can reach."
            )


def _is_local_node(node: Mapping[str, Any]) -> bool:
    """Only an address of this network namespace can be bound. Every host has loopback, so there the names decide."""
    address = node["NodeManagerAddress"]
    if is_loopback_host(address):
        return bool(node["NodeManagerHostname"] == socket.gethostname())
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True
