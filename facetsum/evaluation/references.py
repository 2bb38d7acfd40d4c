"""Read reference summaries and system outputs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from facetsum.aspects.domain import Domain
from facetsum.errors import InputError
from facetsum.io.csv_records import read_csv_records
from facetsum.io.files import open_for_parsing
from facetsum.io.json_lines import iter_json_lines

GENERAL = "general"
ASPECT_SEPARATOR = " + "

type SummaryKey = tuple[str, str]  # entity_id, aspect
type Summaries = dict[SummaryKey, str]
type References = dict[SummaryKey, list[str]]


def group_by_summary_kind[Value](values: Mapping[SummaryKey, Value]) -> dict[str, dict[SummaryKey, Value]]:
    """Partition `values` into the kinds "aspect" and "general". An empty kind is omitted."""
    groups: dict[str, dict[SummaryKey, Value]] = {"aspect": {}, GENERAL: {}}
    for key, value in values.items():
        groups[GENERAL if key[1] == GENERAL else "aspect"][key] = value
    return {kind: group for kind, group in groups.items() if group}


def load_references(path: str | Path, domain: Domain | None = None) -> References:
    """Read entities with a `summaries` object (SPACE, OPOSUM+), or rows of entity_id, aspect and summary.

    With `domain`, each aspect in the file must be one of its names, or a seed word of exactly one of its aspects.
    """
    references: References = {}
    for index, (location, record) in enumerate(_read_records(path)):
        if isinstance(record.get("summaries"), dict):
            entity_id = f"{Path(path).stem}-{index}" if record.get("entity_id") is None else record["entity_id"]
            rows = [
                {"entity_id": entity_id, "aspect": aspect, "summary": text}
                for aspect, texts in record["summaries"].items()
                for text in (texts if isinstance(texts, list) else [texts])
            ]
        else:
            rows = [record]
        for row in rows:
            key, text = _parse_summary(row, location, domain)
            if text:
                references.setdefault(key, []).append(text)
    if not references:
        raise InputError(f"{path} contains no reference summaries.")
    return references


def load_outputs(path: str | Path, domain: Domain | None = None) -> dict[str, Summaries]:
    """Read rows of entity_id, aspect (or a list, `aspects`) and summary, by `system` (default: the file stem).

    The key of a summary of several aspects has their names joined by `ASPECT_SEPARATOR`.
    """
    systems: dict[str, Summaries] = {}
    for location, record in _read_records(path):
        (entity_id, aspect), text = _parse_summary(record, location, domain)
        summaries = systems.setdefault(str(record.get("system") or Path(path).stem), {})
        if (entity_id, aspect) in summaries:
            raise InputError(
                f'{location} is a second "{aspect}" summary of "{entity_id}". '
                'Give each set of summaries its own "system" field or file.'
            )
        summaries[entity_id, aspect] = text
    if not systems:
        raise InputError(f"{path} contains no summaries.")
    return systems


def contains_reviews(path: str | Path) -> bool:
    """Whether a file of references also lists each entity's reviews, as SPACE does."""
    return any(isinstance(record.get("reviews"), list) for _, record in _read_records(path))


def _read_records(path: str | Path) -> list[tuple[str, dict[str, Any]]]:
    """Each object in the file, preceded by its location for error messages."""
    suffix = Path(path).suffix.lower()
    with open_for_parsing(path) as file:
        if suffix in (".csv", ".tsv"):
            _, rows = read_csv_records(file, ("entity_id", "aspect", "summary", "system"))
            records: object = [row for _, row in rows]
        elif suffix in (".jsonl", ".ndjson"):
            records = [record for _, record in iter_json_lines(file)]
        elif suffix == ".json":
            records = json.load(file)
        else:
            raise InputError(f"Cannot read summaries from {path}: use a .json, .jsonl, .csv or .tsv file.")
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path} must contain a list of objects with entity_id, aspect and summary.")
    return [(f"Record {number} of {path}", record) for number, record in enumerate(records, 1)]


def _parse_summary(record: dict[str, Any], location: str, domain: Domain | None) -> tuple[SummaryKey, str]:
    entity_id, text = record.get("entity_id"), record.get("summary")
    aspects = record.get("aspects", [record.get("aspect") or GENERAL])
    if entity_id in (None, "") or not isinstance(text, str) or not {"aspect", "aspects"} & record.keys():
        raise InputError(f'{location} needs an "entity_id", an "aspect" (or "general") and a "summary" that is text.')
    if not isinstance(aspects, list) or not all(isinstance(aspect, str) for aspect in aspects):
        raise InputError(f'{location} needs a name in "aspect", or a list of names in "aspects".')
    aspect = ASPECT_SEPARATOR.join(_resolve_aspect_name(name.strip(), domain) for name in aspects) or GENERAL
    return (str(entity_id), aspect), text.replace("\t", " ").strip()


def _resolve_aspect_name(name: str, domain: Domain | None) -> str:
    if name.casefold() == GENERAL:
        return GENERAL
    if domain is None:
        return name
    try:
        return domain.names[domain.indices([name])[0]]
    except InputError:
        matches = [aspect for aspect, seeds in domain.seeds.items() if name.casefold() in map(str.casefold, seeds)]
        if len(matches) != 1:
            raise InputError(
                f'"{name}" is neither an aspect ({", ".join(domain.names)}) nor a seed word of exactly one. '
                "Rename it in the file of summaries."
            ) from None
        return matches[0]
