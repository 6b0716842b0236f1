"""The gates that a hard task must pass: sparse, varied, solvable, long, fair, in need of memory, no short cut."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gym_demogrid.data.collect import collect_demos
from gym_demogrid.data.source import make_env
from gym_demogrid.data.trees import pick
from gym_demogrid.demonstrators import make_demonstrator
from gym_demogrid.engine import cells as c
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.lanes import Lanes
from gym_demogrid.tasks.shortcuts import search_for_successes
from gym_demogrid.tasks.task import Task

FULL_COUNT = 10_000
NOISY_ERROR_RATES = (0.1, 0.3, 0.5)


class Gate(NamedTuple):
    name: str
    passed: bool
    figure: str


def check_gates(env_id: str, count: int = FULL_COUNT, **kwargs: Any) -> list[Gate]:
    """Every gate's sample grows with `count`, the number of levels that must be solved."""
    count = whole_number("count", count, 100, 1_000_000)
    env: Any = make_env(env_id, **{**kwargs, "obs_mode": "symbolic"}).unwrapped
    if not isinstance(env, Task):
        raise DemoGridError(f"{env_id} is not one of the partly observed tasks, so it has no gates")
    lengths, stages = np.array(list(_demonstrate(env, count, 0.0))).T
    solved, median = np.count_nonzero(stages >= 0), np.median(lengths)
    gates = [
        _sparse(env_id, 10 * count, kwargs),
        _varied(env_id, count, kwargs),
        Gate("solvable", solved == count, f"{solved:,} of {count:,}"),
        Gate("long", 30 <= median <= 100, f"median {median:g} steps"),
        _fair(env_id, count // 100, kwargs),
        _no_short_cut(env, count, stages),
    ]
    if env.choice_kind is not None:
        gates.append(_needs_memory(env, count // 10))
    return gates


def _demonstrate(env: Task, count: int, error_rate: float) -> Iterator[tuple[int, int]]:
    """For each seed, the episode's length, and its last stage if it succeeded or else -1."""
    teacher = make_demonstrator(env, error_rate, seed=0)
    for seed in range(count):
        observation, steps, ended = env.reset(seed=seed)[0], 0, False
        teacher.reset()
        while not ended:
            observation, _, terminated, truncated, info = env.step(teacher(observation))
            steps, ended = steps + 1, terminated or truncated
        yield steps, info["stage"] if info["is_success"] else -1


def _sparse(env_id: str, episodes: int, kwargs: dict[str, Any]) -> Gate:
    rng, wins = np.random.default_rng(0), 0
    for first in range(0, episodes, FULL_COUNT):
        lanes = Lanes(env_id, min(FULL_COUNT, episodes - first), **{**kwargs, "obs_mode": "symbolic"})
        batch = lanes.batch
        batch.reset(batch.lanes, lanes.spread_seed(first))
        while batch.over_count < len(batch.lanes):
            batch.step(rng.integers(batch.world.action_count, size=len(batch.lanes)))
        wins += int(batch.agents["success"].sum())
    return Gate("sparse", wins <= -(-episodes // 10_000), f"{wins:,} of {episodes:,}")


def _varied(env_id: str, count: int, kwargs: dict[str, Any]) -> Gate:
    batch = Lanes(env_id, count, **{**kwargs, "obs_mode": "symbolic"}).batch
    batch.reset(batch.lanes, range(count))
    # A level is its grid and its start. Where the agent first faces does not count.
    distinct = len(
        {(grid.tobytes(), int(a["row"]), int(a["col"])) for grid, a in zip(batch.grids, batch.agents, strict=True)}
    )
    return Gate("varied", distinct >= 0.99 * count, f"{distinct:,} of {count:,}")


def _fair(env_id: str, episodes: int, kwargs: dict[str, Any]) -> Gate:
    """A demonstrator whose own env was never reset must repeat every action from the observations alone."""
    agreed = total = 0
    for mode in ("onehot", "symbolic", "pixels"):
        settings = {**kwargs, "obs_mode": mode}
        blind = make_demonstrator(make_env(env_id, **settings))
        for episode in collect_demos(env_id, episodes, seed=0, **settings):
            blind.reset()
            actions = [blind(pick(episode.observations, step)) for step in range(len(episode))]
            agreed, total = agreed + (actions == episode.actions.tolist()), total + 1
    return Gate("fair", agreed == total, f"{agreed:,} of {total:,} episodes")


def _no_short_cut(env: Task, count: int, clean_stages: np.ndarray) -> Gate:
    stages = [
        *clean_stages,
        *(stage for rate in NOISY_ERROR_RATES for _, stage in _demonstrate(env, count // 50, rate)),
    ]
    stages += [stage for seed in range(count // 100) for stage in search_for_successes(env.world, seed)]
    successes = [stage for stage in stages if stage >= 0]
    complete = successes.count(len(env.stages))
    return Gate("no short cut", complete == len(successes), f"{complete:,} of {len(successes):,} successes")


def _needs_memory(env: Task, levels: int) -> Gate:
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
