"""However the runner steps an env, it must get what stepping it by hand gets."""

import zlib
from functools import partial
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from hypothesis import given, settings
from hypothesis import strategies as st

import own_envs as own
from gym_demogrid import Demos, collect_demos
from gym_demogrid.baselines import Agent
from gym_demogrid.benchmarks import bench
from gym_demogrid.benchmarks.launch.processes import run_in_processes
from gym_demogrid.benchmarks.planning.options import Options, Use
from gym_demogrid.benchmarks.planning.plan import make_plan
from gym_demogrid.compat import HAS_NATIVE_VECTOR
from gym_demogrid.data.trees import same
from gym_demogrid.recipes.offers import compiled_form
from gym_demogrid.seeding import Purpose
from gym_demogrid.wrappers import RecordDemonstrations
from gym_demogrid.wrappers.sb3 import make_sb3_vec_env
from helpers import needs_native_vector, play

QUICK = {"debug": True, "progress": False}
BONUS_ENVS = ["BonusByWrapper-v0", "BonusByFactory-v0", "BonusBySubclass-v0", own.bonus_grid, own.patched_grid]

BASES = [
    ("DemoGrid-v0", {"size": 3, "slip": 0.3, "max_steps": 9}),
    ("DemoGrid-v0", {"size": 2, "max_episode_steps": 2}),
    ("DemoGrid-DeepSea-v0", {"size": 4, "stochastic": True}),
    ("DemoGrid-WallSensor-v0", {"size": 5, "max_steps": 8, "obs_mode": "symbolic"}),
    ("PlainSubclass-v0", {"size": 3, "max_steps": 9}),
    *((env, {"size": 3, "slip": 0.2, "max_steps": 9}) for env in BONUS_ENVS),
    ("FrozenLake-v1", {"max_episode_steps": 9}),
    ("CartPole-v1", {"max_episode_steps": 12}),
]
WRAPPERS = [
    own.RecordBonus,
    own.times_ten,
    own.Mirror,
    own.Rotate,
    own.Twice,
    own.StopAfter,
    gym.wrappers.FlattenObservation,
    gym.wrappers.OrderEnforcing,
    partial(gym.wrappers.TimeLimit, max_episode_steps=3),
]


def by_hand(base, kwargs, wrappers):
    env = gym.make(base, **kwargs) if isinstance(base, str) else base(**kwargs)
    for wrapper in wrappers:
        env = wrapper(env)
    return env


@st.composite
def stacks(draw):
    """The runner's arguments for an env, and a function that makes the same env with none of our code."""
    (base, kwargs), wrappers = draw(st.sampled_from(BASES)), draw(st.lists(st.sampled_from(WRAPPERS), max_size=3))
    inside = draw(st.integers(0, len(wrappers)))
    if inside:
        recipe = {"envs": partial(by_hand, base, kwargs, wrappers[:inside]), "wrappers": wrappers[inside:]}
    else:
        recipe = {"envs": base, "env_kwargs": kwargs, "wrappers": wrappers}
    return recipe, partial(by_hand, base, kwargs, wrappers)


def choose(observation, count):
    return zlib.crc32(np.asarray(observation, np.float64).tobytes()) % count


class Acts(Agent):
    def act(self, observation):
        return choose(observation, self.setup.action_space.n)


class ActsTogether(Acts):
    def batch_policy(self, count):
        return lambda observations, rewards: np.array(list(map(self.act, observations)))


def plan_of(recipe, agents, **options):
    return make_plan(Options.of(Use.BENCH, agents=agents, seeds=1, demo_episodes=1, **recipe, **options))


def expected_returns(trial, make):
    env, problem = make(), trial.problem
    resets = problem.resets(0, Purpose.EVALUATION, problem.evaluation_episodes)
    return [sum(play(env, partial(choose, count=env.action_space.n), *reset)[0]) for reset in resets]


