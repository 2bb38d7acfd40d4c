import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from facetsum.errors import InputError
from facetsum.workspace.entities import resolve_entity_ids
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace

NAMES = {"aB3": "Mill Inn", "ab3": None, "h1": "Quay Hotel", "h2": "Mill Inn", "h3": "h1"}


@pytest.fixture
def snapshot(tmp_path):
    def build(output_directory):
        table = pa.table({"entity_id": list(NAMES), "entity_name": list(NAMES.values())})
        pq.write_table(table, output_directory / "0.parquet")
        counts = dict.fromkeys(["rows_read", "rows_kept", "entities"], len(NAMES))
        metadata = ReviewsMetadata(shards={"0.parquet": ""}, sizes={}, rejected={}, copies=0, columns={}, **counts)
        return metadata.model_dump()

    workspace = Workspace(tmp_path)
    return Snapshot(workspace, WorkspaceState(reviews=workspace.get_or_build_artifact("reviews", {}, build)))


def test_an_exact_id_precedes_a_name_and_another_letter_case(snapshot):
    assert resolve_entity_ids(snapshot, ["aB3", " quay  HOTEL", "H2", "h1"]) == ["aB3", "h1", "h2", "h1"]


@pytest.mark.parametrize(
    ("entity", "message"),
    [
        ("Mill Inn", '2 entities are named "Mill Inn". Give an id: "aB3" or "h2"'),
        ("Quay", 'Unknown entity "Quay".* Did you mean "h1"'),
        ("Qauy Hotel", 'Did you mean "h1"'),
        ("", "The SQL view"),
    ],
)
def test_an_ambiguous_or_unknown_entity_is_rejected(snapshot, entity, message):
    with pytest.raises(InputError, match=message):
        resolve_entity_ids(snapshot, [entity])
