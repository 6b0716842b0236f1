"""The compiled entry points that step envs and write down what their agents see."""

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.jit import kernel, rule
from gym_demogrid.engine.rules import step
from gym_demogrid.engine.state import Record

_ALL_BITS = np.uint64(2**64 - 1)
_WALLS = np.uint64(0x0101010101010101 * c.cell(c.WALL))


@rule
def state_index(agent: Record, grid: np.ndarray) -> int:
    return (agent.keys * grid.shape[0] + agent.row) * grid.shape[1] + agent.col


@rule
def _copy_window(agent: Record, grid: np.ndarray, size: int, view: np.ndarray) -> None:
    for row in range(size):
        for col in range(size):
            view[np.uint64(row * size + col)] = c.cell_at(
                grid, agent.row + row - size // 2, agent.col + col - size // 2
            )


@rule
def _copy_strip(agent: Record, grid: np.ndarray, size: int, first: int, count: int, view: np.ndarray) -> None:
    """From 4 to 8 of the window's columns. Each row is one 64-bit word, so edges cost masks instead of branches.

    The byte loops compile to single loads and stores. Unsigned indices spare Numba its wraparound test.
    """
    height, width = grid.shape
    left = agent.col - size // 2 + first
    start = min(max(left, 0), width - 8)
    dropped, padded = np.uint64(8 * max(left - start, 0)), np.uint64(8 * max(start - left, 0))
    columns_inside = (_ALL_BITS >> dropped) << padded
    for at in range(size):
        row = agent.row - size // 2 + at
        nearest = min(max(row, 0), height - 1)
        source, word = grid[np.uint64(nearest)], np.uint64(0)
        for byte in range(8):
            word |= np.uint64(source[np.uint64(start + byte)]) << np.uint64(8 * byte)
        inside = columns_inside * np.uint64(row == nearest)
        word = ((word >> dropped) << padded) & inside | _WALLS & ~inside
        _store_four(view, at * size + first, word)
        _store_four(view, at * size + first + count - 4, word >> np.uint64(8 * (count - 4)))


@rule
def _store_four(view: np.ndarray, start: int, word: np.uint64) -> None:
    for byte in range(4):
        view[np.uint64(start + byte)] = word >> np.uint64(8 * byte)


@rule
def _look(agent: Record, grid: np.ndarray, rules: Record, view: np.ndarray) -> None:
    """Fill `view`: a window, the held thing and the facing; or the whole map; or nothing, if it is empty."""
    height, width = grid.shape
    size = rules.view_size
    if size:
        if size < 4 or width < 8:
            _copy_window(agent, grid, size, view)
        elif size <= 8:
            _copy_strip(agent, grid, size, 0, size, view)
        else:  # The two overlap, so that each reaches the agent's column and lies partly on the grid.
            _copy_strip(agent, grid, size, 0, 8, view)
            _copy_strip(agent, grid, size, size - 8, 8, view)
        view[size * size], view[size * size + 1] = agent.held, agent.facing
        return
    agent.index = state_index(agent, grid)
    if len(view):
        for row in range(height):
            for col in range(width):
                view[row * width + col] = grid[row, col]
        view[agent.row * width + agent.col] = c.cell(c.AGENT)


@kernel
def look(agents: np.ndarray, grids: np.ndarray, rules: np.ndarray, views: np.ndarray, lanes: np.ndarray) -> int:
    """Refresh the views of `lanes`. Returns how many envs in the whole batch are over."""
    for lane in lanes:
        _look(agents[lane], grids[lane], rules[0], views[lane])
    over = 0
    for agent in agents:
        over += agent.terminated | agent.truncated
    return over


@kernel
def step_all(agents: np.ndarray, grids: np.ndarray, rules: np.ndarray, views: np.ndarray, actions: np.ndarray) -> int:
    """Step every env whose episode is running. Returns how many are over afterwards."""
    over = 0
    for lane in range(len(agents)):
        agent, grid = agents[lane], grids[lane]
        if not (agent.terminated or agent.truncated):
            step(agent, grid, rules[0], actions[lane])
            _look(agent, grid, rules[0], views[lane])
        over += agent.terminated or agent.truncated
    return over


@kernel
def step_first(
    agents: np.ndarray, grids: np.ndarray, rules: np.ndarray, views: np.ndarray, action: int
) -> tuple[float, bool, bool, bool, int]:
    agent, grid = agents[0], grids[0]
    step(agent, grid, rules[0], action)
    _look(agent, grid, rules[0], views[0])
    return agent.reward, agent.terminated, agent.truncated, agent.success, agent.stage


@kernel
def copy_outcomes(
    agents: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    success: np.ndarray,
    stage: np.ndarray,
) -> None:
    """One pass over the records, where NumPy would make five."""
    for lane in range(len(agents)):
        agent = agents[lane]
        reward[lane], success[lane], stage[lane] = agent.reward, agent.success, agent.stage
        terminated[lane], truncated[lane] = agent.terminated, agent.truncated


@kernel
def fill_onehot(views: np.ndarray, channels: np.ndarray, cell_count: int, width: int, out: np.ndarray) -> None:
    """Set the ones in a zeroed `out`. `channels[code]` holds a cell's kind channel and its colour channel."""
    for lane in range(len(views)):
        for at in range(cell_count):
            code = views[lane, at]
            out[lane, at * width + channels[code, 0]] = 1
            out[lane, at * width + channels[code, 1]] = 1
        if views.shape[1] > cell_count:
            out[lane, cell_count * width + views[lane, cell_count]] = 1
