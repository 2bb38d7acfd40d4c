import csv
import gzip
import io

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from facetsum.errors import InputError
from facetsum.ingest import input_file
from facetsum.ingest.input_file import InputFile
from facetsum.ingest.options import Columns
from facetsum.ingest.readers.delimited import read_delimited

CLEAN = 'id,text,rating\n007,"Clean, and ""quiet"".",4.5\n8,"The café was shut.\nWe left.",1\n'


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Reviews\nExported on,Monday\n\n" + CLEAN + ",,\n\n",
        CLEAN + "id,text,rating\n",
        'sep=;\n ID ;Review Text;"Rating (1-5)"\n007;"Clean, and ""quiet"".";4,5\n8;"The café was shut.\nWe left.";1',
        'id\ttext\trating\n007\tClean, and "quiet".\t4.5\n8\t"The café was shut.\nWe left."\t1\t\n',
    ],
)
def test_other_spellings_give_the_clean_result(write_file, run_ingest, content):
    assert run_ingest(write_file("a.csv", content))[1] == run_ingest(write_file("a.csv", CLEAN))[1]


def test_an_encoding_is_named_not_guessed(write_file, run_ingest):
    path = write_file("a.csv", CLEAN.encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        run_ingest(path)
    assert run_ingest(path, encoding="cp1252")[1][1]["text"] == "The café was shut.\nWe left."


def test_stray_quotes_in_tsv_merge_no_rows(write_file, run_ingest):
    texts = ['"Never again', "Fine", 'The screen is 15"', '"Best" it is not', '"Open at the end']
    content = "id\ttext\trating\n" + "".join(f"{i}\t{text}\t3\n" for i, text in enumerate(texts))
    assert [review["text"] for review in run_ingest(write_file("a.tsv", content))[1]] == texts


def test_only_the_malformed_row_is_rejected(write_file, run_ingest):
    content = 'id,text,rating\n1,"Open, never closed,2\n2,Fine,3\n3,"Good\nand cheap",4\n4\n5,,1\n'
    _, reviews, rejected = run_ingest(write_file("a.csv", content))
    assert [review["text"] for review in reviews] == ["Fine", "Good\nand cheap"]
    assert rejected == [(2, "more fields than the header"), (6, "fewer fields than the header"), (7, "no text")]


def test_one_column_needs_no_quotes(write_file, run_ingest):
    _, reviews, _ = run_ingest(write_file("a.csv", "Review\nClean, quiet, cheap\nToo loud\n"))
    assert {review["text"] for review in reviews} == {"Clean, quiet, cheap", "Too loud"}


def test_txt_is_one_review_a_line_unless_it_has_a_header(write_file, run_ingest):
    assert len(run_ingest(write_file("a.txt", 'Good, "very" good\n\nBad\n'))[1]) == 2
    assert [r["text"] for r in run_ingest(write_file("a.txt", "author\ttext\trating\nAnn\tGood\t5\n"))[1]] == ["Good"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "id,text\n", "only a header"),
        ("a.csv", "who;blurb\nAnn;Good\n", "--text-column.*'who', 'blurb'"),
        ("a.csv", "kind,blurb\nreview,Good\n", "--text-column.*'kind', 'blurb'"),
        ("a.csv", "Reviews\nwho,blurb\nAnn,Good\nBob,Bad\n", "--text-column.*'who', 'blurb'"),
        ("a.csv", "text,text\nGood,Bad\n", "more than one column"),
        ("a.csv", "product_id,text\n1.23457E+11,Good\n", "rounded the id"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "Cannot read"),
        ("a.parquet", CLEAN, "not a readable Parquet"),
        ("a.xlsx", CLEAN, "not a readable xlsx"),
    ],
)
def test_unusable_files_get_a_message_and_leave_nothing(write_file, run_ingest, tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        run_ingest(write_file(name, content))
    assert not list((tmp_path / "out").iterdir())


def test_a_line_past_the_limit_is_refused(write_file, run_ingest, monkeypatch):
    monkeypatch.setattr(input_file, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(InputError, match=r"Line 3 .* limit"):
        run_ingest(write_file("a.csv", "text\nGood\n" + "x" * 200))


CELLS = st.text('ab ,;"\n', max_size=8).map(lambda text: "x" + text)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_writes_is_read_back(write_file, table, separator):
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([("title", "text"), *table])
    (batch,) = read_delimited(InputFile.from_path(write_file("a.csv", content.getvalue())), Columns())
    assert pl.DataFrame(batch.cells).select("title", "text").rows() == table


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('id,text,rating\n1,"Good, cheap\nnice, clean",4\n', ["Good, cheap\nnice, clean"]),
        (
            'hotel;text\nMill;"Deluxe room was tiny\nQuay;The TV was only 19"\n',
            ['"Deluxe room was tiny', 'The TV was only 19"'],
        ),
        ('text,rating\n"Tiny room,2\nKind staff,5\nSoft bed,4', ['"Tiny room', "Kind staff", "Soft bed"]),
        ('id,text\n1,"Good"\n2,"The room was\nnot very', ["Good"]),
        ('id,text\n1,"Good"\n2,"The room was not\n', ["Good"]),
        ("text,hotel,notes\nClean, but the staff were rude,Mill\nGood,Mill,\n", ["Good"]),
        ("text,rating,notes\nClean,cheap,4,\nGood,5,\n", ["Good"]),
        ("hotel,text,notes\nMill, York,The bed was soft,\nQuay,Good,\n", ["Good"]),
    ],
)
def test_rows_neither_merge_nor_shift(read_fields, content, texts):
    assert read_fields("a.csv", content, "text") == texts


