"""What an env may offer beyond Gymnasium's interface, and when that can be believed."""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from gym_demogrid.recipes.layers import CHECKS, Env, altering_layers, class_names, layers, name_of

if TYPE_CHECKING:
    from gym_demogrid.env import GridEnv

_DYNAMICS = ("reset", "step", "current_observation", "_show", "_advance")


@runtime_checkable
class HasSymmetries(Protocol):
    def symmetries(self) -> Any: ...


class CellLayout(NamedTuple):
    """A vector that starts with `count` cells of `channels` numbers each."""

    count: int  # type: ignore[assignment]
    channels: int


@runtime_checkable
class HasOptimum(Protocol):
    max_steps: int

    def optimal_return(self, start: Any = None) -> float: ...


@runtime_checkable
class HasExactValues(Protocol):
    """What a bandit learner's estimates should approach."""

    action_names: tuple[str, ...]

    def exact_values(self, name: str) -> np.ndarray: ...


def _stands_by(inner: Any, promise: str) -> bool:
    """Whether nothing has changed the dynamics since the class that makes this promise."""
    if not {"reset", "step"}.isdisjoint(vars(inner)):
        return False
    for base in type(inner).__mro__:
        if promise in vars(base):
            return True
        if not set(_DYNAMICS).isdisjoint(vars(base)):
            return False
    return False


def offered[Offer](env: Env, offer: type[Offer]) -> Offer | None:
    """The unwrapped env, if it makes this offer and no wrapper or subclass can have made it untrue."""
    inner = env.unwrapped
    methods = [name for name, value in vars(offer).items() if callable(value) and not name.startswith("_")]
    holds = not altering_layers(env) and all(_stands_by(inner, name) for name in methods)
    return inner if holds and isinstance(inner, offer) else None


def symmetries_of(env: Env) -> Any:
    inner = offered(env, HasSymmetries)  # type: ignore[type-abstract]
    return inner and inner.symmetries()


def cell_layout_of(env: Env) -> CellLayout | None:
    """It says nothing of meaning, so it holds under any wrapper that keeps the space."""
    grid = grid_inside(env)
    return grid.observer.cell_layout if grid and env.observation_space == grid.observer.space else None


def grid_inside(env: Env) -> GridEnv | None:
    """The engine's env at the bottom, whatever is wrapped around it."""
    inner: Any = env.unwrapped
    if "GridEnv" not in class_names(env):  # Importing the engine would load Numba for every env.
        return None
    from gym_demogrid.env import GridEnv

    return inner if isinstance(inner, GridEnv) else None


def compiled_form(env: Env) -> GridEnv | None:
    """That env, only if the engine alone gives just what `env` gives, its time limit aside."""
    inner = grid_inside(env)
    if inner is None or any(name_of(layer) not in (*CHECKS, "TimeLimit") for layer in layers(env)):
        return None
    own_parts = inner.batch.world is inner.world and env.observation_space is inner.observer.space
    whole = inner.action_space == type(inner.action_space)(inner.world.action_count)  # type: ignore[arg-type]
    return inner if own_parts and whole and _stands_by(inner, "_runs_on_the_engine") else None
