import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.config.opinions import TASKS
from facetsum.opinions.forms import OutputForm
from facetsum.opinions.triples import Opinion

OPINIONS = [Opinion("service", "SERVICE#GENERAL", "positive"), Opinion(None, "FOOD#PRICES", "negative")]
RESERVED_FRAGMENTS = [
    "~",
    "~~",
    " ~ ",
    "|",
    "+",
    "[",
    "]",
    "], ",
    "%",
    "%41",
    "7E",
    "NULL",
    "it",
    "none",
    " ",
    "\n",
    "opinion on [",
]
ELEMENT_TEXTS = st.lists(
    st.sampled_from(RESERVED_FRAGMENTS) | st.text(min_size=1, max_size=4), min_size=1, max_size=4
).map("".join)


def parse_opinions(form, output):
    return [parsed.opinion for parsed in form.parse_output(output)]


@pytest.mark.parametrize(
    ("task", "phrase", "sentence"),
    [
        ("AD", "SERVICE#GENERAL ~~ FOOD#PRICES", "opinion on [SERVICE#GENERAL], opinion on [FOOD#PRICES]"),
        ("TD", "service ~~ NULL", "opinion for [service], opinion for [NULL]"),
        (
            "TAD",
            "service ~ SERVICE#GENERAL ~~ NULL ~ FOOD#PRICES",
            "opinion on [SERVICE#GENERAL] for [service], opinion on [FOOD#PRICES] for [NULL]",
        ),
        (
            "ASD",
            "SERVICE#GENERAL ~ positive ~~ FOOD#PRICES ~ negative",
            "[positive] opinion on [SERVICE#GENERAL], [negative] opinion on [FOOD#PRICES]",
        ),
        (
            "TSD",
            "service ~ positive ~~ NULL ~ negative",
            "[positive] opinion for [service], [negative] opinion for [NULL]",
        ),
        (
            "TASD",
            "service ~ SERVICE#GENERAL ~ positive ~~ NULL ~ FOOD#PRICES ~ negative",
            "[positive] opinion on [SERVICE#GENERAL] for [service], [negative] opinion on [FOOD#PRICES] for [NULL]",
        ),
    ],
)
def test_the_default_forms_match_the_paper(task, phrase, sentence):
    assert OutputForm(task, "phrase").format_opinions(OPINIONS) == phrase
    assert OutputForm(task, "sentence").format_opinions(OPINIONS) == "The review expressed " + sentence


@settings(derandomize=True, max_examples=500, deadline=None)
@given(
    st.lists(st.builds(Opinion, st.none() | ELEMENT_TEXTS, ELEMENT_TEXTS, ELEMENT_TEXTS), max_size=3),
    st.sampled_from(list(TASKS)),
    st.sampled_from(["phrase", "sentence"]),
    st.sampled_from([("NULL", "~", "~~"), ("it", "|", "+")]),
)
def test_any_opinions_round_trip(opinions, task, style, delimiters):
    form = OutputForm(task, style, *delimiters)
    assert parse_opinions(form, form.format_opinions(opinions)) == [
        opinion.restrict_to_task(task) for opinion in opinions
    ]


def test_malformed_parts_are_skipped():
    text = "a ~ b ~~ soup ~ FOOD ~ positive ~~ a ~ b ~ c ~ d ~~  ~ FOOD ~ negative ~~ wine ~ DRI"
    assert parse_opinions(OutputForm(), text) == [Opinion("soup", "FOOD", "positive")]
    assert parse_opinions(OutputForm("TD", "sentence"), "The review expressed opinion for [soup], opinion for [wi") == [
        Opinion("soup")
    ]
