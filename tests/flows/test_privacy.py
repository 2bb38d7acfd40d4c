"""Prefect receives no review text."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from facetsum import flows
from facetsum.flows.artifacts import compute_workspace_key
from facetsum.flows.entity import summarize_entity
from facetsum.sample import HOTELS

PRIVATE_SENTENCE = "The room had a lovely vermilion harpsichord."
LAST_FLOW_QUERY = """
    WITH last AS (SELECT id FROM flow_run ORDER BY created DESC LIMIT 1)
    SELECT EXISTS (
        SELECT 1 FROM task_run, last WHERE flow_run_id = last.id AND name LIKE 'assemble-report%'
    ) AND EXISTS (
        SELECT 1 FROM events, last WHERE resource_id = 'prefect.flow-run.' || last.id AND event LIKE '%.Completed'
    )
"""


def connect_to_database():
    return closing(sqlite3.connect(Path(os.environ["PREFECT_HOME"], "prefect.db"), timeout=60))


def is_last_flow_recorded():
    """The server writes task runs and events in batches."""
    APILogWorker.drain_all()
    EventsWorker.drain_all()
    with connect_to_database() as database:
        return database.execute(LAST_FLOW_QUERY).fetchone()[0]


def dump_prefect_database():
    with connect_to_database() as database:
        return "\n".join(database.iterdump())


def test_prefects_database_holds_no_review_text_and_a_refresh_keeps_earlier_summaries(
    tiny_pipeline, wait_until, tmp_path
):
    reviews = pl.read_csv(HOTELS, infer_schema=False).head(40)
    reviews = reviews.with_columns(text=pl.col("text") + " " + PRIVATE_SENTENCE)
    tiny_pipeline.save(tmp_path)
    pipeline = flows.refresh(tmp_path, reviews)
    query_id = summarize_entity(str(tmp_path), reviews["entity_id"][0])
    flows.refresh(tmp_path, reviews.head(39))

    assert PRIVATE_SENTENCE in (tmp_path / query_id / "summaries.txt").read_text()
    with get_client(sync_client=True) as client:
        artifacts = {artifact.key: artifact.data for artifact in client.read_latest_artifacts()}
    assert query_id in artifacts[f"summary-{compute_workspace_key(pipeline.workspace)}"]
    wait_until(is_last_flow_recorded, poll_interval=1)
    database = dump_prefect_database()
    assert str(tmp_path) in database and "vermilion" not in database
    sentences = tiny_pipeline.sql("SELECT text FROM sentences WHERE len(text) > 30")["text"].to_pylist()
    assert [sentence for sentence in sentences if sentence in database] == []
