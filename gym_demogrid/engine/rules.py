"""What one step does, in every world."""

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.cells import cell, cell_at, colour_of, kind_of
from gym_demogrid.engine.chance import normal, random_bits, scramble, weighted
from gym_demogrid.engine.jit import rule, subroutine
from gym_demogrid.engine.state import ENTERED, MADE, THREW, TOOK, Record

SMALL_APPLE_REWARD = 1.0
PENALTY_REWARD = -1.0
HAZARD_REWARD = -1.0
DECOY_REWARD = 0.1
DIVE_COST = 0.01  # For a whole episode of moves to the right.


@rule
def begin_episode(agent: Record) -> None:
    """Clear the agent and seed it. Each episode's seed follows from the last, whatever happened in it."""
    agent.seed = agent.next_seed
    agent.random = scramble(agent.seed)
    agent.next_seed = random_bits(agent) >> np.uint64(1)
    agent.facing = c.DOWN
    agent.held = agent.keys = agent.deadline = agent.steps = agent.stage = 0
    agent.reward = 0.0
    agent.terminated = agent.truncated = agent.success = False


@rule
def step(agent: Record, grid: np.ndarray, rules: Record, action: int) -> None:
    move, noise = action, 0.0
    if rules.stochastic:
        move = weighted(agent, rules.move_odds[action])
        noise = reward_noise(agent, grid, rules)
    make_move(agent, grid, rules, move)
    if noise:
        agent.reward += noise * normal(agent)
    agent.steps += 1
    agent.truncated = (agent.steps >= rules.max_steps or agent.steps == agent.deadline) and not agent.terminated


@rule
def reward_noise(agent: Record, grid: np.ndarray, rules: Record) -> float:
    """The standard deviation of the next reward: stochastic Deep Sea blurs its two bottom corners."""
    in_corner = agent.row == grid.shape[0] - 2 and (agent.col == 0 or agent.col == grid.shape[1] - 1)
    return 1.0 if rules.diving and rules.stochastic and in_corner else 0.0


@rule
def make_move(agent: Record, grid: np.ndarray, rules: Record, move: int) -> None:
    """The deterministic part of a step."""
    agent.reward = rules.step_reward
    if rules.diving:
        _dive(agent, grid, rules, move)
    elif move == c.INTERACT:
        _interact(agent, grid, rules)
    else:
        _walk(agent, grid, rules, move)


@rule
def _note(agent: Record, rules: Record, event: int) -> None:
    if rules.stages[agent.stage] == event:
        agent.stage += 1


@rule
def _walk(agent: Record, grid: np.ndarray, rules: Record, direction: int) -> None:
    agent.facing = direction
    row, col = agent.row + c.ROW_STEP[direction], agent.col + c.COL_STEP[direction]
    kind = kind_of(cell_at(grid, row, col))
    if kind == c.CRATE:
        if not _push(agent, grid, rules, row, col):
            return
    elif kind == c.KEY and not rules.hands:
        collect_key(agent, grid, rules, colour_of(grid[row, col]))
    elif not c.WALKABLE[kind]:
        return
    if kind_of(grid[agent.row, agent.col]) == c.ROPE_BRIDGE:
        grid[agent.row, agent.col] = cell(c.GAP)
    agent.row, agent.col = row, col
    if kind == c.FLOOR:
        return
    _note(agent, rules, ENTERED + kind)
    if kind == c.APPLE:
        agent.reward, agent.terminated, agent.success = rules.goal_reward, True, True
    elif kind == c.SMALL_APPLE:
        agent.reward = SMALL_APPLE_REWARD
        grid[row, col] = cell(c.FLOOR)
    elif kind == c.PENALTY:
        agent.reward = PENALTY_REWARD
    elif kind == c.HAZARD:
        agent.reward, agent.terminated = HAZARD_REWARD, True
    elif kind == c.DECOY:
        agent.reward, agent.terminated = DECOY_REWARD, True


@rule
def _dive(agent: Record, grid: np.ndarray, rules: Record, move: int) -> None:
    """Moves 0 and 1 are the two actions; 2 and 3 are the same against a current that stops a move right."""
    size = grid.shape[1]
    action_for_right = scramble(scramble(rules.mapping_seed) + np.uint64(agent.row * size + agent.col + 1))
    if move % 2 == np.int64(action_for_right & np.uint64(1)):
        agent.facing = c.RIGHT
        agent.success = agent.col == size - 1
        agent.reward = rules.goal_reward * agent.success - DIVE_COST / size
        if move < 2:
            agent.col = min(agent.col + 1, size - 1)
    else:
        agent.facing = c.LEFT
        agent.col = max(agent.col - 1, 0)
    agent.row += 1
    agent.terminated = agent.row == size
    if agent.terminated and not agent.success:
        agent.col = min(agent.col, size - 2)  # The last cell of the sea bed is the treasure's alone.


@subroutine
def collect_key(agent: Record, grid: np.ndarray, rules: Record, colour: int) -> None:
    """Without hands, a key opens every door of its colour at once, so one bit describes the change."""
    agent.keys |= rules.key_bits[colour]
    agent.stage += 1
    _replace(grid, cell(c.KEY, colour), cell(c.FLOOR))
    _replace(grid, cell(c.DOOR, colour), cell(c.OPEN_DOOR))


