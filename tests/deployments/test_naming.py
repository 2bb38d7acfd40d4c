"""Several workspaces on one Prefect server."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

import pytest

from facetsum.deployments import serving
from facetsum.deployments.naming import resolve_template_values


def register_refresh(workspace, name_suffix):
    served = serving.build_deployments(workspace, name_suffix=name_suffix)
    return next(deployment for deployment in served if deployment.flow_name == "facetsum-refresh").apply()


def test_of_workspaces_that_start_together_one_gets_the_plain_names(prefect_api):
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(copy_context().run, resolve_template_values, f"/{name}/work") for name in "abcd"]
    suffixes = {future.result()["name_suffix"] for future in futures}
    assert len(suffixes) == 4 and "" in suffixes


def test_a_workspace_keeps_its_names(prefect_api):
    first_id = register_refresh("/first", "")
    suffix = resolve_template_values("/Second Shop")["name_suffix"]
    assert suffix.startswith("-second-shop-") and resolve_template_values("/first/")["name_suffix"] == ""
    register_refresh("/Second Shop", suffix)
    prefect_api.delete(f"/deployments/{first_id}").raise_for_status()
    assert resolve_template_values("/Second Shop")["name_suffix"] == suffix


@pytest.mark.slow
def test_prefect_deploy_leaves_another_workspaces_deployments(prefect_api):
    first_id = register_refresh("/first", "")
    for pool in ("facetsum-cpu", "facetsum-gpu"):
        prefect_api.post("/work_pools/", json={"name": pool, "type": "process"}).raise_for_status()
    command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all", "--prefect-file"]
    prefect_file = Path(serving.__file__).with_name("prefect.yaml")
    subprocess.run([*command, prefect_file], env=os.environ | {"FACETSUM_WORKSPACE": "/second"}, check=True)

    first = prefect_api.get(f"/deployments/{first_id}").json()
    assert first["parameters"] == {"workspace": "/first"} and first["work_pool_name"] is None
    values = resolve_template_values("/second")
    second = prefect_api.get(f"/deployments/name/facetsum-refresh/refresh{values['name_suffix']}").json()
    assert second["parameters"] == {"workspace": "/second"} and len(second["schedules"]) == 1
    matches = [automation["trigger"]["match"] for automation in prefect_api.post("/automations/filter").json()]
    assert matches == [{"prefect.resource.id": f"facetsum.workspace.{values['workspace_key']}"}] * 2
