"""Detect whether a summary repeats itself, is entailed by the reviews, or is copied from them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from facetsum.errors import ModelError
from facetsum.evaluation import NLI_MODEL
from facetsum.evaluation.references import Summaries, SummaryKey
from facetsum.modeling.encoder import Classifier, Encoder
from facetsum.text.copying import is_near_copy
from facetsum.text.sentences import split_sentences
from facetsum.text.words import PUNCTUATION_TOKEN, split_words

_MAX_PREMISES = 8
_ENTAILMENT_THRESHOLD = 0.5
_STUTTER_PATTERN = re.compile(r"\b(\w+)\s+and\s+(?:(?:very|really|so|quite|extremely|super)\s+)?\1\b", re.IGNORECASE)

type SummarySentences = Mapping[SummaryKey, Sequence[str]]
type ReviewSentences = Mapping[str, Sequence[str]]  # by entity_id
type _Claim = tuple[str, str]  # entity_id, summary sentence


def has_stutter(summary: str) -> bool:
    """Whether `summary` contains "X and X" or "X and very X"."""
    return _STUTTER_PATTERN.search(summary) is not None


def split_summaries(summaries: Summaries) -> dict[SummaryKey, list[str]]:
    return dict(zip(summaries, split_sentences(summaries.values()), strict=True))


def detect_quoted_sentences(sentences: SummarySentences, sources: ReviewSentences) -> dict[SummaryKey, list[bool]]:
    """For each summary sentence, whether it is a near-verbatim copy of one review sentence of its entity."""
    quoted: set[_Claim] = set()
    for entity_id, texts in _group_unique_sentences(sentences).items():
        tokenized_sources = [(words, set(words)) for words in _tokenize_texts(sources.get(entity_id, []))]
        for text, words in zip(texts, _tokenize_texts(texts), strict=True):
            # A near copy has at most a fifth of new words, which excludes most sources cheaply.
            vocabulary = set(words)
            if any(
                is_near_copy(words, source_words)
                for source_words, source_vocabulary in tokenized_sources
                if 5 * len(vocabulary - source_vocabulary) <= len(words)
            ):
                quoted.add((entity_id, text))
    return _flag_sentences(sentences, quoted)


def detect_supported_sentences(
    sentences: SummarySentences, sources: ReviewSentences, encoder: Encoder, nli_model: Classifier
) -> dict[SummaryKey, list[bool]]:
    """For each summary sentence, whether one of the most similar review sentences of its entity entails it."""
    if "entailment" not in nli_model.labels:
        raise ModelError(f'"{nli_model.name}" has no "entailment" label. Use an NLI model, such as {NLI_MODEL}.')
    premises: dict[_Claim, list[str]] = {}
    for entity_id, texts in _group_unique_sentences(sentences).items():
        source_texts = sources.get(entity_id, [])
        for text, similarities in zip(texts, encoder.embed(texts) @ encoder.embed(source_texts).T, strict=True):
            nearest = np.argsort(-similarities, kind="stable")[:_MAX_PREMISES]
            premises[entity_id, text] = [source_texts[index] for index in nearest]

    entailed: set[_Claim] = set()
    for rank in range(_MAX_PREMISES):  # the most similar premise entails most claims, which then need no more passes
        pending = [claim for claim, texts in premises.items() if claim not in entailed and rank < len(texts)]
        logits = nli_model.compute_logits([premises[claim][rank] for claim in pending], [text for _, text in pending])
        is_entailed = softmax(logits, axis=1)[:, nli_model.labels.index("entailment")] > _ENTAILMENT_THRESHOLD
        entailed.update(pending[index] for index in np.flatnonzero(is_entailed))
    return _flag_sentences(sentences, entailed)


def _flag_sentences(sentences: SummarySentences, claims: set[_Claim]) -> dict[SummaryKey, list[bool]]:
    return {key: [(key[0], text) in claims for text in texts] for key, texts in sentences.items()}


def _group_unique_sentences(sentences: SummarySentences) -> dict[str, list[str]]:
    """The distinct sentences of each entity's summaries."""
    unique: dict[str, dict[str, None]] = defaultdict(dict)
    for (entity_id, _), texts in sentences.items():
        unique[entity_id].update(dict.fromkeys(texts))
    return {entity_id: list(texts) for entity_id, texts in unique.items() if texts}


def _tokenize_texts(texts: Sequence[str]) -> list[list[str]]:
    word_array, offsets = split_words(texts)
    words = word_array.to_pylist()
    return [
        [word for word in words[start:end] if word and word != PUNCTUATION_TOKEN] for start, end in pairwise(offsets)
    ]