@subroutine
def _replace(grid: np.ndarray, old: int, new: int) -> bool:
    found = False
    for row in range(grid.shape[0]):
        for col in range(grid.shape[1]):
            if grid[row, col] == old:
                grid[row, col], found = new, True
    return found


@subroutine
def _trigger_sensor(agent: Record, grid: np.ndarray, rules: Record, colour: int) -> None:
    """The sensor's own colour opens the grey doors. Any other breaks the sensor for good."""
    if _replace(grid, cell(c.SENSOR, colour), cell(c.SENSOR_ON, colour)):
        _replace(grid, cell(c.DOOR), cell(c.OPEN_DOOR))
        _note(agent, rules, MADE + c.SENSOR_ON)
    else:
        for other in range(8):
            _replace(grid, cell(c.SENSOR, other), cell(c.SENSOR_BROKEN))


@subroutine
def _push(agent: Record, grid: np.ndarray, rules: Record, row: int, col: int) -> bool:
    to_row, to_col = row + c.ROW_STEP[agent.facing], col + c.COL_STEP[agent.facing]
    behind, colour = kind_of(cell_at(grid, to_row, to_col)), colour_of(grid[row, col])
    if behind != c.FLOOR and behind != c.RECESS:
        return False
    grid[row, col] = cell(c.FLOOR)
    grid[to_row, to_col] = cell(c.CRATE if behind == c.FLOOR else c.FILLED_RECESS, colour)
    _note(agent, rules, MADE + c.CRATE)
    if behind == c.RECESS:
        _trigger_sensor(agent, grid, rules, colour)
    return True


@rule
def _interact(agent: Record, grid: np.ndarray, rules: Record) -> None:
    row, col = agent.row + c.ROW_STEP[agent.facing], agent.col + c.COL_STEP[agent.facing]
    faced = cell_at(grid, row, col)
    kind = kind_of(faced)
    if kind == c.FLOOR or c.PORTABLE[kind]:  # Dropping, picking up and swapping are one exchange.
        grid[row, col], agent.held = agent.held, faced
        _note(agent, rules, TOOK + kind)
    elif kind != c.WALL:
        _use(agent, grid, rules, row, col)


@subroutine
def _use(agent: Record, grid: np.ndarray, rules: Record, row: int, col: int) -> None:
    kind, colour, held = kind_of(grid[row, col]), colour_of(grid[row, col]), kind_of(agent.held)
    if (kind == c.DOOR or kind == c.RAISED_BRIDGE) and agent.held == cell(c.KEY, colour):
        opened = c.OPEN_DOOR if kind == c.DOOR else c.BRIDGE
        grid[row, col], agent.held = cell(opened), 0
        _note(agent, rules, MADE + opened)
    elif kind == c.SENSOR and agent.held and held != c.BAT:
        _trigger_sensor(agent, grid, rules, colour_of(agent.held))
        agent.held = 0
    elif kind == c.BALL_ON_PLINTH and held == c.BAT:
        _knock_ball(agent, grid, rules, row, col)
    elif kind == c.GAP and agent.held:
        _throw(agent, grid, rules, row, col)
    elif (kind == c.HIGH_SENSOR or kind == c.STACK_OF_ONE) and held == c.BLOCK:
        grid[row, col], agent.held = cell(kind + 1, colour_of(agent.held)), 0
        _note(agent, rules, MADE + kind + 1)
        if kind == c.STACK_OF_ONE:
            _replace(grid, cell(c.DOOR), cell(c.OPEN_DOOR))
    elif (kind == c.STACK_OF_ONE or kind == c.STACK_OF_TWO) and not agent.held:
        grid[row, col] = cell(kind - 1, colour if kind == c.STACK_OF_TWO else c.GREY)
        agent.held = cell(c.BLOCK, colour)
        _replace(grid, cell(c.OPEN_DOOR), cell(c.DOOR))


@rule
def _knock_ball(agent: Record, grid: np.ndarray, rules: Record, row: int, col: int) -> None:
    to_row, to_col = row + c.ROW_STEP[agent.facing], col + c.COL_STEP[agent.facing]
    if cell_at(grid, to_row, to_col) == c.FLOOR:
        grid[to_row, to_col] = cell(c.BALL, colour_of(grid[row, col]))
        grid[row, col] = cell(c.PLINTH)
        _note(agent, rules, MADE + c.PLINTH)


@rule
def _throw(agent: Record, grid: np.ndarray, rules: Record, row: int, col: int) -> None:
    """The held thing flies over the gap. With no free floor to land on, it stays in hand."""
    while kind_of(cell_at(grid, row, col)) == c.GAP:
        row, col = row + c.ROW_STEP[agent.facing], col + c.COL_STEP[agent.facing]
    if cell_at(grid, row, col) == c.FLOOR:
        _note(agent, rules, THREW + kind_of(agent.held))
        grid[row, col], agent.held = agent.held, 0
