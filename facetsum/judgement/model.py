"""The shipped clause model. weights/README.md is its model card."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from facetsum.judgement.labels import KIND_POLARITIES, KINDS
from facetsum.judgement.lstm import compute_lstm_states
from facetsum.judgement.network import CONTEXT_INPUT_WIDTH, ClauseNetwork, ClauseOutputs, compute_match_threshold
from facetsum.judgement.support import SUPPORT_FILE, SupportNetwork
from facetsum.judgement.tokenization import Words, create_tokenizer, split_pieces
from facetsum.modeling.pretrained import select_device
from facetsum.modeling.threads import BatchPool
from facetsum.text.ragged import gather_group_indices, offsets_to_group_ids, reduce_groups

WEIGHTS_DIRECTORY = Path(__file__).with_name("weights")
MIN_SEVERE_PROBABILITY = 0.5
_WORDS_PER_CHUNK = 1 << 15  # bounds memory: a word takes about 4 kB of activations
_POLARITIES = np.array(KIND_POLARITIES, np.float32)
_load_lock = threading.Lock()


@dataclass(frozen=True)
class Clauses:
    """One row for each clause. The clauses of a sentence cover it, and an empty sentence has none."""

    sentence_indices: np.ndarray
    starts: np.ndarray  # in characters of the sentence
    texts: pa.Array
    kinds: np.ndarray  # indices in KINDS
    sentiment: np.ndarray  # the probability of praise, less that of a complaint or a request
    severities: np.ndarray  # 0 for none, or 1 + an index in SEVERE_KINDS
    verdict: np.ndarray  # the probability that it gives no reason
    clarity: np.ndarray  # from 0 to 1: how nearly it reads as a plain statement
    thresholds: np.ndarray  # as a statement, it is supported by clauses with at least this cosine
    vectors: np.ndarray  # of unit length


class ClauseModel:
    def __init__(self, directory: Path = WEIGHTS_DIRECTORY) -> None:
        weights, self.device = load_file(directory / "clauses.safetensors"), select_device()
        self.embeddings = (weights.pop("embeddings") * weights.pop("embedding_scales")).to(self.device)
        self.network, self._directory = load_network(ClauseNetwork, weights).to(self.device), directory
        self.tokenizer = create_tokenizer((directory / "vocabulary.txt").read_text("utf-8").splitlines())
        self._pool = BatchPool(self.device)

    @cached_property
    def support_network(self) -> SupportNetwork:
        """It runs on the CPU, and needs no gradients."""
        return load_network(SupportNetwork, load_file(self._directory / SUPPORT_FILE)).requires_grad_(False)

    def judge(
        self, sentences: pa.Array | Sequence[str], review_offsets: np.ndarray | None = None, split: bool = True
    ) -> Clauses:
        """With `review_offsets`, a sentence can inherit another entity from the previous one of its review.

        Without `split`, each sentence is one clause.
        """
        words = Words.from_sentences(sentences if isinstance(sentences, pa.Array) else pa.array(sentences, pa.string()))
        first_words, outputs = self._run_network(words, split)
        sentence_indices = offsets_to_group_ids(words.offsets)[first_words]
        probabilities = outputs.kind.softmax(1).numpy()
        if review_offsets is not None:
            clause_offsets = np.searchsorted(first_words, words.offsets)
            introduced = reduce_groups(np.maximum, outputs.introduces_other.sigmoid().numpy(), clause_offsets, 0)
            inherited = np.append(np.float32(0), introduced)
            inherited[review_offsets] = 0
            is_other = inherited[sentence_indices] * outputs.continues_other.sigmoid().numpy() > 0.5
            probabilities[is_other] = np.arange(len(KINDS)) == KINDS.index("other")
        kinds = probabilities.argmax(1)
        is_severe = (1 - outputs.severity.softmax(1)[:, 0] >= MIN_SEVERE_PROBABILITY).numpy()
        severities = np.where(is_severe, outputs.severity[:, 1:].argmax(1).numpy() + 1, 0)
        return Clauses(
            sentence_indices=sentence_indices,
            starts=words.starts[first_words],
            texts=words.join_words(first_words),
            kinds=kinds,
            sentiment=probabilities @ _POLARITIES,
            severities=np.where(kinds == KINDS.index("complaint"), severities, 0),
            verdict=outputs.verdict.sigmoid().numpy(),
            clarity=outputs.clarity.sigmoid().numpy(),
            thresholds=compute_match_threshold(outputs.threshold).numpy(),
            vectors=outputs.vectors.numpy(),
        )

    @torch.inference_mode()
    def project_topics(self, vectors: np.ndarray) -> np.ndarray:
        """Unit vectors that are close for claims on one subject, whatever their polarity, and for its name."""
        return self.network.heads.project_topics(torch.from_numpy(vectors).to(self.device)).cpu().numpy()

    def embed_topics(self, names: Sequence[str]) -> np.ndarray:
        """The topic vector of each word or phrase. None may be empty."""
        return self.project_topics(self.judge(names, split=False).vectors)

    @torch.inference_mode()
    def _run_network(self, words: Words, split: bool) -> tuple[np.ndarray, ClauseOutputs]:
        """The index of each clause's first word, and its outputs on the CPU."""
        pieces, piece_offsets = (self._to_device(array) for array in split_pieces(self.tokenizer, words.distinct))
        table = functional.embedding_bag(pieces, self.embeddings, piece_offsets[:-1], mode="sum")
        # Chunks hold sentences of similar length, so that each step of the LSTM has a full batch.
        order = np.argsort(np.diff(words.offsets), kind="stable")
        sizes = np.diff(words.offsets)[order].cumsum()
        chunk_starts = np.searchsorted(sizes, np.arange(_WORDS_PER_CHUNK, len(words.indices), _WORDS_PER_CHUNK))
        judge_chunk = partial(self._judge_chunk, words, table, split)
        first_words, parts = zip(*self._pool.map(judge_chunk, np.split(order, chunk_starts)), strict=True)
        all_first_words = np.concatenate(first_words)
        rows = np.argsort(all_first_words)
        return all_first_words[rows], ClauseOutputs(
            *(torch.cat(values).cpu()[rows] for values in zip(*parts, strict=True))
        )

    @torch.inference_mode()
    def _judge_chunk(
        self, words: Words, table: torch.Tensor, split: bool, sentence_ids: np.ndarray
    ) -> tuple[np.ndarray, ClauseOutputs]:
        """`table` has the embedding of each of `words.distinct`."""
        word_ids, offsets = gather_group_indices(words.offsets, sentence_ids)
        indices = words.indices[word_ids]
        is_used = np.bincount(indices, minlength=len(table)) > 0
        inputs = table[self._to_device(np.flatnonzero(is_used)), :CONTEXT_INPUT_WIDTH]
        states = compute_lstm_states(self.network.lstm, inputs, np.cumsum(is_used)[indices] - 1, offsets)
        word_outputs = self.network.word_outputs(states)
        lexical = table[:, CONTEXT_INPUT_WIDTH:].index_select(0, self._to_device(indices))
        is_start = np.append((word_outputs[:, 0] > 0).cpu().numpy() & split, True)
        is_start[offsets] = True
        arrays = self._to_device(offsets), self._to_device(np.flatnonzero(is_start))
        return word_ids[is_start[:-1]], self.network.judge_clauses(lexical, states, word_outputs, *arrays)

    def _to_device(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)


def load_network[Network: nn.Module](network_class: type[Network], weights: dict[str, torch.Tensor]) -> Network:
    with torch.random.fork_rng(devices=[]):  # random initialization changes the state of the global generator
        network = network_class()
    network.load_state_dict(weights)
    return network.eval()


def load_clause_model() -> ClauseModel:
    """Loads it once for each process."""
    with _load_lock:
        return _load_cached()


_load_cached = cache(ClauseModel)