def stream(env, seed, steps):
    """With a step spent on each reset."""
    rows, ended = [(env.reset(seed=seed)[0], 0.0, False, False)], False
    for _ in range(steps):
        rows.append(
            (env.reset()[0], 0.0, False, False) if ended else env.step(choose(rows[-1][0], env.action_space.n))[:4]
        )
        ended = any(rows[-1][2:])
    return rows


@given(stacks())
def test_act_and_batch_policy(stack):
    for trial in plan_of(stack[0], [Acts, ActsTogether], steps=1, eval_episodes=6).trials:
        returns = [score.episode_return for score in trial.run(reraise=True).episodes]
        assert returns == pytest.approx(expected_returns(trial, stack[1]))


@given(stacks())
def test_lanes_and_the_vector_env(stack):
    seen = {}

    class Steps(ActsTogether):
        def learn(self, env, steps):
            act, lanes, vector = self.batch_policy(2), env.lanes(2), env.vector(2)
            assert isinstance(vector, gym.vector.VectorEnv)
            for name, envs, first in (("lanes", lanes, lanes.reset()), ("vector", vector, vector.reset()[0])):
                rows = seen[name] = [(first, np.zeros(2), np.zeros(2, bool), np.zeros(2, bool))]
                for _ in range(15):
                    rows.append(envs.step(act(rows[-1][0], None))[:4])

    run, steps = plan_of(stack[0], Steps, steps=10_000, eval_episodes=1).trials[0].run(reraise=True), 0
    for lane in range(4):
        expected = stream(stack[1](), Purpose.TRAINING.first_seed(0) + lane, 15)
        got = [[column[lane % 2] for column in row] for row in seen["lanes" if lane < 2 else "vector"]]
        if lane < 2 or HAS_NATIVE_VECTOR:
            assert same(got, expected)
            steps += sum(not any(row[2:]) for row in expected[:-1])
        else:  # Gymnasium 0.29 resets within the step that ends an episode.
            real = [row[1:] for before, row in pairwise(expected) if not any(before[2:])]
            assert same([row[1:] for row in got[1 : len(real) + 1]], real)
            steps += 15
    assert run.env_steps == steps


@given(stacks())
def test_tabular_learning_compiled_or_not(stack):
    """A do-nothing wrapper forces the plain loop, whose env is stepped just as by hand."""
    recipe = stack[0]
    plain = {"envs": lambda: gym.Wrapper(stack[1]())}
    ours, theirs = (
        plan_of(each, "q", steps=150, eval_episodes=6).trials[0].run(reraise=True) for each in (recipe, plain)
    )
    assert (ours.train_episodes, ours.train_return) == (theirs.train_episodes, pytest.approx(theirs.train_return))
    assert ours.episodes[0][:2] == theirs.episodes[0][:2]


@given(stacks())
def test_make_sb3_vec_env(stack):
    recipe, make = stack
    envs = make_sb3_vec_env(recipe["envs"], 2, 5, wrappers=recipe["wrappers"], **recipe.get("env_kwargs", {}))
    singles, observations = [make(), make()], envs.reset()
    assert same(observations, [env.reset(seed=5 + lane)[0] for lane, env in enumerate(singles)])
    for _ in range(15):
        actions = np.array([choose(observation, envs.action_space.n) for observation in observations])
        observations, rewards, dones, infos = envs.step(actions)
        for lane, env in enumerate(singles):
            seen, reward, terminated, truncated, _ = env.step(actions[lane])
            assert (rewards[lane], dones[lane]) == (pytest.approx(reward), terminated or truncated)
            assert infos[lane]["TimeLimit.truncated"] == (truncated and not terminated)
            assert same(observations[lane], env.reset()[0] if dones[lane] else seen)


def test_a_worker_process():
    drawn = {}

    @settings(max_examples=30)
    @given(stacks())
    def draw(stack):
        drawn[plan_of(stack[0], ActsTogether, steps=1, eval_episodes=6).trials[0]] = stack[1]

    draw()
    for trial, run in run_in_processes(dict.fromkeys(drawn), 1):
        assert [score.episode_return for score in run.episodes] == pytest.approx(expected_returns(trial, drawn[trial]))
    assert len(drawn) == 30


