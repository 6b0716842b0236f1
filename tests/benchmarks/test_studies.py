import os
import subprocess
import time
from pathlib import Path

import gymnasium as gym
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gym_demogrid import DemoGridError, collect_demos
from gym_demogrid.benchmarks import bench, compare, study
from gym_demogrid.benchmarks.planning.plan import make_plan
from gym_demogrid.benchmarks.planning.shipped import shipped_studies
from gym_demogrid.benchmarks.planning.study_file import overridden, read_study
from gym_demogrid.benchmarks.trial.progress_file import ProgressFile
from helpers import DEMOGRID, balance, python, rows

QUICK = {"debug": True, "progress": False}
SMALL = 'agents = ["frozen", "q"]\nseeds = 2\nepisodes = 30\n'


def write(text, name="mine.toml"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


@pytest.mark.parametrize("path", shipped_studies().values(), ids=shipped_studies())
def test_a_shipped_study_is_valid(path, monkeypatch):
    """Of its tasks, those whose envs need no further install are planned."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    options = read_study(path)
    at_hand = [name for name in options.tasks if name in ("CartPole", "MountainCar", "Pendulum", "Fetch", "DemoGrid")]
    assert make_plan(overridden(options, {"envs": at_hand} if at_hand else {})).trials


@pytest.mark.parametrize("line", ["compare --debug", "study policy-data --debug"])
def test_policy_data_gives_the_reference_figures(cli, line):
    printed = cli(f"{line} --out out")
    table = {words[0]: words for words in map(str.split, printed.splitlines()) if words[1:2] == ["100"]}
    assert (table["random"][2], table["random"][5:9]) == ("22.45", ["17", "9", "to", "58"])
    assert (table["feedback"][2], table["feedback"][5:9]) == ("493.09", ["500", "320", "to", "500"])
    assert sorted(path.name for path in Path("out/figures").iterdir()) == ["returns-1.svg", "visits-1.svg"]


def test_compare_takes_any_env_and_any_policy(cli):
    cli("bench --agent q dqn --steps 3000 --seeds 1 --out out --debug")
    saved = "q=out/policies/DemoGrid-v0/q-0.policy dqn=out/policies/DemoGrid-v0/dqn-0.policy"
    cli(f"compare --env DemoGrid-v0 --policy demonstrator random {saved} --seeds 7-8 --jobs 1 --out fixed")
    returns = {(row["agent"], row["seed"]): float(row["mean_return"]) for row in rows("fixed/results.csv")}
    assert returns["demonstrator", "7"] == returns["q", "8"] == pytest.approx(0.91) and len(returns) == 8
    by_name, by_itself = compare("CartPole-v1", ["helpers:balance", balance], [3], **QUICK).runs
    assert by_name.mean_return == by_itself.mean_return > 300
    assert compare("Pendulum-v1", "random", 2, **QUICK).runs[1].visits.shape == (200, 2)


def test_the_ceiling_report_has_every_part(cli):
    printed = cli("study ceiling --seeds 30 --debug --tensorboard")
    folder = Path("results/ceiling")
    report = (folder / "report.html").read_text(encoding="utf-8")
    assert "q-demo-init: hurts" in printed and report.index("hurts") < report.index("a springboard")
    assert all(part in report for part in ("Interquartile mean", "Beats frozen", "Scaled", "epsilon=0.1", "numba "))
    figures = sorted(path.stem for path in (folder / "figures").iterdir())
    assert figures == ["arrows-1", "curves-1", "effects-1", "returns-1", "visits-1"] and report.count("svg+xml") == 5
    logged = (
        EventAccumulator(str(folder / "tensorboard/DemoGrid-v0/q-3"), {"tensors": 0}).Reload().Tensors("mean_return")
    )
    curve = [row for row in rows(folder / "curves.csv") if (row["agent"], row["seed"]) == ("q", "3")]
    assert [event.step for event in logged] == [int(row["env_steps"]) for row in curve]


@pytest.mark.parametrize(
    ("env", "agent", "kwargs", "expected"),
    [
        ("DemoGrid-TransformBandit-v0", "instructed", {}, "curves returns values"),
        ("DemoGrid-KeyDoor-v0", "q-demo-init", {}, "arrows curves returns stages visits"),
        ("DemoGrid-DeepSea-v0", "q-demo-init", {}, "arrows curves returns visits"),
        ("DemoGrid-v0", "q", {"obs_mode": "pixels", "size": 3, "max_steps": 9}, "curves returns visits"),
        ("DemoGrid-WallSensor-v0", "q-demo-init", {"size": 6, "max_steps": 60}, "curves returns stages"),
        ("FrozenLake-v1", "random", {}, "returns visits"),
    ],
)
def test_each_kind_of_env_gets_its_figures(env, agent, kwargs, expected):
    counts = {"demo_episodes": 1, "error_rate": 0.0, "eval_episodes": 5}
    bench(env, agent, 1, steps=40, env_kwargs=kwargs, out="out", **counts, **QUICK)
    assert sorted(path.stem[:-2] for path in Path("out/figures").iterdir()) == expected.split()


def test_visits_are_where_the_agent_stood():
    for mode in ("index", "onehot"):
        kwargs = {"map": "S.#\n#.G", "obs_mode": mode}
        (run,) = bench(agents="frozen", seeds=1, env_kwargs=kwargs, error_rate=0.0, demo_episodes=1, **QUICK).runs
        assert run.visits.tolist() == run.demo_visits.tolist() == [[0, 0], [1, 0], [1, 1]]


def test_a_sweep_gives_the_rows_that_separate_benchmarks_give():
    text = SMALL + (
        "[per_agent.q]\nsteps = 1e3\nseeds = '5-5'\n"
        "[sweep]\nerror_rate = [0.1, 0.5]\n'env_args.size' = [3, 4]\nsettings.q.gamma = [0.5, '9/10']"
    )
    results = study(write(text), out="out", **QUICK)
    assert len(results.runs) == 4 * (2 + 2) and [sweep.variable for sweep in results.sweeps] == [
        "error_rate",
        "size",
        "gamma",
    ]
    swept = results.runs[-1]
    assert (swept.condition, swept.agent, swept.seed) == ("error_rate=0.5, size=4", "q (gamma=9/10)", 5)
    kwargs = {"error_rate": 0.5, "env_kwargs": {"size": 4}, "settings": {"q": {"gamma": 0.9}}}
    (alone,) = bench(agents="q", seeds=[5], steps=1000, **kwargs, **QUICK).runs
    assert (alone.episodes, alone.demo_return, alone.settings) == (swept.episodes, swept.demo_return, swept.settings)
    assert len(list(Path("out/policies").rglob("*.policy"))) == 16
    assert len(study("mine.toml", agents=["frozen"], seeds=1, **QUICK).runs) == 4


def test_a_study_reuses_only_identical_runs_and_overwrites_nothing_unasked():
    def go(text=SMALL, **kwargs):
        return study(write("demos = 'mine.demos'\n" + text), out="out", **QUICK, **kwargs)

    collect_demos("DemoGrid-v0", 3, 0.5, seed=0).save("mine.demos")
    first, before = go(), rows("out/results.csv")
    next(Path("out/runs").glob("*.run")).write_bytes(b"")
    assert (first.reused, go().reused) == (0, 3) and rows("out/results.csv") == before
    assert go(seeds=3).reused == 4
    before = Path("out/results.csv").read_bytes()
    changed = SMALL + "[settings.q]\ngamma = 0.5"
    for text, kwargs in ((SMALL, {}), (changed, {"seeds": 3}), (SMALL, {"seeds": 3, "steps": 30})):
        with pytest.raises(FileExistsError, match="finished runs with other settings"):
            go(text, **kwargs)
    assert Path("out/results.csv").read_bytes() == before
    assert go(changed, seeds=3, overwrite=True).reused == 3
    collect_demos("DemoGrid-v0", 3, 0.5, seed=9).save("mine.demos", overwrite=True)
    assert go(changed, seeds=3, overwrite=True).reused == 0
    bench(agents="frozen", seeds=1, out="out", overwrite=True, **QUICK)
    with pytest.raises(FileExistsError, match="already exists"):
        go(changed, seeds=3)


def test_a_change_to_any_part_of_the_recipe_is_not_reused():
    def paying(amount):
        return lambda env: gym.wrappers.TransformReward(env, lambda reward: amount * reward)

    def reused(pay=1, limit=3, **options):
        gym.registry.pop("Pays-v0", None)
        gym.register("Pays-v0", "own_envs:Walk", max_episode_steps=limit, kwargs={"pay": pay})
        return study(
            write("envs = 'Pays-v0'\nagents = 'random'\nseeds = 1"), out="out", overwrite=True, **options, **QUICK
        ).reused

    for change in (
        {},
        {"pay": 100},
        {"limit": 4},
        {"wrappers": paying(2)},
        {"wrappers": paying(3)},
        {"wrappers": "own_envs:Bonus(1)"},
        {"wrappers": "own_envs:Bonus(2)"},
        {"success": lambda episode: True},
        {"success": lambda episode: False},
        {"eval_env_kwargs": {"pay": 2}},
        {"eval_env_kwargs": {"pay": 3}},
    ):
        assert (reused(**change), reused(**change)) == (0, 1), change


def test_a_study_takes_a_recipe_and_resumes_in_another_process(cli):
    write(
        "envs = 'own_envs:bonus_grid'\nsuccess = 'truncated'\nagents = 'own_envs:Always'\nseeds = 1\n"
        "[env_args]\nmax_steps = 2\n"
        "size = 9\n[sweep]\nwrappers = [[], ['own_envs:times_two', 'own_envs:Bonus(amount=1)']]"
    )
    cli("study mine.toml --out out --jobs 1")
    assert [(float(row["mean_return"]), row["success_rate"]) for row in rows("out/results.csv")] == [
        (pytest.approx(19.98), "1.0"),
        (pytest.approx(41.96), "1.0"),
    ]
    assert "Reused 2" in subprocess.check_output([*DEMOGRID, "study", "mine.toml", "--out", "out"], text=True)


def test_a_change_to_the_users_agent_is_not_reused(cli):
    Path("own.py").write_text("import helpers\nclass Own(helpers.DownThenRight): pass")
    command = [*DEMOGRID, "study", write("agents = 'own:Own'\nseeds = 1\nsteps = 5"), "--debug"]
    subprocess.run(command, check=True)
    Path("own.py").write_text("import helpers\nclass Own(helpers.DownThenRight): act = lambda self, seen: 0")
    assert "1 finished runs with other" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("edited", "noticed"),
    [
        ("lab/__init__.py", True),
        ("lab/nets.py", True),
        ("lab/loose/deep/late.py", True),
        ("lab_tools.py", True),
        ("lab/plots.py", False),
    ],
)
def test_a_change_counts_where_the_users_agent_imports_it(edited, noticed):
    write("", "lab/__init__.py"), write("", "lab/plots.py"), write("import lab.nets", "lab_tools.py")
    write("import numpy.linalg, lab_tools", "lab/nets.py")
    write("from . import nets\ndef later():\n  import absent\n  from .loose.deep.late import x", "lab/agent.py")
    write("raise SystemExit('never imported')", "lab/loose/deep/late.py")
    script = "import lab.agent, gym_demogrid.benchmarks.launch.own_code as own; print(own.code_of('lab.agent'))"
    before = python(script)
    write(Path(edited).read_text() + "\nrate = 2", edited)
    assert (python(script) != before) == noticed


def test_a_study_that_is_killed_and_resumed_ends_with_the_same_rows(cli, monkeypatch):
    monkeypatch.setenv("DEMOGRID_CHECKPOINT_SECONDS", "0")
    write(
        "agents = ['frozen', 'q', 'demo-ppo']\nseeds = 1\nsteps = 12_000\n"
        "[settings.demo-ppo]\nlanes = 8\nhidden_size = 8"
    )
    cli("study mine.toml --out alone --jobs 1")
    process = subprocess.Popen([*DEMOGRID, "study", "mine.toml", "--out", "killed", "--jobs", "1"])
    while process.poll() is None and not (
        len(list(Path("killed/runs").glob("*.run"))) == 2 and any(Path("killed/runs").glob("*.progress"))
    ):
        time.sleep(0.01)
    assert "another study or benchmark is running" in cli("study mine.toml --out killed", status=2)
    process.kill(), process.wait()
    assert "Reused 2 finished runs of 3" in cli("study mine.toml --out killed --jobs 1")
    assert all(rows(f"alone/{name}") == rows(f"killed/{name}") for name in ("results.csv", "curves.csv"))


@pytest.mark.parametrize(
    ("agent", "env", "settings"),
    [
        ("demo-ppo", "", "lanes = 8\nhidden_size = 8"),
        ("r2d3", "", "actors = 8\nhidden_size = 8\nlearning_starts = 100\ndemo_copies = 1\ntarget_period = 3"),
        (
            "dqfd",
            "obs_mode = 'pixels'",
            "actors = 8\nhidden_size = 8\nresnet_width = 1\nbatch_size = 2\ndemo_copies = 0\n"
            "learning_starts = 100\nreplay_ratio = 0.1",
        ),
        ("q-guided", "", ""),
    ],
)
def test_a_run_continues_exactly_from_its_checkpoint(agent, env, settings, monkeypatch):
    write(
        f"envs = 'DemoGrid-WallSensor-v0'\nagents = '{agent}'\nseeds = 1\nsteps = 1500\ndemo_episodes = 2\n"
        f"eval_episodes = 4\n[env_args]\nmax_steps = 12\n{env}\n[settings.{agent}]\n{settings}"
    )
    monkeypatch.setattr("gym_demogrid.benchmarks.planning.survey.TASK_VALIDATION_EPISODES", 2)
    monkeypatch.setattr("gym_demogrid.benchmarks.launch.runner.write_results", lambda *arguments: None)
    (alone,) = study("mine.toml", **QUICK).runs
    save, resumed_at = ProgressFile._save, []

    def save_halfway_and_stop(self, parts):
        if parts[0].progress > 0.5:
            save(self, parts)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ProgressFile, "due", True), patch.setattr(ProgressFile, "_save", save_halfway_and_stop)
        study("mine.toml", out="out", **QUICK)
    monkeypatch.setattr(ProgressFile, "due", True)
    monkeypatch.setattr(ProgressFile, "_save", lambda self, parts: resumed_at.append(parts[0].progress))
    (resumed,) = study("mine.toml", out="out", **QUICK).runs
    assert resumed_at[0] > 0.5 and not any(Path("out/runs").glob("*.progress"))
    assert (resumed.policy, resumed.episodes, resumed.env_steps) == (alone.policy, alone.episodes, alone.env_steps)
    assert str([point[:2] + point[4:] for point in resumed.curve]) == str(
        [point[:2] + point[4:] for point in alone.curve]
    )


def test_a_study_as_windows_saves_it_in_a_folder_with_accents(cli):
    os.makedirs("mes études/cartes")
    Path("mes études/cartes/côte.txt").write_bytes("S.\r\n.G\r\n".encode("utf-8-sig"))
    text = "title = 'Côte <b>'\n\nmap = 'cartes\\côte.txt'  \nagents = ['frozen', '=1+1 = q']\nseeds = 1\nepisodes = 30"
    Path("mes études/Ma Côte.TOML").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    cli(["study", "mes études/Ma Côte.TOML", "--debug"])
    assert [(row["agent"], row["mean_return"]) for row in rows("results/Ma Côte/results.csv")] == [
        ("frozen", "0.99"),
        ("'=1+1", "0.99"),
    ]
    assert "Côte <b>" not in (report := Path("results/Ma Côte/report.html").read_text(encoding="utf-8"))
    assert "<h1>Côte &lt;b&gt;" in report
    for encoding in ("utf-16", "cp1252"):
        Path("other.toml").write_bytes(text.encode(encoding))
        assert "Save it as UTF-8" in cli("study other.toml", status=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agnets = ['q']", "Did you mean 'agents'"),
        ("Agents = ['q']", "Did you mean 'agents'"),
        ("", "at least one agent"),
        ("agents =\xa0'q'\rseeds = 1", "agents =\\xa0"),
        ("agents = [1]", "list of names"),
        ("agents = “q”", "straight quotes"),
        ("agents = 'q'\nseeds = 'many'", "seeds must be"),
        ("agents = 'q'\nseeds = [0.5]", "a seed must be"),
        ("agents = 'q'\nsteps = '1000'", "steps must be"),
        ("agents = 'q'\nsettings = 3", "must be a table"),
        ("agents = 'q'\n[env_args]\nsize = 3\nseeds = 2", "Move it above"),
        (SMALL + "[settings]\ngamma = 0.5", "say which agent"),
        (SMALL + "[settings.qq]\ngamma = 0.5", "Did you mean 'q'"),
        (SMALL + "[settings.q]\ngama = 0.5", "Did you mean 'gamma'"),
        (SMALL + "[env_args]\nsise = 4", "Did you mean 'size'"),
        (SMALL + "[per_agent.q]\nstep = 5", "Did you mean 'steps'"),
        (SMALL + "[per_agent.frozn]\nsteps = 5", "Did you mean 'frozen'"),
        (SMALL + "[sweep]\nerror_rat = [0.1]", "Did you mean 'error_rate'"),
        (SMALL + "[sweep]\nerror_rate = 0.1", "error_rate = [VALUE"),
        (SMALL + "[sweep]\nerror_rate = [0.1, 0.1]", "twice"),
        (SMALL + "[sweep]\nerror_rate = [0.1, 7]", "error_rate must be"),
        (SMALL + "[sweep]\nsettings.gamma = [0.1]", "settings.AGENT.NAME"),
        (SMALL + "[sweep]\nsettings.q.gamma = [0.1, 7]", "gamma must be"),
        (SMALL + "[sweep]\ndemos = ['none.demos']", "none.demos: No such file"),
        (SMALL + "[axes]\nx = 0\ny = 1", "flat Box"),
        (SMALL + "policies = 'random'", "cannot go with them"),
        ("policies = 'feedback'", "for CartPole"),
        ("policies = 'randon'", "Did you mean 'random'"),
        ("agents = ['q', 'frozen']\nseeds = 60_000", "100,000 runs"),
        (SMALL + f"[sweep]\nsteps = {list(range(1, 99))}\ndemo_episodes = {list(range(1, 99))}", "the limit is 1,000"),
        (SMALL + "[sweep.settings.q]\n" + "".join(f"{k} = {list(range(99))}\n" for k in "abcdef"), "1,000 agents"),
        ("#" * 2**20 + "\n", "1,000,000 characters"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_in_a_study_is_refused_before_anything_trains(cli, text, message):
    assert message in cli(["study", write(text)], status=2)
    assert not Path("results").exists()


def test_a_misspelt_study_name_or_label(cli):
    assert "Did you mean 'ceiling'" in cli("study cieling", status=2)
    assert "Did you mean 'frozen'" in cli("study ceiling --agent frozn", status=2)
    with pytest.raises(DemoGridError, match="at least one policy"):
        compare(gym.spec("Acrobot-v1").id, [])
