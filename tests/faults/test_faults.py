"""After each fault, readers still see the old results, and the next run ends as an undisturbed one does."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from functools import partial

import polars as pl
import psutil
import pytest

import facetsum
from facetsum import flows
from facetsum.errors import WorkspaceError
from facetsum.sample import HOTELS

pytestmark = pytest.mark.slow

# The command line, which receives a signal after it stores a file of some kind, and before the manifest.
SIGNALLED_CLI = textwrap.dedent("""
    import os, sys, time
    from facetsum.cli import main
    from facetsum.workspace.storage import Storage

    move_in, kind, number = Storage.move_in, sys.argv.pop(1), int(sys.argv.pop(1))

    def move_in_and_signal(workspace, local, name):
        move_in(workspace, local, name)
        if name.startswith(kind + "/") and not name.endswith(".pending.json"):
            os.kill(os.getpid(), number)
            time.sleep(float(os.environ.get("TASK_DELAY_SECONDS", 0)))

    Storage.move_in = move_in_and_signal
    main()
""")
# Runs the program in its first argument in a forked process for each of the comma-separated kinds in its second, so
# that the libraries are imported once. After each, it prints the exit code and stops until it receives SIGCONT.
FORKING_PROGRAM = textwrap.dedent("""
    import os, signal, sys
    from facetsum.cli import _LOGGING_ENVIRONMENT

    os.environ |= _LOGGING_ENVIRONMENT  # the libraries read it on import
    import facetsum.flows.pipeline, facetsum.modeling.seq2seq.trainer, ctranslate2.converters
    from transformers import T5ForConditionalGeneration

    program, kinds = sys.argv.pop(1), sys.argv.pop(1)
    for kind in kinds.split(","):
        if not (pid := os.fork()):
            sys.argv.insert(1, kind)
            exec(program)
        print(f"exit code for {kind}:", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
        signal.raise_signal(signal.SIGSTOP)
""")


@pytest.fixture(scope="module")
def older_reviews():
    return pl.read_csv(HOTELS, infer_schema=False).gather_every(2)


@pytest.fixture(scope="module")
def older_directory(tiny_pipeline, older_reviews, tmp_path_factory):
    """A workspace with the models of `tiny_pipeline`, and half of its reviews. Tests must not change it."""
    tiny_pipeline.save(directory := tmp_path_factory.mktemp("older") / "w")
    flows.refresh(directory, older_reviews)
    return directory


@pytest.fixture
def older_workspace(older_directory, tmp_path):
    return shutil.copytree(older_directory, tmp_path / "w")


@pytest.fixture(scope="module")
def undisturbed_rows(older_directory, read_all_rows, tmp_path_factory):
    """The rows after a refresh with all the reviews. Its key-point ids, and so its report, depend on both runs."""
    directory = shutil.copytree(older_directory, tmp_path_factory.mktemp("undisturbed") / "w")
    return read_all_rows(flows.refresh(directory, HOTELS).workspace.url)


def test_sigkill_in_every_stage(
    prefect_server,
    tiny_pipeline,
    tiny_settings,
    older_reviews,
    spawn_process,
    wait_until,
    run_cli,
    read_all_rows,
    tmp_path,
):
    directory, settings = tmp_path / "w", tiny_settings | {"training.checkpoint_seconds": 0}
    before = read_all_rows(flows.run(older_reviews, "hotels", directory, settings=settings).workspace.url)
    # The undisturbed run starts from the same state, and reuses the artifacts that `tiny_pipeline` has already built.
    undisturbed = shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "undisturbed")
    shutil.copytree(directory, undisturbed, dirs_exist_ok=True)
    flows.run(HOTELS, "hotels", undisturbed, settings=settings)
    arguments = [
        "run",
        HOTELS,
        "--aspects",
        "hotels",
        "-w",
        directory,
        *(f"--set={n}={v}" for n, v in settings.items()),
    ]
    kinds = ("reviews", "controller", "scores", "key-point-ids", "pairs", "checkpoints", "summarizer", "summaries")
    kinds += ("pages", "report")
    parent = spawn_process("-c", FORKING_PROGRAM, SIGNALLED_CLI, ",".join(kinds), signal.SIGKILL.value, *arguments)

    def is_stopped_after(kind):
        assert parent.poll() is None, parent.output()
        return (
            f"exit code for {kind}:" in parent.output() and psutil.Process(parent.pid).status() == psutil.STATUS_STOPPED
        )

    for kind in kinds:
        wait_until(partial(is_stopped_after, kind))
        assert f"exit code for {kind}: {-signal.SIGKILL}\n" in parent.output()
        assert read_all_rows(directory) == before
        assert [process.pid for process in parent.list_survivors()] == [parent.pid]
        parent.send_signal(signal.SIGCONT)
    run_cli(*arguments)
    assert read_all_rows(directory) == read_all_rows(undisturbed)


def test_ctrl_c_leaves_no_process_even_if_a_task_will_not_stop(
    older_workspace, undisturbed_rows, spawn_process, read_all_rows
):
    before = read_all_rows(url := older_workspace)
    arguments = ("-c", SIGNALLED_CLI, "scores", signal.SIGINT.value, "refresh", HOTELS, "-w", url)
    run = spawn_process(
        *arguments, TASK_DELAY_SECONDS="600", PREFECT_API_URL=None
    )  # so it has a server of its own to stop, too
    assert run.wait(300) != 0 and "Traceback" not in run.output()
    assert not run.list_survivors() and read_all_rows(url) == before
    assert read_all_rows(flows.refresh(url, HOTELS).workspace.url) == undisturbed_rows


def test_a_second_run_is_refused_while_the_first_continues(
    older_workspace, undisturbed_rows, spawn_process, wait_until, run_cli, read_all_rows
):
    first = spawn_process(
        "-c", SIGNALLED_CLI, "reviews", signal.SIGSTOP.value, "refresh", HOTELS, "-w", url := older_workspace
    )

    def resume_and_poll():
        first.send_signal(signal.SIGCONT)
        return first.poll() is not None

    wait_until(lambda: psutil.Process(first.pid).status() == psutil.STATUS_STOPPED)
    for second in (["refresh", HOTELS], ["clean"]):
        assert "Another run is writing" in run_cli(*second, "-w", url, ok=False).stderr
    wait_until(resume_and_poll)
    assert first.returncode == 0 and read_all_rows(url) == undisturbed_rows


def test_s3_becomes_unreachable_during_a_run(
    tiny_pipeline, older_reviews, undisturbed_rows, s3_server, bucket, spawn_process, wait_until, read_all_rows
):
    tiny_pipeline.save(url := f"{bucket}/w")
    before = read_all_rows(flows.refresh(url, older_reviews).workspace.url)
    run = spawn_process(
        "-c", SIGNALLED_CLI, "scores", signal.SIGSTOP.value, "refresh", HOTELS, "-w", url, AWS_MAX_ATTEMPTS="1"
    )

    def resume_and_poll():
        run.send_signal(signal.SIGCONT)
        return run.poll() is not None

    wait_until(lambda: psutil.Process(run.pid).status() == psutil.STATUS_STOPPED)
    s3_server.stop()
    wait_until(resume_and_poll)
    assert run.returncode == 1 and "Error: Cannot use S3" in run.output() and "Traceback" not in run.output()
    s3_server.start()
    assert read_all_rows(url) == before
    assert read_all_rows(flows.refresh(url, HOTELS).workspace.url) == undisturbed_rows


@pytest.mark.parametrize("pattern", ["reviews/*/reviews-*", "scores/*/sentences.*", "summaries/*/summaries.*"])
def test_a_truncated_shard_is_reported_and_rebuilt(tiny_pipeline, read_all_rows, tmp_path, pattern):
    directory = shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "w")
    os.truncate(shard := min(directory.glob(pattern)), shard.stat().st_size // 2)
    with pytest.raises(WorkspaceError, match="damaged"):
        read_all_rows(directory)
    assert read_all_rows(flows.refresh(directory).workspace.url) == read_all_rows(tiny_pipeline.workspace.url)


def test_the_disk_fills_up(older_workspace, undisturbed_rows, read_all_rows, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("a private file system cannot be mounted here")
    before = read_all_rows(older_workspace)
    script = """
        mkdir disk && mount -t tmpfs -o size=64m disk disk && cp -r w disk/w
        head -c 64m /dev/zero >disk/filler 2>/dev/null; truncate -s -250K disk/filler
        "$0" -m facetsum refresh "$1" -w disk/w 2>full.log; cp -r disk/w when-full
        rm disk/filler && "$0" -m facetsum refresh "$1" -w disk/w && cp -r disk/w afterwards
    """
    subprocess.run(["unshare", "-rm", "sh", "-c", script, sys.executable, HOTELS], cwd=tmp_path, check=True)
    message = (tmp_path / "full.log").read_text()
    assert "Error: The disk is full" in message and "Traceback" not in message
    assert (
        read_all_rows(tmp_path / "when-full") == before and read_all_rows(tmp_path / "afterwards") == undisturbed_rows
    )


def test_a_workspace_of_a_newer_format_is_not_modified(tiny_pipeline, run_cli, list_file_versions, tmp_path):
    directory = shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "w")
    (directory / "facetsum.json").write_text('{"format": 99}')
    before = list_file_versions(directory)
    for arguments in (["run", HOTELS], ["refresh"], ["summarize"], ["clean"]):
        assert "newer release" in run_cli(*arguments, "-w", directory, ok=False).stderr
    assert list_file_versions(directory) == before
    with pytest.raises(WorkspaceError, match="newer release"):
        facetsum.load(directory)
