"""The JSON documents of a workspace, in the current format: its state, and the manifest of each artifact."""

from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any
from uuid import uuid4

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt

from facetsum.workspace.kinds import ARTIFACT_ID


def _validate_file_name(name: str) -> str:
    if not name or any(path.anchor or ".." in path.parts for path in (PurePosixPath(name), PureWindowsPath(name))):
        raise ValueError(f"{name!r} is not a path within the artifact")
    return name


type ArtifactId = Annotated[str, Field(pattern=f"^{ARTIFACT_ID.pattern}$")]
type ShardArtifacts = dict[str, ArtifactId]  # by the file name of the review shard
type SettingValues = dict[str, bool | int | float | str]  # by dotted name
type SeedWords = dict[str, list[str]]  # by aspect, in the domain's order

_ARTIFACT_FIELD_TYPES: tuple[object, ...] = (ArtifactId | None, ShardArtifacts)


class Themes(BaseModel):
    """The content of a themes file. Every key is a key point's id."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    track: dict[str, list[str]] = {}  # the wordings of a statement; the first is its text
    rename: dict[str, str] = {}
    merge: dict[str, list[str]] = {}  # the ids that become the key
    hide: list[str] = []

    def list_referenced_ids(self) -> list[str]:
        sources = [source for sources in self.merge.values() for source in sources]
        return list(dict.fromkeys([*self.rename, *self.merge, *sources, *self.hide]))


class PendingEvent(BaseModel):
    """An event for Prefect. Every attempt to send it has the same `id`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    payload: dict[str, Any] = {}
    id: str = Field(default_factory=lambda: str(uuid4()))


class WorkspaceState(BaseModel):
    """The content of facetsum.json: the current artifacts, and the inputs of the run that built them."""

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    settings: SettingValues = {}
    sources: list[str] = []
    columns: dict[str, str | list[str] | None] = {}  # the fields of `Columns`
    title: str = ""
    alerts: SeedWords | None = None
    themes: Themes | None = None
    themes_file: str | None = None  # a refresh reads it again

    aspects: SeedWords | None = None  # those of `controller`
    configured_aspects: SeedWords | None = None  # passed as the `aspects` parameter
    discovered_aspects: SeedWords | None = None  # last written to aspects.toml
    discovery_is_stale: bool = False  # the entities were replaced since the aspects were discovered

    # The `settings` of the run that trained or imported the model. A later run that keeps the model may have others.
    controller_settings: SettingValues = {}
    summarizer_settings: SettingValues = {}
    changed_review_count: NonNegativeInt = 0  # since `summarizer` was trained
    reported_rises: list[str] = []  # fingerprints of the rising complaints that a refresh has created an event for
    pending_events: list[PendingEvent] = []  # published with their results, and not yet accepted by Prefect
    extracts_opinions: bool = False
    is_temporary: bool = False  # nested in another workspace, whose `clean` deletes it

    reviews: ArtifactId | None = None
    discovery: ArtifactId | None = None
    controller: ArtifactId | None = None
    clauses: ShardArtifacts = {}
    scores: ShardArtifacts = {}
    groups: ShardArtifacts = {}
    key_point_ids: ShardArtifacts = {}  # of every group, whatever the themes; kept while `key_points` is out of date
    key_points: ShardArtifacts = {}
    background: ArtifactId | None = None  # kept for as long as `controller` is
    pairs: ShardArtifacts = {}
    summarizer: ArtifactId | None = None
    candidate: ArtifactId | None = None
    previous_summarizer: ArtifactId | None = None
    summaries: ShardArtifacts = {}
    evaluation: ArtifactId | None = None
    opinion_model: ArtifactId | None = None
    extraction_model: ArtifactId | None = None  # imported for `opinions`, in preference to `opinion_model`
    opinions: ShardArtifacts = {}
    pages: ShardArtifacts = {}
    report: ArtifactId | None = None

    def list_artifacts(self) -> dict[str, list[str]]:
        """The ids of the current artifacts, by field."""
        artifacts = {}
        for name, field in WorkspaceState.model_fields.items():
            if (value := getattr(self, name)) and field.annotation in _ARTIFACT_FIELD_TYPES:
                artifacts[name] = list(value.values()) if isinstance(value, dict) else [value]
        return artifacts


class FileRecord(BaseModel):
    """`checksums` has one CRC-32 for each block of the file. With None, only `size` can be verified."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    size: NonNegativeInt
    checksums: tuple[str, ...] | None


class Manifest(BaseModel):
    """`inputs` determines the artifact's id. `metadata` is what its builder returned: see metadata.py."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    inputs: dict[str, Any]
    files: dict[Annotated[str, AfterValidator(_validate_file_name)], FileRecord]
    metadata: dict[str, Any]
    created: str  # ISO 8601, in UTC
    seconds: float

    @property
    def size(self) -> int:
        return sum(record.size for record in self.files.values())
