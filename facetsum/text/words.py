"""Split many texts into lower-case words at once, without leaving Arrow."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

PUNCTUATION_TOKEN = ","  # represents any punctuation between clauses

# Maps each UTF-8 byte to its normalized form. Bytes of non-ASCII letters are unchanged.
_BYTE_TRANSLATION = np.arange(256, dtype=np.uint8)
_BYTE_TRANSLATION[:128] = [ord(c.lower()) if c.isalnum() or c == "'" else ord(" ") for c in map(chr, range(128))]
_BYTE_TRANSLATION[list(b",;:()!?")] = ord(PUNCTUATION_TOKEN)
_NON_ASCII_SYMBOL = r"[^\x00-\x7f\pL\pN\pM]"


def split_words(texts: pa.Array | pa.ChunkedArray | Sequence[str]) -> tuple[pa.Array, np.ndarray]:
    """The tokens of all texts in one array, and the `len(texts) + 1` offsets that group them by text.

    A word is a run of letters, digits and apostrophes. Each of `,;:()!?` becomes PUNCTUATION_TOKEN.
    """
    array = texts if isinstance(texts, pa.Array | pa.ChunkedArray) else pa.array(texts, pa.large_string())
    array = array.cast(pa.large_string())
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    if not len(array):
        return array, np.zeros(1, np.int64)
    is_non_ascii = pc.invert(pc.string_is_ascii(array))
    if pc.any(is_non_ascii).as_py():
        lower_case = pc.replace_substring(pc.utf8_lower(array.filter(is_non_ascii)), "’", "'")
        array = pc.replace_with_mask(
            array, is_non_ascii, pc.replace_substring_regex(lower_case, _NON_ASCII_SYMBOL, " ")
        )

    _, offset_buffer, data_buffer = array.buffers()
    byte_offsets = np.frombuffer(offset_buffer, np.int64)[array.offset : array.offset + len(array) + 1]
    data = _BYTE_TRANSLATION.take(np.frombuffer(data_buffer or b"", np.uint8)[byte_offsets[0] : byte_offsets[-1]])
    byte_offsets = byte_offsets - byte_offsets[0]

    # A token starts at a text's first byte, after a space or punctuation, and at punctuation.
    is_token_byte, is_punctuation = data != ord(" "), data == ord(PUNCTUATION_TOKEN)
    follows_separator = np.ones(len(data) + 1, bool)
    np.logical_or(~is_token_byte, is_punctuation, out=follows_separator[1:])
    follows_separator[byte_offsets] = True
    is_token_start = (follows_separator[:-1] | is_punctuation) & is_token_byte
    token_bytes = data[is_token_byte]
    token_offsets = np.append(np.flatnonzero(is_token_start[is_token_byte]), len(token_bytes))
    words = pa.LargeStringArray.from_buffers(
        len(token_offsets) - 1, pa.py_buffer(token_offsets), pa.py_buffer(token_bytes)
    )
    return pc.ascii_trim(words, "'"), np.searchsorted(np.flatnonzero(is_token_start), byte_offsets)
