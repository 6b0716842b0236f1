import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gym_demogrid import DemoGridError, collect_demos, make_demonstrator
from gym_demogrid.compiled_lanes import CompiledLanes
from gym_demogrid.data.trees import same
from gym_demogrid.engine import cells as c
from gym_demogrid.lanes import Reset
from gym_demogrid.registration import HARD_EIGHT
from gym_demogrid.tasks.gates import check_gates

GAUNTLET = "DemoGrid-Gauntlet-v0"
# What only that task starts with, tried in this order.
MARKS = {
    "Baseball": c.BAT,
    "Drawbridge": c.RAISED_BRIDGE,
    "NavigateCubes": c.RAMP,
    "PushBlocks": c.CRATE,
    "RememberSensor": c.PENALTY,
    "ThrowAcross": c.ROPE_BRIDGE,
    "WallSensorStack": c.HIGH_SENSOR,
    "WallSensor": c.SENSOR,
}


def task_in(env):
    kinds = set(c.kind_of(env.get_state()["grid"]).flat)
    return next(name for name, kind in MARKS.items() if kind in kinds)


def rooms_of(env, seed):
    """Play with the demonstrator, and stop at the start of each room."""
    teacher, (observation, info), passed = make_demonstrator(env), env.reset(seed=seed), -1
    while not info["is_success"]:
        if info["stage"] > passed:
            passed += 1
            assert info["stage"] == passed
            yield observation
        observation, reward, terminated, truncated, info = env.step(teacher(observation))
        assert (terminated, truncated) == (info["is_success"], False)
        assert reward == 10 if terminated else reward in (-1, 0, 1)
    assert info["stage"] == passed + 1


def test_every_gate_holds():
    assert [gate for gate in check_gates(GAUNTLET, count=100) if not gate.passed] == []


@settings(max_examples=20)
@given(st.integers(0, 2**40), st.integers(1, 17), st.sets(st.sampled_from(list(MARKS)), min_size=1))
def test_no_task_repeats_until_all_have_come_and_hands_are_empty(seed, rooms, tasks):
    env = gym.make(GAUNTLET, rooms=rooms, tasks=list(tasks), obs_mode="symbolic").unwrapped
    order = [(task_in(env), observation[-2]) for observation in rooms_of(env, seed)]
    assert len(order) == rooms and {held for _, held in order} == {0}
    for first in range(0, rooms, len(tasks)):
        one_round = [name for name, _ in order[first : first + len(tasks)]]
        assert len(set(one_round)) == len(one_round) and set(one_round) <= tasks


def test_each_round_has_its_own_order_and_its_own_levels():
    env = gym.make(GAUNTLET, rooms=16).unwrapped
    names, grids = zip(*((task_in(env), env.get_state()["grid"].tobytes()) for _ in rooms_of(env, 0)), strict=True)
    assert names[:8] != names[8:] and len(set(grids)) == 16


def test_each_room_has_its_own_tasks_time_limit_also_from_a_snapshot():
    env, other = gym.make(GAUNTLET).unwrapped, gym.make(GAUNTLET).unwrapped
    for _ in rooms_of(env, 3):
        other.set_state(env.get_state())
        limit = gym.make(f"DemoGrid-{task_in(env)}-v0").unwrapped.max_steps
        assert [other.step(c.INTERACT)[2:4] for _ in range(limit)] == [(False, False)] * (limit - 1) + [(False, True)]
    env.reset(seed=0)
    (state := env.get_state())["agent"][-1] = 0
    with pytest.raises(DemoGridError, match="deadline is out of range"):
        env.set_state(state)


def test_the_whole_episodes_limit_holds_on_the_step_that_passes_a_room():
    steps = len(episode := collect_demos(GAUNTLET, 1, seed=0, rooms=1)[0])
    env = gym.make(GAUNTLET, max_steps=steps)
    env.reset(seed=episode.seed)
    assert [env.step(action) for action in episode.actions][-1][1:] == (
        0,
        False,
        True,
        {"is_success": False, "stage": 1},
    )


def test_envs_side_by_side_pass_rooms_as_single_ones_do():
    demos = collect_demos(GAUNTLET, 6, 0.1, seed=0, rooms=3)
    lanes = CompiledLanes(gym.make(GAUNTLET, rooms=3), len(demos))
    lanes.reset([Reset(episode.seed) for episode in demos])
    for step in range(max(map(len, demos))):
        seen, rewards, terminated, _ = lanes.step(np.array([e.actions[min(step, len(e) - 1)] for e in demos]))
        for lane, each in enumerate(demos):
            if step < len(each):
                assert same((seen[lane], rewards[lane]), (each.observations[step + 1], each.rewards[step]))
                assert terminated[lane] == (each.success and step == len(each) - 1)


def test_one_space_serves_any_rooms_and_tasks():
    space = gym.make(GAUNTLET).observation_space
    for tasks in ("Baseball", "WallSensor, Baseball", HARD_EIGHT[:2]):
        assert gym.make(GAUNTLET, rooms=64, tasks=tasks).observation_space == space


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"rooms": 0}, "rooms"),
        ({"rooms": 65}, "rooms"),
        ({"tasks": []}, "one or more"),
        ({"tasks": 3}, "one or more"),
        ({"tasks": ["basebal"]}, "Did you mean 'Baseball'"),
        ({"tasks": ["Baseball", "DemoGrid-Baseball-v0"]}, "twice"),
        ({"view_size": 4}, "odd"),
    ],
)
def test_bad_settings_are_named(kwargs, message):
    with pytest.raises(DemoGridError, match=message):
        gym.make(GAUNTLET, **kwargs)
