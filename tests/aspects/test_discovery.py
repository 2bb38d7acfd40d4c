from xml.etree import ElementTree

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from scipy.optimize import linear_sum_assignment

from facetsum.aspects.discovery import discover_aspects, suggest_seeds
from facetsum.aspects.seeds import mask_seed_texts
from facetsum.aspects.terms import find_terms, stem_phrases
from facetsum.errors import InputError
from facetsum.evaluation.labels import compute_aspect_f1, load_hotel_labels
from facetsum.ingest.pipeline import read_reviews
from facetsum.sample import HOTELS


def read_sentences(reviews):
    table = pl.DataFrame(read_reviews(reviews))
    return table.select("entity_id", "review_id", text="sentences").explode("text").to_arrow()


def create_sentence_table(texts):
    frame = pl.DataFrame({"text": texts}, {"text": pl.String})
    return frame.with_columns(entity_id=pl.lit("e"), review_id=pl.int_range(pl.len()).cast(pl.String)).to_arrow()


def find_aspect(domain, seed):
    """The aspect that has `seed` or one of its inflections."""
    return next((name for name, seeds in domain.seeds.items() if stem_phrases([seed])[0] in stem_phrases(seeds)), None)


@pytest.fixture(scope="module")
def sample():
    return read_sentences(HOTELS)


@pytest.fixture(scope="module")
def discovered_domain(sample):
    return discover_aspects(sample)


def test_the_sample_gives_separate_aspects_with_related_seeds(discovered_domain):
    pairs = [
        ("room", "spacious"),
        ("bed", "mattress"),
        ("staff", "service"),
        ("breakfast", "dinner"),
        ("location", "station"),
        ("clean", "dirty"),
    ]
    names = [find_aspect(discovered_domain, first) for first, _ in pairs]
    assert names == [find_aspect(discovered_domain, second) for _, second in pairs]
    assert len(set(names) - {None}) == len(pairs)
    assert names[-1] == "cleanliness"
    assert len(discovered_domain.names) <= 10


def test_entity_types_opinion_words_and_generic_nouns_are_not_seeds(discovered_domain):
    assert not [
        word for word in ("hotel", "lodge", "great", "lovely", "place", "night") if find_aspect(discovered_domain, word)
    ]


def test_the_most_evaluated_aspect_comes_first():
    texts = ["The breakfast was delicious."] * 4 + ["The staff were rude."] * 9 + ["We drove there on Friday."] * 20
    domain = discover_aspects(create_sentence_table(texts))
    assert [find_aspect(domain, "staff"), find_aspect(domain, "breakfast")] == domain.names


def test_a_count_keeps_the_top_aspects(discovered_domain, sample):
    limited_domain = discover_aspects(sample, count=3)
    assert len(limited_domain.names) == 3
    assert all(discovered_domain.seeds[name] == seeds for name, seeds in limited_domain.seeds.items())


@pytest.mark.parametrize("count", [0, 61])
def test_a_count_out_of_range_is_rejected(sample, count):
    with pytest.raises(InputError, match="between 1 and 60"):
        discover_aspects(sample, count)


def test_ten_reviews_give_a_few_aspects():
    domain = discover_aspects(read_sentences(pl.read_csv(HOTELS).head(10)))
    assert find_aspect(domain, "staff")
    assert not find_aspect(domain, "hotel")


@pytest.mark.parametrize(
    "texts", [[], [None], ["", "!!!"], ["Great!"] * 20, ["很好的酒店"] * 5, ["zebra quartz", "quartz zebra"]]
)
def test_text_with_no_opinions_is_rejected(texts):
    with pytest.raises(InputError, match="too little English text"):
        discover_aspects(create_sentence_table(texts))


def test_a_word_of_only_two_reviews_is_not_a_seed():
    texts = ["The staff were friendly."] * 5 + ["The breakfast was great, and the breakfast was very tasty."] * 2
    assert not find_aspect(discover_aspects(create_sentence_table(texts)), "breakfast")
    assert find_aspect(discover_aspects(create_sentence_table([*texts, texts[-1]])), "breakfast")


