"""Encode sentences and opinions for one model, and decode its output. The codec is saved with the model."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Self

from facetsum.config.opinions import TASKS, OpinionSettings
from facetsum.errors import InputError, ModelError
from facetsum.opinions.calibration import Calibration
from facetsum.opinions.forms import OutputForm, ParsedOpinion, list_element_orders
from facetsum.opinions.grammar import OutputGrammar
from facetsum.opinions.spans import find_closest_span
from facetsum.opinions.triples import LabelledSentence, Opinion, find_labelled_elements, list_supported_tasks

_CONFIG_FILENAME = "opinions.json"

type LabelMap = dict[str, str]  # the label as the model generates it -> the user's label


@dataclass(frozen=True)
class OpinionCodec:
    """Training and extraction use the same codec. The field names are stored keys of opinions.json."""

    form: OutputForm
    labels: dict[str, LabelMap]  # by element: category and polarity, if the task has them
    max_input_tokens: int
    max_target_tokens: int
    order_count: int = 1  # the element orders that the model was trained on
    vote_count: int = 1  # the first of those orders, which extraction decodes
    uses_context: bool = False
    is_constrained: bool = False
    calibration: Calibration = Calibration()

    @classmethod
    def from_sentences(cls, sentences: list[LabelledSentence], settings: OpinionSettings) -> Self:
        """Raises InputError if the labels of `sentences` cannot train `settings.task`."""
        supported_tasks = list_supported_tasks(find_labelled_elements(sentences))
        if not supported_tasks:
            raise InputError("No sentence has an opinion, so there is nothing to learn.")
        task = supported_tasks[-1] if settings.task == "joint" else settings.task
        if task not in supported_tasks:
            raise InputError(f"These labels cannot train {task}. They can train: {', '.join(supported_tasks)}.")
        labels = {
            element: _build_label_map(sentences, element, settings.plain_labels)
            for element in TASKS[task]
            if element != "target"
        }
        # T5's vocabulary lacks the paper's "~". Each of these delimiters is one token in T5 and in BART.
        implicit = "it" if settings.plain_labels else "NULL"
        form = OutputForm(task, settings.form, implicit, between_elements="|", between_opinions="+")
        is_phrase = settings.form == "phrase"
        order_count = min(settings.orders, len(list_element_orders(task))) if is_phrase else 1
        return cls(
            form,
            labels,
            settings.training.max_input_tokens,
            settings.training.max_target_tokens,
            order_count,
            vote_count=min(settings.votes, order_count),
            uses_context=settings.context and any(sentence.context for sentence in sentences),
            is_constrained=settings.constrained and is_phrase,
        )

    @classmethod
    def load(cls, model_directory: Path) -> Self:
        try:
            config = json.loads((model_directory / _CONFIG_FILENAME).read_bytes())
            calibration = Calibration(**config.get("calibration", {}))
            return cls(**config | {"form": OutputForm(**config["form"]), "calibration": calibration})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{model_directory} is not an opinion model: its {_CONFIG_FILENAME} is missing or invalid."
            ) from error

    def save(self, output_directory: Path) -> None:
        (output_directory / _CONFIG_FILENAME).write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")

    def encode_input(self, text: str, context: str = "", order: int = 0) -> str:
        """The model's input for the sentence `text`. `context` is last, so that truncation removes it first."""
        prefix = f"{' '.join(self._forms[order].elements)}: " if self.order_count > 1 else ""
        suffix = f" previous: {context}" if context and self.uses_context else ""
        return _normalize_text(prefix + text + suffix)

    def encode_opinions(self, opinions: Iterable[Opinion], order: int = 0) -> str:
        """The training target. Opinions are ordered by the offset of their targets, with implicit ones last."""
        ordered = sorted(opinions, key=lambda o: (o.start is None, o.start or 0, o.category or "", o.polarity or ""))
        return self._forms[order].format_opinions(dict.fromkeys(map(self._encode_opinion, ordered)))

    def decode_output(self, output: str, text: str, order: int = 0) -> Iterator[ParsedOpinion]:
        """The opinions in `output`, the model's output for the sentence `text`.

        A misspelled target or label is replaced by the closest valid one. An opinion with no close match is dropped.
        """
        for parsed in self._forms[order].parse_output(output):
            if opinion := self._decode_opinion(parsed.opinion, text):
                yield parsed._replace(opinion=opinion)

    def create_grammar(self, text: str, order: int = 0) -> OutputGrammar:
        return OutputGrammar(self._forms[order], self.labels, _normalize_text(text))

    @cached_property
    def _forms(self) -> list[OutputForm]:
        return [replace(self.form, order=order) for order in range(self.order_count)]

    def _encode_opinion(self, opinion: Opinion) -> Opinion:
        elements = opinion.get_elements(self.form.task)
        if target := elements.get("target"):
            elements["target"] = _normalize_text(target)
        for element, label_map in self.labels.items():
            elements[element] = next(encoded for encoded, label in label_map.items() if label == elements[element])
        return Opinion.from_elements(elements)

    def _decode_opinion(self, generated: Opinion, text: str) -> Opinion | None:
        labels = {
            element: _decode_label(getattr(generated, element), label_map) for element, label_map in self.labels.items()
        }
        if None in labels.values():
            return None
        opinion = Opinion.from_elements(labels)
        if not generated.target:
            return opinion
        if (span := find_closest_span(generated.target, text.replace("’", "'"))) is None:
            return None
        start, end = span
        return replace(opinion, target=text[start:end], start=start, end=end)


def _normalize_text(text: str) -> str:
    return " ".join(text.replace("’", "'").split())


def _build_label_map(sentences: list[LabelledSentence], element: str, plain_labels: bool) -> LabelMap:
    sentence_by_label = {getattr(opinion, element): sentence for sentence in sentences for opinion in sentence.opinions}
    if None in sentence_by_label:
        number = sentences.index(sentence_by_label[None]) + 1  # errors reach Prefect, so they quote no text
        raise InputError(f"Some opinions have a {element}, but one in sentence {number} has none. Add it.")
    label_map: LabelMap = {}
    for label in sorted(sentence_by_label):
        # The model's vocabulary lacks other scripts and rare symbols. A numeric suffix keeps the labels distinct.
        words = re.findall(r"[a-z0-9]+", label.lower()) if plain_labels else re.findall(r"[\w#/&-]+", label, re.ASCII)
        encoded = " ".join(words)
        if not encoded or encoded in label_map:
            encoded = f"{encoded} ({len(label_map)})".strip()
        label_map[encoded] = label
    return label_map


def _decode_label(generated: str | None, label_map: LabelMap) -> str | None:
    matches = [generated] if generated in label_map else get_close_matches(generated or "", label_map, n=1)
    return label_map[matches[0]] if matches else None
