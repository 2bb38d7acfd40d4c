import json
import os
import re
import signal
import sqlite3
import textwrap
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import httpx
import pytest
from prefect.events import Event
from websockets.sync.client import connect

from facetsum.deployments.serving import build_deployments
from facetsum.errors import SettingsError
from facetsum.flows.artifacts import BROWSER_VARIABLE, compute_workspace_key
from facetsum.flows.maintenance import CORPUS_CHANGED
from facetsum.workspace.store import Workspace

CRON = "0 0 29 2 *"
OPEN_EVENT_STREAM_SCRIPT = """token => new Promise(resolve => {
    const stream = new WebSocket(`ws://${location.host}/api/events/out`, "prefect");
    stream.onopen = () => stream.send(JSON.stringify({type: "auth", token}));
    stream.onmessage = message => resolve(JSON.parse(message.data).type);
    stream.onclose = () => resolve("closed");
})"""
# The command line, which receives a signal when it calls a method of Prefect's runner with a deployment registered.
SIGNALLED_CLI = textwrap.dedent("""
    import signal, sys
    from facetsum.cli import main
    from prefect.runner import Runner

    method_name, signal_number = sys.argv.pop(1), int(sys.argv.pop(1))
    method = getattr(Runner, method_name)

    async def signal_and_call(runner, *arguments):
        if runner._deployment_registry.get_deployment_ids():
            signal.raise_signal(signal_number)
        return await method(runner, *arguments)

    setattr(Runner, method_name, signal_and_call)
    main()
""")


def test_every_parameter_that_needs_it_is_described_in_the_form():
    served = build_deployments("/work")
    assert {"run", "refresh", "train", "evaluate", "summarize", "opinions"} <= {d.name for d in served}
    for deployment in served:
        assert deployment.description and deployment.entrypoint.startswith("facetsum.flows.")
        for field in deployment._parameter_openapi_schema.properties.values():
            assert field.get("description") or field.get("enum")


def test_an_invalid_schedule_is_refused():
    with pytest.raises(SettingsError, match="not a cron schedule"):
        build_deployments("/work", "nightly")


@pytest.fixture
def start_service(spawn_process, wait_until, prefect_home):
    """Starts `facetsum serve`, after which the server must have `automation_count` triggers, two for each workspace."""

    def start(workspace, automation_count=2, auth_string=None, api_url=None):
        options = ["-w", workspace, "--port", 0, "--browser-port", 0, "--cron", CRON]
        environment = {"PREFECT_API_URL": api_url, "PREFECT_API_AUTH_STRING": auth_string}
        environment["HF_HUB_OFFLINE"] = "1"  # or a `train` run requests the release fixture's base model from the hub
        process = spawn_process("-m", "facetsum", "serve", *options, **environment, PREFECT_HOME=str(prefect_home))
        wait_until(lambda: "Ctrl-C stops" in process.output() or process.poll() is not None)
        assert process.poll() is None, process.output()
        process.ui_url = re.search(r"Prefect's UI: (\S+)", process.output())[1]
        process.browser_url = re.search(r"reports: (\S+)", process.output())[1]
        process.api_url = f"{process.ui_url}/api"
        credentials = auth_string and tuple(auth_string.split(":"))
        process.api = api = httpx.Client(base_url=process.api_url, auth=credentials, timeout=60)
        assert api.post("/deployments/count").json() == 4 * automation_count
        assert api.post("/automations/count").json() == automation_count
        return process

    return start


def stop_service(process):
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == 0
    assert not process.list_survivors() and "Traceback" not in process.output()


def list_runs(api, deployment_id):
    return api.post("/flow_runs/filter", json={"deployments": {"id": {"any_": [deployment_id]}}}).json()


def emit_corpus_changed(service, workspace, auth_string=None):
    """Through the WebSocket that runs use."""
    resource_id = f"facetsum.workspace.{compute_workspace_key(Workspace(workspace))}"
    event = Event(
        event=CORPUS_CHANGED, resource={"prefect.resource.id": resource_id, "prefect.resource.name": workspace}
    )
    with connect(f"{service.api_url.replace('http', 'ws')}/events/in", subprotocols=["prefect"]) as stream:
        stream.send(json.dumps({"type": "auth", "token": auth_string}))
        stream.recv(60)
        stream.send(event.model_dump_json())


def assert_ui_works(browser, service, auth_string=None):
    with browser.new_page() as page:
        page.set_default_timeout(90_000)
        page.goto(service.ui_url)
        if auth_string:
            page.locator("input[type=password]").fill(auth_string)
            page.keyboard.press("Enter")
        page.wait_for_url("**/dashboard*")
        page.goto(f"{service.ui_url}/v2/deployments")
        page.get_by_role("link", name="train-opinions", exact=True).wait_for()
        assert page.evaluate(OPEN_EVENT_STREAM_SCRIPT, auth_string) == "auth_success"


