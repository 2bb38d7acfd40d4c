from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from facetsum.analysis.comparison import EntityTables, compare_entities, compare_segments, compare_with_others
from facetsum.config.key_points import KeyPointSettings
from facetsum.errors import InputError
from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.vectors import encode_vectors, normalize_rows
from facetsum.key_points.tables import KeyPointTables

AXES, SETTINGS = np.eye(VECTOR_WIDTH, dtype=np.float32), KeyPointSettings(min_similarity=0.5)


def rotate_axis(axis, cosine):
    return cosine * AXES[axis] + np.sqrt(1 - cosine**2) * AXES[-1 - axis]


@pytest.fixture
def create_entity(simulation):
    """An entity of 100 reviews. Each claim is a key point id (None if it is not stored), a vector and a support."""

    def create(entity_id, claims, kind="complaint"):
        vectors = normalize_rows(np.array([vector for _, vector, _ in claims]))
        claim_indices = np.repeat(np.arange(len(claims)), [support for *_, support in claims])
        matrix = np.zeros((1, 100, len(claims)), bool)
        matrix[0, np.arange(len(claim_indices)), claim_indices] = True
        tables, reviews = simulation.create_shard(matrix)
        clauses = pa.table(
            {
                "entity_id": [entity_id] * len(claim_indices),
                "review_id": reviews["review_id"][: len(claim_indices)],
                "kind": [kind] * len(claim_indices),
                "vector": encode_vectors(vectors[claim_indices]),
            }
        )
        ids = {f"k{index}": key_point_id for index, (key_point_id, *_) in enumerate(claims)}

        def relabel(table):
            columns = {"entity_id": pl.lit(entity_id), "key_point_id": pl.col("key_point_id").replace(ids)}
            columns["polarity"] = pl.lit("positive" if kind == "praise" else "negative")
            frame = pl.DataFrame(table).with_columns(
                **{name: columns[name] for name in columns if name in table.column_names}
            )
            return frame.to_arrow().cast(table.schema)

        key_points = tables.key_points.drop_columns("vector").append_column("vector", encode_vectors(vectors))
        tables = KeyPointTables(relabel(key_points), relabel(tables.matches))
        return EntityTables(tables.filter(pc.field("key_point_id").is_valid()), relabel(reviews), clauses)

    return create


def list_relations(rows):
    return rows.select("key_point_id", "relation", "first_support", "second_support").rows()


def test_entities_share_some_claims_and_differ_in_others(create_entity):
    first = create_entity("a", [("noise", AXES[0], 20), ("bugs", AXES[1], 25), ("rare", AXES[3], 2)])
    second = create_entity("b", [("noise", AXES[0], 15), ("wifi", AXES[2], 18), (None, AXES[1], 1)])
    rows = compare_entities(first, second, SETTINGS)
    assert list_relations(rows) == [("bugs", "first", 25, 1), ("wifi", "second", 0, 18), ("noise", "shared", 20, 15)]
    assert rows.select("first_entity_id", "second_entity_id", "second_review_ids").row(0) == ("a", "b", ["r33"])


@pytest.mark.parametrize("cosine", [0.9, 0.75, 0.66])
def test_similar_key_points_with_different_ids_are_no_difference(create_entity, cosine):
    first = create_entity("a", [("thin walls", AXES[0], 30)])
    second = create_entity("b", [("paper walls", rotate_axis(0, cosine), 28)])
    assert set(compare_entities(first, second, SETTINGS)["relation"]) <= {"shared"}


def test_a_claim_that_one_entity_splits_is_no_difference_and_keeps_its_supports(create_entity):
    first = create_entity("a", [("noise", AXES[0], 50)])
    second = create_entity("b", [("noise", AXES[0], 10), ("street", rotate_axis(0, 0.76), 40)])
    assert list_relations(compare_entities(first, second, SETTINGS)) == [("noise", "shared", 50, 10)]


def test_praise_does_not_count_for_a_complaint(create_entity):
    first, second = create_entity("a", [("loud", AXES[0], 30)]), create_entity("b", [("quiet", AXES[0], 20)], "praise")
    expected = [("loud", "first", 30, 0), ("quiet", "second", 0, 20)]
    assert list_relations(compare_entities(first, second, SETTINGS)) == expected


def test_an_entity_without_key_points_can_be_compared(create_entity):
    first, second = create_entity("a", [(None, AXES[1], 1)]), create_entity("b", [("wifi", AXES[0], 20)])
    assert list_relations(compare_entities(first, second, SETTINGS)) == [("wifi", "second", 0, 20)]
    assert compare_entities(first, first, SETTINGS).is_empty()


def test_an_entity_is_compared_with_the_pool_of_the_others(create_entity):
    entity = create_entity("a", [("noise", AXES[0], 20), ("bugs", AXES[1], 15)])
    others = [create_entity(name, [(f"noise {name}", AXES[0], 18), ("wifi", AXES[2], 30)]) for name in "bcd"]
    key_points = [other.tables.key_points for other in others]
    rows = compare_with_others(entity, key_points, [(other.reviews, other.clauses) for other in others], SETTINGS)
    assert list_relations(rows) == [("wifi", "second", 0, 90), ("bugs", "first", 15, 0), ("noise", "shared", 20, 54)]
    assert rows.select("second_entity_id", "second_review_count").unique().rows() == [(None, 300)]
    with pytest.raises(InputError, match="no review of another entity"):
        compare_with_others(entity, [], [], SETTINGS)


def test_segments_differ_only_in_the_planted_claim_and_overlap_counts_in_neither(simulation, generator):
    tables, reviews = simulation.simulate_periods(generator, 3, planted_shares=(0.02, 0.25))
    indices = np.arange(len(reviews)) % 300
    rows = compare_segments([(tables, reviews, indices < 160, indices >= 140)])
    differences = rows.filter(pl.col("relation") != "shared")
    assert differences.select("first_entity_id", "key_point_id", "relation").rows() == [("e0", "k0", "second")]
    assert rows.select("first_review_count", "second_review_count").unique().rows() == [(140, 140)]
    assert (rows["second_review_ids"].list.len() == rows["second_support"]).all()


def test_the_side_without_reviews_is_named(create_entity):
    entity = create_entity("a", [("noise", AXES[0], 20)])
    filtered_out = replace(entity, reviews=entity.reviews[:0])
    with pytest.raises(InputError, match="second side of the comparison has no reviews"):
        compare_entities(entity, filtered_out, SETTINGS)
    with pytest.raises(InputError, match="first side of the comparison has no reviews"):
        compare_with_others(filtered_out, [], [], SETTINGS)
