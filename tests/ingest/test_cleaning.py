import polars as pl
import pytest

from facetsum.errors import InputError
from facetsum.ingest.language import is_foreign
from facetsum.ingest.markup import to_plain_text
from facetsum.ingest.options import MAX_REVIEW_CHARACTERS
from facetsum.ingest.pipeline import read_reviews

ENGLISH = ["ok", "Hidden Gem", "A+++", "Deja vu", "Comfy bed, rude staff", "𝗚𝗿𝗲𝗮𝘁 𝗮𝗽𝗽", "Loved the café con leche"]
FOREIGN = ["Muy bueno", "Das Zimmer war sauber und ruhig", "Chambre propre, personnel accueillant", "很好的酒店"]


def test_html_becomes_text():
    marked = ["Good<br />Bad &amp; &#34;ugly&#34;", '<p>A <a href="x">fine</a> B&amp;amp;B</p>', "<br>"]
    assert to_plain_text(pl.Series(marked)).to_list() == ['Good\nBad & "ugly"', "A fine B&B", None]


def test_other_text_is_unchanged():
    texts = ["I <3 it,  a<b and c>d", "R&D; x?a=1&copy=2 &notes;", "<script>alert(1)</script>", "café\xa0’\tok"]
    assert sorted(read_reviews(texts)["text"].to_pylist()) == sorted(texts)


def test_positive_and_negative_columns_join_without_fillers(write_file, run_ingest):
    content = "id,Negative_Review,Positive_Review\n1,No Negative,Big bed\n2,Loud,Cheap\n3, n a,No Positive\n"
    _, reviews, rejected = run_ingest(write_file("a.csv", content))
    assert [review["sentences"] for review in reviews] == [["Big bed"], ["Cheap", "Loud"]]
    assert rejected == [(4, "no text")]


def test_a_title_replaces_only_missing_text():
    table = read_reviews([{"id": 1, "title": "Wow", "text": "Big bed"}, {"id": 2, "title": "Too loud", "text": "N/A"}])
    assert table["sentences"].to_pylist() == [["Big bed"], ["Too loud"]]


def test_long_reviews_are_whole_up_to_the_limit(write_file, run_ingest):
    text = ("The bed was soft. " * 10_000)[:MAX_REVIEW_CHARACTERS]
    _, (review,), rejected = run_ingest(write_file("a.csv", f"id,text\n1,{text}\n2,{text * 2}\n"))
    assert review["text"] == " ".join(review["sentences"]) == text
    assert rejected == [(3, "over 100,000 characters")]


def test_short_english_is_kept_and_other_languages_are_not():
    texts = pl.Series(ENGLISH + FOREIGN)
    assert texts.filter(is_foreign(texts)).to_list() == FOREIGN


def test_a_file_with_no_english_says_so():
    with pytest.raises(InputError, match="not in English"):
        read_reviews([*FOREIGN, "Top"])
    assert len(read_reviews([*FOREIGN, "The bed was soft"])) == 1


@pytest.mark.parametrize(
    "text",
    [
        "La chambre était sale.\n\n(Translated by Google)\nThe room was dirty.",
        "(Translated by Google) La chambre était très sale et bruyante.\n\n(Original)\nThe room was dirty.",
        "The room was dirty.\nResponse from the owner 2 months ago We are sorry.",
        "The room was dirty. Management response: We are sorry.",
        "The room was dirty.\n\nReply from Alder Inn: We are sorry.",
        "The room was dirty.\nDeveloper Response\nWe are sorry.",
        "Verified Purchase\nThe room was dirty.",
        "Early Access ReviewThe room was dirty.",
        "[This review was collected as part of a promotion.] The room was dirty.READ MORE",
        "The [url=https://a.example]room[/url] was [spoiler]dirty[/spoiler].",
    ],
)
def test_platform_text_is_removed(text):
    assert read_reviews([text])["text"].to_pylist() == ["The room was dirty."]


def test_similar_text_by_the_reviewer_is_kept():
    texts = [
        "We complained. Response from the owner was rude.",
        "I got no response from the owner: we left.",
        "We were stuck in the lift. Manager's response: it was our fault.",
        "Not verified by anyone, and the key [b] sticks [sic].",
        "The (original) menu was better, and I want more",
    ]
    assert sorted(read_reviews(texts)["text"].to_pylist()) == sorted(texts)


@pytest.mark.parametrize(("column", "values"), [("id", "1 2"), ("date", "2024-01-02 2024-01-03"), ("author", "Al Bo")])
def test_short_texts_by_different_people_are_not_copies(read_fields, column, values):
    def build_csv(text):
        return f"{column},text\n" + "".join(f"{value},{text}\n" for value in values.split())

    assert read_fields("a.csv", build_csv("Rude staff."), "is_copy") == [False, False]
    assert read_fields("a.csv", build_csv("The staff were rude. " * 4), "is_copy") == [False, True]


def test_indistinguishable_short_texts_are_copies():
    assert sorted(read_reviews(["Rude staff.", "rude staff"])["is_copy"].to_pylist()) == [False, True]