def test_columns_past_the_limit_are_refused(write_file, run_ingest):
    with pytest.raises(InputError, match="limit of 16,384 columns"):
        run_ingest(write_file("a.csv", "text" + ",q" * 20_000 + "\nGood\n"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN + "\ufeffID, Text, Rating\n",
        CLEAN.replace("text,rating", '"Review\ntext","Rating\n(1-5)"'),
        CLEAN.replace("007", '"=""007"""'),
        "Reviews\n" + CLEAN.replace("rating", "rating," + "x" * 100_000 + ",title"),
    ],
    ids=["repeated header", "line breaks in the header", "formula", "long header"],
)
@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_other_headers_give_the_clean_result(read_fields, name, content):
    fields = "review_id text rating"
    assert read_fields(name, content, fields) == read_fields("a.csv", CLEAN, fields)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "hotel,text\nMill,Good\ntext,hotel\nBad,Quay\n", "Row 3 .* second header"),
        ("a.csv", '"hotel,text"\n"Mill,Good"\n', "one field"),
        ("a.txt", "Mill\tGood\t5\nQuay\tBad\t1\n", "add a header row"),
    ],
)
def test_misaligned_columns_are_refused(read_fields, name, content, message):
    with pytest.raises(InputError, match=message):
        read_fields(name, content, "text")


@pytest.mark.parametrize(
    "content",
    [
        'Review\n"Bad, loud"\nGood\n',
        "1.\tBad, loud\n2.\tGood\n",
        "- Bad, loud\n- Good\n",
        "Reviews:\n- Bad, loud\n- Good\n",
        'Export of March\nhotel,text\nMill,"Bad, loud"\nMill,Good\n',
        'hotel, text\nMill, "Bad, loud"\nMill, Good\n',
        "Name\tComment\nAnn\tBad, loud\nBob\tGood\n",
        '{"text": "Bad, loud"}\n{"text": "Good"}\n',
    ],
)
def test_the_layout_of_a_txt_file_is_not_review_text(read_fields, content):
    assert read_fields("a.txt", content, "text") == ["Bad, loud", "Good"]


def test_totals_and_missing_texts_are_rejected(write_file, run_ingest):
    content = "text,rating\nAverage,3\nTotal junk,1\nNA,4\nAverage,2.67\nTotal: 3 reviews,\n"
    _, reviews, rejected = run_ingest(write_file("a.csv", content))
    assert {review["text"] for review in reviews} == {"Average", "Total junk"}
    assert rejected == [(4, "no text"), (5, "a totals row"), (6, "a totals row")]


@pytest.mark.parametrize("title", ["", "Reviews\n"])
@pytest.mark.parametrize(
    "texts",
    [
        ["Great phone", "Calls, text, date, time all work", "Nice screen, bad sound"],
        ["Great value, overall, would I go again?", "Good"],
        ["Good room, bad food", "Nice staff, loud street", "Clean, but small"],
        ['"Best hotel ever', "Good, really", 'The screen is 12"'],
        ["Good room.\tBad food.", "Nice staff.\tClean.", "Small"],
        ["[5 stars] Good", "2 nights, fine", "- noisy", "+ clean"],
    ],
)
def test_each_line_of_prose_is_one_review(read_fields, title, texts):
    assert read_fields("a.txt", title + "\n".join(texts), "text") == sorted(texts)


@pytest.mark.parametrize("text", ["Why no pool?", "Explain the fees better.", "Let us down badly."])
def test_a_review_that_resembles_a_question_is_not_the_header(read_fields, text):
    content = f"Feedback,Segment\nGood,Leisure\n{text},Business\nBad,Leisure\n"
    assert read_fields("a.csv", content, "text") == sorted(["Good", text, "Bad"])


def test_a_missing_text_marker_leaves_the_other_text_columns(read_fields):
    content = "title,text,pros\nGreat hotel,NA,\nNA,NA,Clean room\nNA,NA,NA\n"
    assert read_fields("a.csv", content, "text") == ["Clean room", "Great hotel"]


def test_a_review_that_is_the_column_name_with_a_note_is_kept(read_fields):
    texts = ["The bed was soft.", "Review (updated: still bad)"]
    assert sorted(read_fields("a.csv", "\n".join(["review", *texts, "Review"]), "text")) == sorted(texts)
