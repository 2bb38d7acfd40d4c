import polars as pl
import pyarrow as pa

from facetsum.report.targets import collect_targets
from facetsum.workspace import schemas


def test_targets_are_ranked_by_reviews_with_inflections_as_one():
    def create_opinion(review, target, polarity="positive", **changes):
        fields = {"entity_id": "a", "review_id": review, "is_copy": False, "target_start": 4, "target_end": 7}
        return fields | {"target": target, "polarity": polarity} | changes

    rows = [
        *(create_opinion("1", target) for target in ("view", "Beds", "beds")),
        *(create_opinion("2", "bed"), create_opinion("3", "beds"), create_opinion("4", "bed", "negative")),
        *(create_opinion("5", "pool", entity_id="b"), create_opinion("6", "view", is_copy=True)),
        *(create_opinion("8", "view", "neutral"), create_opinion("9", None)),
    ]
    targets, spans = collect_targets(pl.DataFrame(pa.Table.from_pylist(rows, schemas.OPINIONS)))
    targets_by_entity = dict(targets.iter_rows())
    assert [
        (t["text"], t["polarity"], set(spans.filter(key=t["key"])["review_id"])) for t in targets_by_entity["a"]
    ] == [
        ("beds", "positive", {"1", "2", "3"}),
        ("bed", "negative", {"4"}),
        ("view", "positive", {"1"}),
    ]
    assert spans.select("start", "end").unique().rows() == [(4, 7)]
    assert [target["text"] for target in targets_by_entity["b"]] == ["pool"]
