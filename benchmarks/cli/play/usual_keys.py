"""The keys that an env has with no option: its own, those that we know for it, or else spare ones in order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from gym_demogrid.benchmarks.cli.play.controls import STAND_INS, Binding, Controls, bind, keys_in
from gym_demogrid.benchmarks.cli.play.known_keys import action_names, known_layout, own_keys
from gym_demogrid.benchmarks.cli.play.places import Places
from gym_demogrid.recipes.layers import Env

WAIT = "wait"
_SPARE_PAIRS = [("left", "right"), ("down", "up"), *zip("asjkfgzvneo", "dwlihtcbmry", strict=True)]
_MOST_KEYS_FOR_A_PLACE = 9


class _Units:
    """The env's own values as its wrappers take them: RescaleAction moves the bounds, and ClipAction drops them."""

    def __init__(self, env: Env, outer: Places) -> None:
        space = env.unwrapped.action_space
        alike = isinstance(space, Box) and space.shape == outer.space.shape and not outer.whole.any()
        inner = Places(space) if alike else outer
        self._inner, self._outer = inner, outer
        self._rescaled = inner.bounded and outer.bounded and inner.space != outer.space
        reach = outer if outer.bounded else inner
        self.low = np.where(np.isfinite(reach.low), reach.low, np.minimum(reach.high, 1) - 2)
        self.high = np.where(np.isfinite(reach.high), reach.high, np.maximum(reach.low, -1) + 2)

    def value(self, place: int, own: float) -> float:
        if not self._rescaled:
            return float(np.clip(own, self.low[place], self.high[place]))
        ends = [self._inner.low[place], self._inner.high[place]]
        return float(np.interp(own, ends, [self.low[place], self.high[place]]))

    def row(self, own: Any) -> np.ndarray:
        return np.array([self.value(place, value) for place, value in enumerate(np.ravel(own))])

    def neutral(self) -> np.ndarray:
        """0 where that is allowed, or else the first choice or the middle of the range."""
        has_zero = (self._inner.low <= 0) & (self._inner.high >= 0)
        otherwise = np.where(self._outer.whole, self.low, self.low / 2 + self.high / 2)
        return np.where(has_zero, self.row(np.zeros(len(self.low))), otherwise)


def _spare_keys(places: Places, units: _Units, rest: np.ndarray | None) -> list[Binding]:
    """A place with two values besides its rest gets a pair of keys, and the others what is left."""
    pairs, bindings, singles = list(_SPARE_PAIRS), [], []
    for place, (low, high) in enumerate(zip(units.low, units.high, strict=True)):
        few = places.whole[place] and (places.is_discrete or high - low <= _MOST_KEYS_FOR_A_PLACE)
        choices = np.arange(low, high + 1) if few else [low, high]
        settings = [{place: value} for value in choices if rest is None or value != rest[place]]
        if len(settings) == 2 and pairs:
            bindings += [Binding((key,), values) for key, values in zip(pairs.pop(0), settings, strict=True)]
        else:
            singles += settings
    keys = [key for pair in pairs for key in pair]
    keys.insert(min(4, len(singles) // 2 * 2), "space")  # Within a gamepad's reach, and between two pairs.
    return bindings + [Binding((key,), values) for key, values in zip(keys, singles, strict=False)]


def controls_for(env: Env, given: Mapping[str, Any], default_action: Any = None, real_time: bool = False) -> Controls:
    """The `given` keys, or else the usual ones. Digits always choose a Discrete action by its number."""
    places = Places(env.action_space)
    units, own, layout, names = _Units(env, places), own_keys(env), known_layout(env), action_names(env)

    if default_action is not None:
        idle = [] if default_action == WAIT else [places.row_of("--default-action", default_action)]
    elif () in own:
        idle = [places.row_of("the env's action for no key", own[()])]
    elif layout.idle:
        idle = [units.row(action) for action in layout.idle]
    elif places.is_discrete and (layout.keys or not real_time) and not own:
        idle = []  # A grid has no action that does nothing, so it waits.
    else:
        idle = [units.neutral()]
    rest = idle[0] if idle else units.neutral()

    usual = {(key,): action for key, action in layout.keys.items() if places.is_discrete} | own
    chosen = {keys_in(text): action for text, action in given.items()} or usual
    bindings = [bind(keys, action, places, rest) for keys, action in chosen.items() if keys]
    if not bindings and not places.is_discrete:
        bindings = [
            Binding(keys_in(text), {place: units.value(place, value) for place, value in values.items()}, label)
            for text, (label, values) in layout.keys.items()
        ]
    bindings = bindings or _spare_keys(places, units, rest if idle else None)
    if places.is_discrete:
        taken = {binding.keys for binding in bindings}
        digits = [digit for digit in range(10) if digit in places.space and (str(digit),) not in taken]
        bindings += [Binding((str(digit),), {0: digit}) for digit in digits]

    # Pong's "right" moves the paddle up.
    upright = {"up": "d", "down": "a"} if own and env.spec and env.spec.name.startswith("Pong") else {}
    fits = places.is_discrete and places.low[0] == 0 and len(names) > places.high[0]
    return Controls(places, bindings, rest, idle, STAND_INS | upright, names if fits else ())
