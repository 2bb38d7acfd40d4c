"""Detect reviews that are not in English. An uncertain review is classified as English."""

from functools import cache

import polars as pl
from py3langid.langid import MODEL_FILE, LanguageIdentifier

# Frequent in English reviews, and not words of other common languages.
_ENGLISH = (
    r"(?-u:\b)(?:the|and|with|this|that|they|were|very|not|you|from|would|there|our|it|when|which|been|"
    r"good|great|nice|love|loved|works|awesome|amazing)(?-u:\b)"
)
# Frequent in foreign reviews that are too short for the model to classify.
_FOREIGN = (
    r"\b(?:muy|muito|molto|très|sehr|excelente|buen[oa]?|gracias|obrigad[oa]|[oó]t+im[oa]|recomi?end[oa]|"
    r"recomendable|servicio|encant[aoó]|p[eé]s+im[oa]|funciona|parfait|perfe[ck]t[oa]|perfekt|schlecht)\b"
)
_SAMPLE_CHARACTERS = 300
_LAST_LATIN = "\u036f"


def count_english_words(texts: pl.Series) -> pl.Series:
    """The number of common English words in the prefix of each text."""
    return _get_prefixes(texts).str.count_matches(_ENGLISH)


def is_foreign(texts: pl.Series) -> pl.Series:
    """Classify by the count of English words, and by a character model where that count is low."""
    english_counts = count_english_words(texts)
    word_counts = _get_prefixes(texts).str.count_matches(" ", literal=True) + 1
    uncertain_indices = ((english_counts < 2) & (english_counts * 6 < word_counts)).arg_true()
    uncertain_texts = (
        texts.gather(uncertain_indices).str.head(4 * _SAMPLE_CHARACTERS).str.normalize("NFKC").str.to_lowercase()
    )
    has_foreign_word = _get_prefixes(uncertain_texts).str.contains(_FOREIGN) & (
        english_counts.gather(uncertain_indices) == 0
    )
    predictions = pl.Series(
        list(map(_predict_foreign, uncertain_texts, has_foreign_word, strict=True)), dtype=pl.Boolean
    )
    return pl.repeat(False, len(texts), eager=True).scatter(uncertain_indices, predictions)


def _get_prefixes(texts: pl.Series) -> pl.Series:
    return texts.str.head(_SAMPLE_CHARACTERS).str.to_lowercase()


def _predict_foreign(text: str, has_foreign_word: bool) -> bool:
    ranking = _load_identifier().rank(text)
    best, english = ranking[0][1], next(probability for language, probability in ranking if language == "en")
    letters = [character for character in text[:_SAMPLE_CHARACTERS] if character.isalpha()]
    in_other_script = 2 * sum(letter > _LAST_LATIN for letter in letters) > len(letters)
    if has_foreign_word or in_other_script:
        return bool(best > 1.5 * english)
    # With fewer than three words, the model often assigns English text to another language.
    return bool(len({word for word in text.split() if len(word) > 1}) >= 3 and best > 0.3 and best > 50 * english)


@cache
def _load_identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
