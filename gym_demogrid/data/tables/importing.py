"""From blocks to checked episodes of an env, with an account of how they were read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from gym_demogrid.data.dynamics import Dynamics, shift_message
from gym_demogrid.data.endings import Endings, Said
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.reader import spilled
from gym_demogrid.data.source import Source
from gym_demogrid.data.tables.blocks import Block
from gym_demogrid.data.tables.drafts import Draft, Drafter
from gym_demogrid.data.tables.files import blamed_on, blocks_in
from gym_demogrid.data.tables.nests import Nests, columns_of
from gym_demogrid.data.tables.roles import checked_choices
from gym_demogrid.data.trees import join, leaves, map_space, pick
from gym_demogrid.data.values import checked
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.files import FilePath
from gym_demogrid.recipes.layers import Env, time_limit
from gym_demogrid.recipes.recipe import EnvName, Recipe
from gym_demogrid.recipes.success import SuccessRule

MOST_CHOICES = 1000  # Whole numbers over a wider range are measurements.


@dataclass(frozen=True)
class Reading:
    """The user's word on what a file leaves open."""

    columns: Mapping[str, Any] = field(default_factory=dict)
    ends: str | None = None
    shift_actions: int | None = None
    episode_axis: int | None = None
    from_env: bool = False
    success: Any = None


class Imported(NamedTuple):
    episodes: list[Episode]
    source: Source
    notes: list[str]


def _space_of(values: Any, is_action: bool) -> spaces.Space[Any]:
    if isinstance(values, dict):
        return spaces.Dict({key: _space_of(part, is_action) for key, part in values.items()})
    shape, finite = values.shape[1:], np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    if not is_action:
        is_image = values.dtype == np.uint8 and len(shape) > 1
        return spaces.Box(0, 255, shape, np.uint8) if is_image else spaces.Box(-np.inf, np.inf, shape or (1,))
    low, high = np.minimum(finite.min(axis=0), 0), finite.max(axis=0)
    are_choices = (finite % 1 == 0).all() and (high - low).max() < MOST_CHOICES
    if are_choices and values[0].size == 1:
        return spaces.Discrete(int((high - low).item()) + 1, start=int(low.item()))
    if are_choices and values.dtype.kind != "f":
        return spaces.MultiDiscrete((high - low + 1).astype(np.int64), start=low.astype(np.int64))
    return spaces.Box(np.atleast_1d(finite.min(axis=0)), np.atleast_1d(high))


def _shifted(draft: Draft, shift: int) -> Draft:
    """Each observation is paired with the action, and its reward, of the next row or the last."""
    episode, said = draft
    if len(episode) < 2:
        raise DemoGridError("an episode of one step cannot be shifted")
    steps = slice(1, None) if shift > 0 else slice(-1)
    seen = pick(episode.observations, slice(len(episode)) if shift > 0 else slice(1, None))
    rewards = None if episode.rewards is None else episode.rewards[steps]
    return episode.changed(observations=seen, actions=pick(episode.actions, steps), rewards=rewards, seed=None), said


def _from_env(episode: Episode, said: Said, dynamics: Dynamics) -> Draft:
    """With the env's rewards, up to where the env terminates."""
    rewards = []
    for at in range(len(episode)):
        _, reward, terminated = dynamics.step(episode.observations[at], episode.actions[at])
        rewards.append(reward)
        if terminated:
            said = Said(True, False)
            break
    kept = {"observations": episode.observations[: len(rewards) + 1], "actions": episode.actions[: len(rewards)]}
    return episode.changed(**kept, rewards=np.array(rewards)), said


