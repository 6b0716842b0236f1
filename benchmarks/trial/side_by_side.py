"""Many envs of one problem behind one interface: the compiled batch for ours, and a loop for any other."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.benchmarks.trial.problem import Problem, Reset
from gym_demogrid.data.tape import episode_success
from gym_demogrid.data.trees import snapshot, stack
from gym_demogrid.env import GridEnv
from gym_demogrid.lanes import Lanes


class Finished(NamedTuple):
    """How an episode went. `success` and `stage` are NaN where the env does not say."""

    episode_return: float
    steps: int
    success: float
    stage: float

    @classmethod
    def of(cls, episode_return: float, steps: int, info: dict[str, Any], problem: Problem) -> "Finished":
        success = episode_success(info.get("is_success"), episode_return, problem.spec.reward_threshold)
        stage = info.get("stage") if problem.demo_count else None
        return cls(episode_return, steps, np.nan if success is None else success, np.nan if stage is None else stage)


class SideBySide:
    """After an episode ends, that env spends the next `step` on its reset."""

    checkpointed = ("native", "returns", "steps", "ended")

    def __init__(self, problem: Problem, count: int) -> None:
        self.problem, self.envs = problem, [problem.make_env()]
        self.native: Lanes | None = None
        if isinstance(self.envs[0].unwrapped, GridEnv):
            spec = problem.spec
            self.native = Lanes(spec.id, count, max_episode_steps=spec.max_episode_steps, **spec.kwargs)
        else:
            self.envs += [problem.make_env() for _ in range(count - 1)]
        self.returns, self.steps, self.ended = np.zeros(count), np.zeros(count, int), np.zeros(count, bool)
        self.infos: list[dict[str, Any]] = []

    def reset(self, resets: Sequence[Reset]) -> Any:
        self.returns[:], self.steps[:], self.ended[:] = 0, 0, False
        if self.native is not None:
            return self.native.reset_each([reset.seed for reset in resets], [reset.options for reset in resets])
        observations = [
            env.reset(seed=seed, options=options)[0] for env, (seed, options) in zip(self.envs, resets, strict=True)
        ]
        return stack(self.problem.source.observation_space, observations)

    def step(self, actions: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        if self.native is not None:
            self.native.step_or_restart(actions)
            observations, (rewards, terminated, truncated, _, _) = (self.native.observe(), self.native.outcome())
        else:
            seen, *columns, infos = zip(*map(self._step_one, self.envs, actions, self.ended), strict=True)
            observations, self.infos = stack(self.problem.source.observation_space, seen), list(infos)
            rewards, terminated, truncated = (
                np.array(c, kind) for c, kind in zip(columns, (float, bool, bool), strict=True)
            )
        self.returns = (self.returns + rewards) * ~self.ended
        self.steps = (self.steps + 1) * ~self.ended
        self.ended = terminated | truncated
        return observations, rewards, terminated, truncated

    @staticmethod
    def _step_one(env: Any, action: Any, ended: bool) -> tuple[Any, ...]:
        if ended:
            observation, info = env.reset()
            return snapshot(observation), 0.0, False, False, info
        observation, *rest = env.step(action)
        return snapshot(observation), *rest

    def finished(self, lane: int) -> Finished:
        if self.native is None:
            info = self.infos[lane]
        else:
            agent = self.native.batch.agents[lane]
            info = {"is_success": agent["success"], "stage": int(agent["stage"])}
        return Finished.of(float(self.returns[lane]), int(self.steps[lane]), info, self.problem)

    def close(self) -> None:
        for env in self.envs:
            env.close()
