"""An env, with everything about it that is the same for every agent."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from gym_demogrid.benchmarks.planning.notation import describe, qualified
from gym_demogrid.benchmarks.trial.traces import plotted_axes
from gym_demogrid.data.collect import collect_demos
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.source import Source, make_env, time_limit
from gym_demogrid.demonstrators import has_demonstrator
from gym_demogrid.errors import DemoGridError, probability, whole_number

DEMOS, TRAINING, VALIDATION, EVALUATION = range(4)
MAX_EPISODES = 2**20  # Of demonstrations, or of evaluation.
UNLIMITED_EPISODE_STEPS = 1000  # Where evaluation stops in an env that has no time limit.
VALIDATION_EPISODES = 20
TASK_VALIDATION_EPISODES = 100


def first_seed(run_seed: int, purpose: int) -> int:
    """Each purpose has its own quarter of the 31-bit seeds, and each run seed its own stretch of that."""
    offset = int(np.random.SeedSequence(run_seed).generate_state(1)[0]) % (2**29 - 4 * MAX_EPISODES)
    return purpose * 2**29 + offset


class Reset(NamedTuple):
    seed: int
    options: dict[str, Any] | None = None


@dataclass(frozen=True)
class Budget:
    amount: int
    unit: str  # "steps" or "episodes"

    def __str__(self) -> str:
        return f"{self.amount:,} {self.unit}"


@dataclass(eq=False)
class Problem:
    spec: EnvSpec
    source: Source
    budget: Budget
    episode_limit: int
    recorded: Demos | None  # The user's demonstrations.
    demo_count: int  # How many the demonstrator records for each seed, where there are none of the user's.
    error_rate: float
    starts: tuple[tuple[int, int], ...]  # Where evaluation begins, if not at the env's own starts.
    evaluation_episodes: int
    validation_episodes: int
    axes: dict[str, int]  # The numbers of a Box observation that visits are drawn on.
    condition: dict[str, str] = field(default_factory=dict)  # The swept values, as text.
    fixed_policies: bool = False  # Nothing trains, and a run is the one episode that its seed resets to.

    @classmethod
    def of(
        cls,
        env_id: str,
        env_kwargs: dict[str, Any],
        demos: Demos | None = None,
        steps: int | None = None,
        episodes: int | None = None,
        demo_episodes: int | None = None,
        error_rate: float | None = None,
        eval_episodes: int | None = None,
        axes: Mapping[str, int] | None = None,
    ) -> "Problem":
        """What is None gets the value that suits the env."""
        with make_env(env_id, **env_kwargs) as env:
            inner: Any = env.unwrapped
            source, spec, scripted = Source.of(env), env.spec, has_demonstrator(env)
        assert spec is not None
        # Wrappers that the entry point applies itself would be applied twice by a spec that lists them.
        spec = replace(spec, additional_wrappers=gym.registry[spec.id].additional_wrappers)
        if spec.kwargs.get("map_path"):  # Workers may be on another machine, and the file may change meanwhile.
            spec.kwargs = {**spec.kwargs, **getattr(inner, "portable_kwargs", {})}
        if demos is not None:
            _check_demos(demos, source, error_rate)
        limit = time_limit(env)
        if episodes is not None and limit is None:
            raise DemoGridError(f"{spec.id} has no time limit, so give its budget in steps")
        starts = getattr(inner, "evaluation_starts", ())
        task = scripted and inner.world.view_size > 0
        usual_evaluation = 500 if task else 100
        if (
            scripted
            and not task
            and not inner.world.rules["stochastic"][0]
            and (starts or len(inner.world.starts) == 1)
        ):
            usual_evaluation = len(starts) or 1  # Any more would repeat these.
        evaluation = whole_number("eval_episodes", _or(eval_episodes, usual_evaluation), 1, MAX_EPISODES)
        if demo_episodes is not None:
            whole_number("demo_episodes", demo_episodes, 1, len(demos) if demos else MAX_EPISODES)
        return cls(
            spec=spec,
            source=source,
            budget=_budget(spec.id, steps, episodes),
            episode_limit=limit or UNLIMITED_EPISODE_STEPS,
            recorded=None if demos is None else demos[:demo_episodes],
            demo_count=_or(demo_episodes, inner.usual_demo_count) if scripted else 0,
            error_rate=probability("error_rate", _or(error_rate, inner.usual_error_rate if scripted else 0.0)),
            starts=starts,
            evaluation_episodes=evaluation,
            validation_episodes=min(usual_evaluation, TASK_VALIDATION_EPISODES if task else VALIDATION_EPISODES),
            axes=plotted_axes(source.observation_space, axes),
        )

    def for_fixed_policies(self) -> "Problem":
        nothing = Budget(0, "steps")
        return replace(self, budget=nothing, demo_count=0, starts=(), evaluation_episodes=1, fixed_policies=True)

    @property
    def name(self) -> str:
        return qualified(self.spec.id, describe(self.condition))

    @property
    def has_demos(self) -> bool:
        return self.recorded is not None or self.demo_count > 0

    def make_env(self) -> gym.Env[Any, Any]:
        env = make_env(self.spec)
        # A worker process has not seen an id that the user's script registered.
        gym.registry.setdefault(self.spec.id, replace(self.spec, kwargs={}))
        return env

    def demos(self, seed: int) -> Demos | None:
        if self.recorded is not None or not self.demo_count:
            return self.recorded
        with closing(self.make_env()) as env:
            return collect_demos(env, self.demo_count, self.error_rate, first_seed(seed, DEMOS))

    @cached_property
    def _demonstrated_seeds(self) -> set[int | None]:
        return {episode.seed for episode in self.recorded or ()}

    def resets(self, seed: int, purpose: int, held_out_starts: bool = True) -> list[Reset]:
        """The validation or evaluation episodes of one run seed. None has a demonstration's seed."""
        if self.fixed_policies:
            return [Reset(seed)]
        total = self.evaluation_episodes if purpose == EVALUATION else self.validation_episodes
        seeds = islice((s for s in count(first_seed(seed, purpose)) if s not in self._demonstrated_seeds), total)
        starts = self.starts if held_out_starts else ()
        return [Reset(s, {"start": starts[at % len(starts)]} if starts else None) for at, s in enumerate(seeds)]

    def optimum(self, inner: Any) -> float | None:
        """The best expected return over the evaluation's starts, where the unwrapped env can compute it exactly."""
        if not hasattr(inner, "optimal_return") or self.episode_limit < inner.max_steps:
            return None
        best = {start: inner.optimal_return(start) for start in self.starts or [None]}
        return float(np.mean([best[(reset.options or {}).get("start")] for reset in self.resets(0, EVALUATION)]))


