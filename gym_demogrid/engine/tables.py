"""Transition tables of a fully observed world, and what can be computed exactly from them."""

from typing import NamedTuple

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.jit import kernel
from gym_demogrid.engine.kernels import state_index
from gym_demogrid.engine.rules import collect_key, make_move, reward_noise
from gym_demogrid.engine.state import AGENT_RECORD

MOVES = 4
UNREACHABLE = np.iinfo(np.int32).max


class Tables(NamedTuple):
    """An action becomes a move by `move_odds[action, move]`; the rest is indexed `[state, move]`."""

    move_odds: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    success: np.ndarray
    reward_noise: np.ndarray  # A standard deviation for each state.
    occupiable: np.ndarray  # For each state, whether an agent could stand there and act.


def build_tables(layout: np.ndarray, rules: np.ndarray, action_count: int) -> Tables:
    """Ask the engine what each move does in each state. States inside walls just end."""
    count = (int(rules["key_bits"].sum()) + 1) * layout.size
    tables = Tables(
        move_odds=rules["move_odds"][0, :action_count].copy(),
        next_state=np.repeat(np.arange(count, dtype=np.int32), MOVES).reshape(count, MOVES),
        reward=np.zeros((count, MOVES)),
        terminated=np.ones((count, MOVES), bool),
        success=np.zeros((count, MOVES), bool),
        reward_noise=np.zeros(count),
        occupiable=np.zeros(count, bool),
    )
    _fill_tables(tables, np.zeros(1, AGENT_RECORD), layout, layout.copy(), rules)
    return tables


@kernel
def _fill_tables(tables: Tables, agents: np.ndarray, layout: np.ndarray, grid: np.ndarray, rules: np.ndarray) -> None:
    agent, (height, width) = agents[0], layout.shape
    grid_keys = 0
    for state in range(len(tables.reward)):
        keys, row, col = state // layout.size, state // width % height, state % width
        for move in range(MOVES):
            if grid_keys != keys:
                for at in range(layout.size):
                    grid[at // width, at % width] = layout[at // width, at % width]
                for colour in range(8):
                    if keys & rules[0].key_bits[colour]:
                        collect_key(agent, grid, rules[0], colour)
                grid_keys = keys
            kind = c.kind_of(grid[row, col])
            if (kind != c.FLOOR and kind != c.OPEN_DOOR) or (rules[0].diving and row == height - 1):
                break
            agent.row, agent.col, agent.keys, agent.stage = row, col, keys, 0
            agent.terminated = agent.success = False
            tables.occupiable[state] = True
            tables.reward_noise[state] = reward_noise(agent, grid, rules[0])
            make_move(agent, grid, rules[0], move)
            grid_keys = agent.keys
            tables.next_state[state, move] = state_index(agent, grid)
            tables.reward[state, move] = agent.reward
            tables.terminated[state, move] = agent.terminated
            tables.success[state, move] = agent.success


@kernel
def _breadth_first(
    offsets: np.ndarray, neighbours: np.ndarray, queue: np.ndarray, size: int, steps: np.ndarray
) -> None:
    head = 0
    while head < size:
        state = queue[head]
        head += 1
        for edge in range(offsets[state], offsets[state + 1]):
            if steps[neighbours[edge]] == UNREACHABLE:
                steps[neighbours[edge]] = steps[state] + 1
                queue[size] = neighbours[edge]
                size += 1


def _distances(count: int, tails: np.ndarray, heads: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The fewest edges, each from a tail to a head, between any source and each state."""
    order = np.argsort(tails, kind="stable")
    offsets = np.searchsorted(tails[order], np.arange(count + 1))
    steps, queue = np.full(count, UNREACHABLE, np.int64), np.empty(count, np.int64)
    steps[sources], queue[: len(sources)] = 0, sources
    _breadth_first(offsets, heads[order].astype(np.int64), queue, len(sources), steps)
    return steps


def steps_to_goal(tables: Tables) -> np.ndarray:
    """For each state and action, the length of the shortest success if no move goes astray."""
    actions = slice(len(tables.move_odds))
    following, success, running = (
        tables.next_state[:, actions],
        tables.success[:, actions],
        ~tables.terminated[:, actions],
    )
    steps = _distances(len(following), following[running], running.nonzero()[0], np.flatnonzero(success.any(axis=1)))
    return np.where(success, 1, np.where(running, np.minimum(steps[following] + 2, UNREACHABLE), UNREACHABLE))


def optimal_returns(tables: Tables, starts: np.ndarray, horizon: int) -> np.ndarray:
    """The best expected return within `horizon` steps from each start, by exact value iteration."""
    running = ~tables.terminated
    steps = _distances(len(running), running.nonzero()[0], tables.next_state[running], np.unique(starts))
    values = np.zeros((2, len(running)))
    return values[_iterate_values(tables, (steps != UNREACHABLE).nonzero()[0], horizon, values), starts]


@kernel
def _iterate_values(tables: Tables, states: np.ndarray, horizon: int, values: np.ndarray) -> int:
    """Sweep back and forth between the two rows of `values`. Returns the row that holds the result."""
    old = 0
    for _ in range(horizon):
        change = 0.0
        for state in states:
            best = -np.inf
            for odds in tables.move_odds:
                expected = 0.0
                for move in range(MOVES):
                    later = 0.0 if tables.terminated[state, move] else values[old, tables.next_state[state, move]]
                    expected += odds[move] * (tables.reward[state, move] + later)
                best = max(best, expected)
            values[1 - old, state] = best
            change = max(change, abs(best - values[old, state]))
        old = 1 - old
        if change < 1e-15:  # A fixed point, to rounding: further sweeps would repeat it.
            break
    return old
