"""Convert stored documents of earlier formats to the current one, in memory. No other module knows those formats.

To change a format: increment FORMAT_VERSION, and add a step for each document that changes. A step converts a
document from the format of its key to the next one. Model code imports this module, so it does not import pydantic.
"""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from facetsum.errors import WorkspaceError

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 2

type Document = dict[str, Any]

FORMAT_1_CHECKPOINT_FILES = ("latest.safetensors", "best.safetensors")  # never resumed, but `clean` deletes them
_FORMAT_1_CORPUS_SETTINGS = {"least_words": "min_words", "most_words": "max_words", "least_reviews": "min_reviews"}
_FORMAT_1_WRITER_DEFAULTS = {  # they suited training from a plain T5, so today's defaults replace them
    "summaries.least_pairs": 50,
    "corpus.pairs": 16000,
    "training.steps": 400,
    "training.learning_rate": 1e-3,
    "training.validate_every": 100,
}
_SETTINGS_FIELDS = ("settings", "controller_settings", "summarizer_settings")
_REMOVED_CONTROLLER_SETTINGS = ("sentiment_model", "sentiment_examples")
_FORMAT_1_ENTRY_PAGE = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><title>Report</title>'
    '<meta http-equiv="refresh" content="0; url={0}/index.html"><a href="{0}/index.html">Open the report</a></html>\n'
)


def migrate_state(document: Document, location: str) -> Document:
    """The fields of a `WorkspaceState`, from the content of facetsum.json."""
    state = _apply_steps(document, location, {1: _migrate_state_from_1})
    return state | {key: _drop_removed_settings(state[key]) for key in _SETTINGS_FIELDS if state.get(key)}


def migrate_manifest(document: Document, artifact_id: str) -> Document:
    """The fields of a `Manifest`, from the content of manifest.json."""
    return _apply_steps(document, artifact_id, {1: lambda old: _migrate_manifest_from_1(old, artifact_id)})


def migrate_summarizer_config(document: Document, location: str) -> Document:
    """The content of summarizer.json, which has no `format` field in format 1."""
    return _apply_steps({"format": 1} | document, location, {1: _migrate_summarizer_config_from_1})


def migrate_controller_config(document: Document, location: str) -> Document:
    """The content of controller.json, which has no `format` field in format 1.

    A controller of format 1 stores every word of its sample, and those of equal frequency in reading order.
    """
    config = _apply_steps({"format": 1} | document, location, {1: _migrate_controller_config_from_1})
    return config | {"settings": _drop_removed_settings(config["settings"])}


def migrate_table(table: "pa.Table", file_name: str, columns: list[str] | None) -> "pa.Table":  # noqa: UP037
    """The `columns` of an artifact's Parquet file. A review shard of format 1 has no `attributes`."""
    if not re.fullmatch(r"reviews/\w+/reviews-\d+\.parquet", file_name) or "attributes" in table.column_names:
        return table
    import pyarrow as pa

    from facetsum.workspace.schemas import REVIEWS

    field = REVIEWS.field("attributes")
    table = table.append_column(field, pa.array([[]] * len(table), field.type))
    return table.select(columns) if columns else table


def is_format_1_entry_page(page: str) -> bool:
    """Whether facetsum wrote this report/index.html, before the page had a generator tag."""
    fingerprint = re.search(r"[0-9a-f]{20}", page)
    return fingerprint is not None and page == _FORMAT_1_ENTRY_PAGE.format(fingerprint[0])


def _apply_steps(document: Document, location: str, steps: Mapping[int, Callable[[Document], Document]]) -> Document:
    fields = dict(document)
    stored_version = fields.pop("format")
    if stored_version > FORMAT_VERSION:
        raise WorkspaceError(
            f"{location} has format {stored_version}, from a newer release of facetsum. Upgrade to open it."
        )
    for version in range(stored_version, FORMAT_VERSION):
        if version in steps:
            fields = steps[version](fields)
    return fields


def _rename_keys(document: Mapping[str, Any], names: Mapping[str, str]) -> Document:
    return {names.get(key, key): value for key, value in document.items()}


def _drop_removed_settings(settings: Mapping[str, Any]) -> Document:
    return {k: v for k, v in settings.items() if k.removeprefix("controller.") not in _REMOVED_CONTROLLER_SETTINGS}


def _add_sample_sentences(settings: Document, prefix: str) -> Document:
    """Format 1 limits the sample to 12 sentences for each of `sample_reviews`."""
    if (review_count := settings.get(f"{prefix}sample_reviews")) is None:
        return settings
    return settings | {f"{prefix}sample_sentences": 12 * review_count}


def _migrate_controller_config_from_1(old: Document) -> Document:
    return old | {"settings": _add_sample_sentences(old["settings"], ""), "has_rare_words": True}


def _migrate_state_from_1(old: Document) -> Document:
    state = _rename_keys(
        old,
        {
            "untrained": "changed_review_count",
            "keeps_opinions": "extracts_opinions",
            "discovered": "discovered_aspects",
        },
    )
    if state.pop("aspects_given", True):  # saved models have no such key
        state["configured_aspects"] = state.get("aspects")
    if "controller" not in state:
        state["aspects"] = None
    names = {f"corpus.{before}": f"corpus.{after}" for before, after in _FORMAT_1_CORPUS_SETTINGS.items()}
    settings = _add_sample_sentences(_rename_keys(state.get("settings", {}), names), "controller.")
    if settings.get("corpus.target") == "statement":
        settings = {name: value for name, value in settings.items() if _FORMAT_1_WRITER_DEFAULTS.get(name) != value}
    return state | dict.fromkeys(_SETTINGS_FIELDS, settings)


def _migrate_manifest_from_1(old: Document, artifact_id: str) -> Document:
    manifest = _rename_keys(old, {"made_from": "inputs", "info": "metadata"})
    manifest["files"] = {name: {"size": size, "checksums": None} for name, size in old["files"].items()}
    kind, _, fingerprint = artifact_id.partition("/")
    if kind == "report":
        manifest["metadata"] = {"entry_page": _FORMAT_1_ENTRY_PAGE.format(fingerprint)}
    elif kind == "opinion-model":
        names = {"held_out": "validation_sentences", "held_out_f1": "validation_f1"}
        manifest["metadata"] = _rename_keys(old["info"], names)
    return manifest


def _migrate_summarizer_config_from_1(old: Document) -> Document:
    """A model with statement targets restored function words between keywords, which is no longer the writer's task."""
    corpus = _rename_keys(old["corpus"], _FORMAT_1_CORPUS_SETTINGS)
    return {"corpus": corpus, "is_obsolete": corpus.get("target", "statement") == "statement"}
