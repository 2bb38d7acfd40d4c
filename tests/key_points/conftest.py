import polars as pl
import pytest

import facetsum
from facetsum import flows

SENTENCES = ["The staff were rude."] * 4 + ["The room was clean."] * 3 + ["The breakfast was delicious."] * 2


@pytest.fixture(scope="session")
def saved_pipeline(extract_release_fixture):
    """Small models with no reviews. Tests must not change it."""
    return facetsum.load(extract_release_fixture() / "saved")


@pytest.fixture(scope="session")
def create_reviews():
    """One review for each text, whose `review_id` is its index."""

    def create(entity_id, texts=SENTENCES):
        return pl.DataFrame({"entity_id": entity_id, "review_id": list(map(str, range(len(texts)))), "text": texts})

    return create


@pytest.fixture(scope="session")
def inn_reviews(create_reviews):
    """Three entities with the same three claims, and one with no opinion."""
    inns = [create_reviews(f"Inn {number}") for number in range(3)]
    return pl.concat([*inns, create_reviews("Silent", ["We arrived on Monday."])])


@pytest.fixture(scope="session")
def inn_pipeline(prefect_server, extract_release_fixture, inn_reviews):
    """A workspace of `inn_reviews` in several shards, up to the key points. Tests must not change it."""
    directory = extract_release_fixture() / "saved"
    return flows.run(inn_reviews, workspace=directory, preset=None, until="key-points", keep_models=True)
