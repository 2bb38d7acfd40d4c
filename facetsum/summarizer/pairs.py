"""Pairs for fine-tuning the writer: other reviews' opinions in, and the best-formed opinion as a plain sentence out."""

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.corpus.opinions import format_opinions, read_opinion, select_opinions
from facetsum.summarizer.checks import find_faults
from facetsum.summarizer.writing import Writer
from facetsum.workspace import schemas
from facetsum.workspace.incremental import hash_rows

# The pair of each group, by a hash of the group's content. `target` is null where the pair was rejected.
CANDIDATES = schemas.PAIRS.append(pa.field("digest", pa.uint64()))


def write_candidates(groups: pa.Table, writer: Writer, known: pa.Table | None = None) -> pa.Table:
    """CANDIDATES for the result of `select_opinion_groups`. A group that has one in `known` is not written again."""
    digests = hash_rows(groups.drop_columns("key_point_id"))
    known = CANDIDATES.empty_table() if known is None else known
    is_new = ~digests.is_in(pl.Series(known["digest"]).implode())
    written = _write_pairs(groups.filter(is_new.to_arrow()), writer)
    candidates = pa.concat_tables([known, written.append_column("digest", digests.filter(is_new).to_arrow())])
    return candidates.take(pc.index_in(digests.to_arrow(), candidates["digest"]))


def select_accepted_pairs(candidates: pa.Table) -> pa.Table:
    return candidates.filter(candidates["target"].is_valid()).select(schemas.PAIRS.names)


def _write_pairs(groups: pa.Table, writer: Writer) -> pa.Table:
    """PAIRS, with a null `target` where it says more than the input.

    A review's own words as the target would teach review style, so `writer` rewrites the one opinion first.
    """
    if not len(groups):
        return schemas.PAIRS.empty_table()
    pairs, input_quotes = [], []
    for row, target in zip(groups.drop_columns("vector").to_pylist(), writer.write_key_points(groups), strict=True):
        opinions = select_opinions(row["quotes"])
        input_quotes.append(quotes := [quote for quote in row["quotes"] if read_opinion(quote) in opinions])
        pairs.append(
            {
                "entity_id": row["entity_id"],
                "review_id": row["evidence"][0]["review_id"],
                "split": row["split"],
                "aspects": [row["aspect"]] if row["aspect"] else [],
                "input": format_opinions(row["kind"], opinions),
                "target": target if target and opinions else "",
                "input_review_ids": [quote["review_id"] for quote in quotes],
            }
        )
    evidence = pa.array(input_quotes, schemas.KEY_POINTS.field("evidence").type)
    faults = find_faults(
        [pair["target"] for pair in pairs], groups.drop_columns("evidence").append_column("evidence", evidence)
    )
    rows = [pair | {"target": None} if fault else pair for pair, fault in zip(pairs, faults, strict=True)]
    return pa.Table.from_pylist(rows, schemas.PAIRS)
