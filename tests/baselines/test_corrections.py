"""Cloning learns only from the demonstrator's steps, and replay from all."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forms import Cues
from gym_demogrid import DemoGridError, Demos, collect_demos
from gym_demogrid.benchmarks import bench
from gym_demogrid.wrappers import Replay
from helpers import CountingEnv, counting_demos


def with_actors(actors):
    (episode,) = counting_demos(1, len(actors))
    return Demos([episode.changed(actors=np.array(actors, np.uint8))], CountingEnv())


@given(st.lists(st.integers(0, 2), min_size=1, max_size=12).filter(lambda actors: 0 in actors))
def test_the_taught_stretches_hold_the_demonstrators_steps_and_no_others(actors):
    demos = with_actors(actors)
    whole, taught, theirs = demos.transitions(), Demos(demos.taught(), CountingEnv()), np.array(actors) == 0
    for name in ("observations", "actions", "rewards", "next_observations", "terminated"):
        assert (getattr(taught.transitions(), name) == getattr(whole, name)[theirs]).all()
    assert len(taught) == "".join(map(str, [1, *np.minimum(actors, 1)])).count("10")


def test_replay_draws_every_step_and_knows_whose_it_was():
    replay = Replay(CountingEnv.observation_space, CountingEnv.action_space, with_actors([1, 0, 0, 1]), 1.0, seed=0)
    batch = replay.sample(64)
    steps = batch.observations[:, 1]
    assert set(steps) == {0, 1, 2, 3} and (replay.is_taught(batch.keys) == np.isin(steps, (1, 2))).all()


def outvoted(taken):
    """A policy gives the wrong answer four times as often as the person gives the right one."""
    env = Cues("discrete", taken)
    right = collect_demos(env, 8, policy=lambda _: env.answers[env.cue], seed=0)
    wrong = collect_demos(env, 32, policy=lambda _: env.answers[1 - env.cue], seed=8)
    driven = [episode.changed(actors=np.ones(1, np.uint8), success=None) for episode in wrong]
    return Demos([*right, *driven], right.source)


@pytest.mark.parametrize(
    ("agent", "taken", "settings"),
    [
        ("frozen", "discrete", {}),
        ("bc", "discrete", {}),
        ("sb3:PPO+bc", "box", {"learning_rate": 1e-5}),
        ("bc-recurrent", "discrete", {"updates": 40, "learning_rate": 1e-2, "hidden_size": 16}),
        ("demo-ppo", "box", {"hidden_size": 32, "learning_rate": 0}),
        ("demo-td3", "box", {"clone_updates": 100, "hidden_size": 16}),
        ("sb3:PrioritizedDQN", "discrete", {"margin_weight": 100, "pretrain_steps": 100, "learning_rate": 1e-2}),
    ],
)
def test_cloning_ignores_the_policys_steps(agent, taken, settings):
    given = {"demos": outvoted(taken), "settings": {agent: settings}, "eval_episodes": 12, "curve_episodes": 0}
    (run,) = bench(partial(Cues, "discrete", taken), agent, 1, steps=24, debug=True, progress=False, **given).runs
    assert run.success_rate == 1


def test_a_file_that_is_all_a_policys_cannot_be_cloned():
    with pytest.raises(DemoGridError, match="a policy took every step"):
        with_actors([1, 1]).taught()


def test_exports_keep_who_acted():
    demos = with_actors([1, 0, 0, 1])
    assert [each.acts.tolist() for each in demos.to_imitation()] == [demos[0].actions[1:3].tolist()]
    demos.to_minari("mine/corrections-v0")
    assert Demos.from_minari("mine/corrections-v0")[0].actors.tolist() == [1, 0, 0, 1]
