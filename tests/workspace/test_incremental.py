import itertools

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.workspace import incremental
from facetsum.workspace.incremental import EntityPlan, SortedReader
from facetsum.workspace.store import Workspace

SCHEMA = pa.schema([(name, pa.string()) for name in ("entity_id", "review_id", "text")])
keys = st.tuples(st.sampled_from("abcé😀"), st.sampled_from("123"))
corpora = st.dictionaries(keys, st.sampled_from(["x", "y"]))


def create_table(corpus):
    rows = [dict(zip(SCHEMA.names, (*key, text), strict=True)) for key, text in sorted(corpus.items())]
    return pa.Table.from_pylist(rows, SCHEMA)


def split_table(table, row_count):
    return [table.slice(start, row_count) for start in range(0, max(1, len(table)), row_count)]


@settings(derandomize=True, deadline=None)
@given(corpora, st.sets(keys), st.integers(1, 4))
def test_a_sorted_reader_returns_each_row_once_up_to_the_key(corpus, last_keys, part_size):
    reader = SortedReader(split_table(create_table(corpus), part_size))
    for lower, upper in itertools.pairwise([("", ""), *sorted(last_keys)]):
        expected = create_table({key: text for key, text in corpus.items() if lower < key <= upper})
        assert reader.read_through(create_table({upper: ""})).equals(expected)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(corpora, corpora, corpora)
def test_a_plan_computes_exactly_the_changed_entities_and_merges_the_others(tmp_path_factory, first, second, edits):
    workspace, new = Workspace(tmp_path_factory.mktemp("plan")), first | dict(list(edits.items())[:2])

    def store_corpus(corpus):
        def build(output_directory):
            pq.write_table(create_table(corpus), output_directory / "rows.parquet", 2)
            EntityPlan(workspace, [], [create_table(corpus)]).write_digests(output_directory)
            return {}

        return workspace.get_or_build_artifact("groups", {"rows": sorted(corpus.items())}, build)

    table = create_table(new)
    plan = EntityPlan(workspace, [store_corpus(second), store_corpus(first)], split_table(table, 2))
    changed = list(itertools.chain(*plan.iter_changed_batches()))
    first_changed, second_changed = ({key[0] for key, _ in old.items() ^ new.items()} for old in (first, second))
    assert changed == sorted(first_changed & second_changed & {key[0] for key in new})
    computed = table.filter(pc.is_in(table["entity_id"], pa.array(changed, pa.string())))
    assert plan.merge_rows("rows.parquet", SCHEMA, [computed]).equals(table)


def test_batches_are_bounded_and_a_large_entity_is_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(incremental, "MAX_BATCH_ROWS", 4)
    sizes = {"a": 1, "b": 9, "c": 1, "d": 1, "e": 3, "f": 1, "g": 1}
    table = create_table({(entity, str(index)): "" for entity, size in sizes.items() for index in range(size)})
    batches = EntityPlan(Workspace(tmp_path), [], [table]).iter_changed_batches()
    assert list(map("".join, batches)) == ["a", "b", "cd", "ef", "g"]
