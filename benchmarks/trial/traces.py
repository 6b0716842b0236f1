"""Where an agent goes, and what it would do in each state: what the report's maps are drawn from."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from gym_demogrid.baselines.agent import Agent, Setup
from gym_demogrid.data.trees import pick, stack
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.recipes.layers import Env, altering_layers
from gym_demogrid.recipes.offers import compiled_form
from gym_demogrid.worlds.table import TableEnv

MOST_VISITS = 2000  # The first steps of a run's evaluation, and of its demonstrations.
MOST_CHARTED_STATES = 1024
LARGEST_PLAIN_BOX = 32


def plotted_axes(space: spaces.Space[Any], axes: Mapping[str, int] | None) -> dict[str, int]:
    """The two numbers of a Box observation to draw, by name. A small Box has its first two by default."""
    size = space.shape[0] if isinstance(space, spaces.Box) and len(space.shape) == 1 else 0
    if axes is None:
        return {"observation[0]": 0, "observation[1]": 1} if 2 <= size <= LARGEST_PLAIN_BOX else {}
    if len(axes) != 2 or not size:
        raise DemoGridError(f"axes must name two numbers of a flat Box observation; got {dict(axes)} for {space}")
    return {name: whole_number(f"the axis {name}", place, 0, size - 1) for name, place in axes.items()}


def board_of(env: Env) -> tuple[int, int] | None:
    """The shape of a world that fits a table, or of any other whose states are numbered."""
    if table := _table_shown_by(env):
        return table.world.shape
    space = env.observation_space
    if not isinstance(space, spaces.Discrete) or space.n > MOST_CHARTED_STATES:
        return None
    width = math.isqrt(int(space.n) - 1) + 1
    return -(-int(space.n) // width), width


def _table_shown_by(env: Env) -> TableEnv | None:
    """The world inside, if the observations are surely its own."""
    inner = env.unwrapped
    only_rewards = all(isinstance(layer, gym.RewardWrapper) for layer in altering_layers(env))
    return inner if isinstance(inner, TableEnv) and only_rewards and compiled_form(inner) else None


def layout_of(env: Env) -> np.ndarray | None:
    table = _table_shown_by(env)
    return None if table is None else table.world.layout


def demonstrated_observations(setup: Setup) -> list[Any]:
    return list(islice((pick(e.observations, at) for e in setup.demos or () for at in range(len(e))), MOST_VISITS))


def places_of(
    observations: Sequence[Any], env: Env, board: tuple[int, int] | None, axes: Mapping[str, int]
) -> np.ndarray | None:
    """One (x, y) for each observation. None where the env has no plane to draw on, as in the hard tasks."""
    space, inner = env.observation_space, env.unwrapped
    if not observations or not (board or axes):
        return None
    try:
        stacked = stack(space, observations)
    except DemoGridError:  # An env that strays from its own space loses a figure, not the run.
        return None
    if board is None:
        return stacked[:, list(axes.values())].astype(np.float32)
    if isinstance(space, spaces.Discrete):
        cells = (stacked - space.start) % math.prod(board)
    else:
        assert isinstance(inner, TableEnv)
        cells = np.array([inner.observer.agent_cell(pick(stacked, at)) for at in range(len(stacked))])
    return np.stack([cells % board[1], cells // board[1]], axis=1).astype(np.int16)


def chosen_actions(agent: Agent, env: Env) -> np.ndarray | None:
    """The action in each state of a small world. None for an agent with memory, or one that draws at random."""
    inner, space = compiled_form(env), env.observation_space
    if not (isinstance(inner, TableEnv) and isinstance(space, spaces.Discrete)):
        return None
    if space.n > MOST_CHARTED_STATES or agent.batch_policy(1) is not None:
        return None
    states = np.flatnonzero(inner.tables.occupiable).tolist()
    try:
        chosen = [int(agent.act(state)) for state in states]
        if chosen != [int(agent.act(state)) for state in states]:
            return None
    except Exception:  # An agent need not know what to do in a state that no episode reaches.
        return None
    actions = np.zeros(space.n, np.int8)
    actions[states] = np.clip(chosen, 0, inner.world.action_count - 1)
    return actions
