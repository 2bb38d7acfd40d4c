"""Return freed memory to the operating system, so that the peaks of successive stages do not add up."""

import ctypes
import gc
import mmap
import platform
from pathlib import Path

import pyarrow as pa

_MIN_BYTES_TO_COLLECT = 3 << 29  # a full collection takes half a second, which a smaller process need not spend


def release_memory() -> None:
    resident_bytes = _read_resident_bytes()
    if resident_bytes is None or resident_bytes >= _MIN_BYTES_TO_COLLECT:
        gc.collect()
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":  # its per-thread arenas retain freed memory
        ctypes.CDLL(None).malloc_trim(0)


def _read_resident_bytes() -> int | None:
    """None on a system without /proc."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
    except OSError:
        return None
