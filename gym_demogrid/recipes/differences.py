"""How the env that demonstrations are from differs from another: by its description, and by playing them on it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.data.codec import storable
from gym_demogrid.data.dynamics import Dynamics, shift_message
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.replaying import stands_alone, start
from gym_demogrid.data.source import Source, brief, default_kwargs, same_wrappers, short_name
from gym_demogrid.data.trees import leaves, map_leaves, pick, same, snapshot
from gym_demogrid.playing import Step
from gym_demogrid.recipes.layers import Env, class_names
from gym_demogrid.recipes.naming import named, wrapper_text
from gym_demogrid.recipes.recipe import LIMIT

REPLAYED_EPISODES, REPLAYED_STEPS = 5, 2000
CHAOS_STEPS = 20  # After this many, a simulator's rounding on another machine may have grown past any tolerance.


def described_differences(recorded: Source, env: Env) -> list[str]:
    """All but the time limit, and wrappers around those of the recording."""
    here = Source.of(env)
    if not (recorded.is_known and here.is_known):
        return []
    if recorded.env_id and here.env_id:
        if recorded.env_id != here.env_id:
            return [f"they are from {recorded.env_id}, not {here.env_id}"]
        changed = _changed_kwargs(recorded, here, env)
        found = [_changed(name, *values) for name, values in changed.items() if not _is_limit(name, env)]
    else:
        found = [] if _same_class(recorded, env) else [f"they are from {recorded}, not {here}"]
    if not wraps(here, recorded):
        found.append(f"they were recorded through {_listed(recorded)}, and the env has {_listed(here)}")
    elif not same(recorded.statistics, {place: here.statistics.get(place) for place in recorded.statistics}):
        found.append("their wrappers had other statistics")
    return found


def limit_differences(recorded: Source, env: Env) -> list[str]:
    here = Source.of(env)
    changed = _changed_kwargs(recorded, here, env) if recorded.env_id and recorded.env_id == here.env_id else {}
    return [_changed(name, *values) for name, values in changed.items() if _is_limit(name, env)]


def wraps(outer: Source, inner: Source) -> bool:
    """Whether `outer` has the wrappers of `inner`, and perhaps more around them."""
    return same_wrappers(outer.wrappers[: len(inner.wrappers)], inner.wrappers)


def _is_limit(name: str, env: Env) -> bool:
    return name == LIMIT or (name == "max_steps" and not class_names(env).isdisjoint(("GridEnv", "MiniGridEnv")))


def _changed(name: str, theirs: Any, ours: Any) -> str:
    if name == "map":
        return "they are from another map"
    return f"they have {name}={brief(theirs)}, and the env {name}={brief(ours)}"


def _changed_kwargs(recorded: Source, here: Source, env: Env) -> dict[str, tuple[Any, Any]]:
    inner = env.unwrapped
    assert inner.spec is not None
    defaults, as_given = storable(default_kwargs(inner.spec.id, inner)), storable(inner.spec.kwargs)
    changed = {}
    for name in {**recorded.env_kwargs, **here.env_kwargs}:
        theirs, ours = (source.env_kwargs.get(name, defaults.get(name)) for source in (recorded, here))
        # Another library stores arguments as they were given, where ours have one spelling.
        if not (
            same(theirs, ours) or (name in recorded.env_kwargs and name in as_given and same(theirs, as_given[name]))
        ):
            changed[name] = theirs, ours
    return changed


def _same_class(recorded: Source, env: Env) -> bool:
    """For when one of the two has no id."""
    if recorded.env_id is None:
        return recorded.env_class == type(env.unwrapped).__name__
    entry = gym.registry[recorded.env_id].entry_point if recorded.env_id in gym.registry else None
    name = entry.rpartition(":")[2] if isinstance(entry, str) else entry and named(entry).__name__
    # Behind a factory, or an id that is not registered, the class is not known.
    return not (name and name[0].isupper()) or name == type(env.unwrapped).__name__


def _listed(source: Source) -> str:
    names = (wrapper_text(short_name(name), kwargs or {}) for name, kwargs in source.wrappers)
    return " and ".join(names) or "no wrapper"


def close(recorded: Any, replayed: Any) -> bool:
    """Equal, but for rounding."""

    def close_leaves(first: Any, second: Any) -> bool:
        if np.asarray(first).dtype.kind != "f" or np.shape(first) != np.shape(second):
            return same(first, second)
        return bool(np.allclose(first, second, rtol=1e-3, atol=1e-5, equal_nan=True))

    return all(leaves(map_leaves(close_leaves, recorded, replayed)))


def _replay(env: Env, episode: Episode) -> Iterator[Step]:
    """The reset counts as a step."""
    yield snapshot(start(env, episode)[0]), 0.0, False, False, {}
    for at in range(min(len(episode), REPLAYED_STEPS)):
        observation, reward, terminated, truncated, _ = env.step(snapshot(pick(episode.actions, at)))
        yield snapshot(observation), float(reward), bool(terminated), bool(truncated), {}
        if terminated or truncated:
            return


def _first_difference(env: Env, episode: Episode, trusts_seed: bool) -> tuple[int, str] | None:
    for at, (observation, reward, terminated, _, _) in enumerate(_replay(env, episode)):
        recorded = pick(episode.observations, at) if at < episode.observation_count else observation
        if not close(recorded, observation):
            has_floats = any(np.asarray(leaf).dtype.kind == "f" for leaf in leaves(recorded))
            excused = (at == 0 and not trusts_seed) or (at > CHAOS_STEPS and has_floats)
            return None if excused else (at, "another observation")
        if at and episode.rewards is not None and not close(float(episode.rewards[at - 1]), reward):
            return at, f"a reward of {reward:g}, not {episode.rewards[at - 1]:g}"
        if at and terminated != (episode.terminated and at == len(episode)):
            return at, "an end, where they go on" if terminated else "no end, where they end"
    return None


def _repeats(env: Env, episode: Episode, steps: int) -> bool:
    first, *others = (list(islice(_replay(env, episode), steps + 1)) for _ in range(3))
    return all(same(first, other) for other in others)


def replayed_differences(recorded: Source, episodes: Sequence[Episode], env: Env) -> list[str]:
    """What no description shows: a changed function, attribute or default. It needs an env that repeats itself."""
    if recorded.lossy:
        return []
    seedless = [episode for episode in episodes if episode.seed is None and not episode.origin]
    if seedless and (dynamics := Dynamics.of(env)):
        if shift := dynamics.shift_of(seedless):
            return [shift_message(shift)]
        if not dynamics.explains(seedless):
            return ["their steps do not follow the env's dynamics"]
    # Where all is described, another first observation only means that the seed is not the episode's own.
    described = recorded.env_id and all(":" not in name and "Transform" not in name for name, _ in recorded.wrappers)
    usable = ((number, episode) for number, episode in enumerate(episodes) if stands_alone(episode))
    for number, episode in islice(usable, REPLAYED_EPISODES):
        try:
            found = _first_difference(env, episode, trusts_seed=not described)
        except Exception:  # The env is the user's, and may refuse an action or an option. That proves nothing.
            continue
        if found:
            repeats = _repeats(env, episode, found[0])
            return [f"at step {found[0]} of episode {number}, the env gives {found[1]}"] if repeats else []
    return []
