"""Recording on a vector env, in every autoreset mode."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import iterate

from gym_demogrid import compat
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.source import Source, short_name
from gym_demogrid.data.tape import Tape
from gym_demogrid.data.trees import snapshot
from gym_demogrid.files import FilePath
from gym_demogrid.recipes.layers import is_passive, name_of
from gym_demogrid.recipes.offers import grid_inside
from gym_demogrid.recipes.recipe import env_creator
from gym_demogrid.recipes.success import LAST_STEP_KEY, Referee, SuccessRule
from gym_demogrid.wrappers.recording import Recording

_ONLY_TOUCH_INFOS = ("RecordEpisodeStatisticsV0", "DictInfoToList", "DictInfoToListV0", "VectorListInfo")


def _lane_info(infos: Any, lane: int, keys: Iterable[str] | None) -> dict[str, Any]:
    """One env's share of a vector env's info: these keys, or all."""
    if isinstance(infos, list):  # From DictInfoToList.
        return {key: value for key, value in infos[lane].items() if keys is None or key in keys}
    found = {}
    for key in [key for key in infos if key[0] != "_"] if keys is None else keys:
        if key in infos and (f"_{key}" not in infos or infos[f"_{key}"][lane]):
            value = infos[key]
            nested = isinstance(value, dict)
            found[key] = _lane_info(value, lane, None) if nested else value[lane]
    return found


def _is_passive(name: str) -> bool:
    return is_passive(name) or short_name(name) in (*_ONLY_TOUCH_INFOS, RecordVectorDemonstrations.__name__)


def _describe(core: Any, has_subenvs: bool) -> tuple[Source, bool]:
    """The source of each env in it, and whether they are the engine's, which know the seed of every episode."""
    if isinstance(core, gym.vector.SyncVectorEnv):
        return Source.of(core.envs[0]), grid_inside(core.envs[0]) is not None
    spec = core.get_attr("spec")[0] if has_subenvs else core.spec
    creator = spec and env_creator(spec)
    ours = isinstance(creator, type) and "GridEnv" in (base.__name__ for base in creator.__mro__)
    single = None
    if ours:  # One env, made here, says how to describe them all.
        single = gym.make(spec.id, **spec.kwargs).unwrapped if has_subenvs else core.lanes.template
    return Source.of_spec(core.single_observation_space, core.single_action_space, spec, single), ours


class RecordVectorDemonstrations(compat.vector_wrapper_class()):  # type: ignore[misc]
    """What `RecordDemonstrations` returns for a vector env."""

    def __init__(
        self,
        env: Any,
        path: FilePath,
        info_keys: Iterable[str] = (),
        keep: Callable[[Episode], Any] | None = None,
        success: Any = None,
    ) -> None:
        *wrappers, core = compat.vector_layers(env)
        super().__init__(core if isinstance(env, gym.Wrapper) else env)  # Version 0.29 asks for a true vector env.
        self.env = env
        self._core, self._mode, rule = core, compat.autoreset_mode(env), SuccessRule.of(success)
        # Sync and Async envs hold real envs, whose specs and generators can be read.
        self._has_subenvs = isinstance(core, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv)
        source, self._ours = _describe(core, self._has_subenvs)
        outer = [[name, None] for name in map(name_of, reversed(wrappers)) if not _is_passive(name)]
        source = replace(
            source,
            observation_space=env.single_observation_space,
            action_space=env.single_action_space,
            wrappers=source.wrappers + outer,
            success=rule.text,
        )
        if isinstance(core, gym.vector.SyncVectorEnv) and not outer:
            referees = [Referee.of(single, rule) for single in core.envs]
        else:
            referees = [replace(source.referee(), rule=rule)] * env.num_envs
        tapes = [Tape(source, referee, info_keys) for referee in referees]
        self._recording = Recording(path, tapes, keep)
        self._info_keys = None if rule.function else (*tapes[0].info_keys, LAST_STEP_KEY, rule.key)

    def _origins(self, lanes: Iterable[int], before_reset: bool) -> dict[int, Any]:
        if self._ours or not self._has_subenvs:
            return dict.fromkeys(lanes)
        generators = self._core.get_attr("np_random") if before_reset else [None] * self.env.num_envs
        return {lane: self._recording.streams[lane].next_origin(generators[lane]) for lane in lanes}

    def _begin(self, origins: dict[int, Any], observations: list[Any], infos: Any, seeds: Any, options: Any) -> None:
        if self._ours:
            seeds = self._core.get_attr("episode_seed") if self._has_subenvs else self._core.episode_seeds.tolist()
        for lane, origin in origins.items():
            info = _lane_info(infos, lane, self._info_keys)
            self._recording.tapes[lane].begin(observations[lane], info, seeds and seeds[lane], options, origin)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        given = snapshot(options or {})
        lanes = np.flatnonzero(given.pop("reset_mask", np.ones(self.env.num_envs))).tolist()
        for lane in lanes:
            self._recording.finish(lane)
        origins = self._origins(lanes, before_reset=True)
        observations, infos = self.env.reset(seed=seed, options=options)
        seeds = range(int(seed), int(seed) + self.env.num_envs) if isinstance(seed, Integral) else seed
        each = list(iterate(self.env.observation_space, observations))
        self._begin(origins, each, infos, seeds if self._has_subenvs else None, given or None)
        self._recording.appender.write()
        return observations, infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        tapes = self._recording.tapes
        taken = list(iterate(self.env.action_space, snapshot(actions)))
        # In next-step mode, an env that has ended spends this call on its reset and ignores its action.
        waiting = [lane for lane, tape in enumerate(tapes) if not tape.rows]
        if waiting and self._mode != compat.NEXT_STEP:
            raise gym.error.ResetNeeded(f"the recorder has seen no start of env {waiting[0]}'s episode: reset it")
        origins = self._origins(waiting, before_reset=True) if waiting else {}
        observations, rewards, terminated, truncated, infos = result = self.env.step(actions)
        each = list(iterate(self.env.observation_space, observations))
        ended = np.flatnonzero(np.logical_or(terminated, truncated)).tolist()
        for lane, tape in enumerate(tapes):
            if self._mode == compat.SAME_STEP and (terminated[lane] or truncated[lane]):
                observation = _lane_info(infos, lane, [compat.FINAL_OBSERVATION])[compat.FINAL_OBSERVATION]
                info = _lane_info(infos, lane, ["final_info"]).get("final_info", {})
            else:
                observation, info = each[lane], _lane_info(infos, lane, self._info_keys)
            tape.add(taken[lane], observation, rewards[lane], terminated[lane], truncated[lane], info)
        for lane in ended:
            self._recording.finish(lane)
        if self._mode == compat.SAME_STEP:
            origins = self._origins(ended, before_reset=False)
        if origins:
            self._begin(origins, each, infos, None, None)
        self._recording.appender.write()
        return result

    def close(self, **kwargs: Any) -> None:
        try:
            self._recording.close()
        finally:
            self.env.close(**kwargs)
