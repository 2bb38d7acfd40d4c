import csv
from datetime import date

import openpyxl
import polars as pl
import pytest

from facetsum.errors import InputError
from facetsum.report import export as exporting
from facetsum.report.export import write_export
from facetsum.report.export_tables import add_entity_names, flatten_summaries

ESCAPING_CASES = [
    "=1+1",
    "+1",
    "-1",
    "@SUM(A1)",
    " =1",
    "\t=1",
    "{=1+1}",
    "007",
    "<r><t>x</t></r>",
    "http://a.test",
    'é,"\n"',
]


def export_summaries(summaries, path):
    return write_export(flatten_summaries(summaries), path)


@pytest.fixture
def summaries(create_tables):
    reviews = [["A great room.", "Rude staff."], ["A lovely room."], ["A dirty room."], ["The room is blue."]]
    return create_tables([{"entity_id": "007", "sentences": sentences} for sentences in reviews])[1]


@pytest.fixture
def formula_like_summaries(create_tables):
    return create_tables(
        [{"entity_id": text, "review_id": text, "sentences": [f"{text} great room"]} for text in ESCAPING_CASES]
    )[1]


def test_tables_are_flat_and_hold_every_count_and_quote(summaries, tmp_path):
    paths = export_summaries(summaries, tmp_path / "new" / "out.parquet")
    assert [path.name for path in paths] == ["out.parquet", "out.statements.parquet", "out.counts.parquet"]
    texts, statements, counts = map(pl.read_parquet, paths)
    assert texts["aspects"].to_list() == [None, "rooms", "service", "food"]
    assert counts.rows() == [
        ("007", "rooms", 4, 4, 2, 1, 1, 0.6667),
        ("007", "service", 4, 1, 0, 1, 0, 0.0),
        ("007", "food", 4, 0, 0, 0, 0, None),
    ]
    assert statements.filter(aspects="rooms").select("position", "support", "review_id", "quote").rows() == [
        (1, 2, "r0", "A great room."),
        (1, 2, "r1", "A lovely room."),
        (2, 1, "r2", "A dirty room."),
        (3, 1, "r3", "The room is blue."),
    ]


def test_a_renamed_entity_has_its_latest_name(create_tables):
    reviews = [
        {"entity_id": "a", "entity_name": name, "date": day, "sentences": ["A great room."]}
        for name, day in [("Alder", "2020-01-01"), ("Birch", "2024-01-01"), (None, "2025-01-01")]
    ]
    review_table, summaries = create_tables(reviews)
    tables = add_entity_names(flatten_summaries(summaries), [review_table])
    assert {row[:2] for table in tables.values() for row in table.rows()} == {("a", "Birch")}


def test_csv_text_never_starts_a_formula(formula_like_summaries, tmp_path):
    for path in export_summaries(formula_like_summaries, tmp_path / "out.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file))[1:]
        assert {row[0].removeprefix("'") for row in rows} == set(ESCAPING_CASES)
        assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]


def test_xlsx_keeps_text_exactly_and_as_text(formula_like_summaries, tmp_path):
    workbook = openpyxl.load_workbook(*export_summaries(formula_like_summaries, tmp_path / "out.XLSX"))
    assert workbook.sheetnames == ["summaries", "statements", "counts"]
    for sheet in workbook:
        assert {cell.value for cell in sheet["A"][1:]} == set(ESCAPING_CASES)
        assert not [cell for row in sheet for cell in row if cell.data_type == "f" or cell.hyperlink]
    assert workbook["counts"]["D2"].value == 1


def test_too_many_rows_for_excel_are_refused_and_the_old_file_stays(summaries, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "MAX_EXCEL_ROWS", 6)
    (tmp_path / "out.xlsx").write_text("earlier")
    with pytest.raises(InputError, match="statements take 7 rows"):
        export_summaries(summaries, tmp_path / "out.xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_matches_continue_in_further_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "MAX_EXCEL_ROWS", 7)
    matches = pl.DataFrame({"entity_id": "a", "quote": ESCAPING_CASES, "date": date(2024, 3, 1)})
    workbook = openpyxl.load_workbook(*write_export({"matches": matches}, tmp_path / "out.xlsx"))
    assert workbook.sheetnames == ["matches", "matches 2"]
    assert [cell.value for sheet in workbook for cell in sheet["B"][1:] if cell.data_type == "s"] == ESCAPING_CASES
    assert workbook["matches 2"]["C2"].value.date() == date(2024, 3, 1)


def test_a_cell_too_long_for_excel_is_refused(create_tables, tmp_path):
    summaries = create_tables([{"entity_id": "a", "sentences": ["great room " + "😀" * 17_000]}])[1]
    with pytest.raises(InputError, match="32,767 characters"):
        export_summaries(summaries, tmp_path / "out.xlsx")


@pytest.mark.parametrize(("name", "message"), [("out.txt", "End its name"), ("file/out.csv", "Cannot write")])
def test_a_bad_path_is_explained(summaries, tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        export_summaries(summaries, tmp_path / name)
