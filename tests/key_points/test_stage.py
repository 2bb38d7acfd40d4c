"""The key-points stage in real flows."""

import shutil

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import facetsum
from facetsum import flows
from facetsum.key_points.lookup import CLAUSES_FILE
from facetsum.key_points.tables import KeyPointTables
from facetsum.tasks.key_points import group_shard
from facetsum.workspace.kinds import ALGORITHM_VERSIONS

RUDE, SLOW = "The staff were rude.", "The wifi was very slow."
FIELDS = ("clauses", "groups", "key_points")


@pytest.fixture
def workspace(inn_pipeline, tmp_path):
    return shutil.copytree(inn_pipeline.workspace.root, tmp_path / "workspace")


def run_stage(workspace, reviews=None, settings=None):
    return flows.run(reviews, workspace=workspace, preset=None, settings=settings, until="key-points", keep_models=True)


def get_ids(pipeline):
    """By entity and reviews, because the summarize stage may rewrite a text."""
    return {(row["entity_id"], *row["review_ids"]): row["key_point_id"] for row in pipeline.key_points()}


def list_new_artifacts(after, before, field):
    return sorted(set(getattr(after.state, field).values()) - set(getattr(before.state, field).values()))


def count_judged_reviews(after, before):
    artifact_ids = list_new_artifacts(after, before, "clauses")
    return sum(after.workspace.read_metadata(artifact_id)["judged_reviews"] for artifact_id in artifact_ids)


def test_a_claim_has_one_id_in_every_shard(inn_pipeline):
    assert len(inn_pipeline.state.key_points) > 1
    rows = inn_pipeline.sql("SELECT count(*), any_value(support) FROM key_points GROUP BY key_point_id ORDER BY ALL")
    assert pl.DataFrame(rows).rows() == [(3, 2), (3, 3), (3, 4)]


def test_the_views_agree_with_each_other_and_with_the_reviews(inn_pipeline):
    query = """
        SELECT entity_id, key_point_id, support, list(DISTINCT review_id ORDER BY review_id) AS review_ids
        FROM key_points JOIN matches USING (entity_id, key_point_id) JOIN reviews USING (entity_id, review_id)
        WHERE sentences[position + 1][start + 1 : "end"] = matches.text
        GROUP BY ALL
    """
    rows = inn_pipeline.sql(query).to_pylist()
    expected = [{name: row[name] for name in rows[0]} for row in inn_pipeline.key_points()]
    assert sorted(rows, key=str) == sorted(expected, key=str)
    assert inn_pipeline.sql("SELECT kind FROM clauses WHERE entity_id = 'Silent'")["kind"].to_pylist() == ["narration"]


def test_readers_ignore_the_stored_vectors_of_another_clause_model(inn_pipeline, workspace, monkeypatch, caplog):
    def read_results(pipeline):
        (summary,) = pipeline.summarize(entities=["Inn 2"], about="staff", method="extractive")
        supports = sorted((row["first_support"], row["second_support"]) for row in pipeline.compare("Inn 2"))
        topic_supports = [row["support"] for row in pipeline.key_points(entities=["Inn 2"], about="staff")]
        return pipeline.match([RUDE]), summary["summary"], supports, topic_supports

    expected = read_results(inn_pipeline)
    assert any(row["support"] for row in expected[0]) and all(expected) and "facetsum refresh" not in caplog.text
    monkeypatch.setitem(ALGORITHM_VERSIONS, "clauses", ALGORITHM_VERSIONS["clauses"] + 1)
    outdated = facetsum.load(workspace)
    assert outdated.key_points() == inn_pipeline.key_points()
    for path in [*workspace.glob("clauses/*/*.parquet"), *workspace.glob("*key-point*/*/*.parquet")]:
        path.unlink()
    assert read_results(outdated) == expected and caplog.text.count("facetsum refresh") == 1


