import os
import signal
import subprocess
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from gym_demogrid import DemoGridError, Demos, collect_demos
from gym_demogrid.baselines import Agent, load_policy, policy_env
from gym_demogrid.baselines.nets.recurrent import Memory
from gym_demogrid.benchmarks import bench
from gym_demogrid.seeding import Purpose, seed_globals
from helpers import DEMOGRID, CountingEnv, DownThenRight, needs_native_vector, play, python, random_demos, rows

QUICK = {"debug": True, "progress": False}
SHORT = "--steps 700 --set bc.updates=20 r2d3.actors=8 r2d3.learning_starts=100 demo-ppo.lanes=8"


def test_one_job_and_two_give_the_same_results_and_policies_reload_in_a_new_process(cli):
    for jobs in (1, 2):
        printed = cli(
            f"bench --agent random q bc dqn dqn-demos r2d3 demo-ppo --seeds 3-4 {SHORT} --jobs {jobs} --out out{jobs}"
        )
    assert "optimum 0.946" in printed and "dqn-demos" in printed
    for name in ("results.csv", "curves.csv"):
        assert rows(f"out1/{name}") == rows(f"out2/{name}")
    policies = sorted(Path("out1/policies/DemoGrid-v0").iterdir())
    assert len(policies) == 12
    assert all(path.read_bytes() == Path("out2", *path.parts[1:]).read_bytes() for path in policies)
    script = """
import gymnasium as gym, numpy as np
from gym_demogrid.baselines import load_policy
from helpers import play
env = gym.make("DemoGrid-v0")
for agent in ("q", "dqn", "dqn-demos"):
    policy = load_policy(f"out1/policies/DemoGrid-v0/{agent}-3.policy")
    print(np.mean([sum(play(env, policy, options={"start": start})[0]) for start in env.unwrapped.evaluation_starts]))
"""
    expected = [
        float(row["mean_return"]) for row in rows("out1/results.csv") if row["seed"] == "3" and "q" in row["agent"]
    ]
    assert list(map(float, python(script).split())) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("frozen", {}),
        ("bc", {"updates": 60, "learning_rate": 0.01}),
        ("bc-recurrent", {"updates": 40, "learning_rate": 0.01}),
        ("dqn-demos", {"learning_starts": 50, "train_freq": 1}),
        (
            "sb3:PrioritizedDQN",
            {"margin_weight": 1.0, "pretrain_steps": 200, "learning_rate": 0.003, "buffer_size": 1000},
        ),
        (
            "r2d3",
            {
                "actors": 4,
                "learning_starts": 0,
                "replay_ratio": 100,
                "batch_size": 16,
                "sequence_length": 2,
                "overlap": 0,
            },
        ),
    ],
)
def test_agents_learn_from_nested_observations_and_reload(agent, settings):
    demos = collect_demos("NestedEnv-v0", 20, policy=lambda seen: seen["pair"][0] - 1, seed=0)
    (run,) = bench(None, agent, 1, demos=demos, steps=400, settings={agent: settings}, out="out", **QUICK).runs
    policy = load_policy(next(Path("out/policies").rglob("*.policy")))
    assert run.success_rate == 1 and all(
        play(gym.make("NestedEnv-v0"), policy, seed)[1]["is_success"] for seed in range(10)
    )


def test_failures_are_reported_and_the_others_finish(cli):
    printed = cli("bench --agent helpers:Raises helpers:Dies q --seeds 2 --jobs 1 --out out", status=1)
    assert [(row["status"], bool(row["mean_return"])) for row in rows("out/results.csv")] == [("failed", False)] * 4 + [
        ("ok", True)
    ] * 2
    assert "RuntimeError: <b>no</b> luck" in printed and "process died" in printed and "Traceback" not in printed
    assert "Traceback" in Path("out/errors.txt").read_text() and "&lt;b&gt;no" in Path("out/report.html").read_text()


@pytest.mark.parametrize(("budget", "steps", "episodes"), [({"steps": 333}, 333, 3), ({"episodes": 2}, 200, 2)])
def test_the_runner_counts_and_stops_an_agent_that_would_go_on(budget, steps, episodes):
    (run,) = bench(agents=DownThenRight, seeds=1, **budget, **QUICK).runs
    assert (run.env_steps, run.train_episodes) == (steps, episodes)
    assert (run.mean_return, run.train_return) == pytest.approx((0.946, -1))
    assert run.curve[0].spent == 0 and run.curve[-1].spent == next(iter(budget.values()))


