import json

import pytest

from facetsum.aspects.domain import Domain, load_domain
from facetsum.errors import InputError
from facetsum.evaluation.references import contains_reviews, load_outputs, load_references


def write_records(path, *records):
    path.write_text(json.dumps(records) if path.suffix == ".json" else "\n".join(map(json.dumps, records)))
    return path


@pytest.mark.parametrize("name", ["dev.json", "dev.jsonl"])
def test_entities_without_ids_are_numbered_and_seed_words_resolve_to_aspects(tmp_path, name):
    path = write_records(
        tmp_path / name,
        {"summaries": {"general": ["Good.\tCheap.", "Fine."], "ear": ["Snug."]}},
        {"entity_id": 0, "summaries": {"Ease_of_use": "Simple."}},
    )
    assert load_references(path, load_domain("bluetooth-headsets")) == {
        ("dev-0", "general"): ["Good. Cheap.", "Fine."],
        ("dev-0", "comfort"): ["Snug."],
        ("0", "ease of use"): ["Simple."],
    }


@pytest.mark.parametrize("name", ["dev.json", "dev.jsonl"])
def test_only_a_list_counts_as_reviews(tmp_path, name):
    assert contains_reviews(write_records(tmp_path / name, {"reviews": ["Snug."], "summaries": {}}))
    assert not contains_reviews(write_records(tmp_path / name, {"reviews": 40, "summaries": {}}))


def test_csv_rows_of_one_key_are_several_references(tmp_path):
    path = tmp_path / "references.csv"
    path.write_text('entity_id,aspect,summary\n007,food,"Hot, tasty."\n007,food,Café.\n007,,All good.\n', "utf-8-sig")
    assert load_references(path) == {("007", "food"): ["Hot, tasty.", "Café."], ("007", "general"): ["All good."]}


@pytest.mark.parametrize("key", ["shared", "unknown"])
def test_an_unknown_or_ambiguous_aspect_is_rejected(tmp_path, key):
    path = write_records(tmp_path / "references.json", {"summaries": {key: ["Text."]}})
    with pytest.raises(InputError, match=key):
        load_references(path, Domain({"a": ["shared"], "b": ["shared"]}))


def test_outputs_are_grouped_by_system(tmp_path):
    path = write_records(
        tmp_path / "ours.jsonl",
        {"system": "other", "entity_id": "a", "aspect": "food", "summary": "One."},
        {"entity_id": "a", "aspects": [], "summary": "Two."},
        {"entity_id": "a", "aspects": ["food", "rooms"], "summary": ""},
    )
    assert load_outputs(path) == {
        "other": {("a", "food"): "One."},
        "ours": {("a", "general"): "Two.", ("a", "food + rooms"): ""},
    }


def test_a_second_output_for_one_key_is_rejected(tmp_path):
    row = {"entity_id": "a", "aspect": "food", "summary": "One."}
    with pytest.raises(InputError, match="second"):
        load_outputs(write_records(tmp_path / "ours.jsonl", row, row))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", None, "does not exist"),
        ("a.txt", b"x", r"\.csv"),
        ("a.jsonl", b"", "contains no"),
        ("a.jsonl", b"{}\n\n{", "expected form: line 3 is not JSON"),
        ("a.json", b'{"a": 1}', "list of objects"),
        ("a.csv", b"entity_id,aspect,summary\na,food,caf\xe9", "UTF-8"),
        ("a.csv", b"entity_id,summary\na,Good", '"aspect"'),
        ("a.csv", b"entity_id,aspect,summary\na,food,Hot, tasty", "quotes"),
        ("a.jsonl", b'{"entity_id": "a", "aspects": "food", "summary": "x"}', "list of names"),
    ],
)
@pytest.mark.parametrize("load", [load_references, load_outputs])
def test_invalid_files_raise_an_input_error(tmp_path, load, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path / name)


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.csv", ";"), ("a.csv", "\t"), ("a.tsv", "\t")])
def test_a_spreadsheet_export_is_read(tmp_path, name, separator):
    lines = ["References|||", "", "Entity ID|Aspect|Summary", "inn|food|Hot toast.|", "||", "inn|General|Fine."]
    (tmp_path / name).write_text("\n".join(lines).replace("|", separator))
    assert load_references(tmp_path / name) == {("inn", "food"): ["Hot toast."], ("inn", "general"): ["Fine."]}
