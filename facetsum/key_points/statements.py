"""Count the reviews that support any statement, or that discuss any topic."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.errors import InputError
from facetsum.judgement.labels import KIND_POLARITIES
from facetsum.judgement.model import load_clause_model
from facetsum.judgement.offsets import find_review_offsets
from facetsum.judgement.support import build_support_inputs
from facetsum.judgement.vectors import decode_vectors, normalize_rows, view_vectors
from facetsum.judgement.verifier import load_verifier
from facetsum.key_points.spans import collect_evidence, read_spans
from facetsum.text.ragged import gather_group_indices, offsets_to_group_ids
from facetsum.workspace.schemas import REVIEW_KEY

MAX_STATEMENT_CHARACTERS = 2_000
MAX_STATEMENT_COUNT = 10_000
# Below either of these, a clause is unrelated to a claim or its opposite, and gets MIN_LOGIT without the network.
MIN_CANDIDATE_SIMILARITY, MIN_SENTIMENT_PRODUCT = 0.25, -0.25
MIN_LOGIT, MAX_LOGIT = -5.0, 5.0  # bound the effect of one claim on the mean of a statement's claims
UNCERTAIN_LOGITS = -2.25, 1.5  # the verifier judges the reviews in this range, and seldom disagrees outside it
VERIFIER_WEIGHT, BLEND_BIAS = 0.4, 0.35  # the bias makes the total count that by reading, on real entities
MIN_TOPIC_SIMILARITY = 0.7
_CLAUSES_PER_BLOCK = 1 << 15
_MATCH_SCHEMA = pl.Schema(
    {
        "statement_index": pl.Int64(),
        "row": pl.Int64(),
        "claim_rows": pl.List(pl.Int64),
        "similarity": pl.Float32(),
        "logit": pl.Float32(),
    }
)


@dataclass(frozen=True)
class _Block:
    """The clauses of some whole reviews."""

    rows: np.ndarray  # in CLAUSES
    offsets: np.ndarray  # group the other fields by review
    vectors: np.ndarray
    sentiment: np.ndarray
    verdict: np.ndarray


class StatementMatcher:
    """Each claim of a statement is paired with the clause of a review that the support network scores highest.

    The review supports the statement if the mean logit of those pairs is at least 0. With `verify`, an uncertain
    logit is first blended with the verifier's, which reads the statement and the sentences of those clauses.
    """

    def __init__(self, statements: Sequence[str], verify: bool = False) -> None:
        _validate_statements(statements)
        self.statements, self.verify, self._model = list(statements), verify, load_clause_model()
        self._claims = self._model.judge(self.statements)
        self._claim_offsets = np.searchsorted(self._claims.sentence_indices, np.arange(len(statements) + 1))

    def describe_statements(self) -> tuple[np.ndarray, np.ndarray]:
        """Each statement's polarity (-1, 0 or 1) and unit vector, over all its clauses."""
        starts, polarities = self._claim_offsets[:-1], np.take(KIND_POLARITIES, self._claims.kinds)
        vectors = normalize_rows(np.add.reduceat(self._claims.vectors, starts))
        return np.sign(np.add.reduceat(polarities, starts)), vectors

    def match_clauses(self, clauses: pa.Table) -> pl.DataFrame:
        """For each statement and supporting review: `statement_index`, the best `row` of CLAUSES, and scores."""
        if not self.verify:
            return self.find_candidates(clauses, 0)
        candidates = self.find_candidates(clauses, UNCERTAIN_LOGITS[0])
        logits = candidates["logit"].to_numpy().copy()
        if (is_uncertain := logits < UNCERTAIN_LOGITS[1]).any():
            verified = load_verifier().score_pairs(self._read_pairs(clauses, candidates.filter(is_uncertain)))
            logits[is_uncertain] += VERIFIER_WEIGHT * (verified - logits[is_uncertain]) + BLEND_BIAS
        return candidates.with_columns(logit=logits).filter(pl.col("logit") >= 0)

    def _read_pairs(self, clauses: pa.Table, candidates: pl.DataFrame) -> list[tuple[str, str]]:
        """For each of `candidates`, its statement, and the sentences that have the best clauses for its claims."""
        rows = candidates["claim_rows"].explode(empty_as_null=False).unique().to_numpy()
        sentences = dict(read_spans(clauses, rows).select("row", "sentence").iter_rows())
        return [
            (self.statements[index], " ".join(dict.fromkeys(sentences[row] for row in sorted(claim_rows))))
            for index, claim_rows in candidates.select("statement_index", "claim_rows").iter_rows()
        ]

    def find_candidates(self, clauses: pa.Table, min_logit: float) -> pl.DataFrame:
        """As `match_clauses`, for the reviews that the support network alone scores at `min_logit` or more."""
        parts = [pl.DataFrame(schema=_MATCH_SCHEMA)]
        for block in _iter_blocks(clauses):
            for index in range(len(self.statements)):
                logits, cosines = self._score_clauses(index, block)
                best = _find_best_clauses(logits, block.offsets, min_logit)  # (claims, reviews)
                best_logits, best_cosines = (np.take_along_axis(values, best, axis=1) for values in (logits, cosines))
                rows = block.rows[best[best_logits.argmax(0), np.arange(best.shape[1])]]
                claim_rows = pl.Series(block.rows[best].T).arr.to_list()
                columns = [np.full(len(rows), index), rows, claim_rows, best_cosines.mean(0), best_logits.mean(0)]
                parts.append(pl.DataFrame(columns, _MATCH_SCHEMA, orient="col"))
        return pl.concat(parts)

    def _score_clauses(self, index: int, block: _Block) -> tuple[np.ndarray, np.ndarray]:
        """The support logits and the cosines of the statement `index`, of the shape (claims, clauses)."""
        claims, rows = self._claims, slice(*self._claim_offsets[index : index + 2])
        cosines = claims.vectors[rows] @ block.vectors.T
        is_opposite = claims.sentiment[rows, None] * block.sentiment < MIN_SENTIMENT_PRODUCT
        inputs = build_support_inputs(claims.vectors[rows], claims.sentiment[rows], claims.verdict[rows])
        logits = np.full(cosines.shape, MIN_LOGIT, np.float32)
        for claim, is_candidate in enumerate((cosines >= MIN_CANDIDATE_SIMILARITY) & ~is_opposite):
            candidates = np.flatnonzero(is_candidate)
            values = (column[candidates] for column in (block.vectors, block.sentiment, block.verdict))
            scores = self._model.support_network(inputs[claim, None], build_support_inputs(*values))
            logits[claim, candidates] = scores.numpy().clip(MIN_LOGIT, MAX_LOGIT)
        return logits, cosines

    def count_reviews(self, clauses: pa.Table) -> list[dict[str, Any]]:
        """A row for each entity of the CLAUSES and each statement, also where its support is 0."""
        matches = self.match_clauses(clauses)
        spans = read_spans(clauses, matches["row"].unique().to_numpy()).with_columns(pl.col("row").cast(pl.Int64))
        supports = (
            matches.join(spans, on="row")
            .sort("logit", "similarity", "row", descending=[True, True, False])
            .group_by("entity_id", "statement_index")
            .agg(collect_evidence(), review_ids=pl.col("review_id").unique().sort())
        )
        statements = pl.DataFrame({"statement_index": range(len(self.statements)), "statement": self.statements})
        return (
            pl.DataFrame(clauses.select([*REVIEW_KEY, "is_copy"]))
            .filter(~pl.col("is_copy"))
            .group_by("entity_id", maintain_order=True)
            .agg(review_count=pl.col("review_id").n_unique())
            .join(statements, how="cross", maintain_order="left_right")
            .join(supports, on=["entity_id", "statement_index"], how="left", maintain_order="left")
            .with_columns(pl.col("review_ids", "evidence").fill_null([]))
            .select(
                "entity_id",
                "statement",
                pl.col("review_ids").list.len().alias("support"),
                "review_count",
                "review_ids",
                "evidence",
            )
            .to_dicts()
        )


