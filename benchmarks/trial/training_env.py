"""The env that an agent trains on. Every way of stepping it goes through the runner's meter."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.benchmarks.trial.allowance import Allowance
from gym_demogrid.benchmarks.trial.meter import Meter, Tally
from gym_demogrid.benchmarks.trial.progress_file import ProgressFile
from gym_demogrid.benchmarks.trial.tables import TableForm
from gym_demogrid.compat import HAS_NATIVE_VECTOR
from gym_demogrid.engine.simulator import LOG_LENGTH, Simulator
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.lanes import Lanes, Reset, Steps, make_lanes
from gym_demogrid.playing import Policy, Step, as_policy
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.offers import compiled_form
from gym_demogrid.recipes.recipe import Recipe
from gym_demogrid.recipes.scoring import Scorekeeper
from gym_demogrid.recipes.statistics import Statistics
from gym_demogrid.recipes.success import SuccessRule

MAX_LANES = 4096
TakeSeeds = Callable[[int], range]


class MeteredLanes:
    """Implements `TrainingLanes`."""

    checkpointed = ("lanes", "stepped")

    def __init__(self, lanes: Lanes, meter: Meter | Tally, take_seeds: TakeSeeds) -> None:
        self.lanes, self.meter, self.take_seeds = lanes, meter, take_seeds
        self.stepped = np.zeros_like(lanes.ended)  # In the present episode.

    @classmethod
    def remote(cls, recipe: Recipe, seeds: range) -> MeteredLanes:
        return cls(make_lanes(recipe.make, len(seeds), recipe.success), Tally(), lambda count: seeds)

    def reset(self) -> Any:
        self.meter.abandon(int(np.count_nonzero(self.stepped & ~self.lanes.ended)))
        self.stepped = np.zeros_like(self.stepped)
        return self.lanes.reset([Reset(seed) for seed in self.take_seeds(len(self.stepped))])

    def step(self, actions: Any) -> Steps:
        lanes, stepping = self.lanes, ~self.lanes.ended
        self.meter.allow(steps := int(np.count_nonzero(stepping)))
        result, self.stepped = lanes.step(actions), stepping
        self.meter.steps += steps
        if scores := [lanes.score(lane) for lane in lanes.ended.nonzero()[0].tolist()]:
            self.meter.log([score.episode_return for score in scores], [score.success for score in scores])
        return result

    def take_tally(self) -> Meter | Tally:
        tally, self.meter = self.meter, Tally()
        return tally


class MeteredEnv(Scorekeeper):
    """The runner owns the seeds and starts, so `reset` ignores the agent's."""

    def __init__(self, env: Env, rule: SuccessRule, meter: Meter, take_seeds: TakeSeeds) -> None:
        super().__init__(env, rule)
        self._meter, self._take_seeds, self._seeded, self._running = meter, take_seeds, False, False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if self._running and self._steps:
            self._meter.abandon(1)
        seed, self._seeded, self._running = None if self._seeded else self._take_seeds(1)[0], True, True
        return super().reset(seed=seed)

    def step(self, action: Any) -> Step:
        self._meter.allow()
        if not self._running:
            raise gym.error.ResetNeeded("no episode is running: call reset() before step()")
        _, _, terminated, truncated, _ = result = super().step(action)
        self._meter.steps += 1
        if terminated or truncated:
            score, self._running = self.score(), False
            self._meter.log([score.episode_return], [score.success])
        return result


