import openpyxl
import pytest

TABLE = "text,rating\nThe bed was soft.,5\nThe lift was slow.,2\n"
NOTE = "Exported from Acme on Monday."


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_footer_is_rejected(write_file, run_ingest, caplog, suffix):
    content = f"{TABLE},\n{NOTE},\nAll rights are reserved.\n\n"
    path = write_file(f"a.{suffix}", content)
    if suffix == "xlsx":
        workbook = openpyxl.Workbook()
        for line in content.splitlines():
            workbook.active.append(line.split(","))
        workbook.save(path)
    _, reviews, rejected = run_ingest(path)
    assert len(reviews) == 2 and not caplog.text
    assert rejected == [(5, "a footer below an empty row"), (6, "a footer below an empty row")]


@pytest.mark.parametrize(
    ("content", "expects_warning"),
    [
        (f"{TABLE}{NOTE},\n", False),
        (f'{TABLE}"Two\n\nparagraphs.",4\n{NOTE},\n', False),
        (f"{TABLE}\n{NOTE},3\n", False),
        (f"{TABLE}\n{NOTE},\nThe pool was cold.,1\n", False),
        (f"{TABLE}\n" + "".join(f"We had room {number}.\n" for number in range(5)) + NOTE, False),
        (f"text\nThe bed was soft.\n\n{NOTE}\n", False),
        (f"{TABLE}The pool was cold.,\n\n{NOTE},\n", True),
        (TABLE.replace("\n", "\n\n") + NOTE, True),
    ],
)
def test_a_row_that_may_be_a_review_is_kept(write_file, run_ingest, caplog, content, expects_warning):
    _, reviews, rejected = run_ingest(write_file("a.csv", content))
    assert NOTE in [review["text"] for review in reviews] and not rejected
    assert ("delete the footer" in caplog.text) == expects_warning
