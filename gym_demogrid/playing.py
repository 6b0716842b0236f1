"""What a policy is, and the one loop that plays an episode with it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from gym_demogrid.data.trees import snapshot
from gym_demogrid.recipes.layers import Env

Step = tuple[Any, Any, bool, bool, dict[str, Any]]


class Policy(Protocol):
    def will_play(self, env: Env) -> None:
        """The env that it is about to play."""

    def reset(self) -> None:
        """An episode begins."""

    def act(self, observation: Any) -> Any: ...

    def took(self, action: Any) -> None:
        """What was done in place of its last action."""

    def rewarded(self, reward: float) -> None:
        """What the last action earned."""


class _Parts(NamedTuple):
    will_play: Callable[[Env], None]
    reset: Callable[[], None]
    act: Callable[[Any], Any]
    took: Callable[[Any], None]
    rewarded: Callable[[float], None]


def _ignore(*_: Any) -> None:
    pass


def as_policy(thing: Any) -> Any:
    """A `Policy` from a function of the observation, or from an object with any of a policy's methods."""
    return _Parts(*(getattr(thing, name, thing if name == "act" else _ignore) for name in _Parts._fields))


def play(env: Env, policy: Policy, observation: Any) -> Iterator[tuple[Any, Step]]:
    """From a reset's observation to the episode's end: a copy of each action, and what came of it."""
    policy.will_play(env)
    policy.reset()
    act, rewarded, ended = policy.act, policy.rewarded, False
    while not ended:
        action = act(observation)
        taken = action if type(action) is int else snapshot(action)
        observation, reward, terminated, truncated, _ = step = env.step(action)
        rewarded(reward)  # type: ignore[arg-type]
        ended = terminated or truncated
        yield taken, step
