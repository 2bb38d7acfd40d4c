"""Turn mapped rows into reviews, and give each rejected row its reason."""

import polars as pl

from facetsum.ingest.boilerplate import remove_boilerplate
from facetsum.ingest.column_names import ALTERNATE_TEXT, TEXT_ROLES
from facetsum.ingest.language import count_english_words, is_foreign
from facetsum.ingest.markup import repair_mojibake, to_plain_text
from facetsum.ingest.options import MAX_REVIEW_CHARACTERS, MAX_WORD_CHARACTERS

NOT_ENGLISH = "not in English"

# What sites and reviewers put in a "liked" or "disliked" field that has no answer.
_FILLER = (
    r"(?i)^\W*(?:no\s+(?:negative|positive|con|pro|comment)s?|nothing(?:\s+(?:really|at\s+all))?|none|nil|no|n\W?a"
    r"|there\s+are\s+no\s+comments\s+available\s+for\s+this\s+review)?\W*$"
)
# What R, JavaScript and pivot tables write for a missing text. "NA" is not missing in every column: it may be a region.
_MISSING_TEXT = r"^(?:NA|undefined|\((?:blank|null)\))$"
_TOTAL_LABEL = r"(?i)^(?:grand |sub-?)?totals?\b\PL*(?:reviews|responses|rows)?\PL*$"
_MEAN_LABEL = r"(?i)^(?:average|avg|mean)(?: rating| score)?\PL*$"
_LONG_WORD = rf"[^ \t\n\x1f\xa0]{{{MAX_WORD_CHARACTERS + 1}}}"


def clean_reviews(frame: pl.DataFrame) -> pl.DataFrame:
    """Build one plain `text` for each row, and set `problem` where the row is not a review."""
    frame = _select_english_text(frame)
    prose = pl.col(*TEXT_ROLES, "title")
    is_too_long = pl.sum_horizontal(prose.str.len_chars()) > MAX_REVIEW_CHARACTERS
    frame = frame.with_columns(
        pl.when(~is_too_long & ~prose.str.contains(_MISSING_TEXT)).then(prose),
        problem=pl.coalesce("problem", pl.when(is_too_long).then(pl.lit(f"over {MAX_REVIEW_CHARACTERS:,} characters"))),
    )
    frame = frame.with_columns(
        *(remove_boilerplate(to_plain_text(frame[role])) for role in (*TEXT_ROLES, "title") if frame[role].count()),
        to_plain_text(frame["entity_name"]),
        repair_mojibake(frame["entity_id"]),
    )
    polar_texts = [pl.when(~pl.col(role).str.contains(_FILLER)).then(pl.col(role)) for role in ("positive", "negative")]
    body = pl.concat_str("text", *polar_texts, separator="\n\n", ignore_nulls=True)
    frame = frame.with_columns(
        text=pl.when(body.str.contains(r"\pL")).then(body).otherwise("title"),
        presplit=pl.col("presplit") & pl.col("text").is_not_null(),
    )
    texts = frame["text"].fill_null("")
    has_long_text = (texts.str.len_bytes() > MAX_WORD_CHARACTERS).any()
    # "Average" is also a review, but on a five-star scale a reviewer gives at most half stars.
    is_mean = texts.str.contains(_MEAN_LABEL) & (frame["rating"] < 5) & (2 * frame["rating"] % 1 > 0)
    problem = (
        pl.when(~texts.str.contains(r"\pL"))
        .then(pl.lit("no text"))
        .when((texts.str.contains(_TOTAL_LABEL) | is_mean) & frame["date"].is_null())
        .then(pl.lit("a totals row"))
        .when(pl.col("entity_id").is_null())
        .then(pl.lit("no entity"))
        .when(texts.str.contains(_LONG_WORD) if has_long_text else pl.lit(False))
        .then(pl.lit(f"a word over {MAX_WORD_CHARACTERS:,} characters"))
        .when(is_foreign(texts))
        .then(pl.lit(NOT_ENGLISH))
    )
    return frame.with_columns(problem=pl.coalesce("problem", problem)).drop("positive", "negative")


def _select_english_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Replace `text` with its version in another column, in the rows where only that version is English."""
    indices = frame[ALTERNATE_TEXT].is_not_null().arg_true()
    if not len(indices):
        return frame
    texts, alternates = frame["text"].gather(indices).fill_null(""), frame[ALTERNATE_TEXT].gather(indices)
    is_only_english = (count_english_words(texts) == 0) & (count_english_words(alternates) > 0)
    is_replaced = (texts == "") | ((is_foreign(texts) | is_only_english) & ~is_foreign(alternates))
    return frame.with_columns(
        frame["text"].clone().scatter(indices.filter(is_replaced), alternates.filter(is_replaced))
    )
