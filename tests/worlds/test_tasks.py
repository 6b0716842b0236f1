import hashlib

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gym_demogrid import DemoGridError, collect_demos, make_demonstrator, register_env
from gym_demogrid.data.trees import pick, same
from gym_demogrid.engine import cells as c
from gym_demogrid.engine import levels
from gym_demogrid.engine.jit import subroutine
from gym_demogrid.registration import HARD_EIGHT, TASK_IDS
from gym_demogrid.tasks.gates import check_gates
from gym_demogrid.tasks.shortcuts import search_for_successes
from gym_demogrid.tasks.wall_sensor import WallSensor
from helpers import play

every_task = pytest.mark.parametrize("env_id", HARD_EIGHT)

# A task is frozen. If one of these changes, the change needs a new version of the id.
PINNED = {
    "DemoGrid-Baseball-v0": "974948ce79971487",
    "DemoGrid-Drawbridge-v0": "aae3e45ddc86d66b",
    "DemoGrid-NavigateCubes-v0": "e8593cd5a6739196",
    "DemoGrid-PushBlocks-v0": "af7c0e8544c1b146",
    "DemoGrid-RememberSensor-v0": "24d944d39f2b6fcf",
    "DemoGrid-ThrowAcross-v0": "5912e39bf8423601",
    "DemoGrid-WallSensor-v0": "57c88af2d516e7a2",
    "DemoGrid-WallSensorStack-v0": "d1f3948114d7ce82",
    "DemoGrid-Gauntlet-v0": "a14b43d83a3ce72a",
}


@pytest.mark.parametrize("env_id", TASK_IDS)
def test_seeded_trajectories_are_pinned(env_id):
    digest = hashlib.sha256()
    for mode in ("onehot", "symbolic", "pixels"):
        env = gym.make(env_id, obs_mode=mode)
        teacher = make_demonstrator(env)
        for seed in range(5):
            observation, _ = env.reset(seed=seed)
            teacher.reset()
            for step in range(env.unwrapped.max_steps):
                action = teacher(observation)
                teacher.took(action := (step * seed) % 5 if step % 7 == 6 else action)
                observation, *outcome = env.step(action)
                digest.update((observation["pixels"] if mode == "pixels" else observation).tobytes())
                digest.update(repr(outcome).encode())
                if outcome[1] or outcome[2]:
                    break
    assert digest.hexdigest()[:16] == PINNED[env_id]


@every_task
def test_every_gate_holds(env_id):
    gates = check_gates(env_id, count=500)
    assert [gate for gate in gates if not gate.passed] == []
    assert ("needs memory" in [gate.name for gate in gates]) == ("Remember" in env_id or "Push" in env_id)


@every_task
def test_the_blind_search_can_win(env_id):
    env = gym.make(env_id).unwrapped
    assert len(env.stages) in {stage for seed in range(5) for stage in search_for_successes(env.world, seed)}


class Leaky(WallSensor):
    """The apple lies in the first room, on a level that never varies."""

    @staticmethod
    @subroutine
    def generate(agent, grid, size):
        levels.fill(grid, (1, 1, 2, 2), c.cell(c.FLOOR))
        grid[2, 2], agent.row, agent.col = c.cell(c.APPLE), 1, 1


class Peeks(WallSensor):
    """Its demonstrator asks the env where it stands, and gives up on the east side."""

    def expert(self):
        scout = super().expert()
        choose = scout.choose
        scout.choose = lambda seen: (choose(seen), c.INTERACT)[bool(self.batch.agents["col"][0] > 7)]
        return scout


def test_the_gates_catch_a_demonstrator_that_peeks_and_one_that_fails():
    register_env("Peeks-v0", f"{__name__}:Peeks")
    assert {"fair", "solvable"} <= {gate.name for gate in check_gates("Peeks-v0", 300) if not gate.passed}
    assert [gate.name for gate in check_gates("DemoGrid-WallSensor-v0", 100, max_steps=45) if not gate.passed] == [
        "solvable"
    ]


def test_the_gates_catch_a_bad_task(cli):
    register_env("Leaky-v0", f"{__name__}:Leaky")
    printed = cli("gates --env Leaky-v0 --count 100", status=1)
    assert all(f"FAIL  {gate}" in printed for gate in ("sparse", "varied", "long", "no short cut"))
    assert "FAIL  needs memory" in cli(
        "gates --env DemoGrid-PushBlocks-v0 --count 100 --env-arg view_size=13", status=1
    )


@every_task
def test_other_sizes_and_windows_are_solvable(env_id):
    task = type(gym.make(env_id).unwrapped)
    for size, view_size, episodes in (
        (task.min_size, 5, 150),
        (task.min_size + 1, 9, 50),
        (task.default_size, 7, 50),
        (16, 5, 15),
        (32, 15, 2),
    ):
        demos = collect_demos(env_id, episodes, seed=0, size=size, view_size=view_size, obs_mode="symbolic")
        assert [episode.seed for episode in demos if not episode.success] == [], size


@every_task
def test_only_declared_cells_appear_and_only_apples_and_penalties_pay(env_id):
    env = gym.make(env_id, obs_mode="symbolic").unwrapped
    demos = collect_demos(env, 60, 0.5, seed=0)
    steps = demos.transitions()
    assert set(np.unique(steps.next_observations[:, :-1])) <= set(env.world.codes)
    extra = {1.0} if "Drawbridge" in env_id else {-1.0} if "Remember" in env_id else set()
    assert set(steps.rewards) == {0.0, 10.0} | extra
    assert all(episode.terminated == episode.success == (episode.rewards[-1] == 10) for episode in demos)


