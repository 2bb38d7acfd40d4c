"""The extractive baselines of Amplayo et al. (2021), and one that ignores the entity.

The functions that produce summaries are named after the systems.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import torch

from facetsum.aspects.domain import Domain
from facetsum.aspects.seeds import mask_seed_texts
from facetsum.evaluation.overlap import compute_rouge, extract_ngrams
from facetsum.evaluation.references import GENERAL, References, Summaries, SummaryKey
from facetsum.evaluation.sources import group_reviews_by_entity, group_sentences_by_entity
from facetsum.modeling.encoder import Encoder

MAX_INPUT_TOKENS = 500
MAX_GENERAL_WORDS = 75
MAX_ASPECT_WORDS = 30
_PAGERANK_DAMPING, _PAGERANK_ITERATIONS = 0.85, 50
_CONSENSUS_LENGTH_OFFSET = 20  # words added to a text's length, so that the shortest sentence does not always win


def centroid(reviews: pa.Table, encoder: Encoder) -> Summaries:
    """General summaries: the review closest to the mean embedding of the entity's reviews."""
    summaries = {}
    for entity_id, entity_reviews in group_reviews_by_entity(reviews).items():
        texts = [" ".join(review) for review in entity_reviews]
        embeddings = encoder.embed(texts)
        summaries[entity_id, GENERAL] = texts[int(np.argmax(embeddings @ embeddings.mean(axis=0)))]
    return summaries


def lexrank(reviews: pa.Table, domain: Domain, encoder: Encoder) -> Summaries:
    """The most central of the sentences that `filter_sentences_by_seeds` selects."""
    return acesum_ext(filter_sentences_by_seeds(reviews, domain, encoder), encoder)


def acesum_ext(inputs: Mapping[SummaryKey, Sequence[str]], encoder: Encoder) -> Summaries:
    """LexRank over each summary's `inputs`: the sentences that the controller ranks first, up to 500 tokens."""
    summaries = {}
    for (entity_id, aspect), sentences in inputs.items():
        order = np.argsort(-compute_centrality(encoder.embed(sentences)), kind="stable")
        max_words = MAX_GENERAL_WORDS if aspect == GENERAL else MAX_ASPECT_WORDS
        summaries[entity_id, aspect] = _join_within_budget((sentences[index] for index in order), max_words)
    return summaries


def oracle(reviews: pa.Table, references: References) -> Summaries:
    """General summaries: the review with the highest sum of ROUGE-1, 2 and L against the entity's references."""
    entity_ids = [entity_id for entity_id, aspect in references if aspect == GENERAL]
    summaries = {}
    for entity_id, entity_reviews in group_reviews_by_entity(reviews, entity_ids).items():
        texts = [" ".join(review) for review in entity_reviews]
        scores = [sum(compute_rouge(text, references[entity_id, GENERAL])) for text in texts]
        summaries[entity_id, GENERAL] = texts[int(np.argmax(scores))]
    return summaries


def fixed_text(reviews: pa.Table, domain: Domain) -> Summaries:
    """The same summaries for every entity, which shows the ROUGE that is attainable without an entity's reviews.

    An aspect's text is the consensus of all sentences that contain one of its seed words. The general text is the
    first sentence of each aspect's text.
    """
    sentences_by_entity = group_sentences_by_entity(reviews)
    sentences = [sentence for group in sentences_by_entity.values() for sentence in group]
    selected = {
        aspect: _select_consensus_sentences([sentences[index] for index in np.flatnonzero(has_seed)])
        for aspect, has_seed in zip(domain.names, mask_seed_texts(sentences, domain).T, strict=True)
    }
    selected[GENERAL] = list(dict.fromkeys(group[0] for group in selected.values() if group))
    return {
        (entity_id, aspect): " ".join(group) for entity_id in sentences_by_entity for aspect, group in selected.items()
    }


