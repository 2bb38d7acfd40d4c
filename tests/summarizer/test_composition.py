"""Selection and wording, from key points that the tests specify."""

import pyarrow as pa
import pytest

from facetsum.judgement.model import load_clause_model
from facetsum.judgement.vectors import encode_vectors
from facetsum.report.plain_text import format_summaries
from facetsum.summarizer.mentions import EntityMentions, MentionCount
from facetsum.summarizer.prose import Section, select_quantifier, write_paragraph
from facetsum.summarizer.queries import Query
from facetsum.summarizer.statements import Statement
from facetsum.workspace import schemas

POLARITIES = {"praise": "positive", "complaint": "negative", "fact": "neutral"}
SERVICE, ROOMS = (0,), (1,)
FRIENDLY, RUDE = "The staff are friendly.", "The staff are rude."
SUBJECTS = ("bed", "view", "pool", "wifi", "coffee", "gym", "price", "shower", "shuttle", "decor", "location", "TV")


def embed_text(text):
    return encode_vectors(load_clause_model().judge([text], split=False).vectors)[0].as_py()


def create_key_point(text, support, aspect=None, kind="praise", **fields):
    quote = {"review_id": "1", "text": text, "start": 0, "end": len(text)}
    defaults = {"entity_id": "a", "key_point_id": text, "is_verdict": False, "evidence": [quote], "origin": "quoted"}
    claim = {"text": text, "support": support, "aspect": aspect, "kind": kind, "polarity": POLARITIES[kind]}
    return defaults | claim | fields


def list_texts(summary):
    return [sentence["text"] for sentence in summary["sentences"]]


@pytest.fixture
def compose(create_summarizer):
    """`service` and `rooms` are the numbers of positive and of negative reviews. Other options go to `Query`."""

    def compose(key_points, review_count=100, service=(0, 0), rooms=(0, 0), method="abstractive", shares=(), **options):
        rows = [{"vector": embed_text(row["text"])} | row for row in key_points]
        counts = {"service": MentionCount(sum(service), *service), "rooms": MentionCount(sum(rooms), *rooms)}
        background = pa.table([list(shares), [row["vector"] for row in rows[: len(shares)]]], schema=schemas.BACKGROUND)
        summaries, _ = create_summarizer(None, method, background=background).compose_summaries(
            pa.Table.from_pylist(rows, schemas.KEY_POINTS),
            [EntityMentions("a", review_count, counts)],
            [Query(**options)],
        )
        return summaries.to_pylist()[0]

    return compose


@pytest.mark.parametrize(
    ("support", "review_count", "expected"),
    [
        (1, 1, "one"),
        (2, 3, "two"),
        (3, 5, "most"),
        (3, 8, "a few"),
        (50, 100, "many"),
        (51, 100, "most"),
        (900, 4500, "many"),
        (100, 4500, "some"),
    ],
)
def test_the_quantifier_follows_the_counts(support, review_count, expected):
    assert select_quantifier(support, review_count) == expected


def test_a_paragraph_has_the_prevailing_polarity_first(compose):
    text = "Tulio Bistro has delicious pasta."  # a name that only one quote has would count as misspelt
    evidence = [{"review_id": str(n), "text": text, "start": 0, "end": len(text)} for n in range(4)]
    key_points = [
        create_key_point(FRIENDLY, 60, "service"),
        create_key_point("The beds are comfortable.", 25, "rooms"),
        create_key_point("The view is beautiful.", 20, "rooms"),
        create_key_point(text, 4, evidence=evidence),
        create_key_point("The walls are thin.", 15, "rooms", "complaint"),
    ]
    summary = compose(key_points, service=(60, 0), rooms=(40, 15), length="long")
    assert summary["summary"] == (
        "Most reviewers say the staff are friendly. The beds are comfortable, and the view is beautiful. "
        "A few say Tulio Bistro has delicious pasta. However, some complain that the walls are thin."
    )
    assert [(item["key_point_id"], item["support"]) for item in summary["sentences"]] == [
        (item["key_point_id"], item["support"]) for item in key_points
    ]
    assert [item["minority"] for item in summary["sentences"]] == [False, False, False, False, True]
    assert summary["summary"] in format_summaries([summary], 0)


@pytest.mark.parametrize(("complaint_count", "review_count"), [(10, 50), (900, 4500)])
@pytest.mark.parametrize("aspects", [(), SERVICE])
def test_a_frequent_complaint_is_stated_in_a_short_summary(compose, complaint_count, review_count, aspects):
    praise_count = review_count - complaint_count
    key_points = [create_key_point(f"The {name} is good.", praise_count, "service") for name in SUBJECTS]
    key_points.append(create_key_point(RUDE, complaint_count, "service", "complaint"))
    summary = compose(key_points, review_count, (praise_count, complaint_count), aspects=aspects, length="short")
    assert summary["summary"].endswith("However, many complain that the staff are rude.")