@every_task
def test_a_symmetry_gives_an_episode_that_the_engine_would_play(env_id):
    env = gym.make(env_id, obs_mode="symbolic").unwrapped
    symmetries, episode = env.symmetries(), collect_demos(env, 1, 0.2, seed=0)[0]
    assert len(symmetries) == 192
    assert np.array_equal(symmetries.apply(episode, 0).observations, episode.observations)
    env.reset(seed=0)
    state = env.get_state()
    # Number 13 is the second renaming (colours 3 and 4 swap), a transpose, and a left-right mirror.
    turned, (row, col) = symmetries.apply(episode, 13), state["agent"][:2]
    grid = state["grid"].T[:, ::-1].astype(int)
    state["grid"] = grid + (c.colour_of(grid) == 3) - (c.colour_of(grid) == 4)
    state["agent"][:3] = col, len(grid) - 1 - row, turned.observations[0][-1]
    seen = [env.set_state(state), *(env.step(action)[0] for action in turned.actions)]
    assert np.array_equal(seen, turned.observations)


@given(st.integers(0, 1000), st.integers(0, 23), st.sampled_from(["onehot", "symbolic"]))
def test_recolouring_hides_any_renaming_and_nothing_else(seed, renaming, mode):
    env = gym.make("DemoGrid-RememberSensor-v0", obs_mode=mode).unwrapped
    symmetries, episode = env.symmetries(), collect_demos(env, 1, seed=seed)[0]
    whole = symmetries.recolourer(1)(episode.observations)
    assert same(whole, symmetries.recolourer(1)(symmetries.apply(episode, 8 * renaming).observations))
    assert any(same(whole[0], symmetries.apply(episode, 8 * other).observations) for other in range(24))
    stepwise = symmetries.recolourer(1)  # It uses nothing from later steps.
    assert all(same(stepwise(seen[None]), pick(whole, [at])) for at, seen in enumerate(episode.observations))


@pytest.mark.parametrize("env_id", ["DemoGrid-PushBlocks-v0", "DemoGrid-RememberSensor-v0"])
def test_a_wrong_block_ruins_the_level(env_id):
    env = gym.make(env_id).unwrapped
    actions = collect_demos(env, 1, seed=0)[0].actions
    env.reset(seed=0)
    state = env.get_state()
    sensor = c.kind_of(state["grid"]) == c.SENSOR
    state["grid"][sensor] = c.cell(c.SENSOR, c.colour_of(state["grid"][sensor]) % 4 + 1)
    env.set_state(state)
    assert not any(env.step(action)[2] for action in actions)
    assert {c.cell(c.SENSOR_BROKEN), c.cell(c.DOOR)} <= set(env.get_state()["grid"].flat)


def test_the_door_shuts_when_the_stack_is_taken_down():
    env = gym.make("DemoGrid-WallSensorStack-v0").unwrapped
    teacher, (observation, info) = make_demonstrator(env), env.reset(seed=0)
    while info["stage"] < 4:
        observation, *_, info = env.step(teacher(observation))
    for door in (c.OPEN_DOOR, c.DOOR, c.OPEN_DOOR):
        assert c.cell(door) in env.get_state()["grid"]
        env.step(c.INTERACT)


def test_the_demonstrator_says_when_it_is_lost():
    env = gym.make("DemoGrid-WallSensor-v0")
    teacher = make_demonstrator(env)
    with pytest.raises(DemoGridError, match="reset"):
        for seed in range(3):
            play(env, teacher.__call__, seed)
    with pytest.raises(DemoGridError, match="view_size 5 or more"):
        make_demonstrator(gym.make("DemoGrid-WallSensor-v0", view_size=3))
    with pytest.raises(DemoGridError, match="CartPole-v1 has no scripted demonstrator"):
        make_demonstrator(gym.make("CartPole-v1"))


def test_the_error_rate_is_the_chance_of_a_uniform_action():
    teacher = make_demonstrator(gym.make("DemoGrid-v0"), error_rate=0.4, seed=0)
    shares = np.bincount([teacher(0) for _ in range(8000)]) / 8000
    assert shares == pytest.approx([0.1, 0.7, 0.1, 0.1], abs=0.015)


@given(st.sampled_from(HARD_EIGHT), st.integers(1, 7), st.integers(0, 1000), st.booleans(), st.data())
def test_a_window_of_any_size_shows_the_grid_and_wall_beyond_it(env_id, radius, seed, small, data):
    size = type(gym.make(env_id).unwrapped).min_size if small else None
    env = gym.make(env_id, size=size, view_size=2 * radius + 1, obs_mode="symbolic").unwrapped
    env.reset(seed=seed)
    state = env.get_state()
    state["grid"] = np.random.default_rng(seed).choice(env.world.codes, state["grid"].shape)
    last = len(state["grid"]) - 1
    state["agent"][:2] = row, col = [data.draw(st.sampled_from([0, last]) | st.integers(0, last)) for _ in range(2)]
    padded = np.pad(state["grid"], radius, constant_values=c.cell(c.WALL))
    assert np.array_equal(env.set_state(state)[:-2], padded[row:, col:][: 2 * radius + 1, : 2 * radius + 1].ravel())
