"""Parse ratings."""

import polars as pl

_MAX_RATING = 100
_NUMBER_WORDS = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5"}
_FRACTIONS = {"½": 0.5, "1/2": 0.5, "1⁄2": 0.5, "¼": 0.25, "¾": 0.75, "⅓": 1 / 3, "⅔": 2 / 3, "and a half": 0.5}
# A bare "1/2" is one out of two, so that spelling is a fraction only after a whole part.
_FRACTION = r"(?i)([½¼¾⅓⅔]|1⁄2|and a half)|[\d★⭐][ -](1/2)\b|[★⭐](1/2)"
# Scrapers store the class of a star icon: "a-star-4-5" and "bubble_45" are 4.5.
_CSS_CLASS = r"^.*(?:(?:stars?|rating)-([0-5])(?:[-.](5))?|(?:bubble|stars?)_([0-5])([05]))(?:$| .*|\.[a-z].*)"
# Spreadsheets convert "4/5" and "4.5" to dates, from which the rating cannot be recovered.
_DATE = (
    r"(?i)^(?:\d+/\d+/\d|\d+-\d+-\d|\d+\.\d+\.\d"
    r"|\d\d?(?:-|\. )(?:jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])\b).*"
)


def parse_ratings(cells: pl.Series) -> pl.Series:
    """The first number in each cell, on the file's own scale: "4,5", "4½" and "4.5 out of 5" are 4.5.

    A date, a number that is negative or over `_MAX_RATING`, or a cell with no number, is null.
    """
    numbers = cells.cast(pl.Float32, strict=False)
    if numbers.null_count() > cells.null_count():
        numbers = _parse_formatted_ratings(cells.str.replace(_DATE, ""))
    return numbers.set(~numbers.is_between(0, _MAX_RATING), None).alias(cells.name)


def _parse_formatted_ratings(cells: pl.Series) -> pl.Series:
    spelling = pl.select(pl.coalesce(cells.str.extract_groups(_FRACTION).struct.unnest())).to_series()
    fraction = spelling.str.to_lowercase().replace_strict(_FRACTIONS, default=None, return_dtype=pl.Float32)
    # NFKC would merge the digits of "4½" into 41.
    whole = cells.str.replace(r"^(?:[½¼¾⅓⅔]|1⁄2).*", "0").str.replace(r"(?:[½¼¾⅓⅔]|1⁄2).*|([★⭐]) ?1/2.*", "${1}")
    whole = whole.str.normalize("NFKC").str.replace(_CSS_CLASS, "${1}${3}.${2}${4}0")
    words = (
        whole.str.to_lowercase()
        .str.extract(rf"(?:^|rated |rating_)({'|'.join(_NUMBER_WORDS)})(?:\b|_)")
        .replace(_NUMBER_WORDS)
    )
    number = whole.str.extract(r"((?:\B[-−])?\d*[.,]?\d+(?:[eE][-+]?\d+)?)").fill_null(words)
    rating = number.str.replace(",", ".", literal=True).cast(pl.Float32, strict=False)
    star_count = whole.str.count_matches(r"[★⭐🌟*]").replace(0, None).cast(pl.Float32)
    return rating.fill_null(star_count) + fraction.fill_null(0)
