"""The running statistics of wrappers such as NormalizeObservation: shared among envs, frozen and saved."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gym_demogrid.recipes.layers import Env, layers

Moments = Mapping[str, Mapping[str, Any]]  # By place: a mean, a variance and a count.
_FIELDS = ("mean", "var", "count")


class _Frozen:
    """Stands in for a RunningMeanStd. It follows the original, and ignores what it is shown."""

    def __init__(self, original: Any) -> None:
        self.original = original

    mean = property(lambda self: self.original.mean)
    var = property(lambda self: self.original.var)
    count = property(lambda self: self.original.count)

    def update(self, values: Any) -> None:
        pass


def _found_in(env: Env) -> Iterator[tuple[str, Any, str]]:
    """The place, wrapper and attribute of each RunningMeanStd, of Gymnasium's or any library's."""
    seen: Counter[str] = Counter()
    for layer in reversed(layers(env)):
        for name, value in list(vars(layer).items()):
            if isinstance(value, _Frozen) or (type(value).__name__ == "RunningMeanStd" and "var" in vars(value)):
                seen[name] += 1
                yield f"{name}.{seen[name]}", layer, name


def _is_frozen(layer: Any, name: str) -> bool:
    return isinstance(vars(layer)[name], _Frozen) or not vars(layer).get("_update_running_mean", True)


def _moments(running: Any) -> dict[str, Any]:
    return {"mean": np.array(running.mean), "var": np.array(running.var), "count": float(running.count)}


def _set(running: Any, moments: Mapping[str, Any]) -> None:
    vars(running).update({field: copy.deepcopy(moments[field]) for field in _FIELDS})


def frozen_moments(env: Env) -> Moments:
    return {place: _moments(vars(layer)[name]) for place, layer, name in _found_in(env) if _is_frozen(layer, name)}


def running_layers(env: Env) -> list[Any]:
    return [layer for _, layer, name in _found_in(env) if not _is_frozen(layer, name)]


def freeze(env: Env, moments: Moments) -> Env:
    for place, layer, name in _found_in(env):
        if place in moments:
            running = vars(layer)[name]
            running = running.original if isinstance(running, _Frozen) else running
            _set(running, moments[place])
            setattr(layer, name, _Frozen(running))
    return env


class Statistics:
    """One set for all the envs of a run: those that train add to it, and those that evaluate only read it."""

    def __init__(self) -> None:
        self._shared: dict[str, Any] = {}
        self._held = False

    @property
    def running(self) -> bool:
        return bool(self._shared) and not self._held

    def attach(self, env: Env, frozen: bool = False) -> Env:
        for place, layer, name in _found_in(env):
            if not _is_frozen(layer, name):
                shared = self._shared.setdefault(place, vars(layer)[name])
                setattr(layer, name, _Frozen(shared) if frozen or self._held else shared)
        return env

    def hold(self, moments: Moments) -> None:
        """Fix them at these values, for the envs that read them and for all that are attached from now on."""
        self.load_state_dict(moments)
        self._held = True

    def moments(self) -> dict[str, dict[str, Any]]:
        return {place: _moments(running) for place, running in self._shared.items()}

    state_dict = moments

    def load_state_dict(self, moments: Moments) -> None:
        for place, running in self._shared.items():
            _set(running, {name: np.asarray(value)[()] for name, value in moments[place].items()})