class Up(own.Always):
    action = 0


class UpTogether(own.AlwaysTogether):
    action = 0


@pytest.mark.parametrize("env", BONUS_ENVS)
def test_a_bonus_of_ten_a_step_is_999_everywhere(env):
    small = {"hidden_size": 8}
    own_settings = {"r2d3": {"actors": 2, "learning_starts": 0, **small}, "demo-ppo": {"lanes": 2, **small}}
    agents = [Up, UpTogether, "q", "r2d3", "demo-ppo"]
    results = bench(env, agents, 1, steps=210, eval_episodes=5, demo_episodes=2, settings=own_settings, **QUICK)
    assert [run.mean_return for run in results.runs[:2]] == pytest.approx([999, 999])
    assert all(run.train_return > 90 and run.mean_return > 10 and run.demo_return > 100 for run in results.runs[2:])
    assert results.summaries[0].optimum is None
    envs = make_sb3_vec_env(env, 2)
    envs.reset()
    assert [envs.step(np.zeros(2, int))[-1] for _ in range(100)][-1][0]["episode"]["r"] == pytest.approx(999)


def test_what_takes_the_fast_paths_and_what_keeps_the_symmetries():
    assert all(compiled_form(gym.make(env, max_episode_steps=7)) for env in ("DemoGrid-v0", "PlainSubclass-v0"))
    assert not compiled_form(gym.wrappers.RecordEpisodeStatistics(gym.make("DemoGrid-v0")))
    given_symmetries = []

    class Looks(Up):
        def learn(self, env, steps):
            given_symmetries.append(self.setup.symmetries is not None)

    for wrappers in ([], [gym.wrappers.RecordEpisodeStatistics], [own.Rotate], [own.Bonus]):
        bench("DemoGrid-WallSensor-v0", Looks, 1, wrappers=wrappers, demo_episodes=1, eval_episodes=1, **QUICK)
    assert given_symmetries == [True, True, False, False]


@needs_native_vector
def test_make_vec_on_a_subclass_and_on_the_last_allowed_step():
    envs = gym.make_vec("BonusBySubclass-v0", 2)
    envs.reset(seed=0)
    assert envs.step(np.zeros(2, int))[1] == pytest.approx([9.99, 9.99])
    for mode in ("vector_entry_point", "sync"):
        envs = RecordDemonstrations(gym.make_vec("DemoGrid-v0", 1, mode, size=2, max_episode_steps=2), "last.demos")
        envs.reset(seed=0), envs.step([1])
        assert same(envs.step([3])[2:4], [[True], [True]])
        envs.close()
    assert len(demos := Demos.load("last.demos")) == 2 and demos.verify() == []


def test_held_out_starts_are_used_only_where_the_env_takes_them():
    for wrapper, starts in ((own.Bonus, 5), (own.StopAfter, 0)):
        assert len(plan_of({"envs": "DemoGrid-v0", "wrappers": wrapper}, Up).problems[0].starts) == starts


def test_the_demonstrator_looks_past_wrappers():
    (teacher,) = bench(None, "demonstrator", 1, wrappers=own.Mirror, error_rate=0, **QUICK).runs
    assert (teacher.mean_return, teacher.demo_return) == pytest.approx((0.946, 0.91))
    assert collect_demos("DemoGrid-v0", 1, wrappers="FlattenObservation")[0].observations.shape == (11, 36)


def test_annotations_may_name_what_only_a_type_checker_imports():
    class Typed(CartPoleEnv):
        def __init__(self, render_mode: OnlyForTypes = None):  # noqa: F821
            super().__init__(render_mode=render_mode)

    def make(render_mode=None) -> OnlyForTypes:  # noqa: F821
        return gym.wrappers.TimeLimit(Typed(render_mode), 5)

    with RecordDemonstrations(make(), "typed.demos") as env:
        play(env, lambda _: 0, 0)
    assert bench(make, "random", 1, demos="typed.demos", **QUICK).runs[0].mean_return == 5
