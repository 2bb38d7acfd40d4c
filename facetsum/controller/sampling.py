"""Choose the reviews that a controller is trained on."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.aspects.domain import Domain
from facetsum.aspects.seeds import mask_seed_texts
from facetsum.config.controller import ControllerSettings
from facetsum.text.sampling import sample_by_text_hash
from facetsum.workspace.snapshot import list_review_files
from facetsum.workspace.store import Workspace

# An aspect whose seeds are in few sampled reviews gets more: one for each SENTENCES_PER_EXTRA_REVIEW of the budget.
SENTENCES_PER_EXTRA_REVIEW = 100
MAX_EXTRA_REVIEWS = 100


def sample_stored_reviews(
    workspace: Workspace, reviews_id: str, domain: Domain, settings: ControllerSettings, seed: int
) -> list[list[str]]:
    """`sample_reviews` over the artifact `reviews_id`, without copies."""

    def iter_originals() -> Iterator[pa.Table]:
        for name in list_review_files(workspace, reviews_id):
            table = workspace.read_table(name, ["text", "sentences", "is_copy"])
            yield table.filter(pc.invert(table["is_copy"]))

    return sample_reviews(iter_originals, domain, settings, seed)


def sample_reviews(
    read_tables: Callable[[], Iterable[pa.Table]], domain: Domain, settings: ControllerSettings, seed: int
) -> list[list[str]]:
    """Each sampled review's sentences. Each call of `read_tables` iterates over tables with `text` and `sentences`."""
    drawn = sample_by_text_hash(read_tables(), settings.sample_reviews + 1, seed)
    cumulative_sentences = np.cumsum(pc.list_value_length(drawn["sentences"]).to_numpy())
    max_reviews = np.searchsorted(cumulative_sentences, settings.sample_sentences, side="right")
    sample = drawn[: min(settings.sample_reviews, max(1, max_reviews))]
    sentences_by_text = dict(zip(sample["text"].to_pylist(), sample["sentences"].to_pylist(), strict=True))
    match_counts = mask_seed_texts(sample["text"], domain).sum(0)
    extra_count = min(settings.sample_sentences // SENTENCES_PER_EXTRA_REVIEW + 1, MAX_EXTRA_REVIEWS)
    rare_aspects = {
        name: seeds
        for (name, seeds), match_count in zip(domain.seeds.items(), match_counts, strict=True)
        if match_count < extra_count
    }
    if rare_aspects and len(sample) < len(drawn):
        extra_samples: list[list[pa.Table]] = [[] for _ in rare_aspects]
        for table in read_tables():
            for tables, mask in zip(extra_samples, mask_seed_texts(table["text"], Domain(rare_aspects)).T, strict=True):
                tables[:] = [sample_by_text_hash([*tables, table.filter(mask)], extra_count, seed)]
        for (extra,) in extra_samples:
            sentences_by_text |= zip(extra["text"].to_pylist(), extra["sentences"].to_pylist(), strict=True)
    return list(sentences_by_text.values())
