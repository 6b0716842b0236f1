"""Checking overrides against an agent's settings."""

import math
from dataclasses import field, fields
from types import NoneType
from typing import Any, get_args, get_type_hints

from gym_demogrid.errors import DemoGridError, number, one_of, whole_number


def ranged(default: Any, low: float, high: float = math.inf) -> Any:
    """A dataclass field whose value must lie from `low` to `high`."""
    return field(default=default, metadata={"range": (low, high)})


def make_settings(settings_class: Any, overrides: dict[str, Any]) -> Any:
    known, hints = {item.name: item for item in fields(settings_class)}, get_type_hints(settings_class)
    checked = {}
    for name, value in overrides.items():
        one_of("setting", name, known)
        kinds = get_args(hints[name]) or (hints[name],)
        low, high = known[name].metadata.get("range", (-math.inf, math.inf))
        if value is None and NoneType in kinds:
            pass
        elif kinds[0] is int:
            value = whole_number(
                name, int(value) if isinstance(value, float) and value.is_integer() else value, low, high
            )
        elif kinds[0] is float:
            value = number(name, value, low, high)
        elif hints[name] in (bool, str) and not isinstance(value, hints[name]):
            raise DemoGridError(f"{name} must be {'true or false' if hints[name] is bool else 'text'}; got {value!r}")
        checked[name] = value
    return settings_class(**checked)


def merged(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A dotted name, such as policy_kwargs.net_arch, changes one setting inside a table."""
    found = dict(settings)
    for path, value in changes.items():
        name, dot, rest = path.partition(".")
        inner = found.get(name)
        if dot or (isinstance(value, dict) and name.endswith("_kwargs")):
            value = merged(inner if isinstance(inner, dict) else {}, {rest: value} if dot else value)
        found[name] = value
    return found
