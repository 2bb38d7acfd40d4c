"""Remove what a platform adds to a review: badges, notices, the business's reply and a second language."""

import polars as pl

from facetsum.ingest.language import count_english_words, is_foreign

_RESPONDER = (
    r"(?:the )?(?:business |hotel |property |store |shop |general )?"
    r"(?:owner|management|manager|developer|host|seller|business|hotel|property|company|vendor|merchant)"
)
_REPLY_NOUN_LABEL = rf"(?:(?:response|reply|answer) (?:from|by) {_RESPONDER}|{_RESPONDER}(?:['’]s)? (?:response|reply))"
_REPLY_LABEL = rf"(?:{_REPLY_NOUN_LABEL}|{_RESPONDER} replied)"
_RELATIVE_DATE = r" ?[a-z0-9]+ [a-z]+ ago"
_REPLY_DATE = rf"(?: ?\([^()\n]*[0-9][^()\n]*\)|{_RELATIVE_DATE}|,? [a-z]* ?[0-9][-0-9a-z/., ]*[0-9])"
_REPLY_OPENING = r"(?:dear|thanks?|hi|hello|sorry|we(?: are|['’]re) (?:[a-z]+ )?sorry|we apologi[sz]e)[ ,.!]"
_SENTENCE_START = r"(?-i:[A-Z])\S*(?: \S+){3}"
_LINE_START = r"(?:^|[\n\x1f])[\s*>\[-]*"
_LABEL_END = r"[*\]]* ?(?::|\n|[-–—] )[*\s]*"
# Reviewers write "Response from the owner was rude" and "Manager's response: nothing" too. So a label needs a date,
# or the start of a reply after it. Inside a line, only a greeting or an apology is the start of a reply.
_REPLY_STARTS = (
    rf"{_LINE_START}{_REPLY_LABEL}(?:{_REPLY_DATE}{_LABEL_END}|{_RELATIVE_DATE})",
    rf"{_LINE_START}{_REPLY_LABEL}(?: ?\([^()\n]*\))?{_LABEL_END}(?:{_REPLY_OPENING}|{_SENTENCE_START})",
    rf"{_LINE_START}response from the owner ?[:\n]",
    rf"\n\s*(?:(?:our |official )?(?:response|reply)|>+[^\n:]+ replied){_REPLY_DATE}?{_LABEL_END}{_REPLY_OPENING}",
    r"\n\s*(?:response|reply) from (?-i:[A-Z])[^\n:!?]*"
    rf"(?::\s*{_SENTENCE_START}|[:\n]\s*(?:responded |{_REPLY_OPENING}))",
    rf"([.!?)]) *(?:{_REPLY_NOUN_LABEL}{_REPLY_DATE}? ?:\s*{_REPLY_OPENING}"
    rf"|response from the owner(?::|{_RELATIVE_DATE}))",
)
_REPLY = rf"(?is)(?:{'|'.join(_REPLY_STARTS)}).*"
_BADGE = (
    r"(?i)^(?:[\s✅✔✓☑❎\x{FE0F}]*(?:(?:trip |not |un)?verified\s*[|\n]"
    r"|(?:trip verified|verified (?:review|purchase|buyer|stay|customer))\s*(?:[|:\n]|[-–—] ))\s*"
    r"|[\[(]verified (?:review|purchase|buyer)[\])]\s*"
    r"|(?:(?-i:Product received for free)|the media could not be loaded\.)\s*)+"
)
# Scrapers join this badge to the text with no space. "Early Access Reviews" is the reviewer's.
_JOINED_BADGE = r"^(?:Product received for free\s*)?Early Access Review($|[^s]|s\B)"
_TRANSLATOR = r"(?:google|deepl|microsoft|bing|amazon|ai)\b"
_NOTICE_LINES = (
    rf"(?:automatically )?translated (?:from [a-z]+(?: by {_TRANSLATOR})?"
    rf"|(?:by|with) {_TRANSLATOR}(?:\.com.*| translate)?)",
    r"date of (?:experience|stay|visit): [a-z]* ?[0-9][-0-9a-z/., ]{0,16}",
    r"reviewed in [a-z ]+ on [0-9a-z, ]+ [0-9]{4}",
    r"(?:[0-9,]+|one) (?:people|person) found this (?:review )?helpful\.?(?:\s+(?:helpful|report(?: abuse)?))*",
    r"vine customer review of free product.*",
)
_NOTICE = (
    rf"(?i)\[this review was collected as part of a promotion\.?\]|\[\[VIDEOID:[^\]]*\]\]|(?-i:READ MORE)$"
    r"|(?m:\n\s*(?:read|show|see) (?:more|less|original|translation)$)"
    rf"|(?m:(?:^|\n)(?:{'|'.join(_NOTICE_LINES)}) *$)"
)
_EXPANSION_LINK = r"(…|\.\.\.) ?(?:More|(?:Read|Show|See) [Mm]ore)$|([.!?]) ?(?:Read|Show) [Mm]ore$"
_ORIGINAL_MARKER = r"(?i)[(\[]original(?: text| review)?[)\]]:?"
# Inside a line, "(translated from Chinese)" is the reviewer's remark.
_TRANSLATION_MARKER = (
    r"(?im:^[(\[](?:automatically |machine |auto-?)?translated(?: (?:by|from|with) [a-z ]+)?[)\]])"
    r"|[(\[](?:Automatically t|Machine t|Auto-?t|T)ranslated "
    rf"(?i:(?:from [a-z]+ )?(?:by|with) {_TRANSLATOR}[a-z ]*)[)\]]"
    r"|[(\[]Translated from [A-Z][a-z]+[)\]]$"
)
# A literal prefilter, so that most reviews skip the patterns above.
_KEYWORDS = (
    r"(?i-u)verified|translat|respons|repl[yi]|answer (?:from|by)|early access|received for free|be loaded"
    r"|a promotion|videoid|(?m:more$|less$|original$)|date of |reviewed in |found this |vine customer"
)


