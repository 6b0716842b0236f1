"""Finding out what holds for an env, by making it and trying it."""

import copy
import difflib
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from gym_demogrid.benchmarks.trial.problem import Position, Script, Traits
from gym_demogrid.benchmarks.trial.traces import board_of
from gym_demogrid.data.collect import collect_demos
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import same, snapshot
from gym_demogrid.demonstrators import has_demonstrator
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.playing import Step, as_policy, play
from gym_demogrid.recipes.layers import Env, class_names, layers, time_limit
from gym_demogrid.recipes.offers import compiled_form, grid_inside
from gym_demogrid.recipes.recipe import Recipe
from gym_demogrid.recipes.statistics import Statistics
from gym_demogrid.recipes.success import ANY_STEP_KEY, LAST_STEP_KEY, Referee
from gym_demogrid.worlds.table import TableWorld

EVALUATION_EPISODES, TASK_EVALUATION_EPISODES = 100, 500
VALIDATION_EPISODES, TASK_VALIDATION_EPISODES = 20, 100
OPENING_STEPS, TRIED_STEPS = 10, 10_000


def survey(recipe: Recipe) -> tuple[Recipe, Traits]:
    """Returns the recipe too, with what another process would lack."""
    with closing(Statistics().attach(recipe.make(), frozen=True)) as env:
        proven, starts = compiled_form(env) is not None, _starts(env)
        evaluation, validation = _usual_episodes(env, starts)
        classes = [base for part in (env.unwrapped, *layers(env)) for base in type(part).__mro__]
        modules = {kind.__module__ for kind in (*classes, recipe.creator)} | {recipe.name.rpartition(":")[0]}
        traits = Traits(
            source=Source.of(env, recipe),
            time_limit=time_limit(env),
            follows_seeds=proven or _follows_seeds(env, recipe),
            usual_script=_usual_script(env),
            is_task="HardEnv" in class_names(env) and grid_inside(env) is not None,
            starts=starts,
            usual_evaluation=evaluation,
            usual_validation=validation,
            board=board_of(env),
            modules=tuple(sorted(modules)),
        )
        return recipe.pinned(env), traits


def random_steps(env: Env, seed: int) -> Iterator[Step]:
    """The reset counts as a step."""
    actions = copy.deepcopy(env.action_space)
    actions.seed(seed)
    observation, info = env.reset(seed=seed)
    yield observation, 0.0, False, False, info
    yield from (step for _, step in play(env, as_policy(lambda _: actions.sample()), observation))


def _follows_seeds(env: Env, recipe: Recipe) -> bool:
    """Whatever it has played before, and in any copy of it."""

    def opening(env: Env, seed: int) -> list[Any]:
        return [snapshot(step[:2]) for step in islice(random_steps(env, seed), OPENING_STEPS)]

    try:
        first, second, again = (opening(env, seed) for seed in (1, 2, 1))
        if not same(first, again):
            return False
        with closing(Statistics().attach(recipe.make(), frozen=True)) as other:
            return same(second, opening(other, 2))
    except Exception:  # An env may refuse random actions. Nothing is known then, so nothing is claimed.
        return False


def _starts(env: Env) -> tuple[Position, ...]:
    """A wrapper or a subclass may drop the option that chooses one."""
    grid = grid_inside(env)
    if grid is None or compiled_form(env):
        return grid.evaluation_starts if grid else ()
    for start in grid.evaluation_starts:
        env.reset(seed=0, options={"start": start})
        if grid.batch.agents[["row", "col"]].item() != start:
            return ()
    return grid.evaluation_starts


def _usual_episodes(env: Env, starts: tuple[Position, ...]) -> tuple[int, int]:
    grid = grid_inside(env)
    if grid is None:
        return EVALUATION_EPISODES, VALIDATION_EPISODES
    if not isinstance(world := grid.world, TableWorld):
        return TASK_EVALUATION_EPISODES, TASK_VALIDATION_EPISODES
    rounds = len(starts) or 1
    if not compiled_form(env):
        return -(-EVALUATION_EPISODES // rounds) * rounds, -(-VALIDATION_EPISODES // rounds) * rounds
    if not world.rules["stochastic"][0] and (starts or len(world.starts) == 1):
        return rounds, rounds  # Any more would repeat these.
    return EVALUATION_EPISODES, VALIDATION_EPISODES


def _usual_script(env: Env) -> Script | None:
    grid = grid_inside(env)
    if grid is None or not has_demonstrator(env):
        return None
    try:
        if not compiled_form(env):
            collect_demos(env, 3, seed=0)
    except DemoGridError:  # Wrappers that change its moves make a demonstrator with a memory lose its way.
        return None
    return Script(grid.usual_demo_count, grid.usual_error_rate)


def reports_success(recipe: Recipe) -> bool:
    """Also refuses a key of info that looks misspelt. Any other may be one that only a success brings."""
    rule = recipe.success
    if rule.text and not rule.reads_info:
        return True
    with recipe.make() as env:
        if not rule.text and (grid_inside(env) or Referee.of(env, rule).goal):
            return True
        infos = (step[-1] for step in islice(random_steps(env, 0), TRIED_STEPS))
        keys = {str(key) for info in infos for key, value in info.items() if value is not None}
    if (
        rule.reads_info
        and rule.key not in keys
        and difflib.get_close_matches(rule.key.lower(), list(map(str.lower, keys)), cutoff=0.8)
    ):
        one_of("key of info", rule.key, sorted(keys))
    return rule.reads_info or not keys.isdisjoint((LAST_STEP_KEY, ANY_STEP_KEY))
