"""The compiled entry points that step envs and write down what their agents see."""

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.jit import kernel, rule
from gym_demogrid.engine.rules import step
from gym_demogrid.engine.state import Record


@rule
def state_index(agent: Record, grid: np.ndarray) -> int:
    return (agent.keys * grid.shape[0] + agent.row) * grid.shape[1] + agent.col


@rule
def _copy(target: np.ndarray, to: int, source: np.ndarray, start: int, count: int) -> None:
    for at in range(count):  # Unsigned indices spare Numba its wraparound test.
        target[np.uint64(to + at)] = source[np.uint64(start + at)]


@rule
def _look(agent: Record, grid: np.ndarray, rules: Record, view: np.ndarray) -> None:
    """Fill `view`: a window, the held thing and the facing; or the whole map; or nothing, if it is empty."""
    height, width = grid.shape
    size = rules.view_size
    if size:
        top, left = agent.row - size // 2, agent.col - size // 2
        for at in range(size * size):
            view[at] = c.cell(c.WALL)
        first, last = max(left, 0), min(left + size, width)
        for row in range(max(top, 0), min(top + size, height)):
            # Copies of a constant length compile to a few moves; a loop's set-up would cost more than the row.
            offset, count, source = (row - top) * size + first - left, last - first, grid[np.uint64(row)]
            if 4 <= count <= 8:
                _copy(view, offset, source, first, 4)
                _copy(view, offset + count - 4, source, last - 4, 4)
            else:
                _copy(view, offset, source, first, count)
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
