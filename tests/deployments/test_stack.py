"""The stack of infra/: the native processes are run, and the Compose files are validated without a Docker engine."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import polars as pl
import pytest
import s3fs
from playwright.sync_api import expect

from facetsum.sample import HOTELS

pytestmark = pytest.mark.slow

INFRA_DIRECTORY = Path(__file__).parents[2] / "infra"
PORT_OFFSET = 3100


@pytest.fixture
def stack(spawn_process, wait_until):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not on PATH")
    with tempfile.TemporaryDirectory() as state_directory:
        Path(state_directory).chmod(0o755)  # under root, PostgreSQL runs as another user
        process = spawn_process(INFRA_DIRECTORY / "native.py", "--state", state_directory, "--port-offset", PORT_OFFSET)
        wait_until(lambda: "Ctrl-C stops" in process.output() or process.poll() is not None, 600)
        assert process.poll() is None, process.output()
        process.state_directory = Path(state_directory)
        process.client_environment = dict(
            re.findall(r"export (\w+)=(.*)", (process.state_directory / "client.env").read_text())
        )
        yield process
        process.list_survivors()
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0 and not process.list_survivors()


def test_from_the_ui_through_a_scheduled_refresh_to_a_new_model(stack, browser, tiny_settings, wait_until):
    environment, sample = stack.client_environment, pl.read_csv(HOTELS, infer_schema=False)
    user, password = environment["PREFECT_API_AUTH_STRING"].split(":")
    ui, api = environment["PREFECT_API_URL"].removesuffix("/api"), httpx.Client(timeout=60, auth=(user, password))
    api.base_url = environment["PREFECT_API_URL"]
    keys = {"key": environment["AWS_ACCESS_KEY_ID"], "secret": environment["AWS_SECRET_ACCESS_KEY"]}
    s3 = s3fs.S3FileSystem(**keys, endpoint_url=environment["AWS_ENDPOINT_URL"], use_listings_cache=False)
    s3.pipe("facetsum/reviews/first.csv", sample.gather_every(2).write_csv().encode())

    def wait_for_completed_run(name):
        def find_finished_run():
            runs = api.post("/flow_runs/filter", json={"deployments": {"name": {"any_": [name]}}}).json()
            return next((run for run in sorted(runs, key=lambda run: run["created"]) if run["end_time"]), None)

        run = wait_until(find_finished_run, 400, 1)
        assert run["state_type"] == "COMPLETED", run["state"]["message"]
        return run

    def read_state():
        return json.loads(s3.cat("facetsum/workspace/facetsum.json"))

    page = browser.new_context(http_credentials={"username": user, "password": password}).new_page()
    page.set_default_timeout(60_000)
    page.goto(ui)
    page.locator("input[type=password]").fill(environment["PREFECT_API_AUTH_STRING"])
    page.keyboard.press("Enter")
    page.wait_for_url("**/dashboard*")
    page.goto(f"{ui}/v2/deployments/deployment/{api.get('/deployments/name/facetsum/run').json()['id']}/run")
    expect(page.get_by_role("textbox", name="workspace")).to_have_value(
        environment["FACETSUM_WORKSPACE"], timeout=90_000
    )
    page.get_by_role("tab", name="JSON").click()
    parameters = {"reviews": ["s3://facetsum/reviews"], "aspects": "hotels", "settings": tiny_settings}
    expect(editor := page.locator(".cm-content")).to_contain_text(environment["FACETSUM_WORKSPACE"])
    editor.click()
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(json.dumps(parameters | {"workspace": environment["FACETSUM_WORKSPACE"]}))
    with page.expect_response("**/create_flow_run", timeout=30_000):
        page.get_by_role("button", name="Submit").click()
    first_run, first_state = wait_for_completed_run("run"), read_state()

    page.goto(f"{ui}/v2/runs/flow-run/{first_run['id']}?tab=Artifacts")
    versions = sorted(api.post("/artifacts/filter").json(), key=lambda artifact: artifact["created"])
    artifacts = {a["key"].split("-")[0]: a for a in versions if a["key"]}  # the latest of each key, as in the UI
    assert artifacts.keys() == {"corpus", "metrics", "samples", "stored", "report"}
    for link in re.findall(r"\]\((.*?)\)", artifacts["stored"]["data"]):
        assert api.get(link).status_code == 200 and httpx.get(link, timeout=60).status_code == 401
    page.goto(f"{ui}/v2/artifacts/artifact/{artifacts['report']['id']}")
    page.goto(page.get_by_role("link", name="Open the report").get_attribute("href"))
    page.get_by_text("The Marigold Terrace").first.click()
    expect(page.get_by_role("heading", name="The Marigold Terrace")).to_be_visible(timeout=90_000)
    page.close()
    assert httpx.get(f"{environment['AWS_ENDPOINT_URL']}/facetsum/workspace/facetsum.json").status_code == 403

    s3.pipe("facetsum/reviews/second.csv", sample.gather_every(2, 1).write_csv().encode())
    refresh = api.get("/deployments/name/facetsum-refresh/refresh").json()
    schedule = f"/deployments/{refresh['id']}/schedules/{refresh['schedules'][0]['id']}"
    api.patch(schedule, json={"schedule": {"cron": "* * * * *"}}).raise_for_status()
    runs = [wait_for_completed_run("refresh")]
    api.patch(schedule, json={"active": False}).raise_for_status()
    runs += [wait_for_completed_run("train"), wait_for_completed_run("evaluate")]
    assert runs[0]["auto_scheduled"] and [run["created_by"]["type"] for run in runs[1:]] == ["AUTOMATION"] * 2
    assert [run["work_pool_name"] for run in runs] == ["facetsum-cpu", "facetsum-gpu", "facetsum-gpu"]
    last_state = read_state()
    assert (
        json.loads(s3.cat(f"facetsum/workspace/{last_state['reviews']}/manifest.json"))["metadata"]["rows_kept"] == 240
    )
    assert (
        last_state["controller"] == first_state["controller"]
        and last_state["changed_review_count"] == 0
        and not last_state.get("candidate")
    )

    records = {kind: api.post(f"/{kind}/filter").json() for kind in ("artifacts", "logs", "flow_runs", "deployments")}
    validation = next(a["data"] for a in records["artifacts"] if (a["key"] or "").startswith("validation"))
    assert ("is replaced" in validation) == (last_state["summarizer"] != first_state["summarizer"])
    assert any(artifact["type"] == "progress" for artifact in records["artifacts"])
    assert any("120 added" in line["message"] for line in records["logs"])
    stored_text = json.dumps(records) + "".join(
        log.read_text() for log in (stack.state_directory / "logs").glob("*worker.log")
    )
    stored_text += "".join(s3.cat(name).decode() for name in s3.glob("facetsum/workspace/**/*.json"))
    assert not [secret for secret in (password, *keys.values()) if secret in stored_text]


def test_compose_binds_to_loopback_and_has_no_default_password(tmp_path):
    if not (compose := shutil.which("docker-compose")):
        pytest.skip("docker-compose is not on PATH")
    infra = shutil.copytree(INFRA_DIRECTORY, tmp_path / "infra", ignore=shutil.ignore_patterns(".*"))
    command = [compose, "-f", infra / "compose.yaml", "-f", infra / "compose.gpu.yaml", "config", "--format", "json"]
    options = {"capture_output": True, "text": True, "env": {"PATH": os.environ["PATH"]}}
    assert "Run infra/passwords.py first" in subprocess.run(command, **options).stderr

    subprocess.run([sys.executable, infra / "passwords.py"], check=True)
    assert (infra / ".env").stat().st_mode & 0o077 == 0
    services = json.loads(subprocess.run(command, **options, check=True).stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert services["gpu-worker"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


def test_the_image_copies_only_what_exists_and_is_not_ignored():
    allowed = re.findall(r"^!(.*)", (INFRA_DIRECTORY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    copied = [
        name
        for line in re.findall(r"^COPY (.*) ", (INFRA_DIRECTORY / "Dockerfile").read_text(), re.MULTILINE)
        for name in line.split()
    ]
    assert sorted(copied) == sorted(allowed) and all((INFRA_DIRECTORY.parent / name).exists() for name in copied)
