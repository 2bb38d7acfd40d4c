"""The state that a flow builds, stage by stage, and finally publishes."""

import logging
from dataclasses import dataclass
from typing import Self

import httpx

from facetsum.config.settings import Settings
from facetsum.flows.artifacts import show_results
from facetsum.report.publishing import check_entry_page, publish_report
from facetsum.workspace.diff import find_previous_artifacts
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace

log = logging.getLogger("facetsum")


@dataclass
class RunContext:
    """`state` starts as a copy of `previous`, the published state. Each stage replaces its own fields."""

    workspace: Workspace
    previous: WorkspaceState
    state: WorkspaceState
    settings: Settings

    @classmethod
    def resume(cls, workspace: Workspace) -> Self:
        """Start from the published state and its settings."""
        current = Snapshot.read(workspace)
        return cls(workspace, current.state, current.state.model_copy(deep=True), current.settings)

    @property
    def url(self) -> str:
        return self.workspace.url

    @property
    def snapshot(self) -> Snapshot:
        """A view of `state`."""
        return Snapshot(self.workspace, self.state)

    def read_reviews_metadata(self) -> ReviewsMetadata:
        return ReviewsMetadata.read(self.workspace, self.snapshot.require_reviews())

    def match_shards(self, previous_artifacts: dict[str, str]) -> dict[str, list[str]]:
        """For each review shard, those of a stage's `previous_artifacts` that may contain its entities."""
        return find_previous_artifacts(list(self.read_reviews_metadata().shards), previous_artifacts)

    def publish(self) -> WorkspaceState:
        """Make `state` current, and log each model that it replaces."""
        previous, state = self.previous, self.state
        if state.summarizer != previous.summarizer:
            state.previous_summarizer = previous.summarizer  # None is the shipped writer
        if state.report:
            check_entry_page(self.workspace)
        self.workspace.publish_state(state)
        if previous.controller not in (None, state.controller):
            log.info("Replaced the controller %s with a newly trained one.", previous.controller)
        if previous.summarizer not in (None, state.summarizer):
            replacement = state.summarizer or "the shipped writer"
            log.info("Replaced the summarizer %s with %s. It stays stored.", previous.summarizer, replacement)
        publish_report(self.workspace, state.report)
        try:
            show_results(self.snapshot)
        except httpx.HTTPError as error:  # the run must not fail now: a retry of `restore` would undo it
            log.warning("The results are published, but Prefect's UI does not show them (%s).", type(error).__name__)
        return state
