"""A world's tables as an env that compiled code can step. It draws the same episodes as the real env."""

from typing import NamedTuple

import numpy as np

from gym_demogrid.engine.chance import between, normal, weighted
from gym_demogrid.engine.jit import kernel, rule
from gym_demogrid.engine.rules import begin_episode
from gym_demogrid.engine.state import AGENT_RECORD
from gym_demogrid.engine.tables import Tables

CLOCK_RECORD = np.dtype(
    [
        ("steps", np.int64),
        ("step_limit", np.int64),
        ("logged", np.int64),
        ("log_limit", np.int64),
        ("episode_return", np.float64),
    ],
    align=True,
)
LOG_RECORD = np.dtype([("episode_return", np.float64), ("success", np.bool_)], align=True)
LOG_LENGTH = 2**14


class Simulator(NamedTuple):
    """Its owner sets the clock's limits and empties the log; a learner steps it while `is_running`."""

    tables: Tables
    rules: np.ndarray
    starts: np.ndarray
    agents: np.ndarray
    clock: np.ndarray
    log: np.ndarray  # One record for each finished episode.

    @classmethod
    def of(cls, tables: Tables, rules: np.ndarray, starts: np.ndarray, seed: int) -> Simulator:
        agents = np.zeros(1, AGENT_RECORD)
        agents["next_seed"] = seed
        _first_start(agents, starts)
        return cls(tables, rules, starts, agents, np.zeros(1, CLOCK_RECORD), np.zeros(LOG_LENGTH, LOG_RECORD))


@rule
def _start(agents: np.ndarray, starts: np.ndarray) -> None:
    begin_episode(agents[0])
    agents[0].index = starts[between(agents[0], 0, len(starts) - 1)]


@kernel
def _first_start(agents: np.ndarray, starts: np.ndarray) -> None:
    _start(agents, starts)


@rule
def is_running(simulator: Simulator) -> bool:
    clock = simulator.clock[0]
    return clock.steps < clock.step_limit and clock.logged < clock.log_limit


@rule
def current_state(simulator: Simulator) -> int:
    return simulator.agents[0].index


@rule
def simulate(simulator: Simulator, action: int) -> tuple[int, float, bool, bool]:
    """Returns the next state, reward, terminated and truncated. After an end, a new episode has begun."""
    tables, agent, clock, rules = (simulator.tables, simulator.agents[0], simulator.clock[0], simulator.rules[0])
    state, move, noise = agent.index, action, 0.0
    if rules.stochastic:
        move = weighted(agent, rules.move_odds[action])
        if tables.reward_noise[state]:
            noise = tables.reward_noise[state] * normal(agent)
    following, reward = tables.next_state[state, move], tables.reward[state, move] + noise
    terminated = tables.terminated[state, move]
    agent.index = following
    agent.steps += 1
    clock.steps += 1
    clock.episode_return += reward
    truncated = agent.steps >= rules.max_steps and not terminated
    if terminated or truncated:
        entry = simulator.log[clock.logged]
        entry.episode_return, entry.success = clock.episode_return, tables.success[state, move]
        clock.logged += 1
        clock.episode_return = 0.0
        _start(simulator.agents, simulator.starts)
    return following, reward, terminated, truncated


@kernel
def play_table(
    simulator: Simulator, actions: np.ndarray, seeds: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    """One episode from each seed, and from its start unless that is -1.

    Each row of `out` gets the return, the steps, the success and the last state.
    """
    for at in range(len(seeds)):
        simulator.agents[0].next_seed = seeds[at]
        _start(simulator.agents, simulator.starts if starts[at] < 0 else starts[at : at + 1])
        simulator.clock[0].logged = simulator.clock[0].steps = state = 0
        while simulator.clock[0].logged == 0:
            state = simulate(simulator, actions[current_state(simulator)])[0]
        out[at, 0], out[at, 1] = simulator.log[0].episode_return, simulator.clock[0].steps
        out[at, 2], out[at, 3] = simulator.log[0].success, state
