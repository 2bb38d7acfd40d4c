"""Locks that a killed holder cannot leave held: a file lock on a disk, and a lease on S3."""

import json
import logging
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from facetsum.config.environment import get_cache_directory
from facetsum.errors import WorkspaceError
from facetsum.workspace.kinds import compute_fingerprint

LEASE_RENEWAL_SECONDS, LEASE_TIMEOUT_SECONDS = 5.0, 45.0
LOCK_DIRECTORY = ".locks"

type ContentionCallback = Callable[[], None]  # called when another run holds the lock; raises, or returns to wait

log = logging.getLogger("facetsum")


@contextmanager
def acquire_file_lock(path: Path, on_contention: ContentionCallback) -> Iterator[None]:
    """The operating system releases the lock if its holder is killed."""
    lock = FileLock(path)
    try:
        acquired = lock.acquire(blocking=False)
    except Timeout:
        on_contention()
        acquired = lock.acquire()
    with acquired:
        yield


@contextmanager
def acquire_directory_lock(root: Path, lock_name: str, on_contention: ContentionCallback) -> Iterator[None]:
    """If this creates `root` and the block stores nothing in it, `root` is deleted again."""
    root_existed = root.exists()
    with acquire_file_lock(root / LOCK_DIRECTORY / lock_name, on_contention):
        try:
            yield
        finally:
            if not root_existed and [path.name for path in root.iterdir()] == [LOCK_DIRECTORY]:
                shutil.rmtree(root, ignore_errors=True)


@contextmanager
def acquire_lease(filesystem: Any, root: str, lock_name: str, on_contention: ContentionCallback) -> Iterator[Lease]:
    """Processes of one machine exclude each other with a file lock, and record their lease's holder id beside it.

    A lease with a recorded id therefore has no running holder, and is taken over at once. Host names are not compared,
    because containers may share one.
    """
    path = f"{root}/{LOCK_DIRECTORY}/{lock_name}"
    lock_file = get_cache_directory() / f"{compute_fingerprint(path)}.lock"
    with acquire_file_lock(lock_file, on_contention):
        lease, holder_file = Lease(filesystem, path), lock_file.with_suffix(".holder")
        lease.acquire(on_contention, dead_holder_id=holder_file.read_text() if holder_file.exists() else None)
        stopped = threading.Event()

        def renew_periodically() -> None:
            while not stopped.wait(LEASE_RENEWAL_SECONDS):
                with suppress(Exception):  # S3 may recover, and `publish_state` reports a lost lease
                    lease.renew()

        threading.Thread(target=renew_periodically, daemon=True).start()
        try:
            holder_file.write_text(lease.holder_id)
            yield lease
        finally:
            stopped.set()
            with suppress(Exception):  # the lease then times out
                lease.release()


class Lease:
    """An object that its holder keeps rewriting. One that is unchanged for LEASE_TIMEOUT_SECONDS is taken over.

    Every write is conditional on the version last read, so two runs never both succeed, and no clocks are compared.
    """

    def __init__(self, filesystem: Any, path: str) -> None:
        bucket, _, key = path.partition("/")
        self.holder_id = uuid.uuid4().hex
        self._filesystem, self._object = filesystem, {"Bucket": bucket, "Key": key}
        self._write_lock = threading.Lock()

    def acquire(self, on_contention: ContentionCallback, dead_holder_id: str | None) -> None:
        last_version, unchanged_since, has_reported = None, time.monotonic(), False
        while True:
            version, holder_id = self._read_holder()
            if holder_id == self.holder_id:  # a write succeeded, and its response was lost
                return
            is_dead = holder_id is not None and holder_id == dead_holder_id
            if version != last_version:
                if last_version and version and not has_reported:
                    has_reported = True
                    on_contention()
                elif not last_version and not is_dead:
                    log.info("Another machine has locked the workspace. Checking whether it still runs.")
                last_version, unchanged_since = version, time.monotonic()
            has_expired = is_dead or time.monotonic() - unchanged_since > LEASE_TIMEOUT_SECONDS
            if (version is None or has_expired) and self._write_if_unchanged(version):
                return
            time.sleep(LEASE_RENEWAL_SECONDS / 5)

    def renew(self) -> None:
        with self._write_lock:
            version, holder_id = self._read_holder()
            if holder_id != self.holder_id or not self._write_if_unchanged(version):
                raise WorkspaceError("Another run took over the workspace while this one could not reach it.")

    def release(self) -> None:
        with self._write_lock:
            if self._read_holder()[1] == self.holder_id:
                self._filesystem.call_s3("delete_object", **self._object)

    def _read_holder(self) -> tuple[str | None, str | None]:
        """The object's version and its holder's id, which is in the metadata so that one request returns both."""
        try:
            response = self._filesystem.call_s3("head_object", **self._object)
        except FileNotFoundError:
            return None, None
        return response["ETag"], {key.lower(): value for key, value in response["Metadata"].items()}.get("run")

    def _write_if_unchanged(self, version: str | None) -> bool:
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        body = json.dumps({"renewal": uuid.uuid4().hex}).encode()  # the version is a hash of the body
        try:
            self._filesystem.call_s3(
                "put_object", **self._object, **condition, Metadata={"run": self.holder_id}, Body=body
            )
        except OSError as error:
            response = getattr(error.__cause__, "response", {})
            if response.get("Error", {}).get("Code") == "NoSuchBucket":
                raise WorkspaceError(f'The bucket "{self._object["Bucket"]}" does not exist. Create it.') from error
            if response.get("ResponseMetadata", {}).get("HTTPStatusCode") not in (404, 409, 412):
                raise
            return False
        return True