def test_a_second_run_writes_nothing_and_a_setting_rebuilds_only_the_groups(
    inn_pipeline, workspace, list_file_versions
):
    before = list_file_versions(workspace)
    run_stage(workspace)
    assert list_file_versions(workspace) == before
    after = run_stage(workspace, settings={"key_points.min_similarity": 0.9})
    assert [field for field in FIELDS if list_new_artifacts(after, inn_pipeline, field)] == ["groups", "key_points"]
    assert get_ids(after) == get_ids(inn_pipeline)


def test_a_refresh_finds_a_new_theme_keeps_ids_and_rebuilds_one_shard(
    inn_pipeline, inn_reviews, create_reviews, workspace
):
    added = create_reviews("Inn 0", [SLOW, SLOW]).with_columns(review_id="new" + pl.col("review_id"))
    after = flows.refresh(workspace, pl.concat([inn_reviews, added]))
    ids = get_ids(after)
    new_id = ids.pop(("Inn 0", "new0", "new1"))
    assert ids == get_ids(inn_pipeline) and new_id not in ids.values()
    assert [len(list_new_artifacts(after, inn_pipeline, field)) for field in FIELDS] == [1, 1, 1]
    assert count_judged_reviews(after, inn_pipeline) == 2


def test_ids_survive_new_shards_and_the_removal_of_their_first_entity(
    inn_pipeline, inn_reviews, create_reviews, workspace
):
    expected = get_ids(inn_pipeline)
    added = [create_reviews(f"Added {number}", [SLOW, RUDE] * 3) for number in range(7)]
    after = run_stage(workspace, pl.concat([inn_reviews.filter(entity_id="Inn 2"), *added]), {"reviews_per_shard": 4})
    assert len(after.state.key_points) > len(inn_pipeline.state.key_points)
    ids = get_ids(after)
    assert {key: value for key, value in expected.items() if key[0] == "Inn 2"}.items() <= ids.items()
    assert {ids[f"Added {number}", *"135"] for number in range(7)} == {expected["Inn 2", *"0123"]}
    assert count_judged_reviews(after, inn_pipeline) == 42


def test_groups_are_not_reused_when_the_same_texts_are_judged_differently(inn_pipeline, workspace):
    """As after an upgrade to another clause model."""
    store, state = facetsum.load(workspace).workspace, inn_pipeline.state
    shard = max(state.clauses, key=lambda name: store.read_metadata(state.clauses[name])["clauses"])
    clauses = store.read_table(f"{state.clauses[shard]}/{CLAUSES_FILE}")
    clauses = clauses.set_column(clauses.column_names.index("kind"), "kind", pa.repeat("praise", len(clauses)))

    def build(output_directory):
        pq.write_table(clauses, output_directory / CLAUSES_FILE)
        return {}

    groups_id = group_shard.fn(
        workspace_url=store.url,
        clauses_id=store.get_or_build_artifact("clauses", {"model": "other"}, build),
        controller_id=state.controller,
        settings=inn_pipeline.settings,
        previous_ids=[state.groups[shard]],
    )
    assert set(KeyPointTables.read(store, groups_id).key_points["kind"].to_pylist()) == {"praise"}


def test_a_workspace_of_format_1_answers_and_stores_key_points_in_its_next_run(
    prefect_server, extract_release_fixture, list_file_versions
):
    directory = extract_release_fixture() / "workspace"
    files, before = list_file_versions(directory), facetsum.load(directory)
    key_points, matches = before.key_points(), before.match(["The room was clean."])
    assert key_points and len(matches) == 3 and len(before.sql("FROM key_points")) == 0
    assert list_file_versions(directory) == files
    after = run_stage(directory)
    assert after.state.controller == before.state.controller
    assert len(after.sql("FROM key_points")) == len(key_points)
    assert after.match(["The room was clean."]) == matches
    # The summarize stage stores the final wording, so until it runs, a stored key point has its best match's text.
    for stored, computed in zip(after.key_points(), key_points, strict=True):
        assert stored == computed | {"text": stored["text"], "origin": "quoted"}
