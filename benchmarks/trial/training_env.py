"""The env that an agent trains on. Every way of stepping it goes through the runner's meter."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.benchmarks.trial.meter import Meter, Tally
from gym_demogrid.benchmarks.trial.problem import Problem, Reset
from gym_demogrid.benchmarks.trial.progress_file import ProgressFile
from gym_demogrid.benchmarks.trial.side_by_side import Finished, SideBySide
from gym_demogrid.engine.simulator import LOG_LENGTH, Simulator
from gym_demogrid.env import GridEnv
from gym_demogrid.errors import whole_number
from gym_demogrid.worlds.table import TableEnv

MAX_LANES = 4096


class MeteredLanes:
    checkpointed = ("envs",)

    def __init__(self, envs: SideBySide, meter: Meter | Tally, take_seeds: Callable[[int], range]) -> None:
        self.envs, self.meter, self.take_seeds = envs, meter, take_seeds

    def reset(self) -> Any:
        return self.envs.reset([Reset(seed) for seed in self.take_seeds(len(self.envs.ended))])

    def step(self, actions: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        envs = self.envs
        stepping = len(envs.ended) - int(np.count_nonzero(envs.ended))
        self.meter.allow(stepping)
        result = envs.step(actions)
        self.meter.steps += stepping
        if finished := [envs.finished(lane) for lane in envs.ended.nonzero()[0].tolist()]:
            self.meter.log([episode.episode_return for episode in finished], [episode.success for episode in finished])
        return result


class TalliedLanes(MeteredLanes):
    """Implements `RemoteLanes`."""

    def __init__(self, problem: Problem, seeds: range) -> None:
        super().__init__(SideBySide(problem, len(seeds)), Tally(), lambda count: seeds)

    def take_tally(self) -> Meter | Tally:
        tally, self.meter = self.meter, Tally()
        return tally


class MeteredEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Implements `TrainingEnv`. The runner owns the seeds and starts, so `reset` ignores the agent's."""

    checkpointed = ("_meter", "_next_seed", "_seeded", "_batch")

    def __init__(
        self, problem: Problem, meter: Meter, seed: int, validate: Callable[[], float], progress_file: Path | None
    ) -> None:
        super().__init__(problem.make_env())
        # Only the engine's envs can be put back as they were, so a run on any other starts again.
        inner = self.env.unwrapped
        self._batch = inner.batch if isinstance(inner, GridEnv) else None
        self._progress_file = ProgressFile(progress_file) if progress_file and self._batch else None
        self._problem, self._meter, self._next_seed, self.validate = problem, meter, seed, validate
        self._seeded, self._return, self._steps = False, 0.0, 0
        self._opened: list[SideBySide] = []

    def _take_seeds(self, count: int) -> range:
        self._next_seed += count
        return range(self._next_seed - count, self._next_seed)

    @property
    def progress(self) -> float:
        return min(self._meter.spent / self._meter.budget.amount, 1.0)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        seed, self._seeded = None if self._seeded else self._take_seeds(1)[0], True
        self._return, self._steps = 0.0, 0
        return self.env.reset(seed=seed)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._meter.allow()
        _, reward, terminated, truncated, info = result = self.env.step(action)
        self._meter.steps += 1
        self._return, self._steps = self._return + float(reward), self._steps + 1
        if terminated or truncated:
            episode = Finished.of(self._return, self._steps, info, self._problem)
            self._meter.log([episode.episode_return], [episode.success])
        return result

    def lanes(self, count: int) -> MeteredLanes:
        self._opened.append(SideBySide(self._problem, whole_number("the number of lanes", count, 1, MAX_LANES)))
        return MeteredLanes(self._opened[-1], self._meter, self._take_seeds)

    def remote_lanes(self, count: int) -> Callable[[], TalliedLanes]:
        return partial(TalliedLanes, replace(self._problem, recorded=None), self._take_seeds(count))

    def charge(self, tally: Tally) -> None:
        self._meter.allow(tally.steps)
        self._meter.steps += tally.steps
        if tally.returns:
            self._meter.log(tally.returns, tally.successes)

    def checkpoint(self, *parts: Any) -> None:
        if self._progress_file is not None and self._progress_file.due:
            self._progress_file.load_or_save([self, *parts])

    def simulate(self, loop: Callable[[Simulator], None]) -> bool:
        env, meter = self.env, self._meter
        if not (isinstance(env, TableEnv) and env.obs_mode == "index"):
            return False
        simulator = Simulator.of(env.tables, env.world.rules, env.world.starts, self._take_seeds(1)[0])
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
        for envs in self._opened:
            envs.close()
        super().close()
