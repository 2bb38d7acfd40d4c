"""The valid outputs for one sentence, for constrained decoding of the phrase form."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from facetsum.opinions.forms import OutputForm


@dataclass(frozen=True)
class OutputGrammar:
    """A target is a sequence of whole words of `text`, and every other element is one of its `labels`."""

    form: OutputForm
    labels: Mapping[str, Collection[str]]
    text: str

    def accepts(self, output: str, is_complete: bool) -> bool:
        """Whether `output` is valid or, unless `is_complete`, a prefix of a valid output."""
        if _matches_any(output.strip(), [self.form.format_opinions([])], is_complete):
            return True
        *previous, last = output.split(self.form.between_opinions)
        return self._accepts_opinion(last, is_complete) and all(self._accepts_opinion(part, True) for part in previous)

    def _accepts_opinion(self, output: str, is_complete: bool) -> bool:
        values, elements = output.split(self.form.between_elements), self.form.elements
        if len(values) > len(elements) or (is_complete and len(values) < len(elements)):
            return False
        return all(
            self._accepts_value(element, value.lstrip(), is_complete or number < len(values))
            for number, (element, value) in enumerate(zip(elements, values, strict=False), 1)
        )

    def _accepts_value(self, element: str, value: str, is_complete: bool) -> bool:
        value = value.rstrip() if is_complete else value
        if _matches_any(value, self.labels.get(element, [self.form.implicit]), is_complete):
            return True
        if element in self.labels or not value:
            return False
        boundary = r"(?:(?<![^\W_])|(?![^\W_]))"
        pattern = boundary + re.escape(value) + (boundary if is_complete else "")
        return re.search(pattern, self.form.escape_value(self.text) + " ") is not None


def _matches_any(value: str, choices: Collection[str], is_complete: bool) -> bool:
    return value in choices if is_complete else any(f"{choice} ".startswith(value) for choice in choices)
