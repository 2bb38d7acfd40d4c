"""The text that T5 reads in the published recipe. Training and inference both build it here."""

import polars as pl

from facetsum.config.corpus import CorpusSettings

MARKERS = ("[CODE]", "[KEY]", "[SNT]")


def format_model_input(settings: CorpusSettings) -> pl.Expr:
    """`[CODE] ... [KEY] ... [SNT] ...`, from the list columns `aspects`, `keywords` and `sentences`."""
    parts = ["[SNT] " + pl.col("sentences").list.eval(_escape_markers(pl.element())).list.join(" [SNT] ")]
    if settings.keywords:
        parts.insert(0, "[KEY] " + _escape_markers(pl.col("keywords").list.join(" ")))
    if settings.codes:
        codes = pl.col("aspects").list.eval("[" + _escape_markers(pl.element()).str.to_lowercase() + "]")
        parts.insert(0, "[CODE] " + codes.list.join(" "))
    return pl.concat_str(parts, separator=" ")


def normalize_punctuation(text: pl.Expr) -> pl.Expr:
    """Replace quotation marks that T5's vocabulary lacks, and remove spaces before punctuation and clitics."""
    return (
        text.str.replace_many(["’", "‘", "“", "”"], ["'", "'", '"', '"'])
        .str.replace_all(r"\s+", " ")
        .str.replace_all(r" ([,.;:!?)](?:\s|$)|(?:n't|'s|'re|'ve|'ll|'m|'d)\b)", "${1}")
        .str.replace_all(r"([($]) ", "${1}")
        .str.strip_chars()
    )


def _escape_markers(text: pl.Expr) -> pl.Expr:
    """Replace brackets, so that review text cannot contain a marker or a special token such as </s>."""
    return text.str.replace_all(r"[\[<]", "(").str.replace_all(r"[\]>]", ")")