def test_an_agent_of_your_own_loads_only_when_you_name_it(cli):
    cli("bench --agent helpers:DownThenRight --set last_row=2 --seeds 1 --steps 10 --out out --debug")
    (path,) = Path("out/policies").rglob("*.policy")
    with pytest.raises(DemoGridError, match="If you trust that code"):
        load_policy(path)
    assert load_policy(path, "helpers:DownThenRight").act(12) == 3
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DemoGridError, match="damaged"):
        load_policy(path, DownThenRight)


@pytest.mark.parametrize("agent", ["q", "demo-ppo"])
def test_a_version_1_policy_still_plays(agent):
    policy = load_policy(Path(__file__).parents[1] / "fixtures" / f"version-1-{agent}.policy")
    seed_globals(0)
    assert sum(play(gym.make("DemoGrid-v0"), policy)[0]) > 0.85


@needs_native_vector
def test_a_version_2_policy_still_plays_in_its_wrappers():
    path = Path(__file__).parents[1] / "fixtures" / "version-2-q.policy"
    assert sum(play(policy_env(path), load_policy(path))[0]) == pytest.approx(0.5 - 0.09)


def test_agents_share_demonstrations_and_evaluation_and_both_are_apart_from_training():
    spies = []

    class Spy(Agent):
        def learn(self, env, steps):
            self.trained_on, self.evaluated_on = {env.reset(seed=0)[0].tobytes() for _ in range(200)}, []
            spies.append(self)

        def act(self, observation):
            self.evaluated_on.append(observation.tobytes())
            return 0

    other = type("Other", (Spy,), {})
    gym.register("Once-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=1)
    demos = random_demos("Once-v0", 5, seed=Purpose.EVALUATION.first_seed(0))
    bench("Once-v0", [Spy, other], 1, demos=demos, **QUICK)
    assert spies[0].evaluated_on == spies[1].evaluated_on and len(set(spies[0].evaluated_on)) == 100
    assert not set(spies[0].evaluated_on) & (
        spies[0].trained_on | {episode.observations[0].tobytes() for episode in demos}
    )
    (problem,) = bench("DemoGrid-Baseball-v0", "random", 1, demo_episodes=2, eval_episodes=1, **QUICK).plan.problems
    assert problem.demos_for(0) == problem.demos_for(0) != problem.demos_for(1)
    assert [purpose.first_seed(7) >> 29 for purpose in Purpose] == [0, 1, 2, 3]


def test_workers_get_an_env_and_an_agent_that_exist_only_in_the_script():
    class Local(Agent):
        def act(self, observation):
            return 0

    class Doubled(gym.RewardWrapper):
        def reward(self, reward):
            return 2 * reward

    gym.register("Local-v0", lambda: Doubled(CountingEnv(length=3)), disable_env_checker=True)
    (run,) = bench("Local-v0", Local, 1, jobs=1, progress=False).runs
    assert run.mean_return == 12 and np.isnan(run.success_rate)


def test_any_sb3_algorithm_and_continuous_actions():
    demos = collect_demos("Aim-v0", 50, policy=lambda target: target, seed=0)
    quick = {"learning_rate": 1e-2, "policy_kwargs": {"net_arch": [16]}}
    settings = {
        "sb3:PPO": {"n_steps": 64, **quick},
        "sb3:sac": {"batch_size": 32, "ent_coef": 0.01, **quick},
        "bc": {"updates": 200},
    }
    random, *runs = bench("Aim-v0", ["random", *settings], 1, steps=700, settings=settings, demos=demos, **QUICK).runs
    assert [run.env_steps for run in runs] == [700, 700, 0]
    assert random.mean_return < -0.5 and all(run.mean_return > -0.2 for run in runs)  # Never moving scores -0.5.


def test_several_envs_get_an_overview(cli):
    printed = cli(
        "bench --env hard-eight DemoGrid-v0 --agent demonstrator random --seeds 1 "
        "--error-rate 0 --demo-episodes 1 --eval-episodes 3 --debug"
    )
    overview = [
        line.split()[1:] for line in printed.split("Median over seeds")[1].splitlines() if line[:9] == " DemoGrid"
    ]
    assert overview[:8] == [["100.0%", "0.0%"]] * 8 and len(overview) == 9


def test_a_reloaded_demo_ppo_renames_colours_as_it_did_in_training():
    env = gym.make("DemoGrid-WallSensor-v0")
    episode = collect_demos(env, 1, seed=0)[0]
    renamed = env.unwrapped.symmetries().apply(episode, 8 * 23)
    assert not np.array_equal(episode.observations, renamed.observations)

    def outputs(policy, observations):
        memory = Memory(policy.network, 1, policy.recolouring)
        return np.array([memory.see(seen[None]).numpy() for seen in observations])

    for recolour in (True, False):
        kwargs = {
            "steps": 600,
            "demo_episodes": 2,
            "eval_episodes": 1,
            "settings": {"demo-ppo": {"recolour": recolour, "warm_up": 5}},
        }
        bench(env.spec.id, "demo-ppo", 1, out=str(recolour), **kwargs, **QUICK)
        policy = load_policy(next(Path(str(recolour)).rglob("*.policy")))
        assert np.array_equal(outputs(policy, episode.observations), outputs(policy, renamed.observations)) == recolour


def test_every_agent_gets_seeds_that_come_from_an_iterator():
    runs = bench(agents=["frozen", "random"], seeds=iter([3, 5]), **QUICK).runs
    assert [run.seed for run in runs] == [3, 5, 3, 5]


def test_stop_at_makes_no_choice_on_the_evaluations_starts():
    class Learns(DownThenRight):
        """It solves the training start after 100 steps, and the others after 200."""

        def learn(self, env, steps):
            self.env = env
            super().learn(env, steps)

        def act(self, observation):
            on_the_path = observation % 6 == 0 or observation >= 30
            return super().act(observation) if self.env.progress >= (0.25 if on_the_path else 0.5) else 0

    (run,) = bench(agents=Learns, seeds=1, steps=400, stop_at=1, **QUICK).runs
    assert (run.env_steps, run.success_rate) == (100, 0.4)


def test_the_demonstrator_agent():
    assert bench(agents="demonstrator", seeds=1, error_rate=0.0, **QUICK).runs[0].mean_return == pytest.approx(0.946)


@pytest.mark.parametrize(("through", "steps"), [("env", 50), ("lanes", 50), ("new lanes", 1000), ("vector", 50)])
def test_an_episode_budget_holds_against_an_agent_that_never_ends_one(through, steps):
    class Restless(DownThenRight):
        def learn(self, env, steps):
            envs = {"env": env, "lanes": env.lanes(1), "vector": env.vector(1)}.get(through)
            for _ in range(10_000):
                chosen = envs or env.lanes(1)
                chosen.reset()
                for _ in range(5):
                    chosen.step(0 if chosen is env else np.zeros(1, int))

    assert bench(agents=Restless, seeds=1, episodes=10, **QUICK).runs[0].env_steps == steps


def test_the_report_and_csv_keep_labels_as_text():
    label = "@<script>$x^$</script>"
    bench(agents=["frozen", f"{label}=q"], seeds=3, out="é out", **QUICK)
    report = Path("é out/report.html").read_text(encoding="utf-8")
    assert "<script>" not in report and "&lt;script&gt;" in report and "http" not in report
    assert all(part in report for part in ("optimum 0.946", "(0, 3)", "Training return", "data:image/svg+xml"))
    assert rows("é out/results.csv")[-1]["agent"] == f"'{label}"


def test_results_are_not_overwritten_unasked(cli):
    cli("bench --agent q --seeds 2 --out out --debug")
    assert "already exists" in cli("bench --agent frozen --seeds 1 --out out", status=2)
    cli("bench --agent frozen --seeds 1 --out out --overwrite --debug")
    assert [path.name for path in Path("out/policies").rglob("*.policy")] == ["frozen-0.policy"]
    cli("bench --agent q --seeds 1 --debug"), cli("bench --agent q --seeds 1 --debug")
    assert len(list(Path("results").iterdir())) == 2


def test_only_what_we_wrote_is_deleted_and_never_an_input(cli):
    Path("mine.toml").write_text("agents = ['=q=q']\nseeds = 1\nepisodes = 9")
    cli("study mine.toml --out t --debug")
    (ours,) = Path("t/policies").rglob("*.policy")
    theirs = [
        Path("t", name)
        for name in (
            "policies/best/mine.policy",
            "policies/DemoGrid-v0/best.policy",
            "figures/curves-9.svg",
            "runs/notes.run",
            "errors.txt",
        )
    ]
    for path in theirs:
        path.parent.mkdir(exist_ok=True), path.write_text("mine")
    cli("study mine.toml --out t --debug")
    assert (
        "is an input" in cli(f"compare --env DemoGrid-v0 --policy {ours} --out t --overwrite", status=2)
        and ours.exists()
    )
    cli("bench --agent frozen --seeds 1 --out t --overwrite --debug")
    assert not ours.exists() and [path.read_text() for path in theirs] == ["mine"] * 5


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stop_keeps_the_finished_runs_and_until_then_the_folder_is_taken(stop, cli):
    Path("slow.py").write_text(
        "import time, pathlib, helpers\n"
        "class Slow(helpers.DownThenRight):\n"
        "    def learn(self, env, steps): time.sleep(1); pathlib.Path('started').touch(); time.sleep(300)"
    )
    process = subprocess.Popen(
        [*DEMOGRID, *["bench", "--agent", "q", "slow:Slow", "--seeds", "1", "--jobs", "1", "--out", "out"]],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    while not Path("started").exists() and process.poll() is None:
        time.sleep(0.05)
    assert "is running in out" in cli("bench --agent q --out out", status=2)
    os.killpg(process.pid, stop)
    assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode == 130
    assert [row["agent"] for row in rows("out/results.csv")] == ["q"] and "Interrupted" in Path(
        "out/report.html"
    ).read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bench --agent dqn-demo", "Did you mean 'dqn-demos'"),
        ("bench --agent sb3:PPPO", "Did you mean"),
        ("bench --agent nowhere:Agent", "No module named 'nowhere'"),
        ("bench --agent json:dumps", "no learn method"),
        ("bench --agent q q", "entered twice"),
        ("bench --env DemoGird-v0", "cannot make DemoGird-v0"),
        ("bench --env-arg sise=3", "sise"),
        ("bench --env FrozenLake-v1 --env-arg map_name=9x9", "KeyError"),
        ("bench --agent q --set q.gama=0.9", "Did you mean 'gamma'"),
        ("bench --agent q --set q.gamma=2", "gamma must be a number from 0 to 1"),
        ("bench --agent dqn --set dqn.lr=1", "unknown setting 'lr'"),
        ("bench --agent r2d3 --set r2d3.burn_in=50", "burn_in"),
        ("bench --agent q --set bc.updates=1", "'bc'"),
        ("bench --agent q frozen --set gamma=0.9", "say which agent"),
        ("bench --env CartPole-v1 --agent frozen", "--demos FILE"),
        ("bench --env CartPole-v1 --demos mine.demos", "Discrete(36), but the env has Box"),
        ("bench --demos nothing.demos", "nothing.demos: No such file"),
        ("bench --demos mine.demos --error-rate 0.1", "error_rate"),
        ("bench --seeds 99999999999", "100,000 runs"),
        ("bench --seeds 5-2", "at least one seed"),
        ("bench --steps 0", "steps must be"),
        ("bench --steps 5 --episodes 5", "not both"),
        ("bench --jobs 0", "jobs must be"),
        ("bench --out mine.demos/results", "not a writable folder"),
        ("bench --map nothing.txt", "No such file"),
        ("record CartPole-v1 --out x.demos", "--policy"),
        ("record DemoGrid-v0 --out . ", "Is a directory"),
        ("record DemoGrid-v0 --out x.demos --policy mine.demos", "not a saved policy"),
        ("record Pendulum-v1 --out x.demos --policy random --only-successes", "does not report success"),
        ("inspect mine.demos --gif w.mp4", "end the name in .gif"),
        ("inspect mine.demos --gif a.gif --episode 9", "from 0 to 1"),
        ("convert mine.demos mine.demos", "already exists"),
        ("convert mine.demos x.demos --min-return 5", "no episode is left"),
        ("convert mine.demos x.demos --split half y.demos", "fraction"),
        ("play DemoGrid-v0 --out x.demos", "needs a terminal"),
        ("play CartPole-v1 --out x.demos", "no display"),
        ("play CartPole-v1 --out x.demos --keys a=7", "from 0 to 1"),
        ("gates --env DemoGrid-v0", "no gates"),
        ("speed envv", "Did you mean 'env'"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(cli, line, message):
    collect_demos("DemoGrid-v0", 2).save("mine.demos")
    assert message in cli(line, status=2)
    assert len(Demos.load("mine.demos")) == 2 and not Path("results").exists()
