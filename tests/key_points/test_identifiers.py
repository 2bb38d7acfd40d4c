import numpy as np
import pyarrow as pa

from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.vectors import encode_vectors
from facetsum.key_points import identifiers
from facetsum.key_points.identifiers import IdAssigner

CLAIMS = np.eye(VECTOR_WIDTH, dtype=np.float32)


def create_identities(*rows):
    """Each row is an entity, an id, a polarity, a support and a vector."""
    *columns, vectors = zip(*rows, strict=True)
    return pa.table([*map(pa.array, columns), encode_vectors(np.array(vectors))], identifiers.IDENTITY_COLUMNS)


def assign_ids(rows, previous_rows=()):
    groups = create_identities(*rows)
    return IdAssigner(create_identities(*previous_rows) if previous_rows else groups.slice(0, 0)).assign_ids(groups)


def test_entities_share_an_id_only_for_the_same_claim_and_polarity():
    rows = [
        ("a", "a0", "negative", 2, CLAIMS[0]),
        ("b", "b0", "negative", 2, CLAIMS[0] + 0.1 * CLAIMS[2]),
        ("b", "b1", "negative", 2, CLAIMS[1]),
        ("c", "c0", "positive", 2, CLAIMS[0]),
    ]
    assert assign_ids(rows) == ["a0", "a0", "b1", "c0"]


def test_only_the_closest_key_point_of_an_entity_takes_an_id():
    rows = [("a", "near", "negative", 9, CLAIMS[0] + 0.2 * CLAIMS[1]), ("a", "same", "negative", 2, CLAIMS[0])]
    assert assign_ids(rows, [("a", "old", "negative", 2, CLAIMS[0])]) == ["near", "old"]


def test_an_entitys_previous_id_beats_a_closer_one_of_another_entity():
    previous = [("a", "other", "negative", 9, CLAIMS[0]), ("b", "old", "negative", 2, CLAIMS[0] + 0.2 * CLAIMS[1])]
    assert assign_ids([("b", "new", "negative", 2, CLAIMS[0])], previous) == ["old"]


def test_the_id_of_a_removed_claim_is_not_given_to_another():
    assert assign_ids([("a", "k", "negative", 2, CLAIMS[1])], [("a", "k", "negative", 2, CLAIMS[0])]) == ["k-2"]


def test_a_full_catalog_keeps_the_claims_with_the_most_support(monkeypatch):
    monkeypatch.setattr(identifiers, "MAX_CATALOG_SIZE", 2)
    rows = [(f"a{index}", f"k{index}", "negative", 50 if index == 3 else 1, CLAIMS[index]) for index in range(20)]
    assert assign_ids([*rows, ("b", "own", "negative", 1, CLAIMS[3])])[-1] == "k3"
