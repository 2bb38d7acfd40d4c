"""Prefect flows: the order of the stages, and their fan-out over shards."""

import facetsum.tasks  # noqa: F401  (turns Prefect's telemetry off before Prefect is imported)
from facetsum.flows.launch import extract_opinions, refresh, restore, retrain, run, train_opinions

__all__ = ["extract_opinions", "refresh", "restore", "retrain", "run", "train_opinions"]
