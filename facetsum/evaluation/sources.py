"""The review sentences with which metrics and baselines compare a summary, and their embeddings."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.modeling.encoder import Encoder

SIMILARITY_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class CachedEncoder(Encoder):
    """Embeds each distinct text once. Share an instance among the systems that are scored on the same reviews."""

    def __init__(self, name: str = SIMILARITY_MODEL) -> None:
        super().__init__(name)
        self._cache: dict[str, np.ndarray] = {}

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._cache]
        self._cache.update(zip(new_texts, super().embed(new_texts), strict=True))
        return np.array([self._cache[text] for text in texts], np.float32).reshape(len(texts), self.hidden_size)


def group_reviews_by_entity(reviews: pa.Table, entity_ids: Iterable[str] | None = None) -> dict[str, list[list[str]]]:
    """Each entity's reviews, as lists of sentences, from a REVIEWS table. Rows with `is_copy` are excluded."""
    condition = ~pc.field("is_copy")
    if entity_ids is not None:
        condition &= pc.field("entity_id").isin(pa.array(sorted(set(entity_ids)), pa.string()))
    groups: dict[str, list[list[str]]] = {}
    for row in reviews.filter(condition).select(["entity_id", "sentences"]).to_pylist():
        if row["sentences"]:
            groups.setdefault(row["entity_id"], []).append(row["sentences"])
    return groups


def group_sentences_by_entity(reviews: pa.Table, entity_ids: Iterable[str] | None = None) -> dict[str, list[str]]:
    """Each entity's distinct sentences."""
    return {
        entity_id: list(dict.fromkeys(sentence for review in entity_reviews for sentence in review))
        for entity_id, entity_reviews in group_reviews_by_entity(reviews, entity_ids).items()
    }
