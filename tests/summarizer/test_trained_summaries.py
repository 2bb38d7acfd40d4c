"""The summaries of trained pipelines."""

import random
import re

import polars as pl
import pytest

from facetsum.config.composition import RULES
from facetsum.evaluation.faithfulness import has_stutter

POSITIVE_TEXTS = ["The staff were friendly.", "The staff were helpful and friendly.", "The service was excellent."]
NEGATIVE_TEXTS = ["The staff were rude.", "The staff were rude and unhelpful.", "The service was terrible."]
both_methods = pytest.mark.parametrize("method", ["abstractive", "extractive"])


def create_reviews(positive_count, negative_count):
    return [
        f"{texts[n % 3]} Visit number {n}."
        for texts, count in ((POSITIVE_TEXTS, positive_count), (NEGATIVE_TEXTS, negative_count))
        for n in range(count)
    ]


def summarize_one(pipeline, reviews, **options):
    (summary,) = pipeline.summarize(reviews, **options)
    return summary


@both_methods
def test_every_sentence_quotes_reviews_of_its_entity(demo_pipeline, method):
    texts = {
        (review["entity_id"], review["review_id"]): review["text"]
        for review in demo_pipeline.sql("SELECT * FROM reviews").to_pylist()
    }
    summaries = demo_pipeline.summarize(method=method)
    assert len(summaries) == 6 * 7
    for summary in summaries:
        assert summary["method"] == method and not has_stutter(summary["summary"])
        assert summary["sentences"] or summary["aspects"]
        for sentence in summary["sentences"]:
            assert 1 <= len(sentence["evidence"]) <= sentence["support"] <= summary["review_count"]
            assert all(
                quote["text"] in texts[summary["entity_id"], quote["review_id"]] for quote in sentence["evidence"]
            )
            quotes = [quote["text"] for quote in sentence["evidence"]]
            assert set(re.findall(r"\d+", sentence["text"])) <= set(re.findall(r"\d+", " ".join(quotes)))
            assert method == "abstractive" or sentence["text"] == quotes[0]


def test_a_key_point_has_one_wording_and_one_support_everywhere(demo_pipeline):
    key_points = {(row["entity_id"], row["key_point_id"]): row for row in demo_pipeline.key_points()}
    for summary in demo_pipeline.summarize():
        for sentence in summary["sentences"]:
            key_point = key_points[summary["entity_id"], sentence["key_point_id"]]
            assert (sentence["text"], sentence["support"]) == (key_point["text"], key_point["support"])
    rows = demo_pipeline.sql("FROM key_points").to_pylist()
    assert [row["text"] for row in rows] == [row["text"] for row in key_points.values()]


@both_methods
@pytest.mark.parametrize(
    ("positive_count", "negative_count", "polarities"),
    [(20, 0, "+"), (19, 1, "+"), (13, 7, "+-"), (7, 13, "-+"), (1, 19, "-")],
)
def test_the_summary_polarities_follow_the_counts(demo_pipeline, method, positive_count, negative_count, polarities):
    summary = summarize_one(
        demo_pipeline,
        create_reviews(positive_count, negative_count),
        aspects=["service"],
        method=method,
        length="short",
    )
    assert summary["counts"] == [
        {"aspect": "service", "reviews": 20, "positive": positive_count, "negative": negative_count}
    ]
    assert (
        "".join({"positive": "+", "negative": "-"}[sentence["polarity"]] for sentence in summary["sentences"])
        == polarities
    )
    assert [sentence["minority"] for sentence in summary["sentences"]] == [False, True][: len(polarities)]
    assert ("However, " in summary["summary"]) == (method == "abstractive" and len(polarities) == 2)


@both_methods
def test_an_unmentioned_aspect_has_an_empty_summary(demo_pipeline, method):
    summary = summarize_one(demo_pipeline, create_reviews(3, 0), aspects=["food"], method=method)
    assert (summary["summary"], summary["sentences"], summary["counts"][0]["reviews"]) == ("", [], 0)
    assert all(row["summary"] == "" for row in demo_pipeline.summarize(["We came on a Tuesday.", "!!!"], method=method))


def test_aspects_sentiment_and_length_are_controlled(demo_pipeline):
    hotel = {"entities": ["The Marigold Terrace"]}
    summary = summarize_one(demo_pipeline, None, aspects=["Location", "food"], **hotel)
    assert (
        summary["aspects"] == ["food", "location"] == sorted({sentence["aspect"] for sentence in summary["sentences"]})
    )
    for sentiment in ("positive", "negative"):
        sentences = summarize_one(demo_pipeline, None, aspects=["service"], sentiment=sentiment, **hotel)["sentences"]
        assert {sentence["polarity"] for sentence in sentences} == {sentiment}
    short, medium, long = (
        demo_pipeline.summarize(length=size, **hotel)[0]["summary"] for size in ("short", "medium", "long")
    )
    assert len(short) < len(medium) < len(long)
    assert 0 < len(demo_pipeline.summarize(max_words=20, **hotel)[0]["summary"].split()) <= 20


def test_a_topic_needs_no_training(demo_pipeline):
    query = """
        SELECT entity_id, count(DISTINCT review_id) FROM clauses
        WHERE text ILIKE '%parking%' AND kind <> 'other' GROUP BY ALL
    """
    literal_counts = dict(zip(*demo_pipeline.sql(query).to_pydict().values(), strict=True))
    for summary in demo_pipeline.summarize(about="parking"):
        assert summary["aspects"] == ["parking"] and re.search("(?i)parking|car park|garage", summary["summary"])
        assert summary["counts"][0]["reviews"] >= literal_counts[summary["entity_id"]]
    assert not any(row["summary"] for row in demo_pipeline.summarize(about="golf course"))


@pytest.mark.xfail(strict=True, reason="The clause model puts a hotel's lift close to a ski lift.")
def test_a_compound_topic_differs_from_its_last_word(demo_pipeline):
    assert [row["entity_id"] for row in demo_pipeline.summarize(about="ski lift") if row["summary"]] == [
        "Larchfield Mountain Lodge"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("negative_count", [0, 35, 65, 100])
def test_mixes_of_real_one_and_five_star_reviews(hotels_pipeline, shared_data, negative_count):
    real = pl.read_parquet(shared_data / "hotels/part-1.parquet")
    one_star, five_star = (real.filter(rating=rating)["text"].to_list() for rating in (1, 5))
    reviews = random.Random(0).sample(one_star, negative_count) + random.Random(0).sample(
        five_star, 100 - negative_count
    )
    general, service = hotels_pipeline.summarize(reviews)[:2]
    majority, minority = ("negative", "positive") if negative_count > 50 else ("positive", "negative")
    main = [sentence["polarity"] for sentence in general["sentences"] if not sentence["minority"]]
    assert main.count(majority) > len(main) / 2
    assert service["sentences"][0]["polarity"] == majority
    (counts,) = service["counts"]
    is_split = counts[minority] >= RULES.min_split_share * (counts["positive"] + counts["negative"])
    stated = [(row["polarity"], row["minority"]) for row in service["sentences"] if row["polarity"] != majority]
    assert stated == ([(minority, not is_split)] if 0 < negative_count < 100 else [])
