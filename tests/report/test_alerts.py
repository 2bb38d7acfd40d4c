import polars as pl
import pyarrow as pa
import pytest

from facetsum.aspects.domain import Domain
from facetsum.errors import InputError
from facetsum.judgement.tables import judge_sentences
from facetsum.report import alerts
from facetsum.workspace import schemas

PHRASES = Domain({"fraud": ["double charge"], "leaks": ["leak", "wet and cold"], "harmless": ["double charge time"]})


def list_alerts(sentences, phrases=None):
    return alerts.list_sentence_alerts(judge_sentences(sentences), len(sentences), phrases)


def test_the_model_finds_each_kind():
    expected = {
        "There were cockroaches in the shower.": ["pests"],
        "My wife got food poisoning.": ["illness"],
        "My laptop was stolen from the room.": ["theft"],
        "The charger caught fire.": ["safety"],
        "The room was small.": [],
        "": [],
    }
    assert list_alerts(list(expected)) == list(expected.values())


def test_a_denial_is_no_alert():
    assert list_alerts(["No bed bugs.", "We never saw any sign of bed bugs."]) == [[], []]
    assert list_alerts(["Never double charged.", "It works well and never leaks."], PHRASES) == [[], []]


@pytest.mark.parametrize("batch_size", [2, 100])
def test_the_users_phrases_replace_the_models_kinds(monkeypatch, batch_size):
    monkeypatch.setattr(alerts, "_SENTENCES_PER_BATCH", batch_size)
    expected = {
        "There were cockroaches in the shower.": [],
        "The room was lovely, but they DOUBLE CHARGED me.": ["fraud"],
        "The roof leaked and we were double charged.": ["fraud", "leaks"],
        "The bed was wet and cold.": ["leaks"],
        "The double charge time is terrible.": [],
        "Great bottle with no leaks.": [],
    }
    assert list_alerts(list(expected), PHRASES) == list(expected.values())
    assert list_alerts([], PHRASES) == []


def test_a_phrase_in_hearsay_is_no_alert():
    assert list_alerts(["Other reviews mention leaks."], PHRASES) == [[]]


def test_titles_are_judged():
    rows = [
        {"entity_id": "a", "review_id": str(index), "title": title, "is_copy": False}
        for index, title in enumerate([None, "Room infested with bed bugs", "Lovely stay"])
    ]
    clauses = alerts.judge_titles(pa.Table.from_pylist(rows, schemas.REVIEWS))
    found = pl.DataFrame(clauses)[alerts.find_alerts(clauses, None)["row"]]
    assert found.select("review_id", "position", "alert").rows() == [("1", alerts.TITLE_POSITION, "pests")]


def test_the_name_of_a_domain_is_not_a_list():
    with pytest.raises(InputError, match="not a file"):
        alerts.load_alerts("hotels")
