"""The shard tasks on a real Ray cluster of two nodes, with the workspace on S3."""

import os
import re
import secrets
import signal
import socket
import sqlite3
import textwrap
from contextlib import closing, nullcontext
from types import SimpleNamespace

import polars as pl
import psutil
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from facetsum import flows
from facetsum.errors import SettingsError
from facetsum.flows.shards import create_task_runner
from facetsum.sample import HOTELS

pytestmark = pytest.mark.slow

CLUSTER_PROGRAM = textwrap.dedent("""
    import time
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 80_000_000, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    second = cluster.add_node(**node, num_gpus=1)  # Ray does not verify that the GPU exists
    print("ready", cluster.address, second.all_processes["raylet"][0].process.pid, flush=True)
    time.sleep(3600)
""")
# By default Ray starts a process for each task that reserves a GPU, and each imports Prefect and PyTorch.
WORKER_REUSING_CLI = textwrap.dedent("""
    from facetsum.cli import main
    import facetsum.tasks
    from prefect_ray.context import remote_options

    with remote_options(max_calls=0):
        main()
""")
RAY_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
RAY_ENVIRONMENT |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


def test_results_equal_the_local_ones_though_a_worker_is_killed(
    tiny_pipeline, bucket, spawn_process, wait_until, read_all_rows, prefect_home, tmp_path
):
    pytest.importorskip("prefect_ray")
    # Without this file, Ray queries the cloud metadata address, even with its usage statistics turned off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    cluster = spawn_process("-c", CLUSTER_PROGRAM, **RAY_ENVIRONMENT, HOME=str(tmp_path))
    # Unbuffered, `print` writes each argument separately, so the pattern requires the end of the line.
    address, raylet_pid = wait_until(lambda: re.search(r"\bready (\S+) (\d+)\n", cluster.output())).groups()
    for url in (f"{bucket}/w", tmp_path / "local"):
        tiny_pipeline.save(url)
    environment = RAY_ENVIRONMENT | {"FACETSUM_RUNNER": "ray", "RAY_ADDRESS": address, "FACETSUM_SHARD_GPUS": "1"}
    environment |= {"PREFECT_API_URL": None, "PREFECT_HOME": str(prefect_home)}  # the temporary server
    pl.read_csv(HOTELS, infer_schema=False).head(120).write_csv(source := tmp_path / "reviews.csv")  # two shards
    run = spawn_process("-c", WORKER_REUSING_CLI, "refresh", source, "-w", f"{bucket}/w", **environment)

    def find_judging_worker_pid():
        assert run.poll() is None, run.output()
        workers = (
            child.as_dict(["pid", "cmdline"]) for child in psutil.Process(int(raylet_pid)).children(recursive=True)
        )
        return next((w["pid"] for w in workers if "ray::judge-shard" in " ".join(w["cmdline"] or [])), None)

    cluster.list_survivors()  # a worker's process title overwrites its environment, so it is found through its parent
    os.kill(wait_until(find_judging_worker_pid, poll_interval=0.05), signal.SIGKILL)
    assert run.wait(400) == 0, run.output()
    with closing(sqlite3.connect(prefect_home / "prefect.db")) as database:  # the workers had the password
        query = "SELECT count(*) FROM task_run WHERE name LIKE 'score-shard%' AND state_type = 'COMPLETED'"
        assert database.execute(query).fetchone()[0] > 0
    assert read_all_rows(f"{bucket}/w") == read_all_rows(flows.refresh(tmp_path / "local", source).workspace.url)


@pytest.mark.parametrize(
    ("api_host", "node", "is_refused"),
    [
        ("127.0.0.1", {}, True),
        ("localhost", {}, True),
        ("127.0.0.1", {"NodeManagerHostname": socket.gethostname()}, True),
        ("127.0.0.1", {"NodeManagerAddress": "127.0.0.1"}, True),
        ("127.0.0.1", {"NodeManagerAddress": "127.0.0.1", "NodeManagerHostname": socket.gethostname()}, False),
        ("127.0.0.1", {"Alive": False}, False),
        ("127.0.0.1", {"Resources": {}}, False),
        ("prefect.example", {}, False),
    ],
)
def test_a_node_on_another_host_is_refused_if_prefect_is_on_loopback(api_host, node, is_refused, monkeypatch):
    ray = pytest.importorskip("ray")
    remote = {"NodeManagerHostname": "other", "NodeManagerAddress": "192.0.2.1", "Alive": True, "Resources": {"CPU": 1}}
    driver_context = SimpleNamespace(worker=SimpleNamespace(mode=ray.SCRIPT_MODE))
    monkeypatch.setattr(ray, "is_initialized", lambda: True)  # so the runner connects to nothing
    monkeypatch.setattr(ray, "get_runtime_context", lambda: driver_context)
    monkeypatch.setattr(ray, "nodes", lambda: [remote | node])
    monkeypatch.setenv("FACETSUM_RUNNER", "ray")
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:9")
    expectation = pytest.raises(SettingsError, match="Set PREFECT_API_URL") if is_refused else nullcontext()
    with (
        temporary_settings({PREFECT_API_URL: f"http://{api_host}:9/api"}),
        expectation,
        create_task_runner().duplicate(),
    ):
        pass


def test_an_unknown_runner_is_refused(tiny_pipeline, run_cli):
    assert (
        "FACETSUM_RUNNER must be"
        in run_cli("refresh", "-w", tiny_pipeline.workspace.url, ok=False, FACETSUM_RUNNER="x").stderr
    )
