"""The artifact store.

    facetsum.json                         the `WorkspaceState`
    <kind>/<fingerprint>/...              an artifact's files
    <kind>/<fingerprint>/manifest.json    written last: without it, the artifact does not exist

Artifacts are immutable. A run builds the missing ones and then replaces facetsum.json atomically, so a reader sees the
old results or the new ones, never a mixture.
"""

import io
import logging
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, Literal

import pyarrow as pa

from facetsum.errors import DamagedArtifactError, StorageError, WorkspaceError
from facetsum.io.files import PathOrUrl
from facetsum.io.parquet import iter_row_groups
from facetsum.workspace.checksums import (
    BLOCK_BYTES,
    VerifiedFile,
    create_damage_error,
    create_file_record,
    decode_document,
    encode_document,
)
from facetsum.workspace.kinds import ALGORITHM_VERSIONS, compute_fingerprint, get_kind
from facetsum.workspace.locks import Lease, acquire_directory_lock, acquire_lease
from facetsum.workspace.memory import release_memory
from facetsum.workspace.migrations import FORMAT_VERSION, migrate_manifest, migrate_state, migrate_table
from facetsum.workspace.state import FileRecord, Manifest, WorkspaceState
from facetsum.workspace.storage import Storage

STATE_FILE = "facetsum.json"
BACKUP_STATE_FILE = "facetsum.backup.json"  # the state cannot be rebuilt, and only it says which models are current
MANIFEST_FILE = "manifest.json"
# A copy of the manifest that exists while files are being stored, so that those of a killed run can be identified.
PENDING_MANIFEST_FILE = "manifest.pending.json"
_MIN_SECONDS_TO_RELEASE_MEMORY = 5  # a shorter build cannot have allocated enough to justify a garbage collection
_COPY_BYTES = 16 * BLOCK_BYTES
_INVALID_DOCUMENT_ERRORS = (ValueError, KeyError, TypeError, AttributeError)

type LockName = Literal["writing", "training"]
type Builder = Callable[[Path], Mapping[str, Any]]

log = logging.getLogger("facetsum")


