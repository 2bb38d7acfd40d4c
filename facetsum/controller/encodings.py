"""Equation 1: the frozen encoder's contextual encoding of each word."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from facetsum.config.controller import ControllerSettings
from facetsum.controller.bags import Bags
from facetsum.modeling.batching import pad_sequences
from facetsum.modeling.token_encoder import TokenEncoder, load_token_encoder
from facetsum.progress import Progress, ignore_progress

MAX_SENTENCE_TOKENS = 512
SENTENCES_PER_CHUNK = 4096


def load_encoder(settings: ControllerSettings) -> TokenEncoder:
    """A student does not depend on the encodings' precision. The published model keeps the encoder's own."""
    return load_token_encoder(settings.encoder, MAX_SENTENCE_TOKENS, allow_int8=settings.scorer == "student")


def encode_words(
    encoder: TokenEncoder, bags: Bags, out: np.ndarray | None = None, progress: Progress = ignore_progress
) -> np.ndarray:
    """A (words, width) array in float16, written into `out` if given. A word's encoding is the mean of its pieces'."""
    out = np.zeros((len(bags.words), encoder.hidden_size), np.float16) if out is None else out
    lengths = pc.utf8_length(bags.words).to_numpy()
    word_ends = np.cumsum(lengths + 1)  # character offsets, with all words joined by spaces
    sentence_starts = np.concatenate([[0], word_ends])[bags.word_offsets]
    texts = pc.binary_join(
        pa.LargeListArray.from_arrays(bags.word_offsets, bags.words), pa.scalar(" ", bags.words.type)
    )
    for first_sentence in range(0, bags.sentence_count, SENTENCES_PER_CHUNK):
        chunk = texts[first_sentence : first_sentence + SENTENCES_PER_CHUNK].to_pylist()
        encoded = encoder.tokenizer.encode_batch(chunk)
        for batch, states in encoder.iter_hidden_states([sentence.ids for sentence in encoded]):
            piece_ends = pad_sequences([[end for _, end in encoded[index].offsets] for index in batch], 0).numpy()
            is_word_piece = piece_ends > 0  # special tokens and padding cover no characters
            word_indices = np.searchsorted(
                word_ends, (piece_ends + sentence_starts[first_sentence + batch, None])[is_word_piece], side="right"
            )
            rows, inverse, counts = np.unique(word_indices, return_inverse=True, return_counts=True)
            piece_states = states[torch.from_numpy(is_word_piece)]
            sums = torch.zeros(len(rows), encoder.hidden_size).index_add_(0, torch.from_numpy(inverse), piece_states)
            out[rows] = (sums / torch.from_numpy(counts)[:, None]).half().numpy()
        progress(first_sentence + len(chunk), bags.sentence_count)
    return out
