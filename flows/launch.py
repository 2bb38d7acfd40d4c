"""Start the flows from Python.

Each function validates its arguments before it imports Prefect, which takes seconds.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from facetsum.api import Pipeline
from facetsum.aspects.domain import Domain, load_domain
from facetsum.config.opinions import OpinionPreset, create_opinion_settings
from facetsum.config.settings import DEFAULT_WORKSPACE, MAX_REMOVED_SHARE, STAGES, Preset, Stage, create_settings
from facetsum.errors import InputError
from facetsum.flows.source_lists import IN_MEMORY_DIRECTORY_PREFIX, pack_source_list
from facetsum.ingest.in_memory import to_paths
from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import iter_reviews, to_table
from facetsum.ingest.sources import find_files
from facetsum.io.files import PathOrUrl, get_absolute_location
from facetsum.key_points.theme_file import load_themes
from facetsum.opinions.codec import OpinionCodec
from facetsum.opinions.readers import list_file_paths, read_labelled_sentences
from facetsum.opinions.triples import LabelledFiles
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.store import Workspace


def run(
    reviews: Any,
    aspects: str | Path | Domain | Mapping[str, Sequence[str]] | None = None,
    workspace: PathOrUrl = DEFAULT_WORKSPACE,
    *,
    preset: Preset | None = "fast",
    settings: Mapping[str, Any] | None = None,
    until: Stage = "report",
    columns: Columns | None = None,
    references: PathOrUrl | None = None,
    alerts: PathOrUrl | None = None,
    themes: PathOrUrl | None = None,
    keep_models: bool = False,
) -> Pipeline:
    """Run the flow on paths, a list of texts or dicts, a Polars or pandas frame, or an Arrow table.

    With `reviews` None the workspace's own are used, and with `preset` None its own settings. With `keep_models`, no
    model is replaced except that of the stage `until`.
    """
    columns, url = columns or Columns(), Workspace(workspace).url
    create_settings(preset or "fast", settings)
    seeds = None if aspects is None else load_domain(aspects).seeds
    themes_file = _check_themes(themes)
    if until not in STAGES:
        raise InputError(f'Unknown stage "{until}". The stages are: {", ".join(STAGES)}.')
    if reviews is None:
        Snapshot.read(url).require_reviews()
    with _prepare_sources(reviews, columns) as sources:
        from facetsum.flows.pipeline import pipeline
        from facetsum.flows.server import connect_to_prefect

        with connect_to_prefect():
            pipeline(
                reviews=sources,
                workspace=url,
                aspects=seeds,
                preset=preset,
                settings=dict(settings or {}),
                until=until,
                columns=columns,
                references=get_absolute_location(references) if references else None,
                alerts=get_absolute_location(alerts) if alerts else None,
                keep_models=keep_models,
                themes=themes_file,
            )
    return Pipeline(url)


def refresh(
    workspace: PathOrUrl = DEFAULT_WORKSPACE,
    reviews: Any = None,
    *,
    most_removed: float = MAX_REMOVED_SHARE,
    columns: Columns | None = None,
    themes: PathOrUrl | None = None,
) -> Pipeline:
    """Ingest new, edited and deleted reviews with the workspace's models. With no `reviews`, read the last sources.

    `columns` override the workspace's, and add to its kept ones. With no `themes`, its themes file is read again.
    """
    current = Snapshot.read(workspace)
    current.require_controller()
    if not 0 <= most_removed <= 1:
        raise InputError(f"most_removed must be from 0 to 1, not {most_removed}.")
    themes_file = _check_themes(themes)
    columns = Columns.from_dict(current.state.columns).override(columns or Columns())
    with _prepare_sources(reviews, columns) as sources:
        from facetsum.flows import maintenance
        from facetsum.flows.server import connect_to_prefect

        with connect_to_prefect():
            maintenance.refresh(
                workspace=current.workspace.url,
                reviews=sources,
                most_removed=most_removed,
                columns=columns,
                themes=themes_file,
            )
    return Pipeline(workspace)


def retrain(workspace: PathOrUrl = DEFAULT_WORKSPACE, *, settings: Mapping[str, Any] | None = None) -> Pipeline:
    """Train a summarizer on the current pairs, and make it current if it validates better."""
    url = Snapshot.read(workspace).workspace.url
    from facetsum.flows import maintenance
    from facetsum.flows.server import connect_to_prefect

    with connect_to_prefect():
        maintenance.train(workspace=url, settings=dict(settings or {}))
        maintenance.evaluate(workspace=url)
    return Pipeline(url)


def restore(workspace: PathOrUrl = DEFAULT_WORKSPACE) -> Pipeline:
    """Revert to the summarizer that the current one replaced."""
    url = Snapshot.read(workspace).workspace.url
    from facetsum.flows import maintenance
    from facetsum.flows.server import connect_to_prefect

    with connect_to_prefect():
        maintenance.restore(workspace=url)
    return Pipeline(url)


def train_opinions(
    labelled: LabelledFiles = (),
    workspace: PathOrUrl = DEFAULT_WORKSPACE,
    *,
    preset: OpinionPreset = "fast",
    settings: Mapping[str, Any] | None = None,
) -> Pipeline:
    """Train the workspace's opinion model on files of labelled sentences or, with none, on its own key points."""
    url, opinion_settings = Workspace(workspace).url, create_opinion_settings(preset, settings)
    if paths := list_file_paths(labelled):
        OpinionCodec.from_sentences(read_labelled_sentences(paths), opinion_settings)
    elif not Workspace(url).read_state().key_points:
        raise InputError(f"{url} has no key points to learn from. Name labelled files, or run `facetsum run` first.")
    from facetsum.flows.opinions import opinion_training
    from facetsum.flows.server import connect_to_prefect

    with pack_source_list(list(map(get_absolute_location, paths))) as files, connect_to_prefect():
        opinion_training(labelled=files, workspace=url, preset=preset, settings=dict(settings or {}))
    return Pipeline(url)


def extract_opinions(workspace: PathOrUrl = DEFAULT_WORKSPACE, model: PathOrUrl | None = None) -> Pipeline:
    """Store the opinions of the workspace's reviews, by its own opinion model or by that of the workspace `model`."""
    target, source = Snapshot.read(workspace), Snapshot.read(model or workspace)
    if not target.state.reviews:
        raise InputError(f"{workspace} holds no reviews. Name a file to extract from, or run `facetsum ingest` first.")
    source.workspace.read_manifest(source.require_opinion_model())
    from facetsum.flows.opinions import opinion_extraction
    from facetsum.flows.server import connect_to_prefect

    with connect_to_prefect():
        opinion_extraction(workspace=target.workspace.url, model=source.workspace.url)
    return Pipeline(workspace)


def _check_themes(path: PathOrUrl | None) -> str | None:
    """A flow's `themes` parameter, once the file is validated."""
    if path is None:
        return None
    load_themes(path)
    return get_absolute_location(path)


@contextmanager
def _prepare_sources(reviews: Any, columns: Columns) -> Iterator[list[str]]:
    """A flow's `reviews` parameter. Data in memory is passed through a file, and the first rows are validated."""
    if reviews is None:
        yield []
        return
    with tempfile.TemporaryDirectory(prefix=IN_MEMORY_DIRECTORY_PREFIX) as directory:
        if (table := to_table(reviews, columns)) is not None:
            pq.write_table(table, reviews := Path(directory, "reviews.parquet"))
        sources = list(map(get_absolute_location, to_paths(reviews) or []))
        next(iter_reviews(find_files(sources), columns))
        with pack_source_list(sources) as parameter:
            yield parameter
