import zlib

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.workspace.diff import ReviewChanges, count_changes, find_previous_artifacts

corpora = st.dictionaries(st.tuples(st.sampled_from("abc"), st.sampled_from("123")), st.sampled_from(["x", "y"]))


def create_table(corpus):
    columns = {"entity_id": [e for e, _ in corpus], "review_id": [r for _, r in corpus], "text": list(corpus.values())}
    return pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})


@settings(derandomize=True, deadline=None)
@given(corpora, corpora)
def test_changes_agree_with_a_plain_comparison(old, new):
    edited = sum(old[key] != new[key] for key in old.keys() & new.keys())
    expected = ReviewChanges(len(new.keys() - old.keys()), edited, len(old.keys() - new.keys()))
    assert count_changes([create_table(old)], [create_table(new)]) == expected


@settings(derandomize=True, deadline=None)
@given(st.sets(st.text(max_size=3), min_size=1), st.integers(0, 5), st.integers(0, 5))
def test_an_entity_is_found_again_whatever_the_number_of_shards(entities, old_power, new_power):
    old, new = (
        {entity: f"reviews-{zlib.crc32(entity.encode()) % 2**power:05d}.parquet" for entity in entities}
        for power in (old_power, new_power)
    )
    previous = find_previous_artifacts(sorted(set(new.values())), {shard: shard for shard in old.values()})
    assert all(old[entity] in previous[new[entity]] for entity in entities)
