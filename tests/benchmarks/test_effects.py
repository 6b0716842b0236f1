"""Do the demonstrations help? Controls, effects, budgets, and what a run costs and shows."""

import subprocess
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from gym_demogrid import DemoGridError
from gym_demogrid.baselines import Agent
from gym_demogrid.baselines.tabular.agents import TableAgent
from gym_demogrid.benchmarks import bench, study
from gym_demogrid.benchmarks.launch import progress
from gym_demogrid.benchmarks.planning import contestants
from gym_demogrid.benchmarks.planning.options import Options, Use
from gym_demogrid.benchmarks.planning.plan import make_plan
from helpers import DEMOGRID, DownThenRight, random_demos, rows

QUICK = {"debug": True, "progress": False}
SEA = "DemoGrid-DeepSea-v0"


def planned(**options):
    trials = make_plan(Options.of(Use.BENCH, seeds=1, **options)).trials
    return {trial.contestant.label: (trial.contestant.control, trial.problem.budget.amount) for trial in trials}


def test_demonstrations_hurt_on_the_open_grid_and_help_on_deep_sea():
    results = bench(["DemoGrid-v0", SEA], "q-demo-init", 200, controls=True, **QUICK)
    grid, sea = results.effects()
    assert (grid["answer"], grid["control"], grid["seeds"], grid["interval"]) == ("hurts", "q", 200, "95%")
    assert grid["low"] < grid["difference"] == pytest.approx(-0.034, abs=0.001) and grid["high"] < 0
    assert grid["training_answer"] == "behind" and grid["steps_saved"] < 0 and 0.3 < grid["steps_ratio"] < 0.6
    assert (sea["answer"], sea["training_answer"]) == ("helps", "ahead") and np.isnan(sea["control_steps"])
    assert "q never gets there in its 50,000 steps" in " ".join(results.findings[1].details)


def test_the_output_opens_with_the_answer_and_effects_csv_has_it(cli):
    printed = cli("bench --agent frozen q q-demo-init --out out --debug")
    assert printed.split()[:8] == [
        "Do",
        "the",
        "demonstrations",
        "help",
        "on",
        "DemoGrid-v0?",
        "q-demo-init:",
        "hurts.",
    ]
    assert "frozen: clone" in printed and "from random play" in printed and "to its teacher" in printed
    ((effect,), runs) = rows("out/effects.csv"), rows("out/results.csv")
    ours, theirs = ([float(r["mean_return"]) for r in runs if r["agent"] == name] for name in ("q-demo-init", "q"))
    assert float(effect["difference"]) == pytest.approx(np.mean(ours) - np.mean(theirs)) and len(ours) == 12


def test_without_a_control_the_output_gives_the_command_that_adds_one(cli):
    printed = cli("bench --agent q-guided --seeds 2 --debug")
    command = printed.split("run: demogrid ")[1].splitlines()[0]
    assert "no control" in printed and "against q," in cli(command)


class Learner(Agent):
    """It learns all at once, three times as soon with demonstrations."""

    taken = 0

    def learn(self, env, steps):
        while True:
            env.reset()
            env.step(np.zeros(1, np.float32))
            self.taken += 1

    def act(self, observation):
        return observation * (self.taken >= (2000 if self.setup.demos else 6000))


def test_a_users_agent_is_its_own_control_and_its_worth_is_in_steps():
    results = bench("Aim-v0", Learner, 10, demos=random_demos("Aim-v0", 3), steps=10_000, controls=True, **QUICK)
    (effect,) = results.effects()
    assert [effect[key] for key in ("control", "answer", "training_answer")] == [
        "Learner-control",
        "no difference",
        "ahead",
    ]
    assert effect["steps_saved"] == pytest.approx(4000, rel=0.1) and effect["steps_ratio"] == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize(
    ("options", "pairs"),
    [
        ({"agents": ["q", "q-demo-init", "q-guided"]}, {"q-demo-init": "q", "q-guided": "q"}),
        ({"agents": ["q", "q-guided"], "settings": {"q": {"epsilon": 0.1}}}, {}),
        (
            {"agents": ["q", "q-guided"], "settings": {"q": {"epsilon": 0.1}}, "controls": True},
            {"q-guided": "q-guided-control"},
        ),
        (
            {"agents": ["sb3:A2C", "q", "dqn-demos", "off=dqn-demos"], "settings": {"off": {"demo_ratio": 0}}},
            {"dqn-demos": "off"},
        ),
        ({"agents": ["r2d3", "dqfd", "r2d2"]}, {"r2d3": "r2d2"}),
        ({"agents": ["frozen", "bc-recurrent", "demo-ppo"], "controls": True}, {"demo-ppo": "demo-ppo-control"}),
        ({"agents": ["q-guided", "dqn"], "controls": {"q-guided": "dqn"}}, {"q-guided": "dqn"}),
    ],
)
def test_only_the_same_learner_is_a_control_unless_one_is_named(options, pairs):
    found = planned(**options)
    assert {agent: control for agent, (control, _) in found.items() if control} == pairs
    assert all(found[agent][1] == found[control][1] for agent, control in pairs.items())


def test_a_study_names_a_control_and_a_wrong_name_is_refused():
    text = (
        'agents = ["q-guided", "slow=q"]\nseeds = 2\n[settings.slow]\nlearning_rate = 0.01\n[controls]\nq-guided = "{}"'
    )
    Path("right.toml").write_text(text.format("slow"))
    Path("wrong.toml").write_text(text.format("sloe"))
    assert study("right.toml", **QUICK).effects()[0]["control"] == "slow"
    with pytest.raises(DemoGridError, match="Did you mean 'slow'"):
        study("wrong.toml", **QUICK)


