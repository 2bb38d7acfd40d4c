"""Serialize a sentence's opinions as the text that the model learns to generate, and parse that text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from facetsum.config.opinions import TASKS
from facetsum.opinions.triples import Opinion

_SENTENCE_PREFIX = "The review expressed "
_CLAUSE_TEMPLATES = {
    "AD": "opinion on [{category}]",
    "TD": "opinion for [{target}]",
    "TAD": "opinion on [{category}] for [{target}]",
    "ASD": "[{polarity}] opinion on [{category}]",
    "TSD": "[{polarity}] opinion for [{target}]",
    "TASD": "[{polarity}] opinion on [{category}] for [{target}]",
}
_NO_OPINION_OUTPUTS = {"phrase": "none", "sentence": _SENTENCE_PREFIX + "no opinion"}


def list_element_orders(task: str) -> list[tuple[str, ...]]:
    """Every permutation of the elements. Rotations come first, so that the first few start with distinct elements."""
    return list(
        dict.fromkeys(
            elements[index:] + elements[:index]
            for elements in (TASKS[task], TASKS[task][::-1])
            for index in range(len(elements))
        )
    )


class ParsedOpinion(NamedTuple):
    """The offsets span the model's output from the end of the previous opinion to the end of this one."""

    opinion: Opinion
    output_start: int
    output_end: int


@dataclass(frozen=True)
class OutputForm:
    """The defaults are those of the paper's Table 1. The field names are stored keys of opinions.json.

    An element may be any text: reserved characters and values are percent-escaped.
    """

    task: str = "TASD"
    style: str = "phrase"  # or "sentence"
    implicit: str = "NULL"  # the placeholder for an implicit target
    between_elements: str = "~"
    between_opinions: str = "~~"
    order: int = 0  # an index into `list_element_orders(task)`; the sentence style has only 0

    @cached_property
    def elements(self) -> tuple[str, ...]:
        return list_element_orders(self.task)[self.order]

    def format_opinions(self, opinions: Iterable[Opinion]) -> str:
        rows = [
            {element: self.escape_value(getattr(opinion, element)) for element in self.elements} for opinion in opinions
        ]
        if not rows:
            return _NO_OPINION_OUTPUTS[self.style]
        if self.style == "sentence":
            return _SENTENCE_PREFIX + ", ".join(_CLAUSE_TEMPLATES[self.task].format(**row) for row in rows)
        return f" {self.between_opinions} ".join(f" {self.between_elements} ".join(row.values()) for row in rows)

    def parse_output(self, output: str) -> Iterator[ParsedOpinion]:
        """The well-formed opinions in `output`. Malformed parts are skipped."""
        if output.strip() == _NO_OPINION_OUTPUTS[self.style]:
            return
        start = 0
        for match in self._opinion_pattern.finditer(output):
            values = {element: value.strip() for element, value in match.groupdict().items()}
            if all(values.values()):
                elements = {element: self._unescape_value(value) for element, value in values.items()}
                yield ParsedOpinion(Opinion.from_elements(elements), start, match.end())
            start = match.end()

    @cached_property
    def _delimiters(self) -> str:
        """The delimiter characters, escaped for a regular expression's character class."""
        return re.escape(self.between_elements + self.between_opinions if self.style == "phrase" else "[]")

    @cached_property
    def _opinion_pattern(self) -> re.Pattern[str]:
        groups = {element: f"(?P<{element}>[^{self._delimiters}]+)" for element in self.elements}
        if self.style == "sentence":
            return re.compile(_CLAUSE_TEMPLATES[self.task].replace("[", r"\[").replace("]", r"\]").format(**groups))
        separator, body = re.escape(self.between_opinions), re.escape(self.between_elements).join(groups.values())
        return re.compile(f"(?:^|(?<={separator})){body}(?={separator}|$)")

    def escape_value(self, value: str | None) -> str:
        if value is None:
            return self.implicit
        is_reserved = value in (self.implicit, _NO_OPINION_OUTPUTS[self.style])
        pattern = "^." if is_reserved else rf"[{self._delimiters}]|%(?=[0-9A-Fa-f]{{2}})|^\s|\s\Z"
        return re.sub(pattern, lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), value)

    def _unescape_value(self, value: str) -> str | None:
        return None if value == self.implicit else unquote(value)
