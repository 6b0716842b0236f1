"""The gates that a hard task must pass: sparse, varied, solvable, long, fair, in need of memory, no short cut."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded

from gym_demogrid.compiled_lanes import CompiledLanes
from gym_demogrid.data.collect import collect_demos
from gym_demogrid.data.trees import pick
from gym_demogrid.demonstrators import demonstrator_on, make_demonstrator
from gym_demogrid.engine import cells as c
from gym_demogrid.engine.batch import GridBatch
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.playing import as_policy, play
from gym_demogrid.recipes.offers import compiled_form
from gym_demogrid.recipes.recipe import EnvName, Recipe
from gym_demogrid.tasks.shortcuts import search_for_successes
from gym_demogrid.tasks.task import HardEnv

FULL_COUNT = 10_000
NOISY_ERROR_RATES = (0.1, 0.3, 0.5)


class Gate(NamedTuple):
    name: str
    passed: bool
    figure: str


def check_gates(task: EnvName | Recipe, count: int = FULL_COUNT, **kwargs: Any) -> list[Gate]:
    """Every gate's sample grows with `count`, the number of levels that must be solved."""
    count = whole_number("count", count, 100, 1_000_000)
    recipe = task if isinstance(task, Recipe) else Recipe.of(task, kwargs)
    if not isinstance(compiled_form(recipe.make()), HardEnv):
        raise DemoGridError(f"{recipe.name} is not a partly observed task on the bare engine, so it has no gates")
    env: Any = recipe.make(obs_mode="symbolic").unwrapped
    lengths, stages = np.array(list(_demonstrate(env, count, 0.0))).T
    solved, median = np.count_nonzero(stages >= 0), np.median(lengths)
    gates = [
        _sparse(env, 10 * count),
        _varied(env, count),
        Gate("solvable", solved == count, f"{solved:,} of {count:,}"),
        Gate("long", env.median_steps[0] <= median <= env.median_steps[1], f"median {median:g} steps"),
        _fair(recipe, count // 100),
        _no_short_cut(env, count, stages),
    ]
    if env.choice_kind is not None:
        gates.append(_needs_memory(env, count // 10))
    return gates


def _demonstrate(env: HardEnv, count: int, error_rate: float) -> Iterator[tuple[int, int]]:
    """For each seed, the episode's length, and its last stage if it succeeded or else -1."""
    teacher = demonstrator_on(env, error_rate, seed=0)
    for seed in range(count):
        infos = [step[-1] for _, step in play(env, as_policy(teacher), env.reset(seed=seed)[0])]
        yield len(infos), infos[-1]["stage"] if infos[-1]["is_success"] else -1


def _levels(env: HardEnv, seeds: range) -> GridBatch:
    batch = CompiledLanes(env, len(seeds)).batch
    batch.reset(batch.lanes, seeds)
    return batch


def _sparse(env: HardEnv, episodes: int) -> Gate:
    rng, wins = np.random.default_rng(0), 0
    for first in range(0, episodes, FULL_COUNT):
        batch = _levels(env, range(first, min(first + FULL_COUNT, episodes)))
        while batch.over_count < len(batch.lanes):
            batch.step(rng.integers(batch.world.action_count, size=len(batch.lanes)))
        wins += int(batch.agents["success"].sum())
    return Gate("sparse", wins <= -(-episodes // 10_000), f"{wins:,} of {episodes:,}")


def _varied(env: HardEnv, count: int) -> Gate:
    batch = _levels(env, range(count))
    # A level is its grid and its start. Where the agent first faces does not count.
    distinct = len(
        {(grid.tobytes(), int(a["row"]), int(a["col"])) for grid, a in zip(batch.grids, batch.agents, strict=True)}
    )
    return Gate("varied", distinct >= 0.99 * count, f"{distinct:,} of {count:,}")


def _fair(recipe: Recipe, episodes: int) -> Gate:
    """A demonstrator whose own env was never reset must repeat every action from the observations alone."""
    agreed = total = 0
    for mode in ("onehot", "symbolic", "pixels"):
        blind = make_demonstrator(recipe.make(obs_mode=mode))
        for episode in collect_demos(recipe.make(obs_mode=mode), episodes, seed=0):
            blind.reset()
            try:
                actions = [blind(pick(episode.observations, step)) for step in range(len(episode))]
            except DemoGridError, ResetNeeded:  # It has lost its way, or asked the env.
                actions = []
            agreed, total = agreed + (actions == episode.actions.tolist()), total + 1
    return Gate("fair", agreed == total, f"{agreed:,} of {total:,} episodes")


def _no_short_cut(env: HardEnv, count: int, clean_stages: np.ndarray) -> Gate:
    stages = [
        *clean_stages,
        *(stage for rate in NOISY_ERROR_RATES for _, stage in _demonstrate(env, count // 50, rate)),
    ]
    stages += [stage for seed in range(count // 100) for stage in search_for_successes(env.world, seed)]
    successes = [stage for stage in stages if stage >= 0]
    complete = successes.count(len(env.stages))
    return Gate("no short cut", complete == len(successes), f"{complete:,} of {len(successes):,} successes")


def _needs_memory(env: HardEnv, levels: int) -> Gate:
    """Recolour the sensor, and look from every place beside a thing to be chosen."""
    alike = total = 0
    for seed in range(levels):
        env.reset(seed=seed)
        state = env.get_state()
        grid = state["grid"]
        sensor, choices = c.kind_of(grid) == c.SENSOR, c.kind_of(grid) == env.choice_kind
        for row, col in np.argwhere(choices):
            for position in zip(row + c.ROW_STEP, col + c.COL_STEP, strict=True):
                if grid[position] == c.FLOOR:
                    state["agent"][:2] = position
                    twins = (np.where(sensor, c.cell(c.SENSOR, colour), grid) for colour in c.colour_of(grid[choices]))
                    views = {env.set_state({**state, "grid": twin}).tobytes() for twin in twins}
                    alike, total = alike + (len(views) == 1), total + 1
    return Gate("needs memory", alike == total > 0, f"{alike:,} of {total:,} places")
