"""Train the controller, and score shards with it. Models are imported only if an artifact must be built."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from facetsum.aspects.domain import Domain
from facetsum.aspects.seeds import require_seeds
from facetsum.config.settings import Settings
from facetsum.controller.sampling import sample_stored_reviews
from facetsum.key_points.lookup import CLAUSES_FILE
from facetsum.modeling.revisions import resolve_revision
from facetsum.progress import current_progress_factory
from facetsum.tasks.base import stage_task
from facetsum.workspace import schemas
from facetsum.workspace.incremental import PreviousRows, SortedReader
from facetsum.workspace.kinds import ALGORITHM_VERSIONS, compute_fingerprint
from facetsum.workspace.store import Workspace


def draw_sample(workspace: Workspace, reviews_id: str, domain: Domain, settings: Settings) -> list[list[str]]:
    return sample_stored_reviews(workspace, reviews_id, domain, settings.controller, settings.seed)


@stage_task
def train_controller(*, workspace_url: str, reviews_id: str, domain: Domain, settings: Settings) -> str:
    """The fingerprint covers the sample, so a change to reviews outside it keeps the controller."""
    workspace = Workspace(workspace_url)
    sample = draw_sample(workspace, reviews_id, domain, settings)

    def build(output_directory: Path) -> dict[str, Any]:
        require_seeds([[" ".join(review) for review in sample]], domain)
        from facetsum.controller import training

        progress_factory = current_progress_factory.get()
        controller = training.train_controller(sample, domain, settings.controller, settings.seed, progress_factory)
        controller.save(output_directory)
        return {"reviews": len(sample), "unseen": [domain.names[aspect] for aspect in controller.unseen]}

    inputs = {
        "sample": compute_fingerprint(sample),
        "aspects": domain.seeds,
        "settings": settings.select_invalidating("controller"),
        "revision": resolve_revision(settings.controller.encoder),
    }
    return workspace.get_or_build_artifact("controller", inputs, build)


@stage_task
def score_shard(
    *, workspace_url: str, reviews_id: str, shard: str, clauses_id: str, controller_id: str, previous_ids: list[str]
) -> str:
    """Reviews that the same controller scored in one of the artifacts `previous_ids` are not scored again."""
    workspace = Workspace(workspace_url)
    # `clauses_id` covers the shard's reviews. The clause model is named too, because reuse ignores that input.
    inputs = {"clauses": clauses_id, "clause_model": ALGORITHM_VERSIONS["clauses"], "controller": controller_id}

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.controller import scoring
        from facetsum.controller.loading import load_controller
        from facetsum.controller.reuse import ScoreCache, ScoreTables
        from facetsum.judgement.tables import REVIEW_COLUMNS

        reusable_ids = workspace.find_compatible_artifacts(previous_ids, inputs, "clauses")
        documents = PreviousRows(workspace, reusable_ids, "documents.parquet", schemas.DOCUMENTS)
        sentences = PreviousRows(workspace, reusable_ids, "sentences.parquet", schemas.SENTENCES)
        clauses = SortedReader(workspace.iter_row_groups(f"{clauses_id}/{CLAUSES_FILE}", scoring.CLAUSE_COLUMNS))
        controller = load_controller(workspace, controller_id)

        def iter_batches() -> Iterator[tuple[ScoreTables, int]]:
            for reviews in workspace.iter_row_groups(f"{reviews_id}/{shard}", REVIEW_COLUMNS):
                known = None
                if reusable_ids:
                    known = ScoreCache(documents.read_through(reviews), sentences.read_through(reviews))
                yield from scoring.iter_scores(controller, reviews, clauses.read_through(reviews), known)

        return scoring.write_scores(iter_batches(), output_directory)

    return workspace.get_or_build_artifact("scores", inputs, build)
