"""Recording on a vector env, in every autoreset mode."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import iterate

from gym_demogrid import compat
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.replaying import reports_seed
from gym_demogrid.data.source import Source, alters_data, env_creator
from gym_demogrid.data.tape import Tape
from gym_demogrid.data.trees import snapshot
from gym_demogrid.files import FilePath
from gym_demogrid.wrappers.recording import Recording


def _lane_info(infos: dict[str, Any], lane: int, keys: Iterable[str]) -> dict[str, Any]:
    """One env's share of a vector env's info."""
    found = {}
    for key in keys:
        if key in infos and (f"_{key}" not in infos or infos[f"_{key}"][lane]):
            value = infos[key]
            nested = isinstance(value, dict)
            found[key] = _lane_info(value, lane, [k for k in value if k[0] != "_"]) if nested else value[lane]
    return found


class RecordVectorDemonstrations(compat.vector_wrapper_class()):  # type: ignore[misc]
    """What `RecordDemonstrations` returns for a vector env."""

    def __init__(
        self, env: Any, path: FilePath, info_keys: Iterable[str] = (), keep: Callable[[Episode], Any] | None = None
    ) -> None:
        super().__init__(env)
        *wrappers, core = compat.vector_layers(env)
        self._core = core
        self._mode = compat.autoreset_mode(env)
        # Sync and Async envs hold real envs, whose specs and generators can be read.
        self._has_subenvs = isinstance(core, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv)
        spec = core.get_attr("spec")[0] if self._has_subenvs else core.spec
        single = core.envs[0].unwrapped if hasattr(core, "envs") else None
        self._ours = spec is not None and reports_seed(env_creator(spec))
        if self._ours and single is None:  # One env, made here, says how to describe them all.
            single = core.lanes.template if hasattr(core, "lanes") else gym.make(spec.id, **spec.kwargs).unwrapped
        source = Source.of_spec(env.single_observation_space, env.single_action_space, spec, single)
        source.wrappers += [[name, None] for w in reversed(wrappers) if alters_data(name := type(w).__name__)]
        tapes = [Tape(source, spec and spec.reward_threshold, info_keys) for _ in range(env.num_envs)]
        self._recording = Recording(path, tapes, keep)
        self._info_keys = (*tapes[0].info_keys, "is_success")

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
                observation = infos[compat.FINAL_OBSERVATION][lane]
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