def filter_sentences_by_seeds(reviews: pa.Table, domain: Domain, encoder: Encoder) -> dict[SummaryKey, list[str]]:
    """The inputs of a system without an aspect model.

    A general summary gets every sentence. An aspect gets those closest to its seed words, up to `MAX_INPUT_TOKENS`.
    """
    inputs = {}
    for entity_id, sentences in group_sentences_by_entity(reviews).items():
        inputs[entity_id, GENERAL] = sentences
        token_counts = list(map(len, encoder.tokenizer(sentences, add_special_tokens=False, verbose=False).input_ids))
        similarities = _compute_seed_similarities(sentences, domain, encoder)
        for aspect, similarity in zip(domain.names, similarities.T, strict=True):
            order = np.argsort(-similarity, kind="stable")
            sentence_count = np.searchsorted(np.cumsum(np.take(token_counts, order)), MAX_INPUT_TOKENS, side="right")
            inputs[entity_id, aspect] = [sentences[index] for index in order[: max(1, sentence_count)]]
    return inputs


def compute_centrality(embeddings: np.ndarray) -> np.ndarray:
    """Continuous LexRank (Erkan and Radev 2004): PageRank with the edge weights (1 + cosine) / 2.

    The weight matrix is proportional to `factor @ factor.T`, so it is never materialized and the cost is linear.
    """
    factor = np.c_[embeddings, np.ones(len(embeddings))].astype(np.float64)
    degrees = factor @ factor.sum(axis=0)
    ranks = np.ones(len(embeddings))
    for _ in range(_PAGERANK_ITERATIONS):
        ranks = 1 - _PAGERANK_DAMPING + _PAGERANK_DAMPING * (factor @ (factor.T @ (ranks / degrees)))
    return ranks


def _compute_seed_similarities(sentences: Sequence[str], domain: Domain, encoder: Encoder) -> np.ndarray:
    """A (sentences, aspects) array: the highest cosine between a token of the sentence and a token of a seed word."""
    seed_embeddings = [
        torch.cat([embeddings for _, embeddings in _iter_token_embeddings(seeds, encoder)])
        for seeds in domain.seeds.values()
    ]
    similarities = np.full((len(sentences), len(seed_embeddings)), -1.0)
    for index, embeddings in _iter_token_embeddings(sentences, encoder):
        if len(embeddings):
            similarities[index] = [float((embeddings @ seeds.T).max()) for seeds in seed_embeddings]
    return similarities


def _iter_token_embeddings(texts: Sequence[str], encoder: Encoder) -> Iterator[tuple[int, torch.Tensor]]:
    """Each text's index and the normalized hidden states of its tokens, without special tokens."""
    encoded = encoder.tokenizer(
        list(texts), truncation=True, max_length=encoder.max_tokens, return_special_tokens_mask=True
    )
    is_special = encoded.pop("special_tokens_mask")
    for indices, hidden_states, _ in encoder.run_batches(encoded):
        normalized = torch.nn.functional.normalize(hidden_states.float(), dim=-1).cpu()
        for index, embeddings in zip(indices, normalized, strict=True):
            yield index, embeddings[np.flatnonzero(np.logical_not(is_special[index]))]


def _join_within_budget(ranked_sentences: Iterable[str], max_words: int) -> str:
    """The longest prefix of distinct sentences within `max_words`, and at least one sentence."""
    selected: list[str] = []
    word_count = 0
    for sentence in dict.fromkeys(ranked_sentences):
        word_count += len(sentence.split())
        if selected and word_count > max_words:
            break
        selected.append(sentence)
    return " ".join(selected)


def _select_consensus_sentences(sentences: Sequence[str]) -> list[str]:
    """Greedily add sentences while that increases the summed frequency of the covered n-grams per word."""
    candidates = {sentence: extract_ngrams(sentence) for sentence in sentences}
    uncovered_frequencies = Counter(ngram for sentence in sentences for ngram in candidates[sentence])
    selected: list[str] = []
    coverage, word_count = 0, _CONSENSUS_LENGTH_OFFSET
    while candidates:
        gains = {
            sentence: sum(uncovered_frequencies[ngram] for ngram in ngrams) for sentence, ngrams in candidates.items()
        }
        best_ratio, best_sentence = max(
            ((coverage + gain) / (word_count + len(sentence.split())), sentence) for sentence, gain in gains.items()
        )
        if best_ratio <= coverage / word_count:
            break
        selected.append(best_sentence)
        coverage += gains[best_sentence]
        word_count += len(best_sentence.split())
        for ngram in candidates.pop(best_sentence):
            del uncovered_frequencies[ngram]
    return selected
