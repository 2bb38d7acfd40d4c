"""Read and validate the user's themes. Messages name ids and never quote a text, because they may reach Prefect."""

import itertools
import logging
import re
import tomllib
from collections import Counter
from typing import Any

from facetsum.errors import InputError
from facetsum.io.files import PathOrUrl, get_absolute_location, is_file, open_binary
from facetsum.workspace.state import Themes, WorkspaceState

MAX_TRACKED_COUNT = 1_000  # wordings in all
MAX_TEXT_CHARACTERS = 300
_MAX_FILE_BYTES = 10_000_000
_GENERATED_ID = re.compile(r"k[0-9a-f]{12}(?:-\d+)?")
_TRACKED_ID = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII)

log = logging.getLogger(__name__)


class _InvalidThemesError(Exception):
    pass


def resolve_themes(path: str | None, inherited: WorkspaceState) -> tuple[Themes | None, str | None]:
    """A run's `themes` and `themes_file`: from `path`, or else from the file of `inherited`, which may have changed."""
    if path is None and inherited.themes_file and not is_file(inherited.themes_file):
        log.warning("%s is missing, so the themes that were last read from it still apply.", inherited.themes_file)
    elif location := path or inherited.themes_file:
        return load_themes(location), get_absolute_location(location)
    return inherited.themes, inherited.themes_file


def load_themes(path: PathOrUrl) -> Themes:
    if not is_file(path):
        raise InputError(f'The themes "{path}" are not a file. Name a TOML file, or leave out --themes.')
    with open_binary(path) as file:
        data = file.read(_MAX_FILE_BYTES + 1)
    if len(data) > _MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {_MAX_FILE_BYTES:,} bytes for themes.")
    try:
        themes = _parse_tables(tomllib.loads(data.decode("utf-8-sig")))
        _check_references(themes)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except _InvalidThemesError as error:
        raise InputError(f"{path}: {error}") from None
    return themes


def _parse_tables(tables: dict[str, Any]) -> Themes:
    for name, table in tables.items():
        if name not in Themes.model_fields or not isinstance(table, dict):
            raise _InvalidThemesError(f"{name[:40]!r} is not one of the tables [track], [rename], [merge] and [hide].")
    if tables.get("hide", {}).keys() - {"ids"}:
        raise _InvalidThemesError('[hide] takes only the key ids, as in ids = ["k0123456789ab"].')
    for key in tables.get("track", {}):
        if not _TRACKED_ID.fullmatch(key) or _GENERATED_ID.fullmatch(key):
            raise _InvalidThemesError(
                f"[track] has the key {key[:16]!r}. A key is an id of your own, of up to 64 letters, digits, - and _, "
                'as in thin-walls = "The walls are thin."'
            )
    themes = Themes(
        track={key: _parse_texts(f"[track] {key}", value) for key, value in tables.get("track", {}).items()},
        rename={key: _parse_text(f"[rename] {key[:64]}", value) for key, value in tables.get("rename", {}).items()},
        merge={key: _parse_strings(f"[merge] {key[:64]}", value) for key, value in tables.get("merge", {}).items()},
        hide=_parse_strings("[hide] ids", tables.get("hide", {}).get("ids", [])),
    )
    if (count := sum(map(len, themes.track.values()))) > MAX_TRACKED_COUNT:
        raise _InvalidThemesError(f"[track] has {count:,} statements. The limit is {MAX_TRACKED_COUNT:,}.")
    return themes


def _parse_strings(location: str, value: object) -> list[str]:
    values = [value] if isinstance(value, str) else value
    if not isinstance(values, list) or not all(isinstance(item, str) for item in values):
        raise _InvalidThemesError(f"{location} must be a string or a list of strings.")
    return list(dict.fromkeys(values))


def _parse_texts(location: str, value: object) -> list[str]:
    return [_parse_text(location, text) for text in _parse_strings(location, value) or [""]]


def _parse_text(location: str, value: object) -> str:
    if not isinstance(value, str) or not any(map(str.isalnum, value)) or len(value) > MAX_TEXT_CHARACTERS:
        raise _InvalidThemesError(f"{location} must be a statement of up to {MAX_TEXT_CHARACTERS} characters.")
    return " ".join(value.split())


def _check_references(themes: Themes) -> None:
    for key_point_id in themes.list_referenced_ids():
        if key_point_id not in themes.track and not _GENERATED_ID.fullmatch(key_point_id):
            raise _InvalidThemesError(
                f"{key_point_id[:16]!r} is neither a key of [track] nor a key point's id, such as k0123456789ab. "
                "`facetsum key-points --show-ids` prints the ids."
            )
    sources = Counter(itertools.chain.from_iterable(themes.merge.values()))
    for key_point_id, count in sources.items():
        if count > 1 or key_point_id in themes.merge:
            raise _InvalidThemesError(f"[merge] has {key_point_id} twice. List all the ids of a merge under one key.")
        if key_point_id in themes.rename:
            raise _InvalidThemesError(f"{key_point_id} is merged into another key point. Rename that one instead.")
    for key_point_id in themes.hide:
        if key_point_id in sources or key_point_id in themes.track or key_point_id in themes.merge:
            raise _InvalidThemesError(f"{key_point_id} is in [hide], so it cannot also be in [track] or [merge].")
