from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from facetsum.analysis.changes import find_changes
from facetsum.errors import InputError
from facetsum.ingest.dates import parse_start_date


def replace_column(reviews, name, values):
    field = reviews.schema.field(name)
    return reviews.set_column(reviews.schema.get_field_index(name), field, pa.array(values, field.type))


@pytest.fixture
def shard(simulation):
    """Of 100 reviews in each period, k0 goes from 0 to 30, k1 from 30 to 5, k2 from 4 to 22, and k3 stays at 10."""
    supports = np.array([[0, 30, 4, 10], [30, 5, 22, 10]])
    matrix = (np.arange(100)[:, None] < supports[:, None]).reshape(1, 200, 4)
    return simulation.create_shard(matrix, is_later=np.arange(200) >= 100)


def test_changes_have_a_direction_and_counts_and_the_strongest_is_first(shard, simulation):
    rows = find_changes([shard], simulation.SINCE).significant
    assert rows.select("key_point_id", "direction", "before_support", "after_support").rows() == [
        ("k0", "new", 0, 30),
        ("k1", "falling", 30, 5),
        ("k2", "rising", 4, 22),
    ]
    assert rows.select("before_review_count", "after_review_count").unique().rows() == [(100, 100)]
    assert rows["after_review_ids"][1].to_list() == [f"r{index}" for index in range(100, 105)]


def test_copies_and_undated_reviews_are_in_neither_period(shard, simulation):
    tables, reviews = shard
    dates = [None if 100 <= index < 103 else day for index, day in enumerate(reviews["date"].to_pylist())]
    reviews = replace_column(replace_column(reviews, "date", dates), "is_copy", np.arange(200) >= 190)
    changes = find_changes([(tables, reviews)], simulation.SINCE)
    assert changes.significant.select("key_point_id", "after_support", "after_review_count").row(0) == ("k0", 27, 87)
    assert changes.undated_count == 3


def test_the_default_period_is_the_latest_third_whatever_the_stray_dates(shard):
    tables, reviews = shard
    dates = [date(2024, 1, 1) + timedelta(index) for index in range(200)]
    reviews = replace_column(reviews, "date", [date(1970, 1, 2), *dates[1:-1], date(2099, 1, 1)])
    periods = find_changes([(tables, reviews)]).periods
    assert periods.select("since", "before_review_count", "after_review_count").rows() == [(dates[133], 133, 67)]


def test_the_default_period_leaves_an_earlier_one(shard):
    tables, reviews = shard
    reviews = replace_column(reviews, "date", [date(2024, 1, 1)] * 190 + [date(2024, 2, 1)] * 10)
    assert find_changes([(tables, reviews)]).periods["after_review_count"].to_list() == [10]


def test_the_result_does_not_depend_on_the_sharding(simulation, generator):
    tables, reviews = simulation.simulate_periods(generator, 4, planted_shares=(0, 0.1))
    is_first = pc.field("entity_id") == "e0"
    shards = [(tables.filter(condition), reviews.filter(condition)) for condition in (is_first, ~is_first)]
    whole, sharded = (find_changes(parts).candidates for parts in ([(tables, reviews)], shards))
    assert len(whole) and whole.drop("q_value").equals(sharded.drop("q_value"))
    assert whole["q_value"].to_list() == pytest.approx(sharded["q_value"].to_list())


@pytest.mark.parametrize("length_ratio", [0.5, 1, 2])
def test_constant_claims_raise_no_alarm_even_if_the_length_of_reviews_changes(simulation, generator, length_ratio):
    shard = simulation.simulate_periods(generator, 10, 2_000, length_ratio=length_ratio)
    assert find_changes([shard]).significant.is_empty()


def test_a_planted_rise_is_found_in_300_reviews_and_not_with_shuffled_dates(simulation, generator):
    shards = [simulation.simulate_periods(generator, planted_shares=(0.02, 0.2)) for _ in range(10)]
    assert sum("k0" in find_changes([shard]).significant["key_point_id"] for shard in shards) >= 9
    shuffled = [(tables, replace_column(rows, "date", generator.permutation(rows["date"]))) for tables, rows in shards]
    assert sum(len(find_changes([shard]).significant) for shard in shuffled) <= 1


@pytest.mark.parametrize(
    "value",
    [
        "2024-07-01",
        "2024-07",
        "2024/7/1",
        "20240701",
        "July 2024",
        "1 Jul 2024",
        "2024-07-01T09:30Z",
        datetime(2024, 7, 1),
    ],
)
def test_a_start_date_has_several_spellings(value):
    assert parse_start_date(value, None) == date(2024, 7, 1)


@pytest.mark.parametrize("value", ["", "yesterday", "2024-13-01", "2024-02-30", "July", "90", "01/07/2024"])
def test_an_invalid_or_ambiguous_start_date_is_rejected(value):
    with pytest.raises(InputError, match="YYYY-MM-DD"):
        parse_start_date(value, None)


def test_the_date_order_resolves_a_start_date():
    assert parse_start_date("01/07/2024", "dmy") == date(2024, 7, 1)
    assert parse_start_date("07/13/2024", None) == date(2024, 7, 13)
