"""Each machine has its own cache directory, so a second directory simulates a second machine."""

import signal
import threading

import pytest

from facetsum.errors import WorkspaceError
from facetsum.workspace import locks
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def open_on_machine(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_RENEWAL_SECONDS", 0.2)

    def open_workspace(machine_name):
        monkeypatch.setenv("FACETSUM_CACHE", str(tmp_path / machine_name))
        return Workspace(f"{bucket}/w")

    return open_workspace


def test_a_second_machine_is_refused_or_waits(open_on_machine):
    order = []

    def wait_for_lock(workspace):
        with workspace.acquire_lock(wait=True):
            order.append("second")

    with open_on_machine("first").acquire_lock():
        with pytest.raises(WorkspaceError, match="Another run is writing"), open_on_machine("second").acquire_lock():
            pass
        (waiting := threading.Thread(target=wait_for_lock, args=[open_on_machine("second")])).start()
        waiting.join(1)
        order.append("first")
    waiting.join()
    assert order == ["first", "second"]


def test_a_machine_with_the_same_host_name_and_cache_path_is_refused(open_on_machine, tmp_path):
    with open_on_machine("cache").acquire_lock():
        (tmp_path / "cache").rename(tmp_path / "disk of the first machine")
        with pytest.raises(WorkspaceError, match="Another run is writing"), open_on_machine("cache").acquire_lock():
            pass


def test_the_lease_of_a_killed_process_on_this_machine_needs_no_timeout(open_on_machine, spawn_process, monkeypatch):
    workspace = open_on_machine("first")
    program = "import os, sys; from facetsum.workspace.store import Workspace\n"
    program += "with Workspace(sys.argv[1]).acquire_lock(): os.kill(os.getpid(), 9)"
    assert spawn_process("-c", program, workspace.url).wait() == -signal.SIGKILL
    assert workspace.read_bytes(".locks/writing")
    monkeypatch.setattr(locks, "LEASE_TIMEOUT_SECONDS", float("inf"))
    with workspace.acquire_lock():
        workspace.publish_state(WorkspaceState())
    assert workspace.read_bytes(".locks/writing") is None


def test_a_holder_that_stops_renewing_loses_the_lease_and_cannot_publish(open_on_machine, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_RENEWAL_SECONDS", 1000)
    with (stalled := open_on_machine("first")).acquire_lock():
        monkeypatch.setattr(locks, "LEASE_RENEWAL_SECONDS", 0.2)
        monkeypatch.setattr(locks, "LEASE_TIMEOUT_SECONDS", 0.5)
        with (successor := open_on_machine("second")).acquire_lock():
            successor.publish_state(WorkspaceState(title="second"))
        with pytest.raises(WorkspaceError, match="took over"):
            stalled.publish_state(WorkspaceState(title="first"))
    assert stalled.read_state().title == "second"


def test_a_missing_bucket_is_named(s3_server):
    with pytest.raises(WorkspaceError, match='bucket "absent"'), Workspace("s3://absent/w").acquire_lock():
        pass
