"""Run a training job through torchrun, with one process per GPU. This module is also the workers' entry point."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist

from facetsum.config.environment import read_compute_settings
from facetsum.errors import FacetsumError, ModelError
from facetsum.progress import Progress, ignore_progress

_PROGRESS_PREFIX = "facetsum-progress"
# The files through which the parent and the workers communicate, in a private temporary directory.
_JOB_FILE, _RESULT_FILE, _LOG_FILE, _ERROR_FILE_PREFIX = "job", "result", "log", "error-"


def get_rank() -> int:
    """The index of this training process. Rank 0 validates and writes."""
    return dist.get_rank() if dist.is_initialized() else 0


def get_process_count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def run_training[Result](job: Callable[[Progress], Result], progress: Progress) -> Result:
    """Run `job` in every training process, and return the result of rank 0. Both must be picklable."""
    gpu_count = torch.cuda.device_count() if dist.is_available() and dist.is_nccl_available() else 0  # not on Windows
    process_count = read_compute_settings().training_processes or gpu_count
    if process_count <= 1:
        return job(progress)
    with tempfile.TemporaryDirectory(prefix="facetsum-") as directory_name:
        directory = Path(directory_name)
        (directory / _JOB_FILE).write_bytes(pickle.dumps(job))
        exit_code = _run_torchrun(directory, process_count, progress)
        if error_files := list(directory.glob(f"{_ERROR_FILE_PREFIX}*")):
            raise pickle.loads(min(error_files, key=lambda path: path.stat().st_mtime_ns).read_bytes())
        if exit_code:
            lines = (directory / _LOG_FILE).read_text("utf-8", errors="replace").splitlines()
            cause = "".join([line.strip() for line in lines if "exitcode" in line][-1:] or lines[-1:])
            raise ModelError(f"A training process died ({cause}). Run again to resume from the checkpoint.")
        result: Result = pickle.loads((directory / _RESULT_FILE).read_bytes())
        return result


def _run_torchrun(directory: Path, process_count: int, progress: Progress) -> int:
    launcher = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={process_count}"]
    thread_count = max(1, torch.get_num_threads() // process_count)
    with (
        (directory / _LOG_FILE).open("wb") as log_file,
        subprocess.Popen(
            [sys.executable, "-m", *launcher, "--module", __name__, str(directory)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log_file,
            env=os.environ | {"OMP_NUM_THREADS": str(thread_count)},
            encoding="utf-8",
            errors="replace",
        ) as torchrun,
    ):
        for line in torchrun.stdout or ():
            if line.startswith(_PROGRESS_PREFIX):
                progress(*map(int, line.split()[1:]))
    return torchrun.returncode


def _run_worker(directory: Path) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
    try:
        job = pickle.loads((directory / _JOB_FILE).read_bytes())
        result = job(_print_progress if get_rank() == 0 else ignore_progress)
    except Exception as error:
        error_file = directory / f"{_ERROR_FILE_PREFIX}{get_rank()}"
        if isinstance(error, FacetsumError | OSError):
            error_file.write_bytes(pickle.dumps(error))
        elif "gloo" not in str(error):  # a gloo error only reports that another process failed
            error_file.write_bytes(pickle.dumps(ModelError(f"Training failed: {error}")))
        raise
    if get_rank() == 0:
        (directory / _RESULT_FILE).write_bytes(pickle.dumps(result))
    dist.destroy_process_group()


def _exit_with_parent() -> None:
    os.read(0, 1)  # the parent writes nothing, so this returns when it closes the pipe or dies
    os._exit(1)


def _print_progress(completed: int, total: int) -> None:
    print(_PROGRESS_PREFIX, completed, total, flush=True)


if __name__ == "__main__":
    _run_worker(Path(sys.argv[1]))
