import polars as pl

from facetsum.aspects.domain import load_domain
from facetsum.aspects.seeds import mask_seed_texts
from facetsum.ingest.pipeline import read_reviews
from facetsum.sample import HOTELS


def test_every_sample_row_is_ingested_and_one_hotel_never_mentions_food():
    reviews = pl.DataFrame(read_reviews(HOTELS))
    assert reviews["entity_id"].value_counts()["count"].to_list() == [40] * 6
    assert reviews["date"].dt.year().unique().sort().to_list() == [2025, 2026]
    hotels = load_domain("hotels")
    about_food = reviews.filter(mask_seed_texts(reviews["text"].to_arrow(), hotels)[:, hotels.names.index("food")])
    assert set(reviews["entity_id"]) - set(about_food["entity_id"]) == {"Printworks Station Studios"}
