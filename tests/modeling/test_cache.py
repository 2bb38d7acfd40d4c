import os
import subprocess
import sys

import pytest

from facetsum.modeling import cache
from facetsum.modeling.derived import get_or_create_derived_model

PINNING_SCRIPT = """
import sys
from pathlib import Path
from facetsum.modeling.cache import pin_model
pin_model(Path(sys.argv[1]))
print("pinned", flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def limit_cache_to_two_models(tmp_path, monkeypatch):
    monkeypatch.setenv("FACETSUM_CACHE", str(tmp_path))
    monkeypatch.setenv("FACETSUM_CACHE_GB", "2.5e-6")
    monkeypatch.setattr(cache, "_pins", {})


def get_model(key):
    def write_weights(directory):
        directory.mkdir()
        (directory / "weights").write_text(key * 1000)

    return get_or_create_derived_model("merged", key, write_weights)


def get_model_in_ended_run(key, use_time=None):
    directory = get_model(key)
    cache._pins.pop(directory).release()
    if use_time:
        os.utime(directory, (use_time, use_time))
    return directory


def test_the_least_recently_used_model_is_evicted_and_rebuilt_on_demand():
    first, second = get_model_in_ended_run("a", 1), get_model_in_ended_run("b", 2)
    assert get_model_in_ended_run("a") == first
    third = get_model_in_ended_run("c")
    assert [directory.exists() for directory in (first, second, third)] == [True, False, True]
    assert (get_model("b") / "weights").read_text() == "b" * 1000


def test_the_models_of_this_process_are_kept_above_the_limit():
    assert all(directory.exists() for directory in list(map(get_model, "abcd")))


def test_a_model_is_kept_until_the_process_that_pinned_it_is_killed(tmp_path, monkeypatch):
    pinned = get_model_in_ended_run("a")
    monkeypatch.setenv("FACETSUM_CACHE_GB", "0")
    command = [sys.executable, "-c", PINNING_SCRIPT, pinned]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "pinned\n"
        get_model("b")
        assert pinned.exists()
        process.kill()
    get_model("b")
    assert not pinned.exists()
    assert not list(tmp_path.rglob(f"{pinned.name}*"))


def test_only_models_and_abandoned_staging_directories_are_deleted(tmp_path, monkeypatch):
    monkeypatch.setenv("FACETSUM_CACHE_GB", "0")
    kept = ["my-files", f"{cache.STAGING_PREFIX}active"]
    deleted = [f"model-{'0' * 20}", f"{cache.STAGING_PREFIX}abandoned"]
    for name in kept + deleted:
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text("content")
        if not name.endswith("active"):
            os.utime(tmp_path / name, (1, 1))
    get_model("a")
    assert [name for name in kept + deleted if (tmp_path / name).exists()] == kept