@pytest.mark.parametrize(("negative_count", "is_split"), [(50, True), (45, True), (30, False)])
def test_an_even_split_is_not_a_minority(compose, negative_count, is_split):
    counts = (100 - negative_count, negative_count)
    key_points = [create_key_point(FRIENDLY, 30, "service"), create_key_point(RUDE, 25, "service", "complaint")]
    summary = compose(key_points, service=counts, aspects=SERVICE)
    assert summary["summary"].startswith("Opinions on service are split") == is_split
    assert [sentence["minority"] for sentence in summary["sentences"]] == [False, not is_split]


def test_a_rare_minority_is_stated_only_on_request(compose):
    key_points = [create_key_point(FRIENDLY, 60, "service"), create_key_point(RUDE, 3, "service", "complaint")]
    assert list_texts(compose(key_points, service=(60, 3), aspects=SERVICE)) == [FRIENDLY]
    assert list_texts(compose(key_points, service=(60, 3), aspects=SERVICE, sentiment="negative")) == [RUDE]


def test_praise_is_stated_among_more_frequent_complaints(compose):
    key_points = [create_key_point(f"The {name} is bad.", 40, kind="complaint") for name in SUBJECTS]
    key_points += [create_key_point("It is great.", 40, is_verdict=True), create_key_point("It is fast.", 9)]
    summary = compose(key_points)
    assert list_texts(summary)[-1] == "It is fast." and summary["summary"].startswith("Many reviewers complain")


def test_complaints_take_their_share_of_the_general_summary(compose):
    key_points = [create_key_point(f"The {name} is good.", 60) for name in SUBJECTS]
    key_points += [create_key_point(f"The {name} is bad.", 20, kind="complaint") for name in SUBJECTS]
    assert [item["polarity"] for item in compose(key_points)["sentences"]] == ["positive"] * 9 + ["negative"] * 3


def test_a_severe_complaint_with_no_aspect_is_in_the_general_summary(compose):
    key_points = [create_key_point(f"The {name} is good.", 50) for name in SUBJECTS]
    key_points.append(create_key_point("There are rats.", 2, kind="complaint", alert="pests"))
    assert compose(key_points)["summary"].endswith("two reviewers report that there are rats.")


def test_a_distinctive_claim_outranks_a_common_one(compose):
    key_points = [create_key_point(FRIENDLY, 30, "service"), create_key_point("There is a wine hour.", 20, "service")]
    options = {"service": (40, 0), "aspects": SERVICE, "length": "short"}
    assert list_texts(compose(key_points, **options)) == [FRIENDLY]
    assert list_texts(compose(key_points, shares=[0.3], **options)) == ["There is a wine hour."]


def test_no_claim_is_repeated(compose):
    key_points = [
        create_key_point(FRIENDLY, 30, "service"),
        create_key_point("The staff are kind.", 20, "service", vector=embed_text(FRIENDLY)),
        create_key_point("the staff are friendly", 20, "service"),
        create_key_point("It is great.", 90, is_verdict=True),
        create_key_point("It is wonderful.", 80, is_verdict=True),
    ]
    assert list_texts(compose(key_points, length="long")) == ["It is great.", FRIENDLY]


def test_a_key_point_that_the_writer_fails_on_is_quoted(compose):
    summary = compose([create_key_point("I loved the pool!", 30)])
    assert "“I loved the pool”" in summary["summary"] and summary["sentences"][0]["origin"] == "quoted"


def test_a_theme_in_the_first_person_is_in_quotation_marks(compose):
    key_points = [
        create_key_point(FRIENDLY, 30),
        create_key_point("I love the pool.", 3, origin="user"),
        create_key_point("The app crashes at startup.", 12, kind="complaint", origin="user"),
        create_key_point("I was charged twice.", 9, kind="complaint", origin="user"),
    ]
    assert compose(key_points, length="long")["summary"] == (
        "The staff are friendly. A few reviewers make comments like “I love the pool”. However, some complain that "
        "the app crashes at startup. Some make comments like “I was charged twice”."
    )


def test_a_reviewer_is_not_said_to_write_the_words_of_another(compose):
    """Under a filter, a key point's text may be from a review that is not selected."""
    evidence = create_key_point("I could not stand the noise.", 1)["evidence"]
    key_point = create_key_point("I hated the noise.", 1, kind="complaint", evidence=evidence)
    assert compose([key_point], 3)["summary"] == "One reviewer makes comments like “I hated the noise”."


def test_a_key_point_that_reads_badly_is_replaced(compose):
    texts = [
        FRIENDLY,
        "The staff are very friendly.",
        "I liked Ann.",
        "Check-in is quick and easy.",
        "The valet parking is excellent.",
    ]
    key_points = [create_key_point(text, size, "service") for text, size in zip(texts, (9, 8, 4, 3, 3), strict=True)]
    assert list_texts(compose(key_points, service=(20, 0), aspects=SERVICE)) == [FRIENDLY, *texts[3:]]


def test_claims_of_single_reviews_share_one_attribution(compose):
    texts = ["The bed is comfortable.", "The coffee is delicious.", "The view is beautiful."]
    key_points = [create_key_point(FRIENDLY, 3), *(create_key_point(text, 1) for text in texts)]
    assert compose(key_points, review_count=8)["summary"] == (
        "The staff are friendly. Individual reviewers say the bed is comfortable, the coffee is delicious, and the "
        "view is beautiful."
    )


