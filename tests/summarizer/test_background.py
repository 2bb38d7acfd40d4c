import numpy as np
import pyarrow as pa
import pytest

from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.vectors import encode_vectors
from facetsum.key_points.background import estimate_background_shares, read_background
from facetsum.key_points.tables import KeyPointTables
from facetsum.tasks.summaries import build_background
from facetsum.workspace import schemas
from facetsum.workspace.store import Workspace

VECTORS = np.eye(3, VECTOR_WIDTH, dtype=np.float32)


def store_key_points(workspace, claims_by_entity):
    """Each claim is a row of VECTORS, and 2 of its entity's 10 reviews make it."""
    vectors = encode_vectors(VECTORS).to_pylist()
    rows = [
        {"entity_id": entity_id, "key_point_id": str(claim), "support": 2, "review_count": 10, "vector": vectors[claim]}
        for entity_id, claims in claims_by_entity.items()
        for claim in claims
    ]
    tables = KeyPointTables(pa.Table.from_pylist(rows, schemas.KEY_POINTS), schemas.MATCHES.empty_table())
    return workspace.get_or_build_artifact("key-points", claims_by_entity, tables.write)


def build(workspace, key_point_ids, controller_id="first", previous_id=None):
    return build_background.fn(
        workspace_url=workspace.url, key_point_ids=key_point_ids, controller_id=controller_id, previous_id=previous_id
    )


def test_the_background_has_only_claims_that_three_entities_share(tmp_path):
    workspace = Workspace(tmp_path)
    shards = [store_key_points(workspace, claims) for claims in ({"a": [0, 1], "b": [0, 1]}, {"c": [0], "d": [2]}, {})]
    background = read_background(workspace, build(workspace, shards))
    assert estimate_background_shares(VECTORS, background) == pytest.approx([3 * 0.2 / 4, 0, 0])
    assert len(read_background(workspace, build(workspace, shards[2:]))) == 0


def test_the_background_changes_only_with_the_controller(tmp_path):
    workspace = Workspace(tmp_path)
    before, after = ([store_key_points(workspace, dict.fromkeys("abc", claims))] for claims in ([0], [0, 1]))
    previous_id = build(workspace, before)
    assert build(workspace, after, previous_id=previous_id) == previous_id
    assert len(read_background(workspace, build(workspace, after, "second", previous_id))) == 2
