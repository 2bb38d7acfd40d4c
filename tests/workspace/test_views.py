import subprocess
import sys

import polars as pl
import pytest

import facetsum
from facetsum.errors import WorkspaceError
from facetsum.workspace import schemas
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace

ROWS = 40_000


@pytest.fixture(params=["local", pytest.param("s3", marks=pytest.mark.slow)])
def stored(request, tmp_path):
    root = tmp_path if request.param == "local" else request.getfixturevalue("bucket")
    workspace = Workspace(f"{root}/a [1]*/split=other")
    rows = pl.DataFrame(schemas.PAIRS.empty_table()).clear(ROWS)
    rows = rows.with_columns(entity_id=(pl.int_range(ROWS) // 150 + 1000).cast(pl.String), split=pl.lit("train"))

    def build(directory):
        rows.write_parquet(directory / "pairs.parquet", row_group_size=400)
        return {}

    shards = {str(shard): workspace.get_or_build_artifact("pairs", {"shard": shard}, build) for shard in range(4)}
    workspace.publish_state(WorkspaceState(pairs=shards))
    return facetsum.load(workspace.url)


def test_an_entitys_rows_are_found_across_row_groups(stored):
    file = f"{stored.state.pairs['0']}/pairs.parquet"
    assert len(stored.workspace.read_table(file, entities=["1002", "1100", "absent"])) == 300
    assert stored.workspace.read_table(file, ["entity_id"], ["absent"]).to_pydict() == {"entity_id": []}


def test_a_workspaces_name_is_neither_a_pattern_nor_a_column(stored):
    assert stored.sql("SELECT split, count(*) FROM pairs GROUP BY ALL").to_pylist() == [
        {"split": "train", "count_star()": 4 * ROWS}
    ]


@pytest.mark.parametrize("shard", ["0", "3"])
def test_a_query_names_a_truncated_artifact(stored, shard):
    stored.workspace.write_bytes(f"{stored.state.pairs[shard]}/pairs.parquet", b"PAR1 and no more")
    with pytest.raises(WorkspaceError, match=stored.state.pairs[shard]):
        stored.sql("SELECT count(entity_id) FROM pairs")


def test_a_damaged_table_does_not_fail_a_query_on_another(stored):
    before = stored.sql("SELECT count(*) FROM sentences")
    for artifact in stored.state.pairs.values():
        stored.workspace.write_bytes(f"{artifact}/pairs.parquet", b"PAR1 and no more")
    assert stored.sql("SELECT count(*) FROM sentences") == before
    assert {"pairs", "sentences"} <= set(stored.sql("SHOW TABLES")["name"].to_pylist())


@pytest.mark.parametrize(
    "last_line", ["p.sql('FROM pairs LIMIT 3')", "p.workspace.read_table(p.state.pairs['0'] + '/pairs.parquet')"]
)
def test_a_program_may_end_straight_after_reading(stored, last_line):
    program = f"import facetsum; p = facetsum.load({stored.workspace.url!r}); {last_line}"
    assert [subprocess.run([sys.executable, "-c", program], timeout=60).returncode for _ in range(3)] == [0] * 3
