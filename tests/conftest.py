import atexit
import gc
import logging
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import pytest

# Set before Prefect or botocore is imported, so that tests touch neither the user's own settings nor any cloud.
_HOME = tempfile.mkdtemp(prefix="facetsum-tests-")
atexit.register(shutil.rmtree, _HOME, ignore_errors=True)
_EMPTY_PREFECT_DATABASE = f"{_HOME}/empty-prefect.db"
_CLEARED_PREFIXES = ("PREFECT_", "AWS_", "RAY_", "FACETSUM_RUNNER", "FACETSUM_LLM_")
for _name in [name for name in os.environ if name.startswith(_CLEARED_PREFIXES)]:
    del os.environ[_name]
os.environ |= {
    "PREFECT_HOME": f"{_HOME}/prefect",
    "FACETSUM_CACHE": f"{_HOME}/cache",
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
}

import facetsum.tasks  # noqa: E402  (turns telemetry off)

gc.set_threshold(100_000)  # as the command line does: collections traverse every imported module

# Enough training for a run to go through every stage, and no more.
FAST_SETTINGS = {
    "controller.steps": 20,
    "controller.student_steps": 150,
    "summaries.method": "extractive",
}


def pytest_configure(config):
    config.addinivalue_line("markers", "demo: set on every test that depends on `demo_pipeline`")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """`demo_pipeline` takes minutes to build, so CI runs all the tests that need it in one process."""
    for item in items:
        if "demo_pipeline" in item.fixturenames:
            item.add_marker("demo")


@pytest.fixture
def fast_settings():
    return dict(FAST_SETTINGS)


@pytest.fixture(scope="session")
def prefect_server():
    """One real Prefect server for the flows of all tests, in this process and in its children."""
    from prefect import settings
    from prefect.server.api.server import SubprocessASGIServer

    server_settings = {
        settings.PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE: 200,  # by default, a transaction for each
        settings.PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE: 200,
        settings.PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED: False,  # their tests start `facetsum serve` or the stack
    }
    server = SubprocessASGIServer()
    with settings.temporary_settings(server_settings):
        server.start(timeout=180)  # the default of 20 seconds is too short on a busy machine
    with closing(sqlite3.connect(f"{_HOME}/prefect/prefect.db", timeout=60)) as database:
        database.execute("VACUUM INTO ?", [_EMPTY_PREFECT_DATABASE])
    os.environ["PREFECT_API_URL"] = server.api_url
    with settings.temporary_settings({settings.PREFECT_API_URL: server.api_url}):
        yield server.api_url
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        APILogWorker.drain_all()
        EventsWorker.drain_all()
    del os.environ["PREFECT_API_URL"]
    server.stop()


@pytest.fixture
def prefect_home(prefect_server, tmp_path_factory):
    """A PREFECT_HOME for another server. Its database has no runs, and needs no migrations, which take seconds."""
    directory = tmp_path_factory.mktemp("prefect")
    shutil.copy(_EMPTY_PREFECT_DATABASE, directory / "prefect.db")
    return directory


@pytest.fixture(scope="session")
def run_cli():
    """Runs the command line in a process of its own."""

    def run(*arguments, ok=True, **environment):
        arguments = [sys.executable, "-m", "facetsum", *map(str, arguments)]
        process = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | environment)
        assert (process.returncode == 0) == ok, process.stderr
        assert "Traceback" not in process.stderr
        return process

    return run


@pytest.fixture(scope="session")
def demo_pipeline(prefect_server, run_cli, tmp_path_factory):
    """The workspace of `facetsum demo`. Tests must not change it."""
    directory = tmp_path_factory.mktemp("demo") / "workspace"
    process = run_cli("demo", "--workspace", directory, "--set", "reviews_per_shard=100")
    pipeline = facetsum.load(directory)
    pipeline.stdout = process.stdout
    return pipeline


def _is_data(path):
    return path.is_file() and path.parent.name != ".locks"


@pytest.fixture(scope="session")
def list_file_versions():
    """Every file under a directory, with the time at which it was written."""
    return lambda directory: {path: path.stat().st_mtime_ns for path in Path(directory).rglob("*") if _is_data(path)}


@pytest.fixture
def s3_server(monkeypatch):
    """A local S3 server. `stop` shuts it down, and `start` restarts it with its objects."""
    import fsspec
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # it logs every request

    class Server:
        port = 0

        def start(self):
            self.running = ThreadedMotoServer("127.0.0.1", self.port, verbose=False)
            self.running.start()
            self.port = self.running.get_host_and_port()[1]

        def stop(self):
            self.running.stop()

    (server := Server()).start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}")
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    yield server
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    server.stop()


@pytest.fixture
def bucket(s3_server):
    """The URL of an empty bucket."""
    import fsspec

    fsspec.filesystem("s3").mkdir(name := uuid.uuid4().hex)
    return f"s3://{name}"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    offline.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*offline, "--disable-gpu"])


@pytest.fixture(scope="session")
def wait_until():
    """Polls `predicate` until its result is truthy, and returns that result."""

    def wait(predicate, timeout=240, poll_interval=0.2):
        deadline = time.monotonic() + timeout
        while not (result := predicate()):
            assert time.monotonic() < deadline, f"{predicate} was still false after {timeout} s."
            time.sleep(poll_interval)
        return result

    return wait


