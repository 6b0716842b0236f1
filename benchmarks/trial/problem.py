"""An env, with everything about it that a run needs to know."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from typing import Any, NamedTuple

from gym_demogrid.baselines.agent import Setup
from gym_demogrid.baselines.policies import FixedPolicy
from gym_demogrid.baselines.saving import SavedPolicy
from gym_demogrid.benchmarks.notation import describe, qualified
from gym_demogrid.benchmarks.trial.bar import Bar
from gym_demogrid.data.collect import collect_demos
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.source import Source
from gym_demogrid.demonstrators import demonstrator_on
from gym_demogrid.lanes import Reset
from gym_demogrid.playing import Policy
from gym_demogrid.recipes.fitting import Fitted, fit_to_recipe
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.recipe import Recipe
from gym_demogrid.recipes.statistics import running_layers
from gym_demogrid.seeding import Purpose

Position = tuple[int, int]


class Budget(NamedTuple):
    amount: int  # 0 for a fixed policy.
    unit: str  # "steps" or "episodes"
    stop_at: float | None = None
    stop_when_solved: bool = False

    def __str__(self) -> str:
        return f"{self.amount:,} {self.unit}"


class Script(NamedTuple):
    """What the teacher records for each seed."""

    episodes: int
    error_rate: float
    only_successes: bool = False

    def record(self, recipe: Recipe, first_seed: int, teacher: Any) -> Fitted:
        """A `teacher` of None is the env's demonstrator."""
        with recipe.make() as env:
            given: dict[str, Any] = {
                "policy": teacher,
                "only_successes": self.only_successes,
                "success": recipe.success,
            }
            demos = collect_demos(env, self.episodes, self.error_rate, first_seed, **given)
            if running_layers(env):  # Each step was scaled in another way.
                return fit_to_recipe(demos, recipe)
        return Fitted(demos, [episode.total_reward for episode in demos], [], comparable=True)


@dataclass(frozen=True)
class Traits:
    """What was found out about an env by making it and trying it."""

    source: Source
    time_limit: int | None
    follows_seeds: bool  # The same reset seed and actions give the same episode.
    usual_script: Script | None
    is_task: bool  # One of our hard tasks is inside.
    starts: tuple[Position, ...]  # Where evaluation begins, if not at the env's own starts.
    usual_evaluation: int
    usual_validation: int
    board: tuple[int, int] | None  # The shape that its states are drawn in.
    modules: tuple[str, ...]  # Of its code.


@dataclass(frozen=True, eq=False)
class Problem:
    env: str  # Its name in the results.
    recipe: Recipe
    training: Traits
    evaluation: Traits  # The same object, unless there is an evaluation env.
    budget: Budget
    recorded: Fitted | None  # The user's demonstrations.
    script: Script | None  # In their place.
    error_rate: float
    evaluation_episodes: int
    curve_episodes: int | None  # At each point; None is as many as the run can afford.
    longest_episode: int  # Where we cut one that the env has not ended.
    axes: dict[str, int]  # The numbers of a Box observation that visits are drawn on.
    start: SavedPolicy | None = None  # Where training begins.
    teacher: Any = None  # The user's own, in place of the env's demonstrator.
    solved: Bar | None = None
    notes: tuple[str, ...] = ()
    swept: dict[str, str] = field(default_factory=dict)  # The swept values, as text.

    @property
    def condition(self) -> str:
        return describe(self.swept)

    @property
    def name(self) -> str:
        return qualified(self.env, self.condition)

    @property
    def source(self) -> Source:
        return self.training.source

    @property
    def first_format(self) -> bool:
        return self.start is not None and self.start.setup.first_format

    @property
    def trains(self) -> bool:
        """If not, a run is the one episode that its seed resets to."""
        return self.budget.amount > 0

    @property
    def starts(self) -> tuple[Position, ...]:
        return self.evaluation.starts if self.trains else ()

    @property
    def most_steps(self) -> int:
        in_steps = self.budget.unit == "steps"
        return self.budget.amount * (1 if in_steps else self.training.time_limit or self.longest_episode)

    @property
    def demo_count(self) -> int:
        return len(self.recorded.demos) if self.recorded else self.script.episodes if self.script else 0

    @property
    def demos_are_comparable(self) -> bool:
        """Whether their return is on the scale of the evaluation's."""
        return self.evaluation is self.training and (self.recorded is None or self.recorded.comparable)

    def demos_for(self, seed: int) -> Fitted | None:
        if self.script is None:
            return self.recorded
        return self.script.record(self.recipe, Purpose.DEMOS.first_seed(seed), self.own_teacher(seed))

    def own_teacher(self, seed: int) -> FixedPolicy | None:
        return None if self.teacher is None else FixedPolicy(Setup(self.source, seed=seed), self.teacher)

    def teacher_on(self, env: Env, seed: int) -> Policy:
        return self.own_teacher(seed) or demonstrator_on(env, self.error_rate, seed)

    @cached_property
    def _demonstrated_seeds(self) -> set[int | None]:
        demos: Demos | tuple[()] = self.recorded.demos if self.recorded else ()
        return {episode.seed for episode in demos}

    def resets(self, seed: int, purpose: Purpose, total: int, held_out_starts: bool = True) -> list[Reset]:
        """The validation or evaluation episodes of one run seed. None has a demonstration's seed."""
        if not self.trains:
            return [Reset(seed)]
        seeds = islice((s for s in count(purpose.first_seed(seed)) if s not in self._demonstrated_seeds), total)
        starts = self.starts if held_out_starts else ()
        return [Reset(s, {"start": starts[at % len(starts)]} if starts else None) for at, s in enumerate(seeds)]