def test_disputed_praise_keeps_its_quantifier(compose):
    key_points = [create_key_point(FRIENDLY, 20, "service"), create_key_point(RUDE, 60, "service", "complaint")]
    summary = compose(key_points, service=(20, 60), aspects=SERVICE)["summary"]
    assert summary == "Most reviewers complain that the staff are rude. However, many say the staff are friendly."


def test_a_statement_that_is_far_from_its_key_point_is_replaced(compose):
    incoherent = create_key_point("The valet parking is excellent.", 9, vector=embed_text("The coffee is delicious."))
    assert list_texts(compose([create_key_point(FRIENDLY, 30), incoherent])) == [FRIENDLY]


@pytest.mark.parametrize(("review_count", "is_stated"), [(4, True), (8, False)])
def test_the_doubtful_complaint_of_one_review_is_stated_only_among_few(compose, review_count, is_stated):
    key_points = [create_key_point(FRIENDLY, 3), create_key_point("I hated the noise.", 1, kind="complaint")]
    summary = compose(key_points, review_count)["summary"]
    assert summary.endswith("However, one writes “I hated the noise”.") == is_stated


@pytest.mark.parametrize(("review_count", "is_stated"), [(2, False), (10, True)])
def test_the_doubtful_praise_of_very_few_reviews_gives_an_empty_aspect_summary(compose, review_count, is_stated):
    key_points = [create_key_point("I was glad that she was there.", 1, "service")]
    summary = compose(key_points, review_count, service=(1, 0), aspects=SERVICE)
    assert (bool(summary["summary"]), summary["counts"][0]["positive"]) == (is_stated, 1)


def test_a_vague_sentence_of_the_writer_yields_to_a_concrete_one(compose):
    key_points = [
        create_key_point(text, 1, origin="generated") for text in ("It is different.", "The portions are large.")
    ]
    assert list_texts(compose(key_points, 3)) == ["The portions are large."]


@pytest.mark.parametrize("vague_support", [15, 25])
@pytest.mark.parametrize("vague_text", ["The room is great.", "It is wonderful."])
def test_a_statement_that_adds_no_reason_is_omitted(compose, vague_text, vague_support):
    texts = ["The room is quiet.", FRIENDLY]
    key_points = [create_key_point(vague_text, vague_support), *(create_key_point(text, 20) for text in texts)]
    assert list_texts(compose(key_points)) == texts


def test_short_claims_on_one_subject_share_it(compose):
    texts = ["The room is clean.", "The room is quiet.", "The coffee is delicious.", "It is easy to reach."]
    key_points = [create_key_point(text, 30 - index) for index, text in enumerate(texts)]
    assert (
        compose(key_points)["summary"] == "The room is clean and quiet. The coffee is delicious. It is easy to reach."
    )


def test_claims_that_share_a_word_are_not_merged():
    statements = [Statement(f"The case is {text}.", None, "positive", 9, []) for text in ("nice", "nice looking")]
    paragraph = write_paragraph([Section(statements, is_asserted=True)], 30)
    assert paragraph == "The case is nice, and is nice looking."


def test_a_negation_does_not_extend_to_another_claim(compose):
    key_points = [create_key_point(f"The room is {text}.", 30, kind="complaint") for text in ("not clean", "small")]
    assert (
        compose(key_points)["summary"] == "Many reviewers complain that the room is not clean, and the room is small."
    )


def test_an_extractive_summary_quotes_the_sentence_with_least_other_content(compose):
    evidence = [
        {"review_id": "1", "text": "The bed is soft but the staff are rude.", "start": 0, "end": 15},
        {"review_id": "2", "text": "such a soft bed", "start": 0, "end": 15},
    ]
    summary = compose([create_key_point("The bed is soft.", 9, evidence=evidence)], method="extractive")
    assert summary["summary"] == "such a soft bed."
    assert [quote["review_id"] for quote in summary["sentences"][0]["evidence"]] == ["2", "1"]


@pytest.mark.parametrize("method", ["abstractive", "extractive"])
def test_length_and_max_words_limit_the_summary(compose, method):
    key_points = [create_key_point(f"The {name} is good.", 40 - n, "rooms") for n, name in enumerate(SUBJECTS)]
    options = {"rooms": (90, 0), "aspects": ROOMS, "method": method}
    sizes = [len(list_texts(compose(key_points, length=length, **options))) for length in ("short", "medium", "long")]
    assert sizes == [1, 4, 8]
    summary = compose(key_points, length="long", max_words=14, **options)
    assert 8 < len(summary["summary"].split()) <= 14 and list_texts(summary)[0] == "The bed is good."


def test_max_words_does_not_leave_a_minority_alone(compose):
    key_points = [
        create_key_point("The staff at the front desk are friendly to everyone.", 60, "service"),
        create_key_point(RUDE, 25, "service", "complaint"),
    ]
    assert compose(key_points, service=(60, 25), aspects=SERVICE, max_words=9)["sentences"] == []
