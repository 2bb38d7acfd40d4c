"""Typed views of the `metadata` of manifests, for the kinds whose metadata is read."""

from typing import Self

from pydantic import BaseModel

from facetsum.workspace.store import Workspace


class _Metadata(BaseModel):
    @classmethod
    def read(cls, workspace: Workspace, artifact_id: str) -> Self:
        return cls.model_validate(workspace.read_metadata(artifact_id))


class ReviewsMetadata(_Metadata):
    shards: dict[str, str]  # file name -> digest of its rows
    sizes: dict[str, int]  # file name -> row count
    rows_read: int
    rows_kept: int
    rejected: dict[str, int]  # reason -> row count
    entities: int
    copies: int
    columns: dict[str, dict[str, str]]  # source file -> role -> column name


class DiscoveryMetadata(_Metadata):
    aspects: dict[str, list[str]]


class ControllerMetadata(_Metadata):
    unseen: list[str]  # aspects whose seed words are in no sampled review


class ScoresMetadata(_Metadata):
    sentences: int


class KeyPointsMetadata(_Metadata):
    referenced_ids: list[str] = []  # those that the themes rename, merge or hide, and that the shard has


class PairsMetadata(_Metadata):
    pairs: int
    train: int  # the other pairs are for validation


class ValidationResult(BaseModel):
    step: int
    value: float


class SummarizerMetadata(_Metadata):
    """Empty for a summarizer that was imported from a directory."""

    pairs: int | None = None
    step: int | None = None
    best: ValidationResult | None = None


class ComparisonMetadata(_Metadata):
    pairs: int
    losses: dict[str, float]  # empty if there are no validation pairs
    accepted: dict[str, int] = {}  # key points whose sentence passed the checks; empty for review targets

    def is_better(self, name: str, other_name: str) -> bool:
        """The loss alone favours any model trained on this corpus, even one that now alters what reviews say."""
        accepted, other_accepted = self.accepted.get(name, 0), self.accepted.get(other_name, 0)
        return self.losses[name] < self.losses[other_name] and accepted >= other_accepted


class OpinionModelMetadata(_Metadata):
    task: str
    sentences: int
    without_opinion: int
    validation_sentences: int
    validation_f1: float | None


class ReportMetadata(_Metadata):
    entry_page: str  # the content of report/index.html while this report is current
