import json

import pytest

from facetsum.errors import InputError
from facetsum.opinions.readers import read_labelled_sentences
from facetsum.opinions.triples import LabelledSentence, Opinion


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_labelled_sentences(tmp_path / name)

    return write_and_read


def test_semeval_keeps_offsets_and_opinionless_sentences_but_not_out_of_scope_ones(read_content):
    sentences = read_content(
        "test.xml.gold",
        """<?xml version="1.0" encoding="UTF-8"?><Reviews><Review rid="7"><sentences>
        <sentence id="7:0"><text>Tea? The Tea was cold.</text><Opinions>
          <Opinion target="Tea" category="DRINKS#QUALITY" polarity="negative" from="9" to="12"/>
          <Opinion target="NULL" category="SERVICE#GENERAL" polarity="negative" from="5" to="8"/>
        </Opinions></sentence>
        <sentence id="7:1"><text>We came at six.</text></sentence>
        <sentence id="7:2" OutOfScope="TRUE"><text>Next door is better.</text></sentence>
        </sentences></Review></Reviews>""",
    )
    opinions = Opinion("Tea", "DRINKS#QUALITY", "negative", 9, 12), Opinion(None, "SERVICE#GENERAL", "negative")
    assert sentences == [
        LabelledSentence("Tea? The Tea was cold.", opinions, "7"),
        LabelledSentence("We came at six.", (), "7", context="Tea? The Tea was cold."),
    ]


def test_semeval_14_has_categories_without_unlinked_terms(read_content):
    (sentence,) = read_content(
        "a.xml",
        """<sentences><sentence><text>Odd decor.</text>
        <aspectTerms><aspectTerm term="decor" polarity="conflict" from="4" to="9"/></aspectTerms>
        <aspectCategories><aspectCategory category="ambience" polarity="conflict"/></aspectCategories>
        </sentence></sentences>""",
    )
    assert sentence.opinions == (Opinion(None, "ambience", "conflict"),)


def test_sentihood_combines_each_location_with_the_four_aspects(read_content):
    labels = [("LOCATION1", "price"), ("LOCATION2", "safety"), ("LOCATION1", "shopping")]
    opinions = [{"target_entity": location, "aspect": aspect, "sentiment": "Positive"} for location, aspect in labels]
    (sentence,) = read_content("a.json", json.dumps([{"text": "LOCATION1 or LOCATION2", "opinions": opinions}]))
    assert [(o.category, o.polarity) for o in sentence.opinions] == [
        ("LOCATION1#price", "positive"),
        ("LOCATION2#safety", "positive"),
    ]


def test_a_target_with_different_spacing_is_aligned_to_the_sentence(read_content):
    (sentence,) = read_content("a.txt", "I love Ray 's ####1 .####[(\"Ray's\", 'restaurant general', 'positive')]\n\n")
    assert sentence.opinions == (Opinion("Ray 's", "restaurant general", "positive", 7, 13),)


def test_csv_and_json_lines_are_equivalent(read_content):
    rows = '\ufeffText,Target,Category,Polarity\n"Steak, tea: bad",tea,drinks,Negative\nWe left.,,,\n"Steak, tea: bad",,food,negative\n'  # noqa: E501
    opinions = [
        {"target": "tea", "category": "drinks", "polarity": "negative"},
        {"target": None, "category": "food", "polarity": "negative"},
    ]
    lines = [{"text": "Steak, tea: bad", "opinions": opinions}, {"text": "We left.", "opinions": []}]
    sentences = read_content("a.csv", rows)
    assert sentences == read_content("a.jsonl", "\n".join(map(json.dumps, lines)))
    assert sentences[0].opinions[0] == Opinion("tea", "drinks", "negative", 7, 10)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", "x", "must end in one of"),
        ("a.txt", "", "no labelled sentences"),
        ("a.txt", "Good.####[]\nNo labels here.", "line 2 is not sentence####"),
        ("a.txt", b"caf\xe9####[]", "not UTF-8"),
        ("a.xml", "<sentences>", "not in the expected form"),
        ("a.csv", "review,label\nx,y", "needs the columns text"),
        ("a.csv", "text,target,category\nGood soup,stew,food", "target of line 2 is not in its text"),
        ("a.csv", "text,category\nGood, hot soup,food", "line 2 has more fields"),
        ("a.jsonl", '{"text": "Good soup"}', 'line 1 needs "opinions"'),
        ("a.jsonl", '{"text": "Good", "opinions": [{"category": 3}]}', "not text"),
        ("a.jsonl", '{"text": "Good", "opinions": []}\n{', "line 2 is not JSON"),
        ("a.json", '{"text": "Good"}', "must be a list"),
    ],
)
def test_invalid_files_are_rejected_with_location_and_cause(read_content, name, content, message):
    with pytest.raises(InputError, match=message):
        read_content(name, content)


