import base64
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from facetsum.aspects.domain import load_domain
from facetsum.config.key_points import KeyPointSettings
from facetsum.key_points.identifiers import replace_ids
from facetsum.key_points.tables import KeyPointTables
from facetsum.report.overview import collect_overview
from facetsum.report.pooling import pool_claims

COMFORTABLE, SMALL = "The bed was very comfortable.", "The room was small."


def collect_key_points(shards):
    def read_shards(columns):
        return ((shard.key_points, shard.reviews.select(columns)) for shard in shards)

    rows = collect_overview(read_shards, load_domain("hotels"), KeyPointSettings())["key_points"]
    return [row | {"reviews": np.frombuffer(base64.b64decode(row["reviews"]), "<i4").tolist()} for row in rows]


def pool_rows(*rows):
    """Each row is (key_point_id, text, support), and optionally a dict of other columns."""
    defaults = {"kind": "complaint", "is_verdict": False, "alert": None, "origin": "quoted"}
    wordings = pl.DataFrame(
        [
            defaults | {"key_point_id": key, "text": text, "support": support} | dict(*more)
            for key, text, support, *more in rows
        ]
    )
    claims = pool_claims(wordings["key_point_id"].unique(maintain_order=True), wordings, 0.85)
    return claims.select("text", "keys").rows()


def test_one_claim_with_two_ids_is_one_row_with_the_reviews_of_both(create_shards):
    first, second = create_shards(
        [{"entity_id": "a", "sentences": [COMFORTABLE]}] * 3 + [{"entity_id": "a", "sentences": [SMALL]}] * 2,
        [{"entity_id": "b", "sentences": ["The beds are very comfortable."]}] * 2,
    )
    second = replace(second, key_points=replace_ids(second.key_points, ["other"]))
    comfortable, small = collect_key_points([first, second])
    assert (comfortable["text"], comfortable["reviews"]) == (COMFORTABLE, [0, 1, 2, 5, 6])
    assert comfortable["keys"] == [comfortable["key"], "other"]
    assert (small["text"], small["reviews"], small["keys"]) == (SMALL, [3, 4], [small["key"]])


def test_a_review_that_supports_two_merged_ids_counts_once(create_shards):
    (shard,) = create_shards([{"entity_id": "a", "sentences": [COMFORTABLE]}] * 3)
    tables, copy = shard.key_points, replace_ids(shard.key_points, ["other"])
    doubled = KeyPointTables(
        pa.concat_tables([tables.key_points, copy.key_points]), pa.concat_tables([tables.matches, copy.matches])
    )
    (row,) = collect_key_points([replace(shard, key_points=doubled)])
    assert len(row["keys"]) == 2 and row["reviews"] == [0, 1, 2]


def test_reviews_with_no_opinion_give_no_rows(create_shards):
    assert collect_key_points(create_shards([{"entity_id": "a", "sentences": ["We arrived on Tuesday."]}])) == []


def test_the_typical_wording_wins_over_that_of_the_largest_entity():
    anecdote = "People queue at five and the restaurant is expensive."
    rows = [("a", anecdote, 9), ("a", "The food is expensive.", 6), ("a", "The food was very expensive.", 5)]
    ((text, _),) = pool_rows(*rows)
    assert text != anecdote


@pytest.mark.parametrize("difference", [{"origin": "user"}, {"kind": "request"}, {"is_verdict": True}])
def test_equal_texts_stay_apart_if_one_is_the_users_or_of_another_class(difference):
    assert pool_rows(("a", SMALL, 2), ("b", SMALL, 1)) == [(SMALL, ["a", "b"])]
    assert pool_rows(("a", SMALL, 2), ("b", SMALL, 1, difference)) == [(SMALL, ["a"]), (SMALL, ["b"])]