def test_auto_stops_each_comparison_when_it_is_clear():
    results = bench(["DemoGrid-v0", SEA], "q-demo-init", "auto", **QUICK)
    assert [(effect["answer"], effect["seeds"]) for effect in results.effects()] == [("hurts", 10), ("helps", 6)]
    assert len(results.runs) == results.planned == 32


def test_a_resumed_auto_study_reuses_every_run():
    Path("auto.toml").write_text('agents = ["q-demo-init"]\nseeds = "auto"')
    first, again = (study("auto.toml", out="out", **QUICK) for _ in range(2))
    assert again.reused == len(first.runs) > 12 and str(again.effects()) == str(first.effects())


@pytest.mark.parametrize(
    ("env", "pairs"),
    [
        ("CartPole-v1", {"dqn-demos": "dqn"}),
        ("FrozenLake-v1", {"q-demo-init": "q", "dqn-demos": "dqn"}),
        ("Pendulum-v1", {"sb3:SAC+demos": "sb3:SAC"}),
    ],
)
def test_demonstrations_alone_choose_agents_that_fit(env, pairs):
    results = bench(demos=random_demos(env, 1), seeds=1, steps=120, eval_episodes=1, **QUICK)
    assert {effect["agent"]: effect["control"] for effect in results.effects()} == pairs


def test_only_installed_agents_are_chosen(monkeypatch):
    monkeypatch.setattr(contestants, "is_installed", lambda name: name != "bc")
    assert list(planned()) == ["frozen", "q", "q-demo-init", "bc-recurrent", "dqn", "dqn-demos"]


def test_the_usual_budget_is_one_that_the_agent_can_learn_in():
    found = planned(envs="DemoGrid-Baseball-v0", agents=["demo-ppo", "q"], controls=True)
    assert found["demo-ppo"][1] == found["demo-ppo-control"][1] >= 4_000_000 > found["q"][1]
    assert planned(envs="DemoGrid-Baseball-v0", agents="demo-ppo", steps=9) == {"demo-ppo": (None, 9)}


class Counted(gym.Wrapper):
    steps = 0

    def step(self, action):
        Counted.steps += 1
        return self.env.step(action)


class Idle(DownThenRight):
    def act(self, observation):
        return 0


@pytest.mark.parametrize(("agent", "steps"), [(Idle, 1), (Idle, 1000), (Idle, 40_000), ("dqn", 1000)])
def test_curves_cost_in_proportion_to_the_run(agent, steps):
    def taken(**more):
        Counted.steps = 0
        bench("MountainCar-v0", agent, 1, wrappers=[Counted], steps=steps, eval_episodes=1, **more, **QUICK)
        return Counted.steps

    assert taken() - taken(curve_episodes=0) <= steps / 3


def test_the_user_sets_the_curves_episodes():
    (run,) = bench("CartPole-v1", Idle, 1, steps=100, curve_episodes=3, eval_episodes=7, **QUICK).runs
    assert [point.episodes for point in run.curve] == [3] * 22 + [7]


@pytest.mark.parametrize("kwargs", [{}, {"slip": 0.3}, {"map": "S.a.A.G\nS...#H$"}])
def test_compiled_evaluation_scores_as_the_env_does(kwargs, monkeypatch):
    def scores():
        runs = bench(agents="q-demo-init", seeds=2, episodes=60, curve_episodes=5, env_kwargs=kwargs, **QUICK).runs
        return str([(run.episodes, [point[4:] for point in run.curve]) for run in runs])

    compiled = scores()
    monkeypatch.setattr(TableAgent, "action_table", Agent.action_table)
    assert scores() == compiled


class Dawdles(Idle):
    """It waits, twice, until the log shows how far it has got."""

    def learn(self, env, steps):
        env.reset()
        for share in (25, 50):
            for _ in range(steps // 4):
                if any(env.step(0)[2:4]):
                    env.reset()
            deadline = time.monotonic() + 60
            while f"seed 0 {share}%" not in Path("out/progress.log").read_text() and time.monotonic() < deadline:
                time.sleep(0.01)


def test_a_long_run_shows_its_plan_and_its_progress_and_logs_them(capfd, monkeypatch):
    for name, seconds in {"TICK_SECONDS": 0.02, "FIRST_LINE_SECONDS": 0, "LINE_SECONDS": 0.1}.items():
        monkeypatch.setattr(progress, name, seconds)
    bench("CartPole-v1", Dawdles, 1, steps=3000, jobs=1, out="out")
    for text in (capfd.readouterr().err, Path("out/progress.log").read_text()):
        assert "Plan: 1 run" in text and "Dawdles on CartPole-v1: 1 run of 3,000 steps" in text
        assert all(f"0 of 1 runs done; Dawdles seed 0 {share}%" in text for share in (25, 50))


class Grows(DownThenRight):
    held = []

    def learn(self, env, steps):
        self.held.append(np.ones(45_000_000))
        time.sleep(0.6)


def test_a_worker_that_grows_prints_no_warning(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    line = ["bench", "--agent", "test_effects:Grows", "--seeds", "5", "--jobs", "2"]
    done = subprocess.run([*DEMOGRID, *line], capture_output=True, text=True, check=True)
    assert "leak" not in done.stderr and "Warning" not in done.stderr
