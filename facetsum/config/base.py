"""Frozen dataclasses of settings that describe and validate themselves."""

import dataclasses
import difflib
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from facetsum.errors import SettingsError

type SettingValue = bool | int | float | str
type Conditions = Mapping[str, tuple[SettingValue, ...]]  # a setting's dotted name -> its accepted values

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TYPE_DESCRIPTIONS: dict[type, str] = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}


@dataclasses.dataclass(frozen=True)
class Declaration:
    """The arguments of `setting`. `iter_declarations` gives the names in `applies_when` their group's prefix."""

    description: str
    invalidates: tuple[str, ...]
    minimum: float | None
    maximum: float | None
    choices: tuple[str, ...]
    applies_when: Conditions


def setting[T](
    default: T,
    description: str,
    *,
    invalidates: tuple[str, ...],
    minimum: float | None = None,
    maximum: float | None = None,
    choices: tuple[str, ...] = (),
    applies_when: Conditions | None = None,
) -> T:
    """Declare a dataclass field.

    `invalidates` names the artifact kinds whose fingerprint includes the value. Artifacts built from those follow.
    `applies_when` names the other settings of the group without which this one has no effect.
    """
    declaration = Declaration(description, invalidates, minimum, maximum, choices, applies_when or {})
    return dataclasses.field(default=default, metadata={"declaration": declaration})


def setting_group[T](default: T, *, applies_when: Conditions) -> T:
    """Declare a nested group whose settings all depend on `applies_when`."""
    return dataclasses.field(default=default, metadata={"applies_when": applies_when})


@dataclasses.dataclass(frozen=True)
class BaseSettings:
    """Each field is declared with `setting`, or is a nested `BaseSettings`."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if declaration := field.metadata.get("declaration"):
                value = _validate_value(field.name, type(field.default), declaration, getattr(self, field.name))
                object.__setattr__(self, field.name, value)

    def iter_declarations(self, prefix: str = "") -> Iterator[tuple[str, SettingValue, Declaration]]:
        """The dotted name, value and declaration of every setting, at any depth."""
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, BaseSettings):
                entries = list(value.iter_declarations(f"{prefix}{field.name}."))
                conditions = field.metadata.get("applies_when", {})
            else:
                declaration = field.metadata["declaration"]
                entries = [(prefix + field.name, value, dataclasses.replace(declaration, applies_when={}))]
                conditions = declaration.applies_when
            prefixed = {prefix + name: accepted for name, accepted in conditions.items()}
            for name, value, declaration in entries:
                yield (
                    name,
                    value,
                    dataclasses.replace(declaration, applies_when={**prefixed, **declaration.applies_when}),
                )

    def to_flat_dict(self) -> dict[str, SettingValue]:
        return {name: value for name, value, _ in self.iter_declarations()}

    def select_invalidating(self, *kinds: str) -> dict[str, SettingValue]:
        """The settings that are declared to invalidate any of the artifact `kinds`."""
        return {
            name: value
            for name, value, declaration in self.iter_declarations()
            if set(kinds).intersection(declaration.invalidates)
        }

    def find_unmet_conditions(self, conditions: Conditions) -> dict[str, SettingValue]:
        """The settings named in `conditions` whose values are not accepted."""
        values = self.to_flat_dict()
        return {name: values[name] for name, accepted in conditions.items() if values[name] not in accepted}

    def describe_ineffective(self, names: Iterable[str]) -> list[str]:
        """A message for each of the settings `names` that has no effect, given the values of the others."""
        declarations = {name: declaration for name, _, declaration in self.iter_declarations()}
        return [
            f'Setting {name} has no effect while {other} is "{value}".'
            for name in names
            for other, value in self.find_unmet_conditions(declarations[name].applies_when).items()
        ]

    def override(self, overrides: Mapping[str, Any]) -> Self:
        """A copy with other values, given by dotted name. Text is converted to the setting's type."""
        known = {name: (type(value), declaration) for name, value, declaration in self.iter_declarations()}
        result = self
        for name, value in overrides.items():
            if name not in known:
                close = difflib.get_close_matches(name, known, 1, 0.4)
                raise SettingsError(f'Unknown setting "{name}".' + (f' Did you mean "{close[0]}"?' if close else ""))
            result = _replace_nested(result, name.split("."), _validate_value(name, *known[name], value))
        return result


def _replace_nested[T: BaseSettings](group: T, path: list[str], value: SettingValue) -> T:
    replacement = _replace_nested(getattr(group, path[0]), path[1:], value) if len(path) > 1 else value
    return dataclasses.replace(group, **{path[0]: replacement})


def _validate_value(name: str, value_type: type, declaration: Declaration, given: Any) -> Any:
    try:
        value: Any = _BOOLEANS[str(given).lower()] if value_type is bool else value_type(str(given))
        if value_type is float and not math.isfinite(value):
            raise ValueError(value)
        if value_type is str and not isinstance(given, str | os.PathLike):  # None would become the name "None"
            raise ValueError(value)
    except KeyError, ValueError:
        raise SettingsError(f'Setting {name} must be {_TYPE_DESCRIPTIONS[value_type]}, not "{given}".') from None
    if declaration.choices and value not in declaration.choices:
        raise SettingsError(f'Setting {name} must be one of {", ".join(declaration.choices)}, not "{given}".')
    if declaration.minimum is not None and value < declaration.minimum:
        raise SettingsError(f"Setting {name} must be at least {declaration.minimum}, not {given}.")
    if declaration.maximum is not None and value > declaration.maximum:
        raise SettingsError(f"Setting {name} must be at most {declaration.maximum}, not {given}.")
    return value
