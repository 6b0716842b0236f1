"""The demonstration file under crashes, rivals and damage."""

import errno
import multiprocessing
import os
import pickle
import random
import resource
import signal
import time
import zlib
from itertools import compress, pairwise
from pathlib import Path
from unittest.mock import Mock

import gymnasium as gym
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from gym_demogrid import DemoGridError, Demos, collect_demos
from gym_demogrid.data import appender, records
from gym_demogrid.data import file as demo_file
from gym_demogrid.data.codec import encode
from gym_demogrid.errors import DemoFileError
from gym_demogrid.wrappers import RecordDemonstrations
from helpers import CountingEnv, NestedEnv, balance, play, python, random_demos

FIXTURES = Path(__file__).parents[1] / "fixtures"
fork = multiprocessing.get_context("fork")


def record(path, seeds, finished=None):
    with RecordDemonstrations(gym.make("CartPole-v1"), path) as env:
        for seed in seeds:
            play(env, lambda _: 0, seed)
            if finished is not None:
                finished.value = seed + 1


def seeds_in(path):
    return [episode.seed for episode in Demos.load(path)]


@pytest.mark.parametrize("name", ["version-1.demos", "version-2.demos"])
def test_each_version_opens_whole_and_takes_more_episodes(name):
    demos = Demos.load(FIXTURES / name)
    assert (demos.env_id, demos.env_kwargs) == ("DemoGrid-WallSensor-v0", {"size": 5, "obs_mode": "pixels"})
    assert [(episode.seed, episode.cut, episode.success) for episode in demos] == [(1, False, True), (2, True, False)]
    assert demos[0].observations["pixels"].shape == (len(demos[0]) + 1, 72, 96, 3)
    assert demos[0].infos[-1] == {"stage": 3} and demos.verify() == []
    content = (FIXTURES / name).read_bytes()
    Path("copy.demos").write_bytes(content)
    RecordDemonstrations(demos.source.make_env(), "copy.demos").close()
    assert Path("copy.demos").read_bytes() == content
    with RecordDemonstrations(demos.source.make_env(), "copy.demos") as env:
        play(env, lambda _: 0, seed=3), play(env, lambda _: 0, seed=4)
    assert seeds_in("copy.demos") == [1, 2, 3, 4] and Demos.load("copy.demos")[:2] == demos
    # An older release must call the file newer, not damaged.
    assert demo_file.HEADER.unpack_from(Path("copy.demos").read_bytes())[1] == 3


def test_version_3_keeps_its_recipe():
    demos = Demos.load(FIXTURES / "version-3.demos")
    assert (demos.source.success, demos.source.wrappers[0][0]) == ("return>=9", "NormalizeObservation")
    assert [episode.success for episode in demos] == [len(episode) >= 9 for episode in demos]
    assert demos.source.statistics["obs_rms.1"]["count"] > 20


def test_stored_episodes_without_a_seed_replay():
    demos = Demos.load(FIXTURES / "version-2-unseeded.demos")
    assert [episode.seed for episode in demos] == [0, None, None] and demos[2:].verify() == []


def test_a_hundred_kills_lose_no_finished_episode():
    rng, finished = random.Random(0), fork.Value("q", 0, lock=False)
    record("kill.demos", [0], finished)
    for _ in range(100):
        stored = finished.value
        child = fork.Process(target=record, args=("kill.demos", range(stored, stored + 10**6), finished))
        child.start()
        while finished.value == stored and child.is_alive():
            time.sleep(0.0002)
        time.sleep(rng.random() * 0.002)
        os.kill(child.pid, signal.SIGKILL)
        child.join()
        seeds = seeds_in("kill.demos")
        assert child.exitcode == -signal.SIGKILL
        assert seeds == list(range(len(seeds))) and len(seeds) >= finished.value > stored
        finished.value = len(seeds)
    assert os.listdir() == ["kill.demos"]


def test_an_unfinished_append_is_ignored_and_then_replaced():
    record("torn.demos", [0])
    with open("torn.demos", "ab") as file:
        file.write(b"half a record" * 1000)
    assert seeds_in("torn.demos") == [0]
    record("torn.demos", [1])
    assert seeds_in("torn.demos") == [0, 1] and os.path.getsize("torn.demos") < 5000


def test_four_processes_lose_nothing():
    children = [fork.Process(target=record, args=("shared.demos", range(first, 1200, 4))) for first in range(4)]
    for step in ("start", "join"):
        for child in children:
            getattr(child, step)()
    assert sorted(seeds_in("shared.demos")) == list(range(1200))


