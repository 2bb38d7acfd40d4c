"""One claim of a summary, with the reviews that make it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from facetsum.summarizer.checks import is_impersonal
from facetsum.summarizer.mentions import MentionCount
from facetsum.text.copying import is_near_copy

_WORD_PATTERN = re.compile(r"\w+")


@dataclass(frozen=True)
class Statement:
    text: str
    aspect: str | None
    polarity: str
    support: int
    evidence: Sequence[Mapping[str, Any]]  # each has the `review_id` and the `text` of a sentence
    key_point_id: str | None = None
    kind: str | None = None
    is_severe: bool = False
    is_verdict: bool = False
    is_verbatim: bool = False  # `text` is a reviewer's own words, and not the writer's
    needs_quotation_marks: bool = False  # a span that is not a plain statement, or a theme in the first person

    @property
    def is_quoted_span(self) -> bool:
        return self.is_verbatim and self.needs_quotation_marks

    def is_minority(self, counts: Mapping[str, MentionCount]) -> bool:
        count = counts.get(self.aspect) if self.aspect else None
        return count is not None and count.minority_polarity == self.polarity

    def to_row(self, counts: Mapping[str, MentionCount]) -> dict[str, Any]:
        """An element of a summary's `sentences`."""
        words = _list_words(self.text)
        is_quoted = self.is_verbatim or any(is_near_copy(words, _list_words(quote["text"])) for quote in self.evidence)
        return {
            "text": self.text,
            "aspect": self.aspect,
            "polarity": self.polarity,
            "minority": self.is_minority(counts),
            "origin": "quoted" if is_quoted else "generated",
            "support": self.support,
            "evidence": [{"review_id": quote["review_id"], "text": quote["text"]} for quote in self.evidence],
            "key_point_id": self.key_point_id,
        }


def create_statement(key_point: Mapping[str, Any], is_extractive: bool, is_plain: bool) -> Statement:
    """From a row of KEY_POINTS. An extractive statement is the whole sentence that says least besides the claim."""
    evidence, text, origin = key_point["evidence"], key_point["text"], key_point["origin"]
    is_embeddable = is_plain if origin == "quoted" else is_impersonal(text)
    if is_extractive:
        source = max(evidence, key=lambda quote: round((quote["end"] - quote["start"]) / len(quote["text"]), 1))
        evidence, text = sorted(evidence, key=lambda quote: quote is not source), source["text"]
    return Statement(
        text=text,
        aspect=key_point["aspect"],
        polarity=key_point["polarity"],
        support=key_point["support"],
        evidence=evidence,
        key_point_id=key_point["key_point_id"],
        kind=key_point["kind"],
        is_severe=key_point["alert"] is not None,
        is_verdict=key_point["is_verdict"],
        is_verbatim=is_extractive or origin == "quoted",
        needs_quotation_marks=not (is_embeddable or is_extractive),
    )


def _list_words(text: str) -> list[str]:
    return _WORD_PATTERN.findall(text.lower())
