"""Split sentences into words that keep their punctuation, and words into the pieces of a vocabulary."""

from __future__ import annotations

import itertools
import re
import unicodedata
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

MAX_PIECES_PER_WORD = 16
UNKNOWN_PIECE = "[UNK]"

_IS_WORD_BYTE = np.array([code > 127 or chr(code).isalnum() or chr(code) == "'" for code in range(256)])
_SYMBOL = re.compile("[\u2600-\u27bf\u2b50\U0001f300-\U0001f3fa\U0001f400-\U0001faff]")


@dataclass(frozen=True)
class Words:
    """The words of some sentences. Each includes the punctuation and whitespace after it, so they cover the text."""

    distinct: list[str]
    indices: np.ndarray  # of each word, in `distinct`
    offsets: np.ndarray  # group the words by sentence; an empty sentence has no word
    starts: np.ndarray  # of each word in its sentence, in characters
    utf8: pa.Buffer  # of all the sentences
    byte_offsets: np.ndarray  # group `utf8` by word

    @classmethod
    def from_sentences(cls, sentences: pa.Array) -> Self:
        array = sentences.cast(pa.large_string())
        _, offset_buffer, data_buffer = array.buffers()
        byte_offsets = np.frombuffer(offset_buffer, np.int64)[array.offset : array.offset + len(array) + 1]
        data = np.frombuffer(data_buffer or b"", np.uint8)[byte_offsets[0] : byte_offsets[-1]]
        byte_offsets = byte_offsets - byte_offsets[0]

        is_word_byte, is_space = _IS_WORD_BYTE[data], data <= ord(" ")
        is_start = np.ones(len(data) + 1, bool)
        is_start[1:-1] = (is_word_byte[1:] & ~is_word_byte[:-1]) | (is_space[:-1] & ~is_space[1:])
        is_start[byte_offsets] = True
        byte_starts = np.flatnonzero(is_start)
        utf8 = pa.py_buffer(data)
        words = _view_strings(utf8, byte_starts)
        encoded, offsets = words.dictionary_encode(), np.searchsorted(byte_starts, byte_offsets)
        character_starts = byte_starts - np.searchsorted(np.flatnonzero(data >> 6 == 0b10), byte_starts)
        starts = character_starts[:-1] - np.repeat(character_starts[offsets[:-1]], np.diff(offsets))
        indices = encoded.indices.to_numpy().astype(np.int64)
        return cls(encoded.dictionary.to_pylist(), indices, offsets, starts, utf8, byte_starts)

    def join_words(self, first_words: np.ndarray) -> pa.Array:
        """The text from each of the ascending indices `first_words` to the next one, or to the end."""
        return _view_strings(self.utf8, self.byte_offsets[np.append(first_words, -1)])


def _view_strings(utf8: pa.Buffer, byte_offsets: np.ndarray) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(byte_offsets) - 1, pa.py_buffer(byte_offsets), utf8)


def create_tokenizer(vocabulary: list[str]) -> Tokenizer:
    """An uncased WordPiece tokenizer that adds no special tokens."""
    piece_ids = {piece: index for index, piece in enumerate(vocabulary)}
    tokenizer = Tokenizer(models.WordPiece(piece_ids, unk_token=UNKNOWN_PIECE))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.enable_truncation(MAX_PIECES_PER_WORD)
    return tokenizer


def split_pieces(tokenizer: Tokenizer, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The piece ids of all `words`, and the offsets that group them by word. An emoji is read as its Unicode name."""
    texts = [word if word.isascii() else _SYMBOL.sub(_get_symbol_name, word.replace("’", "'")) for word in words]
    pieces = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
    return np.fromiter(itertools.chain.from_iterable(pieces), np.int64), np.cumsum([0, *map(len, pieces)])


def _get_symbol_name(symbol: re.Match[str]) -> str:
    return f" {unicodedata.name(symbol[0], '')} "
