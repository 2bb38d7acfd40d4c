"""Read the tables of one state of a workspace."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import pyarrow as pa

from facetsum.config.settings import Settings
from facetsum.errors import InputError, WorkspaceError
from facetsum.io.files import PathOrUrl
from facetsum.workspace import schemas
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace

KEY_POINTS_FILE, MATCHES_FILE = "key_points.parquet", "matches.parquet"
_VECTOR_FIELDS = {"clauses", "groups", "key_point_ids", "key_points", "background"}  # of WorkspaceState

log = logging.getLogger(__name__)


class KeyPointFiles(NamedTuple):
    """The names of one shard's KEY_POINTS and MATCHES tables."""

    key_points: str
    matches: str


@dataclass(frozen=True)
class Snapshot:
    """Each `require_` method returns a field of `state`, or raises WorkspaceError with the command that builds it."""

    workspace: Workspace
    state: WorkspaceState

    @classmethod
    def read(cls, location: PathOrUrl | Workspace) -> Self:
        """The current state of a workspace that has one."""
        workspace = location if isinstance(location, Workspace) else Workspace(location)
        state = workspace.read_state()
        if not state.list_artifacts():
            raise WorkspaceError(f"{workspace.url} holds no finished run. Start one with `facetsum run`.")
        return cls(workspace, state)

    @cached_property
    def settings(self) -> Settings:
        return Settings().override(self.state.settings)

    @property
    def has_outdated_vectors(self) -> bool:
        """Whether another release's clause model judged the stored clauses."""
        return not all(map(self.workspace.has_current_version, self.state.clauses.values()))

    @cached_property
    def without_outdated_vectors(self) -> Snapshot:
        """For a reader that compares vectors: those of two clause models are unrelated, so it must compute its own."""
        if not self.has_outdated_vectors:
            return self
        log.warning("The stored clauses are from another release, so reviews are judged again. Run `facetsum refresh`.")
        return Snapshot(self.workspace, WorkspaceState.model_validate(self.state.model_dump(exclude=_VECTOR_FIELDS)))

    @property
    def active_summarizer(self) -> str | None:
        """The summarizer of the stored summaries. None if they are extractive or by the shipped writer."""
        return None if self.settings.summaries.method == "extractive" else self.state.summarizer

    @property
    def kept_columns(self) -> list[str]:
        """The names that occur in the reviews' `attributes`."""
        return list(self.state.columns.get("keep") or ())

    def require_reviews(self) -> str:
        return self._require(self.state.reviews, "reviews", "ingest")

    def require_controller(self) -> str:
        return self._require(self.state.controller, "controller", "train-controller")

    def require_aspects(self) -> dict[str, list[str]]:
        return self._require(self.state.aspects, "controller", "train-controller")

    def require_scores(self) -> dict[str, str]:
        return self._require(self.state.scores, "scores", "score")

    def require_key_points(self) -> dict[str, str]:
        return self._require(self.state.key_points, "key points", "run")

    def require_pairs(self) -> dict[str, str]:
        return self._require(self.state.pairs, "pairs", "build-corpus")

    def require_summaries(self) -> dict[str, str]:
        return self._require(self.state.summaries, "summaries", "store-summaries")

    def require_report(self) -> str:
        return self._require(self.state.report, "report", "report")

    def require_opinion_model(self) -> str:
        if self.state.opinion_model is None:
            raise WorkspaceError(f"{self.workspace.url} has no opinion model. Run `facetsum opinions train` first.")
        return self.state.opinion_model

    def iter_reviews(self, entities: Sequence[str] = (), columns: list[str] | None = None) -> Iterator[pa.Table]:
        """One table for each shard or, with `entities`, one table of their rows."""
        return self._iter_tables(list_review_files(self.workspace, self.require_reviews()), entities, columns)

    def list_key_point_files(self) -> dict[str, KeyPointFiles]:
        """By shard. Once the summarize stage has run, the key points are its copy, which has their written text."""
        return {
            shard: KeyPointFiles(
                f"{self.state.summaries.get(shard, artifact_id)}/{KEY_POINTS_FILE}", f"{artifact_id}/{MATCHES_FILE}"
            )
            for shard, artifact_id in self.state.key_points.items()
        }

    def iter_summaries(self, entities: Sequence[str] = ()) -> Iterator[pa.Table]:
        """As `iter_reviews`, for the stored SUMMARIES. A field that an earlier format lacks is null."""
        tables = self.iter_shards(self.require_summaries().values(), "summaries.parquet", entities)
        return (table.cast(schemas.SUMMARIES) for table in tables)

    def iter_shards(
        self, artifact_ids: Iterable[str], file_name: str, entities: Sequence[str], columns: list[str] | None = None
    ) -> Iterator[pa.Table]:
        """As `iter_reviews`, for the file `file_name` of each artifact."""
        return self._iter_tables([f"{artifact_id}/{file_name}" for artifact_id in artifact_ids], entities, columns)

    def _iter_tables(
        self, names: list[str], entities: Sequence[str], columns: list[str] | None = None
    ) -> Iterator[pa.Table]:
        if entities:
            table = pa.concat_tables(self.workspace.read_table(name, columns, entities) for name in names)
            yield require_entities(table, entities)
        else:
            yield from (self.workspace.read_table(name, columns) for name in names)

    def _require[T](self, value: T | None, description: str, command: str) -> T:
        if value:
            return value
        remedy = f"Run `facetsum {command}` first" if self.state.reviews else "It holds only models: pass reviews"
        raise WorkspaceError(f"{self.workspace.url} has no {description}. {remedy}.")


def list_review_files(workspace: Workspace, reviews_id: str) -> list[str]:
    return [f"{reviews_id}/{shard}" for shard in ReviewsMetadata.read(workspace, reviews_id).shards]


def require_entities(table: pa.Table, entities: Sequence[str]) -> pa.Table:
    """Return `table`, or raise InputError if one of `entities` has no row in it."""
    if missing := set(entities) - set(table["entity_id"].unique().to_pylist()):
        raise InputError(f'Unknown entity "{min(missing)}": no review has that entity_id.')
    return table