def test_a_spreadsheet_export_is_equivalent_to_a_plain_csv(read_content):
    expected = read_content(
        "a.csv", 'text,target,category,polarity\n"Cold, dull soup",soup,food,negative\nWe left.,,,\n'
    )
    exported = (
        "\ufeffLabels, March;;;\r\n\r\nText ;Target;CATEGORY;Polarity\r\nCold, dull soup;soup;food;Negative\r\n;;;\r\n"
    )
    assert len(expected) == 2
    assert read_content("b.csv", exported + "We left.\r\n") == expected


def test_stray_spaces_and_spellings_of_a_label_make_no_difference(read_content):
    rows = "text,target,category,polarity\nCold soup.,soup,food quality,negative\nBad tea.,tea,food quality,negative\n"
    expected = read_content("a.csv", rows + "Cold soup.,,service,negative\n")
    typed_rows = "Cold\xa0soup. ,null,service,Negative.\nBad  tea.,Tea,Food  Quality,NEGATIVE\n"
    assert read_content("b.csv", rows + typed_rows) == expected
    assert read_content("c.tsv", (rows + typed_rows).replace(",", "\t")) == expected


def test_labels_that_differ_in_a_symbol_stay_distinct(read_content):
    sentences = read_content("a.csv", "text,category,polarity\nOne.,C++,+1\nTwo.,C#,-1\nThree.,C,1\n")
    assert [(s.opinions[0].category, s.opinions[0].polarity) for s in sentences] == [
        ("C++", "+1"),
        ("C#", "-1"),
        ("C", "1"),
    ]


def test_json_keys_may_have_any_case_and_start_selects_the_occurrence(read_content):
    record = {"Text": "tea, bad tea", "Opinions": [{"Target": "tea", "category": "x", "Polarity": "bad", "start": 9}]}
    (sentence,) = read_content("a.jsonl", json.dumps(record))
    assert sentence.opinions == (Opinion("tea", "x", "bad", 9, 12),)


def test_a_column_with_another_name_is_reported_and_from_need_not_be_an_offset(read_content, caplog):
    (sentence,) = read_content("a.csv", "From,text,target,category,sentiment\nweb,Cold soup.,soup,food,negative")
    assert sentence.opinions == (Opinion("soup", "food", None, 5, 9),)
    assert 'has a "polarity"' in caplog.text


def test_a_file_without_targets_is_not_mixed_with_one_that_has_them(tmp_path):
    contents = {
        "targets.csv": "text,target,category\nThe soup was cold.,soup,food\n",
        "categories.csv": "text,category\nThe bread was stale.,food\n",
        "narration.csv": "text,target,category\nWe left at nine.,,\n",
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    assert len(read_labelled_sentences([tmp_path / "targets.csv", tmp_path / "narration.csv"])) == 2
    with pytest.raises(InputError, match=r"targets\.csv has targets and .*categories\.csv has none"):
        read_labelled_sentences([tmp_path / "targets.csv", tmp_path / "categories.csv"])
