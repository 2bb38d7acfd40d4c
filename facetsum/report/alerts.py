"""Find severe complaints: clauses that report illness, danger, theft or pests, or a phrase of the user's own list."""

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.aspects.domain import Domain, load_domain
from facetsum.aspects.seeds import mask_seed_words
from facetsum.errors import InputError
from facetsum.io.files import get_absolute_location, is_file
from facetsum.judgement.labels import KIND_POLARITIES, KINDS, SEVERE_KINDS
from facetsum.text.ragged import offsets_to_group_ids
from facetsum.text.words import split_words
from facetsum.workspace.schemas import CLAUSES, REVIEW_KEY

HARMLESS_KEY = "harmless"  # the entry of the list whose phrases cancel a match
TITLE_POSITION = -1  # the `position` of the clauses of a review's title
_NEGATIVE_KINDS = [kind for kind, polarity in zip(KINDS, KIND_POLARITIES, strict=True) if polarity < 0]
_SENTENCES_PER_BATCH = 100_000


def load_alerts(path: str) -> Domain:
    """Read the user's list of severe complaints from a TOML file."""
    if not is_file(path):
        raise InputError(f'The list of severe complaints "{path}" is not a file. Name a TOML file, or leave it out.')
    return load_domain(get_absolute_location(path))


def list_alert_kinds(phrases: Domain | None) -> list[str]:
    return list(SEVERE_KINDS) if phrases is None else [name for name in phrases.names if name != HARMLESS_KEY]


def find_alerts(clauses: pa.Table, phrases: Domain | None) -> pl.DataFrame:
    """The `row` of the CLAUSES table `clauses` and the kind, `alert`, of each severe complaint, in order of row.

    With `phrases`, the user's list replaces the clause model's kinds. The model still decides whether the clause of a
    match is a complaint on this entity.
    """
    if phrases is None:
        return pl.DataFrame(clauses.select(["alert"])).with_row_index("row").drop_nulls()
    sentence_starts = np.flatnonzero(clauses["start"].to_numpy() == 0)
    parts = [pl.DataFrame(schema={"row": pl.UInt32, "alert": pl.String})]
    for first in range(0, len(sentence_starts), _SENTENCES_PER_BATCH):
        offsets = np.append(sentence_starts, len(clauses))[first : first + _SENTENCES_PER_BATCH + 1]
        matches = _match_phrases(clauses["text"][offsets[0] : offsets[-1]], offsets - offsets[0], phrases)
        parts.append(matches.with_columns((pl.col("row") + int(offsets[0])).cast(pl.UInt32)))
    alerts = pl.concat(parts)
    return alerts.filter(pl.Series(clauses["kind"]).gather(alerts["row"]).is_in(_NEGATIVE_KINDS))


def list_sentence_alerts(clauses: pa.Table, sentence_count: int, phrases: Domain | None) -> list[list[str]]:
    """The kinds that each sentence reports. `clauses` is the result of `judge_sentences`."""
    alerts, kinds = find_alerts(clauses, phrases), list_alert_kinds(phrases)
    alert_pairs = set(
        zip(pl.Series(clauses["review_id"]).gather(alerts["row"]).cast(int), alerts["alert"], strict=True)
    )
    return [[kind for kind in kinds if (index, kind) in alert_pairs] for index in range(sentence_count)]


def judge_titles(reviews: pa.Table, cached: pa.Table | None = None) -> pa.Table:
    """The CLAUSES of the titles of the REVIEWS `reviews`, at TITLE_POSITION. `cached` is an earlier result."""
    titles = pl.DataFrame(reviews.select([*REVIEW_KEY, "title", "is_copy"])).drop_nulls("title")
    if titles.is_empty():
        return CLAUSES.empty_table()
    from facetsum.judgement.reuse import judge_changed_reviews  # imports PyTorch

    table = titles.with_columns(sentences=pl.concat_list("title")).to_arrow()
    clauses, _ = judge_changed_reviews(table, CLAUSES.empty_table() if cached is None else cached)
    positions = pa.array(np.full(len(clauses), TITLE_POSITION, np.int32))
    return clauses.set_column(clauses.schema.get_field_index("position"), "position", positions)


def _match_phrases(texts: pa.ChunkedArray, clause_offsets: np.ndarray, phrases: Domain) -> pl.DataFrame:
    """`clause_offsets` groups the clauses `texts` into sentences, because a phrase may span two clauses."""
    words, word_offsets = split_words(texts)
    is_seed = mask_seed_words(words, word_offsets[clause_offsets], phrases)
    is_kind = np.array([name != HARMLESS_KEY for name in phrases.names])
    kinds, word_indices = np.nonzero(is_seed[:, is_kind].T)
    rows = offsets_to_group_ids(word_offsets)[word_indices]
    matched_words = pl.DataFrame(
        {
            "row": rows,
            "sentence": offsets_to_group_ids(clause_offsets)[rows],
            "alert": pl.Series(list_alert_kinds(phrases), dtype=pl.String).gather(kinds),
            "run": word_indices - np.arange(len(word_indices)),  # adjacent words form one match
            "is_harmless": is_seed[word_indices][:, ~is_kind].any(axis=1),
        }
    )
    is_cancelled = pl.col("is_harmless").any().over("sentence", "alert", "run")
    return matched_words.filter(~is_cancelled).select("row", "alert").unique().sort("row", "alert")
