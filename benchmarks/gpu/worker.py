"""A process that owns the GPU, so that a crash, a hang or a corrupt CUDA context fails only one check."""

import importlib
import multiprocessing
import os
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self

_DEVICES_VARIABLE = "CUDA_VISIBLE_DEVICES"


class WorkerError(Exception):
    """A call raised, exceeded its timeout or killed the worker."""


class DeviceWorker:
    """Hides the GPUs from this process, which must not have used CUDA yet. Only the worker sees them."""

    def __enter__(self) -> Self:
        self._visible_devices = os.environ.get(_DEVICES_VARIABLE)
        os.environ[_DEVICES_VARIABLE] = "-1"
        self._start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()

    def call[Result](self, timeout: float, function: Callable[..., Result], *arguments: Any) -> Result:
        uses_cuda = False
        try:
            uses_cuda = self._initialization.result(timeout)
            return self._executor.submit(function, *arguments).result(timeout)
        except Exception as error:
            traceback.print_exception(error)
            if uses_cuda or isinstance(error, TimeoutError | BrokenProcessPool):
                self._stop()
                self._start()
            first_line = str(error).strip().partition("\n")[0]
            raise WorkerError(f"{type(error).__name__}: {first_line}") from error

    def _start(self) -> None:
        self._executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._initialization = self._executor.submit(_initialize_worker, self._visible_devices)

    def _stop(self) -> None:
        for process in multiprocessing.active_children():
            process.kill()
        self._executor.shutdown()


def _initialize_worker(visible_devices: str | None) -> bool:
    """Returns whether the worker has a GPU."""
    if visible_devices is None:
        del os.environ[_DEVICES_VARIABLE]
    else:
        os.environ[_DEVICES_VARIABLE] = visible_devices
    importlib.import_module("benchmarks.gpu.checks")  # in parallel with the parent's imports
    return importlib.import_module("torch").cuda.is_available()
