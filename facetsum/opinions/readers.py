"""Read labelled sentences: SemEval and MAMS XML, Sentihood JSON, `####` lines, and plain CSV or JSON Lines.

A format's reader raises ValueError, and `open_for_parsing` adds the file name. `location` is the record's description
in such a message, for example "line 2".
"""

import ast
import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TextIO
from xml.etree import ElementTree

from facetsum.errors import InputError
from facetsum.io.csv_records import read_csv_records
from facetsum.io.files import open_for_parsing
from facetsum.io.json_lines import iter_json_lines
from facetsum.opinions.spans import Span, find_exact_span
from facetsum.opinions.triples import (
    ELEMENTS,
    LabelledFiles,
    LabelledSentence,
    Opinion,
    find_labelled_elements,
    normalize_label,
)

# Published results use 4 of Sentihood's 12 aspects, each combined with a location, which gives 8 categories.
_SENTIHOOD_ASPECTS = ("general", "price", "safety", "transit-location")

log = logging.getLogger("facetsum")


def list_file_paths(files: LabelledFiles) -> list[str]:
    return [os.fspath(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]


def read_labelled_sentences(files: LabelledFiles, *, logs_warnings: bool = True) -> list[LabelledSentence]:
    """The sentences of all `files`. The extension determines the format; `.xml.gold` counts as `.xml`."""
    sentences: list[LabelledSentence] = []
    path_by_has_targets: dict[bool, str] = {}
    for path in list_file_paths(files):
        reader = _READERS.get(Path(path.lower().removesuffix(".gold")).suffix)
        if reader is None:
            raise InputError(f"Unknown format of {path}. Its name must end in one of {', '.join(_READERS)}.")
        with open_for_parsing(path) as file:
            file_sentences = list(reader(file))
        if not file_sentences:
            raise InputError(f"{path} contains no labelled sentences.")
        if elements := find_labelled_elements(file_sentences):
            path_by_has_targets["target" in elements] = path
            if logs_warnings:
                _warn_of_missing_elements(elements, path)
        sentences += _attach_contexts(file_sentences)
    if len(path_by_has_targets) > 1:
        raise InputError(
            f"{path_by_has_targets[True]} has targets and {path_by_has_targets[False]} has none. "
            "Use them separately or, if all targets of the second are implicit, merge them into one file."
        )
    return _unify_labels(sentences)


def _warn_of_missing_elements(labelled_elements: set[str], path: str) -> None:
    """A column or key with another name, such as "sentiment", is otherwise ignored without notice."""
    if missing := [f'"{element}"' for element in ELEMENTS if element not in labelled_elements]:
        log.warning(
            "No opinion in %s has a %s. If a column or key of another name holds it, rename that.",
            path,
            " or a ".join(missing),
        )


def _unify_labels(sentences: list[LabelledSentence]) -> list[LabelledSentence]:
    """Give each category and polarity its most frequent spelling, and remove each sentence's repeated opinions."""

    def map_spellings(element: str) -> dict[str | None, str]:
        labels = (getattr(opinion, element) for sentence in sentences for opinion in sentence.opinions)
        preferred: dict[str, str] = {}
        return {
            label: preferred.setdefault(normalize_label(label), label)
            for label, _ in Counter(filter(None, labels)).most_common()
        }

    categories, polarities = map_spellings("category"), map_spellings("polarity")

    def unify_opinion(opinion: Opinion) -> Opinion:
        return replace(opinion, category=categories.get(opinion.category), polarity=polarities.get(opinion.polarity))

    return [
        replace(sentence, opinions=tuple(dict.fromkeys(map(unify_opinion, sentence.opinions))))
        for sentence in sentences
    ]


def _attach_contexts(sentences: list[LabelledSentence]) -> Iterator[LabelledSentence]:
    yield sentences[0]
    for previous, sentence in pairwise(sentences):
        is_same_review = sentence.review_id is not None and sentence.review_id == previous.review_id
        yield replace(sentence, context=previous.text) if is_same_review else sentence


def _parse_sentence(text: object, opinions: object, location: str, review_id: object = None) -> LabelledSentence:
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f'{location} has no "text".')
    if not isinstance(opinions, list) or not all(isinstance(opinion, Mapping) for opinion in opinions):
        raise ValueError(f'{location} needs "opinions": a list of objects with {", ".join(ELEMENTS)}.')
    parsed_opinions = tuple(_parse_opinion(text, _normalize_keys(fields), location) for fields in opinions)
    return LabelledSentence(text, parsed_opinions, None if review_id in (None, "") else str(review_id))


def _normalize_keys(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in fields.items()}


