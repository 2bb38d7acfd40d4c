"""Local directories of stored models."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from facetsum.config.environment import get_cache_directory
from facetsum.modeling.cache import pin_model, record_model_use
from facetsum.workspace.checksums import create_file_record
from facetsum.workspace.kinds import compute_fingerprint
from facetsum.workspace.locks import acquire_file_lock
from facetsum.workspace.state import FileRecord
from facetsum.workspace.store import Workspace


@dataclass(frozen=True)
class StoredModel:
    """A hashable reference to one build of a model artifact, for use as the key of a cache of loaded models."""

    workspace: Workspace = field(compare=False)
    url: str
    artifact_id: str
    created: str

    @classmethod
    def find(cls, workspace: Workspace, artifact_id: str) -> Self:
        return cls(workspace, workspace.url, artifact_id, workspace.read_manifest(artifact_id).created)

    def get_directory(self) -> Path:
        """A local directory with the model's files, verified. A model on S3 is downloaded into the cache once."""
        if self.workspace.is_local:
            self.workspace.verify_artifact(self.artifact_id)
            return Path(self.workspace.get_path(self.artifact_id))
        directory = get_cache_directory() / f"model-{compute_fingerprint([self.url, self.artifact_id, self.created])}"
        records = self.workspace.read_manifest(self.artifact_id).files
        pin_model(directory)
        with acquire_file_lock(directory.with_suffix(".lock"), lambda: None):
            if not all(_matches_record(directory / name, record) for name, record in records.items()):
                self.workspace.download_artifact(self.artifact_id, directory)
        record_model_use(directory)
        return directory


def get_model_directory(workspace: Workspace, artifact_id: str) -> Path:
    return StoredModel.find(workspace, artifact_id).get_directory()


def _matches_record(path: Path, record: FileRecord) -> bool:
    if not path.is_file() or path.stat().st_size != record.size:
        return False
    return record.checksums is None or create_file_record(path) == record
