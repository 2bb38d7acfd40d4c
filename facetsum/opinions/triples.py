"""Opinions, labelled sentences, and the six tasks that extract some or all of an opinion's elements."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from facetsum.config.opinions import TASKS

type LabelledFiles = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]  # of labelled sentences

ELEMENTS = TASKS["TASD"]


@dataclass(frozen=True)
class Opinion:
    """`target` is None if it is implicit. An element that the task or the data lacks is None too."""

    target: str | None = None
    category: str | None = None
    polarity: str | None = None
    start: int | None = None  # text[start:end] is the target
    end: int | None = None
    confidence: float | None = None

    @classmethod
    def from_elements(cls, elements: Mapping[str, str | None]) -> Self:
        return cls(elements.get("target"), elements.get("category"), elements.get("polarity"))

    def get_elements(self, task: str) -> dict[str, str | None]:
        """The elements that `task` extracts, by name."""
        return {element: getattr(self, element) for element in TASKS[task]}

    def restrict_to_task(self, task: str) -> Self:
        """A copy with only the elements of `task`, and without offsets or confidence."""
        return self.from_elements(self.get_elements(task))

    def shift_offsets(self, offset: int) -> Self:
        if self.start is None or self.end is None:
            return self
        return replace(self, start=self.start + offset, end=self.end + offset)


@dataclass(frozen=True)
class LabelledSentence:
    """A sentence with all of its opinions, which may be none."""

    text: str
    opinions: tuple[Opinion, ...] = ()
    review_id: str | None = None  # the sentences of one review belong to the same split
    context: str = ""  # the previous sentence of the review


def list_supported_tasks(elements: Collection[str]) -> list[str]:
    """The tasks that require only `elements`. The last has the most elements."""
    return [task for task, required in TASKS.items() if set(required) <= set(elements)]


def find_labelled_elements(sentences: list[LabelledSentence]) -> set[str]:
    """The elements that at least one opinion has."""
    opinions = [opinion for sentence in sentences for opinion in sentence.opinions]
    return {element for element in ELEMENTS if any(getattr(opinion, element) for opinion in opinions)}


def normalize_label(label: str) -> str:
    """A key that the spellings of one category or polarity share, such as FOOD#QUALITY and "Food quality"."""
    text = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
    return re.sub(r"\s|(?<=\w)[\s#_/-]+(?=\w)", "", text)


def hash_sentence(text: str) -> str:
    """A key that identifies a sentence in stored files without disclosing its text."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()
