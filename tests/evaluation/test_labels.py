import numpy as np
import pytest

from facetsum.aspects.domain import Domain
from facetsum.aspects.seeds import mask_seed_texts
from facetsum.errors import InputError
from facetsum.evaluation.labels import (
    controller_f1,
    load_auto_seeds,
    load_hotel_labels,
    load_product_labels,
    macro_f1,
    sentiment_scores,
)


@pytest.fixture
def labels(tmp_path):
    rows = {
        "Clean room , rude staff": [
            ["room", "rooms cleanliness", "positive"],
            ["staff", "service general", "negative"],
        ],
        "Big but dark room": [["room", "rooms comfort", "positive"], ["room", "room_amenities general", "negative"]],
        "Dear room , dear meal": [["room", "rooms prices", "negative"], ["meal", "food_drinks prices", "negative"]],
        "A lobby": [["lobby", "hotel design_features", "neutral"], ["NULL", "hotel general", "positive"]],
    }
    (tmp_path / "train.txt").write_text("".join(f"{text}####{triples}\n" for text, triples in rows.items()))
    return load_hotel_labels(tmp_path / "train.txt")


def test_categories_map_to_aspects_with_one_polarity(labels):
    polarities = [
        {labels.domain.names[index]: signs[index] for index in np.flatnonzero(row)}
        for row, signs in zip(labels.aspects, labels.polarity, strict=True)
    ]
    assert polarities == [{"cleanliness": 1, "service": -1}, {"rooms": 0}, {"food": -1}, {"building": 0}]


def test_neutral_and_undetected_count_as_sentiment_errors(labels):
    assert sentiment_scores(labels.polarity * 0.3, labels.aspects, labels) == (100, 100)
    assert sentiment_scores(labels.polarity.clip(0), labels.aspects, labels) == (50, 50)
    detected = labels.aspects.copy()
    detected[2] = False
    assert sentiment_scores(labels.polarity, detected, labels) == (75, 100)


def test_macro_f1_weights_aspects_equally_and_rejects_raw_scores():
    expected = np.array([[1, 0, 0], [1, 0, 0], [1, 1, 0]], bool)
    assert macro_f1(np.array([[1, 1, 0]] * 3, bool), expected) == 75
    with pytest.raises(InputError, match="boolean"):
        macro_f1(expected - 0.5, expected)


def test_product_labels_follow_the_domain_order(tmp_path):
    (tmp_path / "tv-dev.asp").write_text("Connectivity|Image|None|Sound\n\nB01\nSharp and loud\t1 3\nI got it\t2\n")
    labels = load_product_labels(tmp_path, "televisions")
    assert labels.texts == ["Sharp and loud", "I got it"]
    assert labels.aspects.tolist() == [[True, True, False], [False, False, False]]


def test_automatic_seeds_are_the_highest_weighted_words(tmp_path):
    (tmp_path / "food.txt").write_text("0.1 egg\n0.5 meal\n0.3 buffet\n")
    assert load_auto_seeds(tmp_path, words=2).seeds == {"food": ["meal", "buffet"]}


def test_every_sentence_of_a_reference_has_its_aspect():
    domain = Domain({"food": ["meal"], "rooms": ["bed"]})
    references = {("a", "food"): ["Good meal. So cheap."], ("a", "rooms"): ["Soft bed."], ("a", "general"): ["Meal."]}

    def predict(documents):
        sentences = [sentence for document in documents for sentence in document]
        return mask_seed_texts(list(map(" ".join, documents)), domain), mask_seed_texts(sentences, domain)

    assert controller_f1(references, domain, predict) == pytest.approx({"document": 100, "sentence": 250 / 3})


@pytest.mark.slow
def test_seed_matching_scores_as_documented(shared_data):
    labels = load_hotel_labels(*(shared_data / "absa/hotels").glob("*.txt"))
    scores = [
        macro_f1(mask_seed_texts(labels.texts, labels.domain, stemmed), labels.aspects) for stemmed in (False, True)
    ]
    assert scores == pytest.approx([74.2, 78.3], abs=0.3)