class RunEnv(MeteredEnv):
    """Implements `TrainingEnv`."""

    checkpointed = ("_meter", "_allowance", "_next_seed", "_seeded", "_batch", "_statistics")

    def __init__(
        self,
        env: Env,
        recipe: Recipe,
        statistics: Statistics,
        meter: Meter,
        first_seed: int,
        validate: Callable[[], float],
        progress_file: Path | None,
        allowance: Allowance,
        make_teacher: Callable[[Env], Policy],
    ) -> None:
        super().__init__(statistics.attach(env), recipe.success, meter, self._next_seeds)
        self._recipe, self._statistics, self._next_seed, self.validate = recipe, statistics, first_seed, validate
        self._compiled = compiled_form(env) if recipe.success.function is None else None
        self._batch = self._compiled and self._compiled.batch
        self._progress_file = ProgressFile(progress_file) if progress_file else None
        self.is_compiled, self._make_teacher = self._compiled is not None, make_teacher
        self._allowance, self._opened = allowance, ExitStack()

    def _next_seeds(self, count: int) -> range:
        self._next_seed += count
        return range(self._next_seed - count, self._next_seed)

    def _make_env(self) -> Env:
        return self._statistics.attach(self._recipe.make())

    @property
    def progress(self) -> float:
        return min(self._meter.spent / self._meter.budget.amount, 1.0)

    def lanes(self, count: int) -> MeteredLanes:
        lanes = make_lanes(
            self._make_env, whole_number("the number of lanes", count, 1, MAX_LANES), self._recipe.success
        )
        self._opened.callback(lanes.close)
        return MeteredLanes(lanes, self._meter, self._next_seeds)

    def vector(self, count: int) -> Any:
        if self._compiled and HAS_NATIVE_VECTOR:
            from gym_demogrid.benchmarks.trial.metered_vector import MeteredVector

            return MeteredVector(self.lanes(count))

        def make() -> Env:
            return self._opened.enter_context(
                MeteredEnv(self._make_env(), self._recipe.success, self._meter, self._next_seeds)
            )

        return gym.vector.SyncVectorEnv([make] * whole_number("the number of envs", count, 1, MAX_LANES))

    def remote_lanes(self, count: int) -> Callable[[], MeteredLanes]:
        if self._statistics.running:
            raise DemoGridError("envs in other processes cannot share a wrapper's running statistics")
        statistics = {**self._recipe.statistics, **self._statistics.moments()}
        recipe = replace(self._recipe, statistics=statistics).without_names()
        return partial(MeteredLanes.remote, recipe, self._next_seeds(count))

    def charge(self, tally: Tally) -> None:
        self._meter.allow(tally.steps)
        self._meter.steps += tally.steps
        if tally.returns:
            self._meter.log(tally.returns, tally.successes)

    def checkpoint(self, *parts: Any, can_restart: bool = False) -> bool:
        file = self._progress_file
        if file is None or not (self.is_compiled or can_restart) or not file.due:
            return False
        lost_episodes = file.waiting_to_load and not self.is_compiled
        file.load_or_save([self, *parts])
        if lost_episodes:  # The old seed would play the first episodes again.
            self._seeded = self._running = False
        return lost_episodes

    def teacher(self) -> Policy:
        teacher = as_policy(self._make_teacher(self.env))

        def act(observation: Any) -> Any:
            self._meter.queries += 1
            return teacher.act(observation)

        def reset() -> None:
            teacher.will_play(self.env)
            teacher.reset()

        return teacher._replace(act=act, reset=reset)

    def simulate(self, loop: Callable[[Simulator], None]) -> bool:
        if (tables := TableForm.of(self.env, self._recipe.success)) is None:
            return False
        simulator, meter = tables.simulator(self._next_seeds(1)[0]), self._meter
        clock, in_steps = simulator.clock[0], meter.budget.unit == "steps"
        with meter.paused():
            loop(simulator)  # With its limits at 0 it takes no step, but it compiles, which is not training.
        while meter.spent < meter.budget.amount:
            meter.allow()
            left = meter.next_mark - meter.spent
            # Compiled code does not see Ctrl-C, so it runs for a fraction of a second at a time.
            clock["step_limit"] = min(left, 2**23) if in_steps else 2**23
            clock["log_limit"] = LOG_LENGTH if in_steps else min(left, LOG_LENGTH)
            clock["steps"] = clock["logged"] = 0
            loop(simulator)
            if not clock["steps"]:
                break
            log = simulator.log[: clock["logged"]]
            meter.steps += int(clock["steps"])
            meter.log(log["episode_return"], log["success"])
        return True

    def close(self) -> None:
        """An agent may close it when it has done. The runner closes the env that it gave."""
        self._opened.close()
