import pytest

from facetsum.evaluation.sources import CachedEncoder
from facetsum.ingest.pipeline import read_reviews

TEXTS = {
    "inn": [
        "The staff were friendly and helpful. Breakfast was tasty.",
        "Very friendly staff at the desk. The breakfast buffet had fresh fruit.",
        "Helpful staff and a good breakfast.",
        "My cousin once flew a kite in Peru.",
    ],
    "lodge": ["The staff were rude to us. The breakfast was cold.", "Rude staff. We found the breakfast stale."],
}


@pytest.fixture(scope="session")
def encoder():
    return CachedEncoder()


@pytest.fixture(scope="session")
def reviews():
    return read_reviews([{"entity_id": entity, "text": text} for entity, texts in TEXTS.items() for text in texts])