def _iter_blocks(clauses: pa.Table) -> Iterator[_Block]:
    """The clauses that can support a statement: not those of copies, nor remarks on other entities."""
    frame = (
        pl.DataFrame(clauses.select([*REVIEW_KEY, "is_copy", "kind", "sentiment", "verdict"]))
        .with_row_index("row")
        .filter(~pl.col("is_copy"), pl.col("kind") != "other")
    )
    review_offsets = find_review_offsets(frame)
    block_starts = np.searchsorted(review_offsets, np.arange(0, len(frame), _CLAUSES_PER_BLOCK))
    all_vectors = view_vectors(clauses["vector"])
    for first, last in itertools.pairwise(np.unique([*block_starts, len(review_offsets) - 1])):
        block = frame[int(review_offsets[first]) : int(review_offsets[last])]
        rows = block["row"].to_numpy()
        yield _Block(
            rows=rows,
            offsets=review_offsets[first : last + 1] - review_offsets[first],
            vectors=decode_vectors(all_vectors[rows]),
            sentiment=block["sentiment"].to_numpy(),
            verdict=block["verdict"].to_numpy(),
        )


def _find_best_clauses(logits: np.ndarray, offsets: np.ndarray, min_logit: float) -> np.ndarray:
    """For each claim, the column of its best clause in each review whose best `logits` average `min_logit` or more."""
    best = np.maximum.reduceat(logits, offsets[:-1], axis=1)
    reviews = np.flatnonzero(best.mean(0) >= min_logit)
    columns, review_offsets = gather_group_indices(offsets, reviews)
    is_best = logits[:, columns] == best[:, reviews[offsets_to_group_ids(review_offsets)]]
    return np.minimum.reduceat(np.where(is_best, columns, offsets[-1]), review_offsets[:-1], axis=1)


def mask_topic(topic: str, vectors: pa.ChunkedArray) -> np.ndarray:
    """Whether each stored vector is about `topic`: a subject such as "parking", or a claim such as "late orders"."""
    _validate_statements([topic])
    model, rows = load_clause_model(), view_vectors(vectors)
    claim = model.judge([topic], split=False)
    subject, masks = model.project_topics(claim.vectors)[0], [np.empty(0, bool)]
    for start in range(0, len(rows), _CLAUSES_PER_BLOCK):
        block = decode_vectors(rows[start : start + _CLAUSES_PER_BLOCK])
        is_on_subject = model.project_topics(block) @ subject >= MIN_TOPIC_SIMILARITY
        masks.append(is_on_subject | (block @ claim.vectors[0] >= claim.thresholds[0]))
    return np.concatenate(masks)


def _validate_statements(statements: Sequence[str]) -> None:
    if not 0 < len(statements) <= MAX_STATEMENT_COUNT:
        raise InputError(f"Give from 1 to {MAX_STATEMENT_COUNT:,} statements, not {len(statements):,}.")
    for statement in statements:
        if statement != (replaced := statement.encode(errors="replace").decode()):
            raise InputError(f'The text "{replaced[:40]}" is not valid UTF-8.')
        if len(statement) > MAX_STATEMENT_CHARACTERS:
            raise InputError(
                f'The text "{statement[:40]}..." has {len(statement):,} characters. '
                f"The limit is {MAX_STATEMENT_CHARACTERS:,}."
            )
        if not any(map(str.isalnum, statement)):
            raise InputError(f'The text "{statement}" has no word. Give one such as "The walls are thin."')
