"""A domain: the aspects of one kind of entity, in the order that summaries follow, with their seed words."""

import json
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from facetsum.errors import InputError

MAX_ASPECTS = 60  # an aspect code is one bit of a 64-bit integer
_BUILT_IN_DIRECTORY = Path(__file__).parent / "domains"


@dataclass(frozen=True)
class Domain:
    """`seeds` maps each aspect's name to its seed words or phrases."""

    seeds: dict[str, list[str]]

    def __post_init__(self) -> None:
        if not 1 <= len(self.seeds) <= MAX_ASPECTS:
            raise InputError(f"Name between 1 and {MAX_ASPECTS} aspects; there are {len(self.seeds)}.")
        for name, seeds in self.seeds.items():
            are_seeds_valid = isinstance(seeds, list) and all(
                isinstance(seed, str) and any(map(str.isalnum, seed)) for seed in seeds
            )
            if not (name.strip() and seeds and are_seeds_valid):
                raise InputError(f'Aspect "{name}" needs a list of seed words, such as rooms = ["room", "bed"].')
        if len({_normalize_name(name) for name in self.seeds}) < len(self.seeds):
            raise InputError("Two aspects have the same name, apart from letter case or spacing.")

    @property
    def names(self) -> list[str]:
        return list(self.seeds)

    def indices(self, names: Iterable[str]) -> list[int]:
        """The indices of the named aspects, in the domain's order. Letter case and separators are ignored."""
        index_by_name = {_normalize_name(name): index for index, name in enumerate(self.seeds)}
        indices = set()
        for name in names:
            if _normalize_name(name) not in index_by_name:
                raise InputError(f'Unknown aspect "{name}". The aspects are: {", ".join(self.seeds)}.')
            indices.add(index_by_name[_normalize_name(name)])
        return sorted(indices)

    def to_toml(self) -> str:
        """The text of a file that `load_domain` reads back."""
        lines = [f"{_format_toml_value(name)} = {_format_toml_value(seeds)}" for name, seeds in self.seeds.items()]
        return "\n".join(["[aspects]", *lines, ""])


def list_built_in_domains() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN_DIRECTORY.glob("*.toml"))


def load_domain(source: str | Path | Domain | Mapping[str, Sequence[str]]) -> Domain:
    """Read a built-in domain by its name, a TOML file with an `[aspects]` table, or a mapping."""
    if isinstance(source, Domain):
        return source
    if isinstance(source, Mapping):
        table: dict[str, Any] = {
            name: list(seeds) if isinstance(seeds, tuple) else seeds for name, seeds in source.items()
        }
        return Domain(table)  # validates the types
    from facetsum.io.files import is_file, open_binary  # model code uses `Domain` without fsspec

    name = str(source).lower()
    path = _BUILT_IN_DIRECTORY / f"{name}.toml" if name in list_built_in_domains() else source
    if not is_file(path):
        raise InputError(f'"{source}" is neither a file nor a built-in domain ({", ".join(list_built_in_domains())}).')
    with open_binary(path) as file:
        return parse_domain(file.read(), str(source))


def parse_domain(data: bytes, source: str) -> Domain:
    """Read the content of a TOML file. `source` names it in messages."""
    try:
        table = tomllib.loads(data.decode("utf-8-sig")).get("aspects")
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{source} is not valid TOML: {error}") from error
    if not isinstance(table, dict):
        raise InputError(f'{source} needs an [aspects] table with lines such as rooms = ["room", "bed"].')
    return Domain(table)


def _normalize_name(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def _format_toml_value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
