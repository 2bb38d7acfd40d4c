"""Model loading against a mock Hugging Face hub on the loopback interface."""

import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import huggingface_hub
import pytest
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from facetsum.config import opinions, settings
from facetsum.errors import ModelError
from facetsum.evaluation import NLI_MODEL
from facetsum.evaluation.sources import SIMILARITY_MODEL
from facetsum.modeling.pretrained import load_model, load_pretrained
from facetsum.modeling.revisions import PINNED_REVISIONS, fetch_model_directory, resolve_revision

PINNED_MODEL, UNPINNED_MODEL = "google-t5/t5-small", "example/tiny"
FIRST_COMMIT, SECOND_COMMIT = "1" * 40, "2" * 40


class MockHub(ThreadingHTTPServer):
    """Serves `files` for every repository and commit, and records the path of each request."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), MockHubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = files
        self.main_commit = FIRST_COMMIT
        self.error_statuses = {}  # substring of the request path -> HTTP status
        self.requests = []


class MockHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append(path)
        commit = match[0] if (match := re.search(r"[0-9a-f]{40}", path)) else hub.main_commit
        etags = {name: hashlib.sha1(content).hexdigest() for name, content in hub.files.items()}
        status = next((status for part, status in hub.error_statuses.items() if part in path), 200)
        headers = {"X-Repo-Commit": commit}
        if status != 200:
            body = b""
        elif "/tree/" in path:
            tree = [{"type": "file", "path": name, "size": len(hub.files[name]), "oid": etags[name]} for name in etags]
            body = json.dumps(tree).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in hub.files]
            body = json.dumps({"id": "model", "sha": commit, "siblings": siblings}).encode()
        else:
            name = path.split("/", 5)[5]
            body, headers["ETag"] = hub.files[name], etags[name]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def set_endpoint(monkeypatch, tmp_path):
    """Uses an empty cache. The client reads HF_ENDPOINT on import, so its derived values are patched as well."""
    constants = huggingface_hub.constants
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10)

    def set_url(url):
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", url)

    return set_url


@pytest.fixture
def hub(tiny_t5, set_endpoint):
    files = {path.name: path.read_bytes() for path in tiny_t5.iterdir()}
    with MockHub(files | {"pytorch_model.bin": b"unused", "onnx/config.json": b"unused"}) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        set_endpoint(server.url)
        yield server
        server.shutdown()


def load_model_and_tokenizer(name):
    return load_model(AutoModelForSeq2SeqLM, name), load_pretrained(AutoTokenizer, name)


def list_downloaded_files(hub):
    return {path.split("/", 5)[5] for path in hub.requests if "/resolve/" in path}


def test_every_default_and_preset_model_is_pinned():
    presets = [settings.Settings().override(overrides) for overrides in settings.PRESETS.values()]
    presets += map(opinions.create_opinion_settings, opinions.PRESETS)
    values = {value for preset in presets for value in preset.to_flat_dict().values()}
    names = {value for value in values if isinstance(value, str) and "/" in value}
    assert "google-t5/t5-base" in names
    assert names | {NLI_MODEL, SIMILARITY_MODEL} <= PINNED_REVISIONS.keys()


def test_a_pinned_model_is_downloaded_at_its_commit_in_one_weight_format(hub, tiny_t5):
    assert resolve_revision(PINNED_MODEL) == PINNED_REVISIONS[PINNED_MODEL]
    assert not hub.requests
    load_model_and_tokenizer(PINNED_MODEL)
    assert all(PINNED_REVISIONS[PINNED_MODEL] in path for path in hub.requests)
    assert list_downloaded_files(hub) == {path.name for path in tiny_t5.iterdir()}


@pytest.mark.parametrize("name", [PINNED_MODEL, UNPINNED_MODEL])
def test_a_cached_model_loads_without_a_request(hub, name):
    load_model_and_tokenizer(name)
    hub.requests.clear()
    load_model_and_tokenizer(name)
    assert not hub.requests


def test_a_model_cached_without_a_file_listing_loads_without_a_request(hub, tiny_t5):
    for path in tiny_t5.iterdir():
        huggingface_hub.hf_hub_download(UNPINNED_MODEL, path.name)
    hub.requests.clear()
    load_model_and_tokenizer(UNPINNED_MODEL)
    assert not hub.requests


def test_an_unpinned_model_stays_at_the_commit_that_was_resolved_first(hub):
    assert resolve_revision(UNPINNED_MODEL) == FIRST_COMMIT
    hub.main_commit = SECOND_COMMIT
    assert resolve_revision(UNPINNED_MODEL) == fetch_model_directory(UNPINNED_MODEL).name == FIRST_COMMIT


@pytest.mark.parametrize("has_listing", [True, False])
@pytest.mark.parametrize("missing_file", ["model.safetensors", "tokenizer.json", "tokenizer_config.json"])
def test_a_partly_cached_model_completes_its_download(hub, tiny_t5, missing_file, has_listing):
    if has_listing:
        hub.error_statuses[f"/{missing_file}"] = 403
        with pytest.raises(ModelError, match="403"):
            load_model_and_tokenizer(UNPINNED_MODEL)
        hub.error_statuses.clear()
    else:
        for name in {path.name for path in tiny_t5.iterdir()} - {missing_file}:
            huggingface_hub.hf_hub_download(UNPINNED_MODEL, name)
    hub.requests.clear()
    _, tokenizer = load_model_and_tokenizer(UNPINNED_MODEL)
    assert missing_file in list_downloaded_files(hub)
    assert tokenizer.tokenize("the soup") == ["▁the", "▁soup"]


@pytest.mark.parametrize("name", [PINNED_MODEL, UNPINNED_MODEL])
@pytest.mark.parametrize("status", [403, 404, 503])
def test_a_failed_download_reports_the_http_status(hub, name, status):
    hub.error_statuses["/"] = status
    with pytest.raises(ModelError, match=rf'"{name}" from {hub.url}: .*\b{status} '):
        load_model_and_tokenizer(name)


@pytest.mark.parametrize("name", [PINNED_MODEL, UNPINNED_MODEL])
@pytest.mark.parametrize(("is_listening", "cause"), [(False, "Connection refused"), (True, "timed out")])
def test_an_unreachable_hub_reports_the_network_error(set_endpoint, monkeypatch, name, is_listening, cause):
    monkeypatch.setattr("facetsum.modeling.revisions._METADATA_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_listening:
            server.listen()
        set_endpoint(f"http://127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(ModelError, match=cause):
            load_model_and_tokenizer(name)


def test_the_revision_of_a_directory_depends_only_on_its_files(tiny_t5, tmp_path):
    copy = shutil.copytree(tiny_t5, tmp_path / "copy")
    assert resolve_revision(str(copy)) == resolve_revision(str(tiny_t5))
    weights = bytearray((copy / "model.safetensors").read_bytes())
    weights[-1] ^= 1
    (copy / "model.safetensors").write_bytes(weights)
    assert resolve_revision(str(copy)) != resolve_revision(str(tiny_t5))


def test_a_missing_directory_is_rejected_without_a_request(hub, tmp_path):
    with pytest.raises(ModelError, match="neither a directory nor a valid Hugging Face name"):
        resolve_revision(str(tmp_path / "missing"))
    assert not hub.requests


def test_truncated_weights_raise_a_model_error(tiny_t5, tmp_path):
    copy = shutil.copytree(tiny_t5, tmp_path / "copy")
    (copy / "model.safetensors").write_bytes((tiny_t5 / "model.safetensors").read_bytes()[:-8])
    with pytest.raises(ModelError, match="Cannot load the model"):
        load_model(AutoModelForSeq2SeqLM, str(copy))


def test_resolving_a_revision_imports_neither_torch_nor_transformers(hub):
    script = f"""
import sys
from facetsum.modeling.revisions import resolve_revision
assert resolve_revision({UNPINNED_MODEL!r}) == {FIRST_COMMIT!r}
assert not sys.modules.keys() & {{"torch", "transformers"}}
"""
    environment = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": huggingface_hub.constants.HF_HUB_CACHE}
    environment |= {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | environment)