def _parse_opinion(text: str, fields: Mapping[str, Any], location: str) -> Opinion:
    if not all(isinstance(fields.get(element), str | None) for element in ELEMENTS):
        raise ValueError(f"{location} has a target, category or polarity that is not text.")
    target, category, polarity = ((fields.get(element) or "").strip() or None for element in ELEMENTS)
    if not (target or category):
        raise ValueError(f"{location} has an opinion with neither a target nor a category.")
    polarity = polarity and polarity.lower()
    if target in (None, "NULL"):
        return Opinion(None, category, polarity)
    offset = str(fields.get("from", fields.get("start")))
    span = _find_target_span(target, text, int(offset) if offset.isdecimal() else None)
    if span is None:
        if target.upper() == "NULL":
            return Opinion(None, category, polarity)
        raise ValueError(f"the target of {location} is not in its text. Leave an implicit target empty.")
    start, end = span
    return Opinion(text[start:end], category, polarity, start, end)


def _find_target_span(target: str, text: str, labelled_start: int | None) -> Span | None:
    """The occurrence at `labelled_start`, else the first at word boundaries, else the first anywhere."""
    if labelled_start is not None and text.startswith(target, labelled_start):
        return labelled_start, labelled_start + len(target)
    if span := find_exact_span(target, text):
        return span
    start = text.find(target)
    return (start, start + len(target)) if start >= 0 else None


def _parse_json_record(record: object, location: str) -> LabelledSentence:
    if not isinstance(record, dict):
        raise ValueError(f'{location} is not an object with "text" and "opinions".')
    fields = _normalize_keys(record)
    opinions = fields.get("opinions")
    if isinstance(opinions, list) and all(map(_is_sentihood_opinion, opinions)):
        opinions = [
            {"category": f"{opinion['target_entity']}#{opinion['aspect']}", "polarity": opinion.get("sentiment")}
            for opinion in opinions
            if opinion.get("aspect") in _SENTIHOOD_ASPECTS
        ]
    return _parse_sentence(fields.get("text"), opinions, location, fields.get("review_id"))


def _is_sentihood_opinion(opinion: object) -> bool:
    return isinstance(opinion, dict) and "target_entity" in opinion


def _read_xml(file: TextIO) -> Iterator[LabelledSentence]:
    root = ElementTree.parse(file).getroot()
    for review in root.findall("Review") or [root]:
        for number, node in enumerate(review.iter("sentence"), 1):
            # Out-of-scope sentences contain unlabelled opinions: comparisons, or opinions on other entities.
            if node.get("OutOfScope") != "TRUE":
                opinions = [child.attrib for child in node.iter() if child.tag in ("Opinion", "aspectCategory")]
                location = f"sentence {node.get('id', number)}"
                yield _parse_sentence(node.findtext("text"), opinions, location, review.get("rid"))


def _read_triple_lines(file: TextIO) -> Iterator[LabelledSentence]:
    for number, line in enumerate(file, 1):
        if line.strip():
            text, _, triples = line.rpartition("####")
            try:
                opinions = [dict(zip(ELEMENTS, triple, strict=True)) for triple in ast.literal_eval(triples.strip())]
            except ValueError, SyntaxError, TypeError:
                raise ValueError(f"line {number} is not sentence####[(target, category, polarity), ...].") from None
            yield _parse_sentence(text, opinions, f"line {number}")


def _read_json(file: TextIO) -> Iterator[LabelledSentence]:
    records = json.load(file)
    if not isinstance(records, list):
        raise ValueError('it must be a list of objects with "text" and "opinions".')
    for number, record in enumerate(records, 1):
        yield _parse_json_record(record, f"item {number}")


def _read_json_lines(file: TextIO) -> Iterator[LabelledSentence]:
    for number, record in iter_json_lines(file):
        yield _parse_json_record(record, f"line {number}")


def _read_csv(file: TextIO) -> Iterator[LabelledSentence]:
    """One opinion per row. Rows with the same text are one sentence; a row with only a text has no opinion."""
    header, rows = read_csv_records(file, ("text", *ELEMENTS))
    if "text" not in header or not {"target", "category"} & set(header):
        raise ValueError(f"it needs the columns text, {', '.join(ELEMENTS)}.")
    opinions_by_sentence: dict[tuple[str, str | None], list[Opinion]] = {}
    for number, cells in rows:
        row = {name: " ".join(cell.split()) for name, cell in cells.items()}
        has_opinion = any(map(row.get, ELEMENTS))
        sentence = _parse_sentence(
            row.get("text"), [row] if has_opinion else [], f"line {number}", row.get("review_id")
        )
        opinions_by_sentence.setdefault((sentence.text, sentence.review_id), []).extend(sentence.opinions)
    for (text, review_id), opinions in opinions_by_sentence.items():
        yield LabelledSentence(text, tuple(opinions), review_id)


_READERS: dict[str, Callable[[TextIO], Iterator[LabelledSentence]]] = {
    ".xml": _read_xml,
    ".txt": _read_triple_lines,
    ".json": _read_json,
    ".jsonl": _read_json_lines,
    ".csv": _read_csv,
    ".tsv": _read_csv,
}
