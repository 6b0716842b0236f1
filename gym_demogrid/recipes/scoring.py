"""How an episode went, counted in one way wherever it is played."""

import math
from typing import Any, NamedTuple

from gym_demogrid.data.source import Source
from gym_demogrid.data.tape import Tape
from gym_demogrid.data.trees import snapshot
from gym_demogrid.playing import Step
from gym_demogrid.recipes.layers import Env, OutsideSpec
from gym_demogrid.recipes.offers import grid_inside
from gym_demogrid.recipes.success import LAST_STEP_KEY, Ending, Referee, SuccessRule


class Score(NamedTuple):
    """`success` and `stage` are NaN where the env does not say."""

    episode_return: float
    steps: int
    success: float
    stage: float
    cut: bool  # We stopped it before the env did.

    @classmethod
    def of(cls, ending: Ending, steps: int, success: bool | None, stage: int | None) -> Score:
        verdict, reached = (math.nan if value is None else value for value in (success, stage))
        return cls(ending.total_reward, steps, verdict, reached, cut=not (ending.terminated or ending.truncated))


class Scorekeeper(OutsideSpec):
    def __init__(self, env: Env, rule: SuccessRule) -> None:
        super().__init__(env)
        self._referee, self._key, self._has_stages = Referee.of(env, rule), rule.key, grid_inside(env) is not None
        self._tape = rule.function and Tape(Source(env.observation_space, env.action_space), self._referee)
        self._steps, self._total = 0, 0.0
        self._flagged: bool | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._steps, self._total, self._flagged = 0, 0.0, None
        observation, info = self.env.reset(seed=seed, options=options)
        if self._tape:
            self._tape.begin(observation, info, seed, options)
        return observation, info

    def step(self, action: Any) -> Step:
        taken = self._tape and snapshot(action)
        _, reward, _, _, info = self._last = step = self.env.step(action)
        self._steps += 1
        self._total += float(reward)
        if (flag := info.get(self._key)) is not None:
            self._flagged = self._flagged or bool(flag)
        if self._tape:
            self._tape.add(taken, *step)
        return step

    def score(self) -> Score:
        """Of the episode so far, which must have a step."""
        _, reward, terminated, truncated, info = self._last
        total = self._referee.counted(self._total)
        ending = Ending(terminated, truncated, float(reward), total, info.get(LAST_STEP_KEY), self._flagged)
        taped = self._tape.episode() if self._tape else None
        success = taped.success if taped else self._referee.judge(ending)
        return Score.of(ending, self._steps, success, info.get("stage") if self._has_stages else None)
