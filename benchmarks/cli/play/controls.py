"""From what is held to an action. A stick or the mouse is a key that can be pressed part of the way."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.benchmarks import notation
from gym_demogrid.benchmarks.cli.play.places import Places
from gym_demogrid.errors import DemoGridError, whole_number

Held = Mapping[str, float]  # How far each key is pressed, from 0 to 1, with the latest last.
FIRM = 0.5  # From here on a stick counts as a pressed key.
DIRECTIONS = ("left", "right", "up", "down")
_LETTERS = dict(zip(DIRECTIONS, "adws", strict=True))
DEFAULT_ACTION_KEY = "."
# What each key does where it has no action of its own.
STAND_INS = {
    **_LETTERS,
    **{f"{device}-{way}": way for device in ("stick", "pad", "mouse") for way in DIRECTIONS},
    **{f"stick2-{way}": letter for way, letter in _LETTERS.items()},
    **{"trigger-right": "up", "trigger-left": "down", "pad-a": "space", "right-click": "space"},
    **{"pad-x": DEFAULT_ACTION_KEY, "click": DEFAULT_ACTION_KEY},
}
DEVICE_KEYS = {*STAND_INS, "pad-b", "pad-y", "pad-back", "pad-start", "shoulder-left", "shoulder-right"}


class Binding(NamedTuple):
    """While all its keys are held, these places of the action have these values."""

    keys: tuple[str, ...]
    values: dict[int, float]
    label: str = ""


def keys_in(text: str) -> tuple[str, ...]:
    return tuple(re.split(r"(?<=.)\+(?=.)", text.lower()))


def bind(keys: tuple[str, ...], given: Any, places: Places, rest: np.ndarray) -> Binding:
    """To "PLACE:VALUE", or to a whole action. That sets only what differs from `rest`, so that keys combine."""
    name = f"the action for key {'+'.join(keys)}"
    if isinstance(given, str) and ":" in given:
        place, value = map(notation.value, map(str.strip, given.split(":", 1)))
        whole_number(f"the place for key {'+'.join(keys)}", place, 0, len(places) - 1)
        return Binding(keys, {place: places.checked(name, place, value)})
    row = places.row_of(name, given)
    return Binding(keys, {place: row[place] for place in np.flatnonzero(row != rest).tolist() or range(len(row))})


@dataclass
class Controls:
    places: Places
    bindings: list[Binding]
    rest: np.ndarray  # The value of each place that no key sets.
    idle: Sequence[np.ndarray]  # What is done while no key is held, in rotation. With none, the env waits.
    stand_ins: Mapping[str, str] = field(default_factory=lambda: STAND_INS)
    action_names: Sequence[str] = ()  # Of a Discrete space.

    def __post_init__(self) -> None:
        self.keys = {key for binding in self.bindings for key in binding.keys}
        self.combines = len(self.places) > 1 or any(len(binding.keys) > 1 for binding in self.bindings)

    def check_keys(self, known: Collection[str]) -> None:
        for key in sorted(self.keys):
            if len(key) != 1 and key not in known:
                raise DemoGridError(
                    f"there is no key called {key!r} here. Name a character, or a key such as left, space or enter"
                )

    def meant_by(self, key: str) -> str:
        while key not in self.keys and key in self.stand_ins:
            key = self.stand_ins[key]
        return key

    def means_default(self, key: str) -> bool:
        return self.meant_by(key) == DEFAULT_ACTION_KEY and DEFAULT_ACTION_KEY not in self.keys and bool(self.idle)

    def uses(self, key: str) -> bool:
        return self.meant_by(key) in self.keys or self.means_default(key)

    def _active(self, held: Held) -> list[tuple[Binding, float]]:
        """With the strength of each, and the latest last. A combination hides the keys that it is made of."""
        strengths: dict[str, float] = {}
        for key, strength in held.items():
            meant = self.meant_by(key)
            strengths[meant] = max(strength, strengths.pop(meant, 0))
        order, active = list(strengths), []
        for binding in self.bindings:
            strength = min(strengths.get(key, 0) for key in binding.keys)
            if len(binding.values) > 1 or self.places.whole[list(binding.values)].any():
                strength = float(strength >= FIRM)
            if strength:
                active.append((binding, strength))
        shown = [pair for pair in active if not any(set(pair[0].keys) < set(other.keys) for other, _ in active)]
        return sorted(shown, key=lambda pair: max(map(order.index, pair[0].keys)))

    def engaged(self, held: Held) -> bool:
        """Whether the person is asking for an action."""
        return bool(self._active(held)) or any(map(self.means_default, held))

    def action(self, held: Held, step: int = 0) -> Any:
        """None where the env waits for a key."""
        if not (active := self._active(held)):
            return self.places.action_of(self.idle[step % len(self.idle)]) if self.idle else None
        row = self.rest.copy()
        for binding, strength in active:
            for place, value in binding.values.items():
                row[place] = strength * value + (1 - strength) * self.rest[place]
        return self.places.action_of(np.clip(row, self.places.low, self.places.high))

    def _label(self, values: Mapping[int, float]) -> str:
        if not self.places.is_discrete:
            return " ".join(f"[{place}]={value:.3g}" for place, value in values.items())
        return self.action_names[int(values[0])] if self.action_names else f"{values[0]:g}"

    def legend(self) -> list[str]:
        """Each action's keys, with those that stand in for them on the keyboard."""
        by_label: dict[str, list[str]] = {}
        numbered = []
        for keys, values, label in self.bindings:
            if self.places.is_discrete and keys == (f"{values[0]:g}",):
                numbered.append(keys[0])
            else:
                arrows = [arrow for arrow in DIRECTIONS if (arrow,) != keys == (self.meant_by(arrow),)]
                by_label.setdefault(label or self._label(values), []).extend([*arrows, "+".join(keys)])
        entries = ["/".join(keys) + f": {label}" * (label not in keys) for label, keys in by_label.items()]
        if numbered:
            entries.append(f"{min(numbered)}-{max(numbered)}: by number")
        if unset := len(self.places) - len({place for binding in self.bindings for place in binding.values}):
            entries.append(f"(no key sets {unset} of the {len(self.places)} places)")
        return entries
