"""The stages that bring reviews and aspects into a run."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from facetsum.aspects.domain import Domain, parse_domain
from facetsum.flows.run_context import RunContext
from facetsum.flows.source_lists import list_persistent_sources
from facetsum.ingest.options import Columns
from facetsum.ingest.sources import find_files
from facetsum.io.files import get_absolute_location
from facetsum.tasks import aspects as aspect_tasks
from facetsum.tasks import ingest as ingest_tasks
from facetsum.workspace.diff import ReviewChanges
from facetsum.workspace.inventory import list_artifact_ids
from facetsum.workspace.metadata import DiscoveryMetadata, ReviewsMetadata
from facetsum.workspace.state import SeedWords

ASPECTS_FILE = "aspects.toml"

log = logging.getLogger("facetsum")


def ingest(
    run: RunContext, sources: list[str], columns: Columns, required_domain: Domain | None
) -> ReviewChanges | None:
    """Replace the reviews. Return the changes, or None if the previous reviews can no longer be read."""
    files, state, old_reviews_id = find_files(sources), run.state, run.previous.reviews
    state.reviews = reviews_id = ingest_tasks.ingest(
        workspace_url=run.url,
        files=files,
        columns=columns,
        settings=run.settings,
        required_domain=required_domain,
        previous_id=old_reviews_id,
    )
    state.sources = list(map(get_absolute_location, list_persistent_sources(sources)))
    state.columns = asdict(columns)
    state.title = Path(files[0]).name if len(files) == 1 else Path(files[0]).parent.name
    _log_ingested(run.read_reviews_metadata())
    if old_reviews_id is None or old_reviews_id == reviews_id:
        return ReviewChanges()

    state.opinions = {}
    if state.discovered_aspects and not state.discovery_is_stale:
        state.discovery_is_stale = not ingest_tasks.have_common_entities(
            workspace_url=run.url, old_reviews_id=old_reviews_id, new_reviews_id=reviews_id
        )
    changes = ingest_tasks.compare_reviews(
        workspace_url=run.url,
        old_reviews_id=old_reviews_id,
        old_score_ids=list(run.previous.scores.values()),
        new_reviews_id=reviews_id,
    )
    state.changed_review_count += changes.total if changes else 0
    return changes


def read_chosen_aspects(run: RunContext) -> Domain | None:
    """The aspects that the user passed or wrote in ASPECTS_FILE. None if that file is missing or as discovered."""
    if run.state.configured_aspects:
        return Domain(run.state.configured_aspects)
    text = run.workspace.read_bytes(ASPECTS_FILE)
    if not text or text in map(_encode_aspects, _iter_discovered_aspects(run)):
        return None
    return parse_domain(text, run.workspace.get_url(ASPECTS_FILE))


def get_or_discover_aspects(run: RunContext) -> Domain:
    """The chosen aspects or else discovered ones, which are written to ASPECTS_FILE for the user to edit."""
    state = run.state
    domain = read_chosen_aspects(run)
    if domain is None:
        text = run.workspace.read_bytes(ASPECTS_FILE)
        if (
            not state.discovered_aspects
            or state.discovery_is_stale
            or text != _encode_aspects(state.discovered_aspects)
        ):
            reviews_id = run.snapshot.require_reviews()
            state.discovery = discovery_id = aspect_tasks.discover_aspects(workspace_url=run.url, reviews_id=reviews_id)
            state.discovered_aspects = DiscoveryMetadata.read(run.workspace, discovery_id).aspects
            state.discovery_is_stale = False
            run.workspace.write_bytes(ASPECTS_FILE, _encode_aspects(state.discovered_aspects))
        domain = Domain(state.discovered_aspects)
    if not state.configured_aspects:
        location = run.workspace.get_url(ASPECTS_FILE)
        log.info("Aspects: %s. To change them, edit %s and run again.", ", ".join(domain.names), location)
    return domain


def _iter_discovered_aspects(run: RunContext) -> Iterator[SeedWords]:
    """Includes those of an interrupted run, which wrote ASPECTS_FILE but published no state."""
    if run.state.discovered_aspects:
        yield run.state.discovered_aspects
    for artifact_id in list_artifact_ids(run.workspace, "aspects"):
        if manifest := run.workspace.find_manifest(artifact_id):
            yield DiscoveryMetadata.model_validate(manifest.metadata).aspects


def _encode_aspects(seeds: SeedWords) -> bytes:
    return Domain(seeds).to_toml().encode()


def _log_ingested(reviews: ReviewsMetadata) -> None:
    mappings = (", ".join(f"{role} = {name}" for role, name in roles.items()) for roles in reviews.columns.values())
    for mapping in dict.fromkeys(mappings):
        log.info("Columns: %s", mapping)
    rejected = "".join(f"; set aside {row_count:,}: {reason}" for reason, row_count in reviews.rejected.items())
    log.info(
        "Read %s rows: kept %s reviews of %s entities, of which %s are copies%s.",
        *(f"{count:,}" for count in (reviews.rows_read, reviews.rows_kept, reviews.entities, reviews.copies)),
        rejected,
    )