def remove_boilerplate(texts: pl.Series) -> pl.Series:
    """Text without boilerplate is unchanged. Text that has only boilerplate becomes null."""
    indices = texts.str.contains(_KEYWORDS).arg_true()
    if not len(indices):
        return texts
    cleaned = texts.gather(indices).str.replace(_REPLY, "${1}").str.replace_all(_NOTICE, "").str.strip_chars()
    cleaned = cleaned.str.replace(_JOINED_BADGE, "${1}").str.replace(_BADGE, "")
    cleaned = cleaned.str.replace(_EXPANSION_LINK, "${1}${2}")
    if len(translated_indices := cleaned.str.contains(_TRANSLATION_MARKER).arg_true()):
        cleaned = cleaned.scatter(translated_indices, _select_english_versions(cleaned.gather(translated_indices)))
    return texts.clone().scatter(indices, cleaned.str.strip_chars().replace("", None))


def _select_english_versions(texts: pl.Series) -> pl.Series:
    """Either version may be the English one. On a tie, the one after the translation marker is chosen."""
    marked = texts.str.replace_all(_TRANSLATION_MARKER, "\x00\x01").str.replace_all(_ORIGINAL_MARKER, "\x00")
    versions = pl.DataFrame({"text": marked.str.split("\x00")}).with_row_index().explode("text")
    versions = versions.with_columns(
        is_translation=pl.col("text").str.starts_with("\x01"),
        text=pl.col("text").str.strip_chars_start("\x01:").str.strip_chars(),
    )
    versions = versions.with_columns(
        has_letters=pl.col("text").str.contains(r"\pL"),
        is_english=~is_foreign(versions["text"]),
        english_count=count_english_words(versions["text"]),
    )
    ranked = versions.sort(
        "has_letters", "is_english", "english_count", "is_translation", descending=True, maintain_order=True
    )
    return ranked.unique("index", keep="first").sort("index")["text"]