@pytest.fixture
def spawn_process():
    """Starts a Python process in a session of its own. `list_survivors()` gives it and its descendants, if alive."""
    import psutil

    started = []

    def start(*arguments, **environment):
        marker = uuid.uuid4().hex  # descendants inherit it, even once they are orphans
        log = tempfile.NamedTemporaryFile("w+", dir=_HOME, delete=False)  # noqa: SIM115
        variables = {name: value for name, value in (os.environ | environment).items() if value is not None}
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=log,
            stderr=log,
            env=variables | {"STARTED_BY_TEST": marker},
            start_new_session=True,
        )
        known = set()

        def list_survivors():
            for other in psutil.process_iter(["environ"]):
                if (other.info["environ"] or {}).get("STARTED_BY_TEST") == marker:
                    with suppress(psutil.NoSuchProcess):
                        known.update([other, *other.children(recursive=True)])
            return [other for other in known if other.is_running() and other.as_dict(["status"])["status"] != "zombie"]

        process.output, process.list_survivors = Path(log.name).read_text, list_survivors
        started.append(process)
        return process

    yield start
    for process in started:
        for survivor in process.list_survivors():
            with suppress(psutil.NoSuchProcess):
                survivor.kill()
        process.wait()


@pytest.fixture(scope="session")
def tiny_settings(tiny_t5):
    """Every stage, with a tiny T5, at the lowest cost. With that base, the trained model is always kept."""
    training = {"training.model": str(tiny_t5), "training.steps": 4, "training.epochs": 0, "training.batch_size": 4}
    summaries = {"summaries.method": "abstractive", "summaries.least_pairs": 1, "summaries.max_tokens": 6}
    summaries["summaries.least_validation_pairs"] = 1
    return FAST_SETTINGS | training | summaries | {"reviews_per_shard": 100, "corpus.validation_share": 0.3}


@pytest.fixture(scope="session")
def tiny_pipeline(prefect_server, tiny_settings, tmp_path_factory):
    """The sample's workspace under `tiny_settings`. Tests must not change it."""
    from facetsum.flows import run
    from facetsum.sample import HOTELS

    return run(HOTELS, "hotels", tmp_path_factory.mktemp("tiny") / "workspace", settings=tiny_settings)


@pytest.fixture(scope="session")
def drop_key_point_ids():
    """Summaries without the ids, which survive a refresh and so depend on a workspace's earlier runs."""
    return lambda summaries: [
        summary | {"sentences": [sentence | {"key_point_id": None} for sentence in summary["sentences"]]}
        for summary in summaries
    ]


@pytest.fixture(scope="session")
def read_all_rows(drop_key_point_ids):
    """Every row that a workspace stores, and its report's data files."""

    def read(workspace):
        pipeline = facetsum.load(workspace)
        views = ("reviews", "documents", "sentences", "pairs", "summaries", "highlights")
        report = pipeline.workspace.read_manifest(pipeline.state.report).files  # a data file's name is its hash
        tables = {view: pipeline.sql(f"SELECT * FROM {view}").to_pylist() for view in views}
        tables |= {view: drop_key_point_ids(tables[view]) for view in ("summaries", "highlights")}
        return tables | {"report": sorted(name for name in report if name.startswith("data/"))}

    return read


@pytest.fixture(scope="session")
def shared_data():
    """The directory of real reviews and references, which is not part of the project."""
    if not os.environ.get("FACETSUM_DATA"):
        pytest.skip("FACETSUM_DATA is not set")
    return Path(os.environ["FACETSUM_DATA"])


@pytest.fixture(scope="session")
def extract_release_fixture(tmp_path_factory):
    """Extracts a fresh copy of what release 0.4.0 wrote: `workspace`, `saved`, `reviews.csv` and `expected.json`.

    Its small models let a test read or refresh a whole workspace without training.
    """

    def extract():
        directory = tmp_path_factory.mktemp("format-1")
        shutil.unpack_archive(Path(__file__).parent / "compatibility/format-1.tar.xz", directory)
        return directory

    return extract


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    """The directory of a small, randomly initialised T5, whose tokenizer has a few words and every ASCII character."""
    import string

    import torch
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    words = "the was we left soup wine waiter good bad food drinks service positive negative none it | +".split()  # noqa: SIM905
    pieces = ["<pad>", "</s>", "<unk>", "▁", *(f"▁{word}" for word in words), *string.printable.strip()]
    directory = tmp_path_factory.mktemp("tiny-t5")
    T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0).save_pretrained(directory)
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4, "vocab_size": len(pieces)}
    T5ForConditionalGeneration(T5Config(**sizes, decoder_start_token_id=0)).save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def hotels_pipeline(prefect_server, shared_data, tmp_path_factory):
    """A controller trained on real hotel reviews, with the shipped writer."""
    import polars as pl

    from facetsum.flows import run

    reviews = pl.read_parquet(shared_data / "hotels/part-0.parquet", n_rows=8000)
    return run(reviews, "hotels", tmp_path_factory.mktemp("hotels"), until="key-points")
