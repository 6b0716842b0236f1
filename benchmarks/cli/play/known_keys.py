"""The keys that an env names for itself, and those that we know for well-known envs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gymnasium.spaces import Discrete

from gym_demogrid.recipes.layers import Env, class_names, layers


class Layout(NamedTuple):
    keys: Mapping[str, Any]  # A Discrete action, or a label and the values of some places of a Box.
    names: str = ""  # Of the Discrete actions.
    idle: Sequence[Any] = ()


def _pointing(eighths: int) -> tuple[str, dict[int, float]]:
    return "stick", {0: 1, 1: eighths * math.pi / 4}


_PUSHING = Layout({"left": 0, "down": 1, "right": 2}, "left,nothing,right", [1])
# By the class of the unwrapped env. The first that fits counts.
_DISCRETE = {
    "CartPoleEnv": Layout({"left": 0, "right": 1}, "left,right", [0, 1]),  # It has no action that does nothing.
    "MountainCarEnv": _PUSHING,
    "AcrobotEnv": _PUSHING,
    "LunarLander": Layout(
        {"down": 0, "left": 1, "up": 2, "right": 3}, "nothing,left engine,main engine,right engine", [0]
    ),
    "CarRacing": Layout({"left": 2, "right": 1, "up": 3, "down": 4}, "nothing,right,left,gas,brake", [0]),
    "FrozenLakeEnv": Layout({"left": 0, "down": 1, "right": 2, "up": 3}, "left,down,right,up"),
    "CliffWalkingEnv": Layout({"up": 0, "right": 1, "down": 2, "left": 3}, "up,right,down,left"),
    "TaxiEnv": Layout({"down": 0, "up": 1, "right": 2, "left": 3, "p": 4, "d": 5}, "down,up,right,left,pick up,drop"),
    "BlackjackEnv": Layout({"s": 0, "h": 1}, "stick,hit"),
    "MiniGridEnv": Layout(
        {"left": 0, "right": 1, "up": 2, "p": 3, "d": 4, "space": 5}, "left,right,forward,pick up,drop,toggle,done"
    ),
    "DeepSeaEnv": Layout({"left": 0, "right": 1}),
    "GridEnv": Layout(
        {"up": 0, "w": 0, "down": 1, "s": 1, "left": 2, "a": 2, "right": 3, "d": 3, "space": 4, "e": 4},
        "up,down,left,right,interact",
    ),
}
_CONTINUOUS = {
    "LunarLander": Layout(
        {"up": ("main engine", {0: 1}), "left": ("left engine", {1: -1}), "right": ("right engine", {1: 1})},
        idle=[[-1, 0]],  # The main engine lights just above 0, which a clone of 0 would cross at random.
    ),
    "CarRacing": Layout(
        {
            "left": ("left", {0: -1}),
            "right": ("right", {0: 1}),
            "up": ("gas", {1: 1}),
            "down": ("brake", {2: 0.8}),  # At 1 the wheels lock.
        }
    ),
    "AtariEnv": Layout(
        {
            **{keys: _pointing(at) for at, keys in enumerate(["right", "right+up", "up", "left+up", "left"])},
            **{keys: _pointing(-at) for at, keys in enumerate(["right+down", "down", "left+down"], 1)},
            "space": ("fire", {2: 1}),
        }
    ),
}
_KEY_CODES = {
    **{8: "backspace", 9: "tab", 13: "enter", 27: "escape", 32: "space"},
    **dict(enumerate(("up", "down", "right", "left"), 273)),  # SDL 1's, which MountainCar still gives.
    **dict(enumerate(("right", "left", "down", "up"), 2**30 + 79)),
    **dict(enumerate(("left ctrl", "left shift", "left alt"), 2**30 + 224)),
    **dict(enumerate(("right ctrl", "right shift", "right alt"), 2**30 + 228)),
}


def _key_names(keys: Any) -> tuple[str, ...]:
    """As `gymnasium.utils.play` reads them: a code, a text of characters, or a tuple of either."""
    listed = [keys] if isinstance(keys, int) else keys
    codes = [ord(key) if isinstance(key, str) and len(key) == 1 else key for key in listed if key is not None]
    return tuple(_KEY_CODES.get(c) or (chr(c) if isinstance(c, int) and c < 2**16 else str(c)).lower() for c in codes)


def _ask(env: Env, method: str) -> Any:
    """What the outermost layer with this method says, unless a wrapper has changed the actions since."""
    for layer in [*reversed(layers(env)), env.unwrapped]:
        if hasattr(type(layer), method) and layer.action_space == env.action_space:
            try:
                return getattr(layer, method)()
            except AttributeError, NotImplementedError:  # As Atari does with continuous actions.
                return None
    return None


def own_keys(env: Env) -> dict[tuple[str, ...], Any]:
    return {_key_names(keys): action for keys, action in (_ask(env, "get_keys_to_action") or {}).items()}


def known_layout(env: Env) -> Layout:
    """In the units of the unwrapped env."""
    outer, inner = env.action_space, env.unwrapped.action_space
    if type(outer) is not type(inner) or outer.shape != inner.shape:
        return Layout({})
    known = _DISCRETE if isinstance(outer, Discrete) else _CONTINUOUS
    layout = next((layout for name, layout in known.items() if name in class_names(env)), Layout({}))
    if not isinstance(outer, Discrete):
        return layout
    fitting = {key: action for key, action in layout.keys.items() if action in outer}
    # A wrapper that drops some actions may number the others anew.
    return layout._replace(keys=fitting) if outer == inner else Layout(fitting)


def action_names(env: Env) -> list[str]:
    """Of Discrete actions from 0 on, where they are known."""
    names = _ask(env, "get_action_meanings") or filter(None, known_layout(env).names.split(","))
    return [str(name).lower() for name in names]