def test_fixed_phrases_are_terms_and_brand_names_are_not():
    texts = pa.array(["The battery life is great on my Zorbex, and the screen is sharp."] * 4)
    words = set(find_terms(texts, np.arange(4))[0]["word"])
    assert {"battery life", "screen"} <= words and not {"zorbex", "the"} & words


def test_named_aspects_get_seeds_from_the_reviews(sample):
    domain = suggest_seeds(sample, ["Parking", "cleanliness", "food", "xylophones"])
    assert domain.names == ["Parking", "cleanliness", "food", "xylophones"]
    assert [find_aspect(domain, seed) for seed in ("parking", "garage", "dirty", "breakfast", "bathroom")] == [
        *("Parking", None, "cleanliness", "food"),  # "garage" is in only two reviews
        None,
    ]
    assert domain.seeds["xylophones"] == ["xylophones"]


@pytest.mark.parametrize("names", [[], [" "], ["food", "?"]])
def test_names_must_be_words(sample, names):
    with pytest.raises(InputError, match="word or phrase"):
        suggest_seeds(sample, names)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "seed"), [(500, 11), (1000, 12), (2000, 13)])
def test_real_hotel_reviews_give_five_of_the_six_space_aspects(shared_data, size, seed):
    """An aspect is found when one discovered aspect's seeds, used for no other, reach 50 F1 on human labels."""
    reviews = pl.read_parquet(shared_data / "hotels" / "*.parquet").sample(size, seed=seed)
    domain = discover_aspects(read_sentences(reviews))
    labels = load_hotel_labels(*(shared_data / "absa" / "hotels" / f"{split}.txt" for split in ("train", "dev")))
    matches = mask_seed_texts(labels.texts, domain)
    scores = [compute_aspect_f1(column[:, None].repeat(6, 1), labels.aspects) for column in matches.T]
    pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
    paired = {labels.domain.names[j]: (domain.names[i], round(float(scores[i][j]), 1)) for i, j in pairs}
    print(paired)
    assert sum(score >= 50 for _, score in paired.values()) >= 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "separate", "absent"),
    [
        ("products/products.parquet", ["sound", "price", "stopped working"], ["headphones", "sennheiser"]),
        ("exports/amazon_us_reviews_microwave.tsv", ["size", "price", "noise"], ["ge"]),
        pytest.param(
            "exports/amazon_us_reviews_microwave.tsv",
            [],
            ["microwave"],
            marks=pytest.mark.xfail(
                strict=True, reason='The clause model does not read "Great microwave" as a verdict.'
            ),
        ),
        ("exports/amazon2018_magazines.jsonl", ["subscription", "price", "ads"], ["magazine", "vogue"]),
        pytest.param(
            "exports/amazon2018_magazines.jsonl",
            ["articles", "photos", "price", "ads"],
            ["magazine", "vogue"],
            marks=pytest.mark.xfail(
                strict=True,
                reason="Clauses about articles and photos cluster by their subject, so neither word is a seed.",
            ),
        ),
        ("exports/google_play.csv", ["fees", "shipping", "service", "scam"], ["app", "mercari"]),
        ("exports/yelp_academic_dataset_review.json", ["food", "service", "price"], ["place"]),
        ("exports/booking_515k.csv", ["room", "staff", "location", "breakfast"], ["hotel", "amsterdam"]),
    ],
)
def test_other_kinds_of_review_give_their_own_aspects(shared_data, file, separate, absent):
    source = shared_data / file
    reviews = pl.read_parquet(source).sample(2000, seed=0) if file.startswith("products") else source
    domain = discover_aspects(read_sentences(reviews))
    print(domain.to_toml())
    assert len({find_aspect(domain, word) for word in separate} - {None}) == len(separate)
    assert not [word for word in absent if find_aspect(domain, word)]


@pytest.mark.slow
def test_restaurants_give_price_and_atmosphere_apart_from_service(shared_data):
    texts = [element.text for element in ElementTree.parse(shared_data / "absa/mams_acsa/train.xml").iter("text")]
    domain = discover_aspects(create_sentence_table(texts))
    print(domain.to_toml())
    assert len({find_aspect(domain, word) for word in ("food", "service", "price", "atmosphere")} - {None}) == 4
    assert not find_aspect(domain, "ordered")
