"""Run independent batches of a small network side by side, which is faster than all cores on one batch."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch

_MAX_WORKER_COUNT = 8  # each holds the activations of one batch


class BatchPool:
    """Divides PyTorch's threads among workers. Concurrent shards share them, and so do not oversubscribe the cores."""

    def __init__(self, device: torch.device) -> None:
        thread_count = torch.get_num_threads()
        worker_count = min(thread_count, _MAX_WORKER_COUNT) if device.type == "cpu" else 1
        self._executor = ThreadPoolExecutor(worker_count, "batch") if worker_count > 1 else None
        if self._executor:
            barrier = threading.Barrier(worker_count)  # so that each worker runs exactly one call

            def limit_threads(_: int) -> None:
                torch.get_num_threads()  # a thread's first call applies the default, and would undo the next line
                torch.set_num_threads(thread_count // worker_count)
                barrier.wait()

            list(self._executor.map(limit_threads, range(worker_count)))
            torch.set_num_threads(thread_count)  # the last value set is also the default of new threads

    def map[Batch, Result](self, function: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
        """A worker does not inherit thread-local modes, such as `torch.inference_mode`."""
        if self._executor and len(batches) > 1:
            return list(self._executor.map(function, batches))
        return list(map(function, batches))