class Workspace(Storage):
    """An artifact's id is its path within the workspace, such as `scores/3f9a...`."""

    def __init__(self, location: PathOrUrl) -> None:
        super().__init__(location)
        self._leases: list[Lease] = []

    def read_state(self) -> WorkspaceState:
        """The default state if no run has published one."""
        data = self.read_bytes(STATE_FILE)
        if data is None:
            return WorkspaceState()
        if (state := self._parse_state(data)) is not None:
            return state
        if (state := self._parse_state(self.read_bytes(BACKUP_STATE_FILE) or b"")) is not None:
            log.warning("%s is damaged. Reading its backup until a run rewrites it.", self.get_url(STATE_FILE))
            return state
        raise WorkspaceError(
            f"{self.get_url(STATE_FILE)} is damaged, and has no intact backup. Restore it if you can. Otherwise delete "
            "it and repeat `facetsum run`: `clean` will then delete the models that this run does not reuse."
        )

    def publish_state(self, state: WorkspaceState) -> None:
        """Make `state` current. Raises WorkspaceError if a lock of this instance has been taken over."""
        for lease in self._leases:
            lease.renew()
        data = encode_document({"format": FORMAT_VERSION, **state.model_dump()})
        for name in (STATE_FILE, BACKUP_STATE_FILE):
            if data != self.read_bytes(name):
                self.write_bytes(name, data)

    @contextmanager
    def acquire_lock(self, lock_name: LockName = "writing", wait: bool = False) -> Iterator[None]:
        """Hold the lock against all processes on all machines. If it is taken, wait or raise WorkspaceError."""

        def handle_contention() -> None:
            if not wait:
                raise WorkspaceError(f"Another run is {lock_name} in {self.url}. Wait for it to end.")
            log.info("Another run is %s in %s. Waiting for it to end.", lock_name, self.url)

        if self.is_local:
            with acquire_directory_lock(Path(self.root), lock_name, handle_contention):
                yield
            return
        with acquire_lease(self.filesystem, self.root, lock_name, handle_contention) as lease:
            self._leases.append(lease)
            try:
                yield
            finally:
                self._leases.remove(lease)

    def find_manifest(self, artifact_id: str, file_name: str = MANIFEST_FILE) -> Manifest | None:
        """None if the manifest is missing or invalid. Callers share the result, so must not modify it."""
        data = self.read_bytes(f"{artifact_id}/{file_name}")
        return None if data is None else _parse_manifest(data, artifact_id)

    def read_manifest(self, artifact_id: str) -> Manifest:
        if manifest := self.find_manifest(artifact_id):
            return manifest
        raise create_damage_error(self.get_url(artifact_id, MANIFEST_FILE))

    def read_metadata(self, artifact_id: str) -> dict[str, Any]:
        """What the artifact's builder returned."""
        return self.read_manifest(artifact_id).metadata

    def read_file_record(self, name: str) -> FileRecord:
        """`name` is an artifact's id, a slash, and the name of one of its files."""
        kind, fingerprint, file_name = name.split("/", 2)
        if record := self.read_manifest(f"{kind}/{fingerprint}").files.get(file_name):
            return record
        raise create_damage_error(self.get_url(name))

    def open_file(self, name: str, record: FileRecord | None = None) -> IO[bytes]:
        """Open a file of an artifact. Reading a damaged part of it raises DamagedArtifactError."""
        record = record or self.read_file_record(name)
        return io.BufferedReader(VerifiedFile(partial(self.read_range, name), record, self.get_url(name)))

    def read_table(self, name: str, columns: list[str] | None = None, entities: Sequence[str] = ()) -> pa.Table:
        return pa.concat_tables(self.iter_row_groups(name, columns, entities))

    def iter_row_groups(
        self, name: str, columns: list[str] | None = None, entities: Sequence[str] = ()
    ) -> Iterator[pa.Table]:
        """The result of `read_table` in at least one part. Only the current part is in memory."""
        try:
            with self.open_file(name) as file:
                for table in iter_row_groups(file, columns, entities):
                    yield migrate_table(table, name, columns)
        except pa.ArrowInvalid as error:
            raise create_damage_error(self.get_url(name)) from error

    def verify_artifact(self, artifact_id: str) -> None:
        """Read every file, and raise DamagedArtifactError for the first that does not match the manifest."""
        for name, record in self.read_manifest(artifact_id).files.items():
            with self.open_file(f"{artifact_id}/{name}", record) as file:
                while file.read(_COPY_BYTES):
                    pass

    def is_intact(self, artifact_id: str) -> bool:
        try:
            self.verify_artifact(artifact_id)
        except DamagedArtifactError:
            return False
        return True

    def compute_artifact_id(self, kind: str, inputs: Mapping[str, Any]) -> str:
        return f"{kind}/{compute_fingerprint(_add_algorithm_version(kind, inputs))}"

    def get_or_build_artifact(self, kind: str, inputs: Mapping[str, Any], builder: Builder) -> str:
        """The id of the artifact with these `inputs`. `builder` is called only if it is missing or damaged.

        `builder` fills a local directory and returns the manifest's metadata. If it raises, nothing is stored.
        """
        artifact_id = self.compute_artifact_id(kind, inputs)
        self._build_unless_intact(artifact_id, _add_algorithm_version(kind, inputs), builder)
        return artifact_id

    def has_current_version(self, artifact_id: str) -> bool:
        """Whether this release's algorithm for its kind built the artifact."""
        return (
            self.read_manifest(artifact_id).inputs.get("algorithm_version") == ALGORITHM_VERSIONS[get_kind(artifact_id)]
        )

    def find_compatible_artifacts(
        self, artifact_ids: Sequence[str], inputs: Mapping[str, Any], *ignored_inputs: str
    ) -> list[str]:
        """The intact artifacts among `artifact_ids` whose inputs equal `inputs`, apart from `ignored_inputs`."""
        return [
            artifact_id
            for artifact_id in artifact_ids
            if (manifest := self.find_manifest(artifact_id))
            and manifest.inputs | {name: inputs[name] for name in ignored_inputs}
            == _add_algorithm_version(get_kind(artifact_id), inputs)
            and self.is_intact(artifact_id)
        ]

    def download_artifact(self, artifact_id: str, output_directory: Path) -> None:
        """Copy the files, verified and without the manifest, into a local directory."""
        for name, record in self.read_manifest(artifact_id).files.items():
            (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
            with self.open_file(f"{artifact_id}/{name}", record) as file, (output_directory / name).open("wb") as copy:
                shutil.copyfileobj(file, copy, _COPY_BYTES)

    def copy_artifact(self, artifact_id: str, target: Workspace) -> None:
        """Store the artifact under the same id in `target`."""
        manifest = self.read_manifest(artifact_id)

        def build(output_directory: Path) -> Mapping[str, Any]:
            self.download_artifact(artifact_id, output_directory)
            return manifest.metadata

        target._build_unless_intact(artifact_id, manifest.inputs, build)

    def delete_artifact(self, artifact_id: str) -> None:
        """Delete the files that its manifests list, and no others. Raises StorageError if any remains."""
        manifests = {
            name: manifest
            for name in (MANIFEST_FILE, PENDING_MANIFEST_FILE)
            if (manifest := self.find_manifest(artifact_id, name))
        }
        # The manifests go last, so that a failed deletion can be repeated.
        for names in ({name for manifest in manifests.values() for name in manifest.files}, manifests):
            self.delete_files([f"{artifact_id}/{name}" for name in names])

    def _parse_state(self, data: bytes) -> WorkspaceState | None:
        try:
            return WorkspaceState.model_validate(migrate_state(decode_document(data), self.url))
        except _INVALID_DOCUMENT_ERRORS:
            return None

    def _build_unless_intact(self, artifact_id: str, inputs: Mapping[str, Any], builder: Builder) -> None:
        if self.is_intact(artifact_id):
            return
        start_time = time.monotonic()
        with self.create_staging_directory() as directory:
            metadata = builder(directory)
            if self.is_intact(artifact_id):  # a concurrent run has stored it, and may have published it
                return
            paths = sorted(path for path in directory.rglob("*") if path.is_file())
            manifest = Manifest(
                inputs=dict(inputs),
                files={path.relative_to(directory).as_posix(): create_file_record(path) for path in paths},
                metadata=dict(metadata),
                created=datetime.now(UTC).isoformat(),
                seconds=round(time.monotonic() - start_time, 3),
            )
            data = encode_document({"format": FORMAT_VERSION, **manifest.model_dump()})
            if self.read_bytes(STATE_FILE) is None:  # the file marks the directory as a workspace
                self.publish_state(WorkspaceState())
            self.delete_artifact(artifact_id)
            self.write_bytes(f"{artifact_id}/{PENDING_MANIFEST_FILE}", data)
            for name in manifest.files:
                self.move_in(directory / name, f"{artifact_id}/{name}")
            self.write_bytes(f"{artifact_id}/{MANIFEST_FILE}", data)
            with suppress(StorageError):  # the artifact is complete, and `delete_artifact` covers this file too
                self.delete_files([f"{artifact_id}/{PENDING_MANIFEST_FILE}"])
        if manifest.seconds > _MIN_SECONDS_TO_RELEASE_MEMORY:
            release_memory()


@lru_cache(maxsize=64)  # the manifest of `reviews` grows with the source files, and is read several times per shard
def _parse_manifest(data: bytes, artifact_id: str) -> Manifest | None:
    try:
        return Manifest.model_validate(migrate_manifest(decode_document(data), artifact_id))
    except (*_INVALID_DOCUMENT_ERRORS, WorkspaceError):
        return None


def _add_algorithm_version(kind: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
    return {"algorithm_version": ALGORITHM_VERSIONS[kind], **inputs}
