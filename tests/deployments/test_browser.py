import re
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from facetsum.deployments.browser import create_browser_app
from facetsum.flows.artifacts import compute_workspace_key


@pytest.fixture
def client(tiny_pipeline):
    return TestClient(create_browser_app(None), f"http://127.0.0.1/{compute_workspace_key(tiny_pipeline.workspace)}/")


def test_a_published_workspace_can_be_browsed(tiny_pipeline, client):
    assert tiny_pipeline.workspace.url in client.get("http://127.0.0.1/").text
    assert 'href="report/index.html"' in client.get("").text
    assert "controller.json" in client.get(f"{tiny_pipeline.state.controller}/").text
    name = f"{tiny_pipeline.state.reviews}/rejected.parquet"
    assert client.get(name).content == tiny_pipeline.workspace.read_bytes(name)


def test_nothing_else_is_served_and_nothing_is_written(tiny_pipeline, client):
    for name in (
        "facetsum.json",
        f"{tiny_pipeline.state.reviews}/%2E%2E/%2E%2E/facetsum.json",
        "http://127.0.0.1/0123456789/",
    ):
        assert client.get(name).status_code == 404
    assert client.delete(f"{tiny_pipeline.state.reviews}/rejected.parquet").status_code == 405
    assert client.get("", headers={"host": "foreign.example"}).status_code == 403
    assert client.get("", headers={"origin": "http://foreign.example"}).status_code == 403


def test_prefects_password_is_required(tiny_pipeline):
    client = TestClient(create_browser_app("admin:right"))
    codes = [client.get("/", auth=auth).status_code for auth in (None, ("admin", "wrong"), ("admin", "right"))]
    assert codes == [401, 401, 200]


def test_the_report_has_one_address_and_its_assets_load_from_there(tiny_pipeline, client):
    page = client.get("report/index.html")
    assert page.headers["content-type"].startswith("text/html") and page.text == Path(tiny_pipeline.report).read_text()
    for asset in re.findall(r'src="(.*?)"', page.text):
        assert client.get(f"report/{asset}").headers["content-type"].startswith("text/javascript")
    assert client.get(f"{tiny_pipeline.state.report}/index.html").status_code == 404


def test_samples_are_plain_text(tiny_pipeline, client):
    page = client.get("samples")
    assert page.headers["content-type"].startswith("text/plain")
    assert tiny_pipeline.sql("FROM pairs LIMIT 1")["target"][0].as_py() in page.text
    assert tiny_pipeline.summarize()[0]["sentences"][0]["text"] in page.text