@pytest.mark.slow
def test_serve_with_a_password_runs_deployments_and_triggers_and_leaves_no_process(
    extract_release_fixture, start_service, wait_until, assert_refuses_foreign_clients, browser, prefect_home
):
    workspace = str(extract_release_fixture() / "workspace")
    service = start_service(workspace, auth_string="admin:right")
    api = service.api
    assert_refuses_foreign_clients(service.api_url, "admin:right")
    assert_ui_works(browser, service, "admin:right")
    assert api.get("/deployments/name/facetsum-refresh/refresh").json()["schedules"][0]["schedule"]["cron"] == CRON

    another_browser = {"value": "http://127.0.0.1:9"}  # the service's own runs must not link to it
    api.patch(f"/variables/name/{BROWSER_VARIABLE}", json=another_browser).raise_for_status()
    deployment_id = api.get("/deployments/name/facetsum-summarize/summarize").json()["id"]
    for entity in ("Junction Park Motor Lodge", "Nowhere"):
        with closing(sqlite3.connect(prefect_home / "prefect.db", timeout=60)) as writer, ThreadPoolExecutor() as pool:
            writer.execute("BEGIN IMMEDIATE")  # another writer is active when the request arrives
            body = {"parameters": {"entity": entity}}
            response = pool.submit(api.post, f"/deployments/{deployment_id}/create_flow_run", json=body)
            wait([response], timeout=1)
            writer.rollback()
        assert response.result().status_code == 201

    def get_final_states():
        runs = list_runs(api, deployment_id)
        return all(run["end_time"] for run in runs) and {run["state_type"]: run["state"]["message"] for run in runs}

    states = wait_until(get_final_states)
    assert states.keys() == {"COMPLETED", "FAILED"} and 'Unknown entity "Nowhere"' in states["FAILED"]
    wait_until(lambda: api.post("/task_runs/count").json() == 2)  # task runs are recorded from the runs' events
    (summary,) = api.post("/artifacts/filter", json={"artifacts": {"type": {"any_": ["markdown"]}}}).json()
    link = re.search(r"\]\((.*?)\)", summary["data"])[1]
    assert re.match(r"Junction Park Motor Lodge .*\n  rooms: \d+ reviews", api.get(link).text, re.DOTALL)
    assert httpx.get(link, timeout=60).status_code == 401

    train_id = api.get("/deployments/name/facetsum-train/train").json()["id"]
    emit_corpus_changed(service, workspace, "admin:right")
    (run,) = wait_until(lambda: list_runs(api, train_id))
    assert run["created_by"]["type"] == "AUTOMATION" and run["parameters"] == {"workspace": workspace}
    wait_until(lambda: list_runs(api, train_id)[0]["end_time"])
    # A run's process outlives its final state, and prints a traceback if SIGINT interrupts its exit handlers.
    wait_until(lambda: [process.pid for process in service.list_survivors()] == [service.pid])
    stop_service(service)


@pytest.mark.slow
def test_two_workspaces_are_served_and_stopped_independently(
    start_service, wait_until, assert_refuses_foreign_clients, browser, tmp_path
):
    first_workspace, second_workspace = str(tmp_path / "first"), str(tmp_path / "second")
    first = start_service(first_workspace)
    api = first.api
    assert_refuses_foreign_clients(first.api_url, None)
    assert_ui_works(browser, first)
    first_automation_ids = {automation["id"] for automation in api.post("/automations/filter").json()}

    def list_deployments(workspace):
        deployments = api.post("/deployments/filter").json()
        return {entry["name"]: entry for entry in deployments if entry["parameters"] == {"workspace": workspace}}

    second = start_service(second_workspace, automation_count=4, api_url=first.api_url)
    suffix = f"-second-{compute_workspace_key(Workspace(second_workspace))}"
    first_deployments, second_deployments = list_deployments(first_workspace), list_deployments(second_workspace)
    assert len(first_deployments) == 8 and second_deployments.keys() == {name + suffix for name in first_deployments}
    assert first_deployments["refresh"]["schedules"] and second_deployments[f"refresh{suffix}"]["schedules"]
    assert first_automation_ids < {automation["id"] for automation in api.post("/automations/filter").json()}
    assert api.get(f"/variables/name/{BROWSER_VARIABLE}").json()["value"] == first.browser_url

    stop_service(second)
    assert all(entry["paused"] for entry in list_deployments(second_workspace).values())
    assert not any(entry["paused"] for entry in list_deployments(first_workspace).values())

    emit_corpus_changed(first, second_workspace)
    (run,) = wait_until(lambda: list_runs(api, second_deployments[f"train{suffix}"]["id"]))
    api.delete(f"/flow_runs/{run['id']}").raise_for_status()

    start_service(second_workspace, automation_count=4, api_url=first.api_url)
    wait_until(lambda: not any(entry["paused"] for entry in list_deployments(second_workspace).values()), 60)
    assert list_deployments(second_workspace).keys() == second_deployments.keys()
    assert not list_runs(api, first_deployments["train"]["id"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method_name", "signal_number"),
    [("aadd_deployment", signal.SIGINT), ("__aenter__", signal.SIGINT), ("__aenter__", signal.SIGTERM)],
)
def test_a_signal_before_the_runner_starts_pauses_the_deployments(
    method_name, signal_number, prefect_api, spawn_process, tmp_path
):
    options = ["-w", tmp_path, "--browser-port", 0, "--cron", CRON]
    process = spawn_process("-c", SIGNALLED_CLI, method_name, signal_number.value, "serve", *options)
    exit_code = process.wait(240)
    deployments = prefect_api.post("/deployments/filter").json()
    assert deployments and all(deployment["paused"] for deployment in deployments)
    assert exit_code == 0 and "Ctrl-C stops" not in process.output() and "Traceback" not in process.output()


@pytest.mark.slow
def test_ctrl_c_ends_the_browser(prefect_api, spawn_process, wait_until):
    process = spawn_process("-m", "facetsum", "browse", "--browser-port", 0)
    address = wait_until(lambda: re.search(r"reports: (\S+)", process.output()) or process.poll())[1]
    assert httpx.get(address, timeout=60).status_code < 500
    process.send_signal(signal.SIGINT)
    process.wait(60)
    prefect_api.delete(f"/variables/name/{BROWSER_VARIABLE}").raise_for_status()
    assert not process.list_survivors() and "Traceback" not in process.output()