def test_a_full_disk_is_named_and_loses_nothing():
    env = RecordDemonstrations(gym.make("CartPole-v1"), "full.demos")
    play(env, lambda _: 0, 0)
    size, limits = os.path.getsize("full.demos"), resource.getrlimit(resource.RLIMIT_FSIZE)
    # The kernel then cuts the write short and refuses the rest, as it does on a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (size + 100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"cannot record to .*full\.demos.*earlier are intact") as caught:
            play(env, lambda _: 0, 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert seeds_in("full.demos") == [0] and os.path.getsize("full.demos") == size
    env.close()
    assert seeds_in("full.demos") == [0, 1]


def test_a_failed_write_leaves_a_vector_envs_episodes_whole(monkeypatch):
    envs = RecordDemonstrations(
        gym.vector.SyncVectorEnv([lambda: gym.make("DemoGrid-v0", max_steps=2)] * 3), "many.demos"
    )
    envs.reset(seed=0), envs.step([0, 0, 0])
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(appender, "_write_at", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
        envs.step([1, 1, 1])
    envs.step([3, 3, 3]), envs.step([3, 3, 3]), envs.close()
    demos = Demos.load("many.demos")
    assert [episode.truncated for episode in demos[:3]] == [True] * 3 and len(demos) == 6 and demos.verify() == []


def test_an_interrupt_just_after_a_commit_stores_no_duplicate(monkeypatch):
    env = RecordDemonstrations(gym.make("CartPole-v1"), "once.demos")
    commit = appender.Appender._commit_next

    def interrupted(appender, *arguments):
        unsaved = appender.unsaved.copy()
        attempted_at = arguments[1]
        commit(appender, *arguments)
        appender.unsaved, appender._attempted_at = unsaved, attempted_at
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(appender.Appender, "_commit_next", interrupted)
        play(env, lambda _: 0, 0)
    env.close()
    assert seeds_in("once.demos") == [0]


def test_an_interrupt_at_any_moment_stores_each_episode_once_with_its_ending():
    python(
        """
import gymnasium as gym, random, signal
from gym_demogrid import Demos
from gym_demogrid.wrappers import RecordDemonstrations
from helpers import CountingEnv
signal.signal(signal.SIGALRM, signal.default_int_handler)
rng = random.Random(0)
for trial in range(400):
    with RecordDemonstrations(CountingEnv(length=2), f"{trial}.demos") as env:
        finished = 0
        env.reset(seed=0)
        try:
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.0001, 0.0004))
            while finished < 1000:  # Python drops an interrupt that lands in a finalizer.
                env.reset(seed=finished), env.step(0), env.step(0)
                finished += 1
        except KeyboardInterrupt:
            pass
    demos = Demos.load(f"{trial}.demos")
    assert [episode.seed for episode in demos] in (list(range(finished)), list(range(finished + 1)))
    assert all(episode.cut == (len(episode) < 2) for episode in demos)
"""
    )


def test_ctrl_c_keeps_the_episode_in_progress():
    python(
        """
import gymnasium as gym, os, signal, sys
from gym_demogrid.wrappers import RecordDemonstrations
env = RecordDemonstrations(gym.make("CartPole-v1"), "cut.demos")
env.reset(); env.step(0); env.step(1)
try: os.kill(os.getpid(), signal.SIGINT); signal.pause()
except KeyboardInterrupt: sys.exit(0)
"""
    )
    assert [(len(episode), episode.cut) for episode in Demos.load("cut.demos")] == [(2, True)]


@pytest.mark.parametrize(
    ("env_id", "kwargs", "message"),
    [
        ("CartPole-v1", {}, "CartPole-v1"),
        ("DemoGrid-v0", {"slip": 0.1}, "slip=0.1"),
        ("DemoGrid-v0", {"max_episode_steps": 20}, "max_episode_steps=20"),
    ],
)
def test_appending_from_another_env_is_refused(env_id, kwargs, message):
    collect_demos("DemoGrid-v0", 1).save("mine.demos")
    before = Path("mine.demos").read_bytes()
    with pytest.raises(DemoGridError, match=f"cannot append.*DemoGrid-v0.*{message}"):
        RecordDemonstrations(gym.make(env_id, **kwargs), "mine.demos")
    RecordDemonstrations(gym.make("DemoGrid-v0", size=6, slip=0.0, render_mode="ansi"), "mine.demos").close()
    assert Path("mine.demos").read_bytes() == before


def good_bytes():
    collect_demos("CartPole-v1", 3, seed=0, policy=lambda _: 0).save("good.demos", overwrite=True)
    return Path("good.demos").read_bytes()


def forged(*payloads, inflated=0):
    """A file whose checksums are right, whatever its records hold."""
    body = b"".join(records.FRAME.pack(len(p), inflated, zlib.crc32(p)) + p for p in payloads)
    return demo_file.header_bytes(demo_file.HEADER.size + len(body)) + body


HUGE_BOX = ["Box", np.array(0.0), np.array(1.0), [10**6, 10**6]]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda good: good[:-10], "cut off"),
        (lambda good: good[:12], "cut off"),
        (lambda good: pickle.dumps([1, 2]), "not a demonstration file"),
        (lambda good: good[:8] + b"\x04" + good[9:], "version 4, from a newer release"),
        (lambda good: good[:8] + b"\x01" + good[9:], "damaged header"),
        (lambda good: good[:12] + b"\x18" + bytes(7) + good[20:], "damaged header"),
        (lambda good: demo_file.header_bytes(2**60) + good[24:], "cut off"),
        (lambda good: good[:24] + b"\xff" * 8 + good[32:], "impossible size"),
        (lambda good: forged(b"small", inflated=2**40), "impossible size"),
        (lambda good: forged(zstandard.compress(b"small"), inflated=9000), "shorter than it claims"),
        (lambda good: forged(zstandard.FRAME_HEADER + b"nonsense" * 9, inflated=9000), "damaged"),
        (
            lambda good: forged(encode({"observation_space": HUGE_BOX, "action_space": HUGE_BOX})),
            "claims a space of over",
        ),
    ],
)
def test_a_bad_file_is_named_and_left_untouched(damage, message):
    content = damage(good_bytes())
    Path("bad.demos").write_bytes(content)
    for attempt in (Demos.load, lambda path: RecordDemonstrations(gym.make("CartPole-v1"), path)):
        with pytest.raises(DemoFileError, match=message):
            attempt("bad.demos")
    assert Path("bad.demos").read_bytes() == content