def _or(value: Any, usual: Any) -> Any:
    return usual if value is None else value


def _budget(env_id: str, steps: int | None, episodes: int | None) -> Budget:
    if steps is not None and episodes is not None:
        raise DemoGridError("give the budget in steps or in episodes, not both")
    if episodes is not None or (steps is None and env_id == "DemoGrid-v0"):
        return Budget(whole_number("episodes", _or(episodes, 500), 1, 10**12), "episodes")
    return Budget(whole_number("steps", _or(steps, 50_000), 1, 10**12), "steps")


def _check_demos(demos: Demos, source: Source, error_rate: float | None) -> None:
    if not demos:
        raise DemoGridError("the demonstrations hold no episodes")
    if error_rate is not None:
        raise DemoGridError("error_rate belongs to the scripted demonstrator, so it cannot go with recorded demos")
    demos.source.check_fits(source.observation_space, source.action_space)
    # Some tasks share their spaces, and nothing else would show the mix-up.
    if demos.env_id in gym.registry and source.env_id and demos.env_id != source.env_id:
        names = [gym.registry[env_id].name for env_id in (str(demos.env_id), source.env_id)]
        if names[0] != names[1] and all(name.startswith("DemoGrid") for name in names):
            raise DemoGridError(f"the demonstrations are from {demos.source}, not {source}")
