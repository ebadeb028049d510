"""The settings of stages, named `STAGE.NAME` and written as text.

A setting is a field of a stage, or a parameter of a classifier, whose declared type can be written as text: numbers,
switches, words and lists of them. Weights are not settings. A field that is itself a stage adds its own.
"""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from dunnock.detect.base import NO_SETTING
from dunnock.errors import UsageError

_SWITCH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number", str: "a word", NoneType: "none"}
_UNIONS, _LISTS = (Union, UnionType), (tuple, Sequence)


def stage_settings(stage: object, prefix: str) -> dict[str, str]:
    """List every setting of a stage and of the stages inside it, as `--set` takes them. None has no settings."""
    found = {}
    for name, (value, kind) in _members(stage).items():
        if _expected_text(kind):
            found[f"{prefix}.{name}"] = spelled(value)
        else:
            found |= stage_settings(value, f"{prefix}.{name}")
    return found


def changed_stage(stage: Any, prefix: str, settings: Mapping[str, str]) -> Any:
    """Return a copy of a stage with its own settings applied. They change at once, as it checks them together."""
    changes = {}
    for name, (value, kind) in _members(stage).items():
        path = f"{prefix}.{name}"
        if path in settings and _expected_text(kind):
            try:
                changes[name] = _parsed(settings[path].strip(), kind)
            except UsageError as error:
                raise UsageError(f"{path}: {error}") from None
            except ValueError:
                raise UsageError(f"expected {_expected_text(kind)} for {path}, got {settings[path]!r}") from None
        elif any(key.startswith(f"{path}.") for key in settings):
            changes[name] = changed_stage(value, path, settings)
    if not changes:
        return stage
    try:
        if dataclasses.is_dataclass(type(stage)):
            return dataclasses.replace(stage, **changes)
        return type(stage)(**stage.get_params(deep=False) | changes)
    except UsageError as error:
        raise UsageError(f"{prefix}: {error}") from None


def spelled(value: object) -> str:
    """Write a value as `--set` takes it."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(spelled, value))
    text = str(value)
    return text.lower() if text in ("True", "False", "None") else text


def _members(stage: Any) -> dict[str, tuple[Any, Any]]:
    """Return the value and declared type of each field or parameter."""
    if dataclasses.is_dataclass(stage):
        names = [each.name for each in dataclasses.fields(stage) if each.init and each.metadata != NO_SETTING]
        kinds = get_type_hints(type(stage))
    elif hasattr(stage, "get_params"):
        # The seed sets `random_state`.
        names = [name for name in stage.get_params(deep=False) if name != "random_state"]
        kinds = get_type_hints(type(stage).__init__)
    else:
        return {}
    return {name: (getattr(stage, name), kinds.get(name, type(getattr(stage, name)))) for name in names}


def _expected_text(kind: Any) -> str:
    """Say in words how a value of this type is written, or return "" if it cannot be."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return f"one of {', '.join(parts)}"
    if origin in _UNIONS:
        return " or ".join(map(_expected_text, parts)) if all(map(_expected_text, parts)) else ""
    if origin in _LISTS:
        return _expected_text(parts[0]) and f"{_expected_text(parts[0])}, or several with commas between them,"
    return _EXPECTED.get(kind) or getattr(kind, "SPELLING", "")


def _parsed(text: str, kind: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in _UNIONS:
        for part in parts:
            with suppress(ValueError):
                return _parsed(text, part)
    elif origin in _LISTS:
        items = [] if text.lower() == "none" else text.strip("[]()").split(",")
        return tuple(_parsed(item.strip(), parts[0]) for item in items if item.strip())
    elif kind is str or text in parts:
        return text
    elif kind is NoneType and text.lower() == "none":
        return None
    elif kind is bool and text.lower() in _SWITCH:
        return _SWITCH[text.lower()]
    elif kind in (int, float) and math.isfinite(number := float(text)) and kind(number) == number:
        return kind(number)
    elif hasattr(kind, "SPELLING"):
        return kind.parse(text)
    raise ValueError(text)
