from datetime import date

import pytest

from facetsum.errors import InputError

FIRST_TEXT, SECOND_TEXT = "The bar was loud.", "The bed was soft."


@pytest.mark.parametrize(
    "content",
    [
        "Mill,1,Rude staff and Jane Doe ignored my comment\nMill,1,The bed was hard\nQuay,5,The bed was soft\n",
        "Mill,1,Why was Jane Doe so rude?\nMill,1,The bed was hard\nQuay,5,The bed was soft\n",
        "Mill,Leeds,Why was Jane Doe so rude?\nMill,Leeds,The bed was hard\nQuay,York,The bed was soft\n",
        "Mill,1 star,Jane Doe again?\nQuay,5 stars,The bed was soft\n",
    ],
)
def test_a_data_row_is_not_a_header(read_fields, content):
    with pytest.raises(InputError, match=r"--text-column.*add a header row") as error:
        read_fields("a.csv", content, "text")
    assert "Jane" not in str(error.value)


def test_a_header_with_known_names_may_contain_a_number(read_fields):
    assert read_fields("a.csv", f"review,2024\n{FIRST_TEXT},1\n", "text") == [FIRST_TEXT]


def test_a_long_column_name_is_recorded_as_its_number(write_file, run_ingest, caplog):
    content = (
        f"hotel,What did you think of us?,How would you rate your stay?\nMill,{FIRST_TEXT},4\nMill,{SECOND_TEXT},x\n"
    )
    (roles,) = run_ingest(write_file("a.csv", content))[0].columns.values()
    assert (roles["entity_id"], roles["text"], roles["rating"]) == ("hotel", "column 2", "column 3")
    assert "Column 3 of" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        f"content,description\nreview,{FIRST_TEXT}\nreview,{SECOND_TEXT}\n",
        f"Description\n{FIRST_TEXT}\n{SECOND_TEXT}\n",
        f"Hotel,Rating,Description\nMill,1,{FIRST_TEXT}\nQuay,5,{SECOND_TEXT}\n",
        f"hotel,review,description\nMill,{FIRST_TEXT},An inn by the river\nQuay,{SECOND_TEXT},An inn by the sea\n",
    ],
)
def test_description_is_the_text_only_without_other_prose(read_fields, content):
    assert read_fields("a.csv", content, "text") == [FIRST_TEXT, SECOND_TEXT]


def test_description_is_the_header_above_unquoted_commas(read_fields):
    texts = [FIRST_TEXT, "The bed, at least, was soft."]
    assert read_fields("a.csv", "\n".join(["Description", *texts]), "text") == texts


def test_a_product_catalog_is_refused(read_fields):
    with pytest.raises(InputError, match="--text-column"):
        read_fields("a.csv", "sku,description\nA,A mug with a lid\nB,A large cotton towel\n", "text")


def test_integral_float_ids_equal_integer_ids(read_fields):
    content = "product_id,text\n12,Good\n12.0,Bad\n12.5,Fine\n012,Poor\n"
    assert read_fields("a.csv", content, "entity_id") == ["012", "12", "12", "12.5"]


def build_pages(fields):
    return [page | {"reviews": [{"text": f"Room {index} was clean."}]} for index, page in enumerate(fields)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ([{"id": "x", "page": 1}, {"id": "y", "page": 2}], ["a-0", "a-0"]),
        ([{"id": "x", "next": "abc"}, {"id": "y"}], ["a-0", "a-0"]),
        ([{"id": "page-1"}, {"id": "page-2"}], ["a-0", "a-0"]),
        ([{"id": "x", "page": 1}, {"id": "y", "page": 1}], ["x", "y"]),
        ([{"id": "x", "page": 1}, {"id": "x", "page": 2}], ["x", "x"]),
        ([{"id": "x", "page_count": 100}, {"id": "y", "page_count": 200}], ["x", "y"]),
    ],
)
def test_page_ids_are_not_entity_ids(read_fields, fields, expected):
    assert read_fields("a.json", build_pages(fields), "entity_id") == expected
    assert read_fields("a.json", {"data": build_pages(fields)}, "entity_id") == expected


def test_ids_beside_cursors_are_ambiguous(read_fields):
    pages = build_pages([{"id": "x", "cursor": "abc"}, {"id": "y", "cursor": "def"}])
    with pytest.raises(InputError, match="--entity-column"):
        read_fields("a.json", pages, "entity_id")
    assert read_fields("a.json", pages, "entity_id", entity_id="id") == ["x", "y"]
    assert read_fields("a.json", pages, "entity_id", entity_id="") == ["a", "a"]


def test_short_texts_of_different_orders_are_not_copies(read_fields):
    content = "order_id,text\n1,Great mug\n2,Great mug\n2,Great mug\n"
    assert read_fields("a.csv", content, "is_copy") == [False, False, True]


def test_a_constant_id_beside_varying_names_is_ambiguous(read_fields):
    content = "product_id,product_name,text\n7,Mug,Good\n7,Towel,Bad\n"
    with pytest.raises(InputError, match=r"'product_id' or 'product_name'.*--entity-column"):
        read_fields("a.csv", content, "entity_id")
    assert read_fields("a.csv", content, "entity_id", entity_id="product_name") == ["Mug", "Towel"]
    assert read_fields("a.csv", content.replace("Towel", "MUG"), "entity_id") == ["7", "7"]


def test_a_name_with_an_unrelated_note_yields_to_the_reviews_column(read_fields):
    content = (
        "Comment (Staff),Comment (Guest),Rating (Food),Overall rating,Date (Stay),Date (Review)\n"
        f"We called the guest.,{FIRST_TEXT},1,4,2023-01-01,2024-03-05\n"
        f"We sent a voucher.,{SECOND_TEXT},2,5,2023-01-02,2024-03-06\n"
    )
    assert read_fields("a.csv", content, "text rating date")[0] == (FIRST_TEXT, 4, date(2024, 3, 5))


@pytest.mark.parametrize("name", ["Please describe your stay.", "Anything else? (optional)", "Comments or suggestions"])
def test_a_survey_prompt_names_the_text(read_fields, name):
    assert read_fields("a.csv", f"Hotel,{name}\nMill,{FIRST_TEXT}\n", "text") == [FIRST_TEXT]


def test_repeated_labels_beside_an_unknown_column_are_ambiguous(read_fields):
    content = "Feedback,Story\n" + f"Complaint,{FIRST_TEXT}\nPraise,{SECOND_TEXT}\n" * 10
    with pytest.raises(InputError, match=r"'Feedback' or 'Story'.*--text-column"):
        read_fields("a.csv", content, "text")
    assert set(read_fields("a.csv", content, "text", text="Feedback")) == {"Complaint", "Praise"}


@pytest.mark.parametrize("header", ["Date received,Feedback date", "Last updated,Date opened"])
def test_a_tickets_date_ranks_between_the_reviews_and_an_update(read_fields, header):
    assert read_fields("a.csv", f"text,{header}\nGood,2023-01-01,2024-03-05\n", "date") == [date(2024, 3, 5)]
