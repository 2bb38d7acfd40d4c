"""Apply the user's themes to key points: add the tracked statements, then hide, merge and rename."""

import polars as pl
import pyarrow as pa

from facetsum.controller.scorer import Controller
from facetsum.judgement.labels import KIND_POLARITIES, KINDS
from facetsum.judgement.vectors import encode_vectors
from facetsum.key_points.counting import SENTENCE_KEY, recount_key_points, to_table
from facetsum.key_points.grouping import describe_groups
from facetsum.key_points.spans import read_spans
from facetsum.key_points.statements import StatementMatcher
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables
from facetsum.key_points.wording import rank_matches
from facetsum.workspace import schemas
from facetsum.workspace.state import Themes

_CLAUSE_KEY = [*SENTENCE_KEY, "start"]


def apply_themes(
    tables: KeyPointTables, clauses: pa.Table, controller: Controller, themes: Themes, verify: bool
) -> KeyPointTables:
    """`tables` have their shared ids, and were grouped from the CLAUSES `clauses`. `verify` is the matcher's."""
    key_point_id, spans = pl.col("key_point_id"), read_spans(clauses)
    key_points = pl.DataFrame(tables.key_points).filter(~key_point_id.is_in(themes.hide))
    matches = pl.DataFrame(tables.matches)
    if themes.track:
        tracked, tracked_matches = _track_statements(clauses, spans, controller, themes.track, verify)
        duplicates = _find_duplicates(matches, tracked_matches).filter(
            ~key_point_id.is_in(themes.list_referenced_ids())
        )
        key_points = pl.concat(
            [tracked, key_points.join(duplicates, on=KEY_POINT_KEY, how="anti", maintain_order="left")]
        )
        matches = pl.concat([tracked_matches, matches])

    targets = {source: target for target, sources in themes.merge.items() for source in sources}
    texts = {name: statements[0] for name, statements in themes.track.items()} | themes.rename
    user_text = key_point_id.replace_strict(texts, default=None, return_dtype=pl.String)
    # A merged key point has the other fields of its target or, in an entity that lacks it, of its first source.
    key_points = (
        key_points.sort(key_point_id.is_in(list(targets)), maintain_order=True)
        .with_columns(key_point_id.replace(targets))
        .unique(KEY_POINT_KEY, keep="first", maintain_order=True)
        .with_columns(
            text=pl.coalesce(user_text, "text"),
            origin=pl.when(user_text.is_null()).then("origin").otherwise(pl.lit("user")),
        )
    )
    matches = (
        matches.with_columns(key_point_id.replace(targets))
        .unique([*_CLAUSE_KEY, "key_point_id"], keep="first", maintain_order=True)
        .join(spans.select(*SENTENCE_KEY, "sentence").unique(SENTENCE_KEY), on=SENTENCE_KEY, maintain_order="left")
    )
    return recount_key_points(key_points, matches)


def _track_statements(
    clauses: pa.Table, spans: pl.DataFrame, controller: Controller, track: dict[str, list[str]], verify: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """KEY_POINTS and MATCHES, for each entity that has a match of a statement. `spans` are those of `clauses`."""
    matcher = StatementMatcher([statement for statements in track.values() for statement in statements], verify)
    polarities, vectors = matcher.describe_statements()
    # Every wording of an id has the polarity and the vector of its first.
    statements = pl.DataFrame(
        {
            "key_point_id": [name for name, statements in track.items() for _ in statements],
            "statement_polarity": polarities,
            "vector": encode_vectors(vectors),
        }
    ).select(pl.all().first().over("key_point_id"), statement_index=pl.int_range(pl.len()))
    # A statement that reads as a plain fact ("The app logs me out") takes the polarity of most of its matches.
    match_polarity = pl.col("kind").replace_strict(KINDS, KIND_POLARITIES).mean().over("group").round()
    matches = (
        matcher.match_clauses(clauses)
        .join(statements.drop("vector"), on="statement_index")
        .group_by("key_point_id", "statement_polarity", pl.col("row").cast(pl.UInt32))
        .agg(pl.max("similarity").round(3))
        .join(spans, on="row")
        .with_columns(group=pl.struct(KEY_POINT_KEY).rank("dense").cast(pl.Int64))
        .with_columns(
            group_polarity=pl.coalesce(pl.col("statement_polarity").replace(0, None), match_polarity).cast(pl.Int8)
        )
        .sort("row")
        .pipe(rank_matches, ["group"])
    )
    key_points = (
        describe_groups(matches, clauses, controller)
        .join(matches.select("group", "key_point_id").unique(), on="group")
        .join(statements.select("key_point_id", "vector").unique("key_point_id"), on="key_point_id")
        .with_columns(is_verdict=False)
        .sort("group")
    )
    return pl.DataFrame(to_table(key_points, schemas.KEY_POINTS)), pl.DataFrame(to_table(matches, schemas.MATCHES))


def _find_duplicates(matches: pl.DataFrame, tracked_matches: pl.DataFrame) -> pl.DataFrame:
    """The key points that repeat a tracked statement: the same clauses support both, in most reviews of each."""
    found, tracked = (
        frame.select(*_CLAUSE_KEY, "key_point_id", support=pl.col("review_id").n_unique().over(KEY_POINT_KEY))
        for frame in (matches, tracked_matches)
    )
    return (
        found.join(tracked, on=_CLAUSE_KEY, suffix="_tracked")
        .group_by(*KEY_POINT_KEY, "key_point_id_tracked", "support", "support_tracked")
        .agg(shared_count=pl.col("review_id").n_unique())
        .filter(2 * pl.col("shared_count") > pl.max_horizontal("support", "support_tracked"))
        .select(KEY_POINT_KEY)
    )