def test_a_stored_attribute_of_the_users_is_passed_over():
    demos = random_demos(CountingEnv(), 1)
    Path("noted.demos").write_bytes(forged(encode(demos.source.to_data()), encode(vars(demos[0]) | {"note": "good"})))
    assert Demos.load("noted.demos") == demos


def test_salvage_reads_the_whole_episodes(cli):
    content = bytearray(good_bytes()[:-10])
    content[-700] ^= 1
    Path("bad.demos").write_bytes(content)
    assert "--salvage" in cli("inspect bad.demos", status=2)
    cli("convert bad.demos saved.demos --salvage")
    assert seeds_in("saved.demos") == [0]


@given(st.sampled_from(["packed", "compressed", "text", "version 1"]), st.data())
def test_salvage_loses_only_the_episodes_that_damage_touches(kind, data):
    if kind == "version 1":
        content = (FIXTURES / "version-1.demos").read_bytes()
    else:
        env = NestedEnv() if kind == "text" else CountingEnv(4 if kind == "packed" else 700)
        random_demos(env, 6).save("whole.demos", overwrite=True)
        content = Path("whole.demos").read_bytes()
    starts = [demo_file.HEADER.size]
    while starts[-1] < len(content):
        starts.append(starts[-1] + records.FRAME.size + records.FRAME.unpack_from(content, starts[-1])[0])
    at = data.draw(st.sampled_from(starts[1:-1])) + data.draw(st.integers(0, 60))
    junk = data.draw(st.one_of(st.binary(min_size=1), st.integers(1, 900).map(bytes)))
    damaged = content[:at] + junk + content[at + len(junk) :]
    Path("whole.demos").write_bytes(content), Path("bad.demos").write_bytes(damaged)
    untouched = [content[start:end] == damaged[start:end] for start, end in pairwise(starts[1:])]
    assert list(Demos.load("bad.demos", salvage=True)) == list(compress(Demos.load("whole.demos"), untouched))


@given(st.data())
def test_any_changed_byte_is_noticed(data):
    content = bytearray(good_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    Path("bad.demos").write_bytes(content)
    with pytest.raises(DemoFileError):
        Demos.load("bad.demos")


@given(st.sampled_from(["version-1.demos", "version-2.demos", "version-2-unseeded.demos"]), st.data())
def test_forged_records_are_refused_or_well_formed(name, data):
    with open(FIXTURES / name, "rb") as file:
        room = demo_file.committed_length(file, name)
        payloads = [bytearray(records.read_record(file, room)[0]) for _ in range(3)]
    for _ in range(data.draw(st.integers(1, 3))):
        payload = data.draw(st.sampled_from(payloads))
        at = data.draw(st.integers(-150, 15))  # The arrays in the middle may hold anything.
        payload[at % len(payload)] = data.draw(st.integers(0, 255))
    Path("forged.demos").write_bytes(forged(*map(bytes, payloads)))
    try:
        loaded = Demos.load("forged.demos")
    except DemoFileError as error:
        assert "damaged" in str(error)
    else:
        assert len(Demos(loaded, loaded.source)) == 2  # This checks each episode in full.


def test_a_file_replaced_while_recording_still_gets_the_episodes():
    with RecordDemonstrations(gym.make("CartPole-v1"), "live.demos") as env:
        play(env, balance, 0)
        Demos.load("live.demos").save("live.demos", overwrite=True)
        play(env, balance, 1)
    assert seeds_in("live.demos") == [0, 1]


@pytest.mark.parametrize(
    ("in_the_child", "expected"),
    [
        (lambda env: (env.reset(seed=1), env.step(0), env.close()), [(1, [0]), (0, [1, 1])]),
        (lambda env: env.close(), [(0, [1, 1])]),
        (lambda env: (env.step(0), env.close()), [(0, [1, 0]), (0, [1, 1])]),
    ],
)
def test_a_fork_stores_the_parents_episode_once(in_the_child, expected):
    with RecordDemonstrations(gym.make("CartPole-v1"), "fork.demos") as env:
        env.reset(seed=0), env.step(1)
        child = fork.Process(target=in_the_child, args=(env,))
        child.start(), child.join()
        env.step(1)
    assert [(episode.seed, episode.actions.tolist()) for episode in Demos.load("fork.demos")] == expected