class _Import:
    def __init__(self, env: Env | None, reading: Reading) -> None:
        self._env, self._reading, self._dynamics = env, reading, Dynamics.of(env)
        self._limit = None if env is None else time_limit(env)
        for name in ("shift_actions", "episode_axis"):
            if vars(reading)[name] is not None:
                whole_number(name, vars(reading)[name], -(name == "shift_actions"), 1)
        if reading.from_env and self._dynamics is None:
            raise DemoGridError("--from-env needs a bare env of Gymnasium's classic control, whose state can be set")
        both = (None, None) if env is None else (env.observation_space, env.action_space)
        ranks = [1] if env is None else leaves(map_space(lambda leaf: len(leaf.shape or ()), env.observation_space))
        chosen = checked_choices(reading.columns)
        self.nests, self.drafter = Nests(chosen, min(ranks)), Drafter(chosen, both, self._limit, reading.episode_axis)

    def finish(self, drafts: Iterable[Draft]) -> Imported:
        reading, said = self._reading, list[Said]()

        def episodes_of() -> Iterator[Episode]:
            for draft in drafts:
                episode, word = _shifted(draft, reading.shift_actions) if reading.shift_actions else draft
                said.append(word)
                yield episode

        if not (episodes := list(spilled(episodes_of()))):
            raise DemoGridError("there are no steps in it")
        if len(episodes) > 1 and len({episode.seed for episode in episodes}) == 1:  # A run's seed, and no reset's.
            episodes = [episode.changed(seed=None) for episode in episodes]
        rule = SuccessRule.of(reading.success)
        source = replace(Source.of(self._env) if self._env else _source_of(episodes), success=rule.text)
        in_memory = (episode.changed(observations=episode.observations) for episode in episodes)
        episodes = list(spilled(checked(in_memory, source, narrow=True)))
        if self._dynamics:
            episodes, said = self._held_to(self._dynamics, episodes, said)
        endings = Endings(self._env is not None, self._limit, self._dynamics, reading.ends)
        episodes, referee = endings.settled(episodes, said), replace(source.referee(), rule=rule)
        for episode in episodes:
            told = episode.success is not None and rule.text is None
            episode.success = episode.success and not episode.cut if told else referee.judge_stored(episode)
        return Imported(episodes, source, [*self.drafter.notes, f"Endings: {endings}", *self._lacks(episodes, source)])

    def _held_to(
        self, dynamics: Dynamics, episodes: list[Episode], said: list[Said]
    ) -> tuple[list[Episode], list[Said]]:
        if self._reading.shift_actions is None and (shift := dynamics.shift_of(episodes)):
            raise DemoGridError(f"{shift_message(shift)}. Give --shift-actions {shift}, or 0 to take them as they are")
        if not dynamics.explains(episodes):
            if self._reading.from_env:
                raise DemoGridError("--from-env cannot be used: the steps do not follow this env's dynamics")
            self.drafter.note("The steps do not follow this env's dynamics")
            self._dynamics = None
            return episodes, said
        if self._reading.from_env:
            self.drafter.note("The rewards and terminations are the env's")
            drafts = [_from_env(*draft, dynamics) for draft in zip(episodes, said, strict=True)]
            return [episode for episode, _ in drafts], [word for _, word in drafts]
        for number, episode in enumerate(episodes[:3]):
            if (steps := len(_from_env(episode, Said(), dynamics)[0])) < len(episode) - 1:
                raise DemoGridError(
                    f"episode {number} has {len(episode):,} steps, and the env terminates after {steps:,}. To cut each "
                    "there, give --from-env; if it is several episodes, give --column episode=NAME"
                )
        return episodes, said

    def _lacks(self, episodes: list[Episode], source: Source) -> Iterator[str]:
        if self._env is None:
            yield f"With no env, the spaces are the arrays': {source.observation_space} and {source.action_space}"
        if any(episode.rewards is None for episode in episodes):
            yield "There are no rewards, so these can be cloned and not replayed"
        if short := sum(episode.observation_count == len(episode) for episode in episodes):
            yield f"{short:,} episodes have no last observation"


def _source_of(episodes: list[Episode]) -> Source:
    try:
        actions = join([episode.actions for episode in episodes])
    except ValueError, KeyError:
        raise DemoGridError("the actions of its episodes have different shapes") from None
    return Source(_space_of(pick(episodes[0].observations, slice(1)), False), _space_of(actions, True))


def _made(env: EnvName | Env | None, cleanup: ExitStack) -> Env | None:
    return env if env is None or isinstance(env, gym.Env) else cleanup.enter_context(Recipe.of(env).make())


def import_files(paths: Sequence[FilePath], env: EnvName | Env | None, reading: Reading) -> Imported:
    with ExitStack() as cleanup, np.errstate(all="ignore"):
        job = _Import(_made(env, cleanup), reading)

        def drafts() -> Iterator[Draft]:
            for path in paths:
                for file, blocks in blocks_in(Path(path).expanduser(), job.nests):
                    with blamed_on(file):
                        for block in _batches_joined(blocks, job.drafter):
                            yield from job.drafter.drafts(block)

        return job.finish(drafts())


def _batches_joined(blocks: Iterator[Block], drafter: Drafter) -> Iterator[Block]:
    """Blocks with an episode number on each row, as RLlib's, are batches: an episode may run on into the next."""
    batches: list[Block] = []
    for block in blocks:
        ids = drafter.roles_of(block).names.get("episode")
        if ids and block.is_episode and block.columns[ids[0]].shape and not block.is_group:
            batches.append(block)
        else:
            yield block
    if len(batches) > 1:
        used = drafter.roles_of(batches[0]).used()
        for name in used:
            if len({batch.columns[name].shape[1:] if name in batch.columns else None for batch in batches}) > 1:
                raise DemoGridError(f"its batches do not all have {name}, in one shape")
        yield Block({name: np.concatenate([np.atleast_1d(batch.columns[name]) for batch in batches]) for name in used})
    else:
        yield from batches


def import_arrays(env: EnvName | Env | None, given: dict[str, Any]) -> Imported:
    options = {
        item.name: given.pop(item.name) for item in fields(Reading) if item.name in given and item.name != "success"
    }
    if isinstance(given.get("success"), str) or callable(given.get("success")):
        options["success"] = given.pop("success")
    arrays = {name: _as_nest(value) for name, value in given.items() if value is not None}
    checked_choices(dict.fromkeys(arrays, ""))
    with ExitStack() as cleanup, np.errstate(all="ignore"):
        job = _Import(_made(env, cleanup), Reading(**options))
        return job.finish(job.drafter.drafts(Block(columns_of(arrays))))


def _as_nest(value: Any) -> Any:
    """With the parts of a tuple numbered, and anything like an array, such as a tensor, made one."""
    if isinstance(value, Mapping | tuple) and not (isinstance(value, tuple) and np.isscalar(value[0])):
        return {
            key: _as_nest(part) for key, part in (value.items() if isinstance(value, Mapping) else enumerate(value))
        }
    return value if isinstance(value, list) else np.asarray(value)
