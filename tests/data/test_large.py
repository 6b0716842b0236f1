"""Demonstrations that are too large to hold. The limit is lowered, so that small ones are."""

import copy
import os
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from gym_demogrid import DemoGridError, Demos, Episode, collect_demos
from gym_demogrid.baselines.training_state import arrays_of, restored
from gym_demogrid.benchmarks import bench
from gym_demogrid.data import deferred
from gym_demogrid.data.appender import Appender
from gym_demogrid.data.source import Source
from gym_demogrid.data.tape import Tape
from gym_demogrid.wrappers import Replay
from gym_demogrid.wrappers.replay.frames import FrameColumn
from own_envs import Stack

FRAMES = spaces.Box(0, 255, (4, 64, 64), np.uint8)
SOURCE = Source(FRAMES, spaces.Discrete(2))


@pytest.fixture(autouse=True)
def _little_memory(monkeypatch):
    monkeypatch.setattr(deferred, "HELD_BYTES", 2**16)


def stacked(length, seed):
    frames = np.random.default_rng(seed).integers(256, size=(length + 4, 64, 64), dtype=np.uint8)
    seen = np.stack([frames[at : at + length + 1] for at in range(4)], axis=1)
    return Episode(
        seen, np.arange(length) % 2, np.full(length, float(seed)), True, actors=np.arange(length, dtype=np.uint8) % 2
    )


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def demos():
    """Short episodes and long ones, whose records differ."""
    demos = Demos([stacked(length, seed) for seed, length in enumerate([3, 40, 5, 40])], SOURCE)
    demos[0].actors = None
    demos.save("big.demos")
    return demos


def test_they_stay_on_disk_and_are_the_same(demos):
    loaded = Demos.load("big.demos")
    assert all(episode.deferred for episode in loaded) and loaded == demos == copy.deepcopy(loaded)
    loaded[1].rewards *= 2
    loaded[2].observations = loaded[2].observations // 2
    with pytest.raises(ValueError, match="read-only"):
        loaded[0].observations[0] = 0
    loaded.save("big.demos", overwrite=True)
    assert Demos.load("big.demos") == loaded != demos and loaded[1].total_reward == 80


def test_commands_hold_an_episode_or_two_at_a_time(cli):
    Demos([stacked(40, seed) for seed in range(60)], SOURCE).save("big.demos")
    s = Demos.load("big.demos").transitions()
    np.savez("big.npz", obs=s.observations, actions=s.actions, terminated=s.terminated)
    for line in [
        "inspect big.demos",
        "convert big.demos big.demos a.demos --min-return 3 --split 0.5 b.demos",
        "convert big.npz c.demos",
    ]:
        cli(f"{line} --overwrite")  # For its imports.
        assert peak_of(lambda line=line: cli(f"{line} --overwrite")) < s.observations.nbytes / 5
    assert len(Demos.load("a.demos")) == 59 and (Demos.load("c.demos")[59].observations == s.observations[-40:]).all()


def test_a_worker_gets_a_path_and_any_other_pickle_the_data(demos):
    loaded = Demos.load("big.demos")
    with deferred.pickled_by_path():
        by_path = pickle.dumps(loaded)
        assert len(by_path) < Path("big.demos").stat().st_size / 3 and pickle.loads(by_path) == demos
    whole = pickle.dumps(loaded)
    demos[::-1].save("big.demos", overwrite=True)
    with pytest.raises(DemoGridError, match="written over"):
        assert pickle.loads(by_path)[1].observations is None
    with deferred.pickled_by_path():
        after = pickle.dumps(loaded)
    os.remove("big.demos")
    assert pickle.loads(whole) == pickle.loads(after) == loaded == demos


def test_damage_is_found_when_it_is_read_and_the_rest_is_salvaged(demos):
    content = bytearray(Path("big.demos").read_bytes())
    content[Demos.load("big.demos")[1].deferred.place.start + 5000] ^= 1
    Path("big.demos").write_bytes(content)
    with pytest.raises(DemoGridError, match=r"episode 1 of .*big\.demos is damaged"):
        assert Demos.load("big.demos")[1].observations is None
    assert list(Demos.load("big.demos", salvage=True)) == [demos[0], *demos[2:]]


@pytest.mark.parametrize("version", [1, 2])
def test_older_files_are_left_on_disk_too_and_take_appends(version, monkeypatch):
    Path("old.demos").write_bytes((Path(__file__).parents[1] / f"fixtures/version-{version}.demos").read_bytes())
    held = Demos.load("old.demos")
    added = held[0].changed(rewards=None, actors=np.ones(len(held[0]), np.uint8))
    appender = Appender("old.demos", held.source)
    appender.hold(added, Tape(held.source, held.source.referee()))
    appender.flush()
    monkeypatch.setattr(deferred, "HELD_BYTES", 0)
    loaded = Demos.load("old.demos")
    assert all(episode.deferred for episode in loaded) and list(loaded) == [*held, added]


@pytest.mark.parametrize(
    ("agent", "settings"), [("dqn-demos", {"batch_size": 4}), ("bc", {"updates": 60, "batch_size": 16})]
)
def test_agents_train_from_them_through_a_frame_stack(agent, settings):
    collect_demos("DemoGrid-v0", 6, seed=0, obs_mode="pixels", size=3).save("a.demos")
    options = {"steps": 16, "eval_episodes": 1, "curve_episodes": 0, "settings": {agent: settings}, "progress": False}
    (run,) = bench(
        None, agent, 1, demos="a.demos", wrappers=[lambda env: Stack(env, 2)], debug=agent == "bc", **options
    ).runs
    assert run.status == "ok" and run.demo_return == pytest.approx(0.97)


@given(
    st.sampled_from([(64, 64), (64, 64, 3), (64, 64, 4), (4, 64, 64), (2, 64, 64, 3)]),
    st.lists(st.integers(0, 5), min_size=1, max_size=9),
)
def test_frames_come_back_whatever_is_written_over_them(shape, slots):
    column, expected = FrameColumn(spaces.Box(0, 255, shape, np.uint8), 6), np.zeros((6, *shape), np.uint8)
    for at, slot in enumerate(slots):
        expected[slot] = np.roll(expected[slot - 1], 1, np.argmin(shape))
        expected[slot].flat[at * 397] = at + 1
        column.write(np.array([slot]), expected[[slot]])
    assert (column.read(np.arange(6).reshape(2, 3)) == expected.reshape(2, 3, *shape)).all()


def test_a_replay_stores_each_frame_once_and_resumes(demos):
    def made():
        return Replay(FRAMES, SOURCE.action_space, Demos.load("big.demos"), 0.5, 100, seed=0)

    replay, own = made(), stacked(30, 9)
    replay.begin(own.observations[:1])
    for at in range(30):
        replay.add([0], [9], own.observations[[at + 1]], [False], [False])
    assert len(set(map(id, replay._observations.rows.flat))) == demos.total_steps + 30 + 5 * 4 + 1
    resumed = restored("replay", made(), dict(arrays_of("replay", replay)))
    for batch in (replay.sample(200), resumed.sample(200)):
        assert (batch.observations[:, 1:] == batch.next_observations[:, :-1]).all() and batch.observations.any(
            axis=(2, 3)
        ).all()
