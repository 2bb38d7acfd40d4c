"""Wordings that release 0.4.0 judged wrongly, in the demo's workspace. None of them is training data.

The files are in cases/text, beside the directory of research data. tests/summarizer covers the meaning check.
"""

import polars as pl
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def cases_directory(shared_data):
    if not (directory := shared_data.parent / "cases/text").is_dir():
        pytest.skip(f"{directory} does not exist")
    return directory


def read_lines(path):
    return path.read_text("utf-8").splitlines()


def get_polarities(pipeline, sentences):
    """For each sentence, those of its aspects in `tag`, and those of its key points as the only review of an entity."""
    polarities = {row["text"]: set(row["sentiment"].values()) for row in pipeline.tag(sentences)}
    for row in pipeline.key_points(
        pl.DataFrame({"entity_id": list(map(str, range(len(sentences)))), "text": sentences})
    ):
        polarities[sentences[int(row["entity_id"])]].add(row["polarity"])
    return {sentence: values - {"neutral"} for sentence, values in polarities.items()}


def list_statements(summaries):
    return [statement for summary in summaries for statement in summary["sentences"]]


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("contracted-negation.txt", "negative"),
        ("unseen-complaint-words.txt", "negative"),
        ("negated-complaints.txt", "positive"),
    ],
)
def test_negations_and_unseen_words_get_their_polarity(demo_pipeline, cases_directory, file_name, expected):
    sentences = read_lines(cases_directory / file_name)
    assert get_polarities(demo_pipeline, sentences) == {sentence: {expected} for sentence in sentences}


def test_wishes_and_sarcasm_are_not_praise(demo_pipeline, cases_directory):
    polarities = get_polarities(demo_pipeline, read_lines(cases_directory / "wishes-and-sarcasm.txt"))
    assert [sentence for sentence, values in polarities.items() if "positive" in values] == []


def test_apparent_criticism_is_not_counted(demo_pipeline):
    sentences = [
        "You cannot get closer to the station.",
        "The pier is only five minutes away on foot.",
        "Apparently people had a problem with the space bar. Mine works fine.",
        "My old keyboard made my hand numb.",
    ]
    assert [text for text, values in get_polarities(demo_pipeline, sentences).items() if "negative" in values] == []


def test_unseen_words_get_their_aspect(demo_pipeline, cases_directory):
    rows = demo_pipeline.tag(read_lines(cases_directory / "unseen-aspect-words.txt"))
    for row, aspect in zip(rows, ["service", "service", "cleanliness"], strict=True):
        assert row["scores"][aspect] > 0, row


def test_praise_in_a_sentence_on_another_hotel_is_not_counted(demo_pipeline, cases_directory):
    reviews = pl.read_csv(cases_directory / "other-hotel.csv").tail(1)
    assert demo_pipeline.key_points(reviews, sentiment="positive") == []
    assert demo_pipeline.match(["The staff are wonderful."], reviews)[0]["support"] == 0


@pytest.mark.xfail(strict=True, reason="The clause model misses that the previous sentence named another hotel.")
def test_another_hotels_praise_is_not_counted(demo_pipeline, cases_directory):
    path = cases_directory / "other-hotel.csv"
    assert demo_pipeline.key_points(path, sentiment="positive") == []
    assert demo_pipeline.match(["The staff are wonderful."], path)[0]["support"] == 0
    assert not any(counts["positive"] for row in demo_pipeline.summarize(path) for counts in row["counts"])


def test_a_complaint_of_one_review_in_five_is_stated(demo_pipeline, cases_directory):
    summaries = demo_pipeline.summarize(cases_directory / "one-in-five-complain.csv")
    assert {row["support"] for row in list_statements(summaries) if row["polarity"] == "negative"} == {10}


def test_a_repeated_complaint_with_a_negation_is_summarized(demo_pipeline):
    reviews = pl.DataFrame({"review_id": range(20), "text": "The rude staff did not fix the problem."})
    assert {row["support"] for row in list_statements(demo_pipeline.summarize(reviews, sentiment="negative"))} == {20}


def test_severe_complaints_raise_their_alerts(demo_pipeline, cases_directory):
    expected = {sentence: ["illness"] for sentence in read_lines(cases_directory / "illness-wordings.txt")} | {
        "We heard rats in the walls.": ["pests"],
        "The staff did nothing about the cockroaches in our room.": ["pests"],
        "We got no refund for the food poisoning we suffered.": ["illness"],
        "My wallet went missing from the room.": ["theft"],
        "The chicken was raw inside.": ["safety"],
    }
    assert {row["text"]: row["alerts"] for row in demo_pipeline.tag(list(expected))} == expected


def test_three_reports_of_illness_are_found_in_200_reviews(demo_pipeline, cases_directory):
    rows = [row for row in demo_pipeline.key_points(cases_directory / "illness-in-200.csv") if row["alert"]]
    assert {row["alert"] for row in rows} == {"illness"}
    assert len({review_id for row in rows for review_id in row["review_ids"]}) == 3


@pytest.mark.parametrize(
    ("sentence", "number"),
    [
        ("The room was freezing at −5 degrees.", "−5"),
        ("They charged ₹500 extra for breakfast.", "₹500"),
        ("The station is <5 minutes away.", "<5"),
    ],
)
def test_a_number_keeps_its_sign(demo_pipeline, sentence, number):
    reviews = pl.DataFrame({"review_id": range(5), "text": sentence})
    texts = [
        row["text"] for row in demo_pipeline.key_points(reviews) + list_statements(demo_pipeline.summarize(reviews))
    ]
    assert texts and all(number in text for text in texts if "5" in text)


# The entity, and the reviews that make the claim, which are model-labelled.
COMPLAINTS = {
    "The walls are thin.": ("Junction Park Motor Lodge", "009 033 077 096 125 149 185 222"),
    "There is mould in the bathroom.": ("Junction Park Motor Lodge", "016 068 098 136 164 228"),
    "The room is cold.": ("Larchfield Mountain Lodge", "014 034 070 123 158 176 211 234"),
    "The buffet is repetitive.": ("Coral Steps Beach Resort", "008 072 138 199 225"),
}


def count_errors(statement, row):
    return len({f"r{number}" for number in COMPLAINTS[statement][1].split()} ^ set(row["review_ids"]))


@pytest.mark.parametrize(
    "statement",
    [
        "The walls are thin.",
        "There is mould in the bathroom.",
        pytest.param("The room is cold.", marks=pytest.mark.xfail(strict=True, reason="Two draughty rooms count too.")),
        "The buffet is repetitive.",
    ],
)
def test_the_samples_complaints_are_key_points_to_within_one_review(demo_pipeline, statement):
    key_points = demo_pipeline.key_points(entities=[COMPLAINTS[statement][0]], sentiment="negative")
    assert min(count_errors(statement, row) for row in key_points) <= 1


@pytest.mark.parametrize(
    "statement",
    [
        "The walls are thin.",
        "There is mould in the bathroom.",
        "The room is cold.",
        pytest.param(
            "The buffet is repetitive.",
            marks=pytest.mark.xfail(strict=True, reason="The verifier rejects two paraphrases, and counts 3 of 5."),
        ),
    ],
)
def test_the_samples_complaints_are_matched_to_within_one_review(demo_pipeline, statement):
    (row,) = demo_pipeline.match([statement], entities=[COMPLAINTS[statement][0]])
    assert count_errors(statement, row) <= 1, row
