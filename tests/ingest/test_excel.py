import zipfile
from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter

from facetsum.errors import InputError


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        sheet["A4"].number_format = "00000"
    book.save(path)
    return path


def test_the_table_is_found_under_a_title_and_read_as_shown(tmp_path, run_ingest):
    table = [
        ["Guest reviews"],
        [],
        ["Hotel ID", "Comment", "Date"],
        [42, "Good_x000D_\nbed", datetime(2024, 1, 2)],
        [7],
    ]
    _, (review,), rejected = run_ingest(
        save_workbook(tmp_path / "a.xlsx", notes=[["Comments"], ["Made on Monday"]], data=table)
    )
    assert (review["entity_id"], review["text"], review["date"]) == ("00042", "Good\nbed", date(2024, 1, 2))
    assert rejected == [(5, "no text")]


def test_reviews_on_several_sheets_need_a_choice(tmp_path, run_ingest):
    path = save_workbook(tmp_path / "a.xlsx", May=[["text"], ["Good"]], June=[["text"], ["Bad"]])
    with pytest.raises(InputError, match=r"May, June.*--sheet"):
        run_ingest(path)
    with pytest.raises(InputError, match="no sheet 'July'"):
        run_ingest(path, sheet="July")
    assert run_ingest(path, sheet="june")[1][0]["text"] == "Bad"


@pytest.mark.parametrize(
    ("cells", "count", "message"),
    [("<c/>", 100_000, "16,384 columns"), ("<c><v>" + "a" * 100_000 + "</v></c>", 400, "32,000,000 characters")],
    ids=["cells", "characters"],
)
def test_a_row_past_a_limit_is_refused(tmp_path, run_ingest, cells, count, message):
    template = save_workbook(tmp_path / "template.xlsx", data=[["text"], ["Good"]])
    with zipfile.ZipFile(template) as source, zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(
                name, source.read(name).replace(b"</sheetData>", f"<row>{cells * count}</row></sheetData>".encode())
            )
    with pytest.raises(InputError, match=f"limit of {message}"):
        run_ingest(tmp_path / "a.xlsx")


@pytest.mark.parametrize("uses_1904_epoch", [False, True])
def test_shared_strings_rich_text_formulas_and_dates(tmp_path, run_ingest, uses_1904_epoch):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"date_1904": uses_1904_epoch}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("AA1", ["text", "rating", "date"])
        sheet.write_rich_string("AA2", "A ", book.add_format({"bold": True}), "soft", " bed")
        sheet.write_formula("AB2", "=2+2", None, 4)
        sheet.write_datetime("AC2", datetime(2024, 1, 2), book.add_format({"num_format": "d mmm yy"}))
    (review,) = run_ingest(tmp_path / "a.xlsx")[1]
    assert (review["text"], review["rating"], review["date"]) == ("A soft bed", 4, date(2024, 1, 2))


def test_a_merged_cell_applies_to_its_rows_unless_it_is_the_text(tmp_path, run_ingest):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["Which hotel did you stay at? ", "Comment"])
        sheet.merge_range("A2:A4", "Mill")
        sheet.merge_range("B3:B4", "Bad")
        for reference, text in {"B2": "Good", "C4": "x", "B5": "Fine"}.items():
            sheet.write(reference, text)
    _, reviews, rejected = run_ingest(tmp_path / "a.xlsx")
    assert sorted((review["entity_id"], review["text"]) for review in reviews) == [("Mill", "Bad"), ("Mill", "Good")]
    assert rejected == [(4, "no text"), (5, "no entity")]


def test_a_skipped_sheet_with_a_text_column_is_reported(tmp_path, run_ingest, caplog):
    run_ingest(save_workbook(tmp_path / "a.xlsx", web=[["text", "rating"], ["Good", 5]], cards=[["Comment"], ["Bad"]]))
    assert "Skipping sheet 'cards'" in caplog.text


def test_a_review_that_resembles_a_question_is_not_the_header(tmp_path, run_ingest):
    rows = [["Feedback", "Segment"], ["Good", "Leisure"], ["Why no pool?", "Business"]]
    _, reviews, _ = run_ingest(save_workbook(tmp_path / "a.xlsx", web=rows))
    assert {review["text"] for review in reviews} == {"Good", "Why no pool?"}
