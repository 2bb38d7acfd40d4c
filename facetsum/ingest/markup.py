"""Convert HTML, BBCode, control characters and mojibake to plain text."""

import html.entities
import re

import polars as pl

# Only tags that review sites use for layout are markup. Anything else in brackets is the reviewer's text.
_ATTRIBUTES = r"""(?:\s+[\w-]+=(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+))*\s*/?"""
_LINE_BREAK = r"(?i)(?:<|&lt;)/?br\s*/?(?:>|&gt;)"
_BLOCK_TAG = rf"(?i)</?(?:p|div|li|ul|ol|h[1-6]|blockquote|table|tbody|t[rdh]){_ATTRIBUTES}>"
_INLINE_TAG = rf"(?i)</?(?:a|b|i|u|em|strong|span|font|img){_ATTRIBUTES}>"
_ENTITY = r"&(?:amp;)?(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,30});"
_CONTROLS = r"\x1b\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1e\x7f]"

_BBCODE_BLOCKS = r"h[1-6]|o?list|\*|hr|p|table|t[rdh]|quote|code|center"
_BBCODE_INLINES = "b|i|u|s|strike|spoiler|noparse|url|color|size|font|img"
_BBCODE_CLOSING_TAG = rf"(?i)\[/(?:{_BBCODE_BLOCKS}|{_BBCODE_INLINES})\]|\[list\]"
_BBCODE_IMAGE = r"(?i)\[img\][^\[]*\[/img\]"
_BBCODE_BLOCK_TAGS = rf"(?i)(?:\s*\[/?(?:{_BBCODE_BLOCKS})(?:=[^\[\]]*)?\])+\s*"
_BBCODE_INLINE_TAG = rf"(?i)\[/?(?:{_BBCODE_INLINES})(?:=[^\[\]]*)?\]"

# A UTF-8 lead byte and a continuation byte, decoded as Latin-1, Windows-1252 or Mac OS Roman.
_MOJIBAKE = r"[Â-ô][\x80-\xbfŒœŠšŸŽžƒˆ˜–—‘-„†-•…‰‹›€™]|Ã |‚Ä|√[^\x00-\x7f]"


def to_plain_text(texts: pl.Series) -> pl.Series:
    """Text without markup is unchanged. Text that has only markup becomes null."""
    texts = repair_mojibake(texts)
    indices = texts.str.contains(rf"[<\r]|{_ENTITY}|{_CONTROLS}|{_BBCODE_CLOSING_TAG}").arg_true()
    if not len(indices):
        return texts
    untagged = texts.gather(indices).str.replace_all(_LINE_BREAK, "\n").str.replace_all(_BLOCK_TAG, "\n\n")
    untagged = _remove_bbcode(untagged.str.replace_all(_INLINE_TAG, ""))
    decoded = pl.Series([re.sub(_ENTITY, _decode_entity, text) for text in untagged])
    plain = decoded.str.replace_all(r"\r\n?", "\n").str.replace_all(_CONTROLS, " ").str.strip_chars()
    return texts.clone().scatter(indices, plain.replace("", None))


def repair_mojibake(texts: pl.Series) -> pl.Series:
    """Undo a wrong decoding that happened before the file was saved, as in "wasnâ€™t"."""
    indices = (texts.str.len_bytes() > texts.str.len_chars()).arg_true()  # not ASCII
    indices = indices.filter(texts.gather(indices).str.contains(_MOJIBAKE))
    if not len(indices):
        return texts
    import ftfy  # slow to import, and most files have no mojibake

    return texts.clone().scatter(indices, [ftfy.fix_encoding(text) for text in texts.gather(indices)])


def _remove_bbcode(texts: pl.Series) -> pl.Series:
    has_bbcode = texts.str.contains(_BBCODE_CLOSING_TAG)
    if not has_bbcode.any():
        return texts
    plain = texts.str.replace_all(_BBCODE_IMAGE, "").str.replace_all(_BBCODE_BLOCK_TAGS, "\n\n")
    return plain.str.replace_all(_BBCODE_INLINE_TAG, "").zip_with(has_bbcode, texts)


def _decode_entity(entity: re.Match[str]) -> str:
    # html.unescape alone would also read the start of "&notes;" as "&not".
    is_known = entity[1].startswith("#") or f"{entity[1]};" in html.entities.html5
    return html.unescape(f"&{entity[1]};") if is_known else entity[0]
