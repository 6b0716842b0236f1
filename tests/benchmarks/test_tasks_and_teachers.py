"""Studies of several tasks, teachers, the bar that solves a task, and resuming on envs that are not ours."""

import math
from functools import partial
from pathlib import Path

import gymnasium as gym
import pytest

from forms import Cues, cue_demos, teach
from gym_demogrid import DemoGridError, collect_demos
from gym_demogrid.benchmarks import bench, study
from gym_demogrid.benchmarks.planning.options import Use, checked
from gym_demogrid.benchmarks.planning.plan import make_plan
from gym_demogrid.benchmarks.planning.study_file import overridden, read_study
from gym_demogrid.benchmarks.trial.progress_file import ProgressFile
from helpers import balance, random_demos, rows

QUICK = {"debug": True, "progress": False}
TASKS = """
agents = ["frozen", "q"]
seeds = 2
episodes = 30
settings.q = { gamma = 0.5, epsilon = 0.3 }
per_agent.q = { seeds = 1, episodes = 7 }

[tasks.small]
env_args.size = 3
settings.q.gamma = 0.9
per_agent.q.steps = 40

[tasks.poles]
envs = "CartPole-v1"
agents = "frozen"
teacher = "helpers:balance"
demo_episodes = 2
demos_if_present = "mine.demos"
"""


def planned(text=TASKS, **given):
    Path("mine.toml").write_text(text)
    return make_plan(overridden(read_study(Path("mine.toml")), checked(Use.STUDY, given))).trials


def described(trials):
    return [(t.problem.env, t.contestant.label, t.seed, str(t.problem.budget)) for t in trials if t.seed == 0]


def test_a_task_has_the_studys_keys_under_its_own():
    trials = planned()
    assert len(trials) == 5 and described(trials) == [
        ("small", "frozen", 0, "30 episodes"),
        ("small", "q", 0, "40 steps"),
        ("poles", "frozen", 0, "30 episodes"),
    ]
    assert trials[2].contestant.settings == {"gamma": 0.9, "epsilon": 0.3}
    assert trials[0].problem.source.observation_space.n == 9


def test_options_pick_tasks_and_agents_and_replace_their_keys():
    assert described(planned(envs="poles", steps=5)) == [("poles", "frozen", 0, "5 steps")]
    (only,) = planned(agents="q", settings={"q": {"gamma": 0.1}})
    assert only.contestant.settings == {"gamma": 0.1, "epsilon": 0.3}


def test_a_file_takes_the_teachers_place_where_it_is_present():
    assert [len(episode) for episode in planned()[-1].problem.demos_for(0).demos] == [500, 500]
    (mine := random_demos("CartPole-v1", 2)).save("mine.demos")
    assert list(planned()[-1].problem.demos_for(0).demos) == list(mine)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agents = 'q'\ntasks.a = 3", "task a: it must be a table"),
        ("agents = 'q'\ntasks.a.title = 'x'", "task a: title belongs to the whole study"),
        ("agents = 'q'\ntasks.a.envs = 'hard-eight'", "one env"),
        ("agents = 'q'\ntasks.a.sovled = 1", "solved"),
        ("agents = 'q'\nsettings.qq.gamma = 1\ntasks.a.seeds = 1", "qq"),
        ("tasks.a.seeds = 1", "task a: name at least one agent"),
        ("agents = 'q'\ntasks.a.solved = 475", "as in 'return>=475'"),
        ("agents = 'q'\nsolved = 'success>=90'", "success rate"),
        ("agents = 'q'\nstop_when_solved = true", "needs a bar"),
        ("agents = 'q'\nsolved = 'return>=0'\neval_episodes = 3\nreading.shift = 1", "shift_actions"),
        ("agents = 'random'\nenvs = 'Pendulum-v1'\nsolved = 'success>=90%'", "does not report success"),
        ("agents = 'q'\nteacher = 'helpers:balance'\nerror_rate = 0.1", "cannot go with a teacher"),
        ("agents = 'q'\nteacher = 3", "teacher must be a function"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(DemoGridError, match=message):
        planned(text)


def test_the_time_to_solve_is_confirmed_on_a_hundred_episodes(cli):
    line = "bench --agent q random --env-arg slip=0.1 --seeds 1 --steps 20000 --curve-episodes 10 --debug"
    printed = cli(f"{line} --solved return>=0.85 --out whole")
    cli(f"{line} --solved return>=0.85 --stop-when-solved --out stopped")
    (q, random), curve = rows("whole/results.csv"), [r for r in rows("whole/curves.csv") if r["agent"] == "q"]
    first = next(point for point in curve if point["episodes"] == "100" and float(point["mean_return"]) >= 0.85)
    assert "Ended at return>=0.85" in printed and random["steps_to_solved"] == "" and curve[0]["episodes"] == "10"
    assert 0 < float(q["steps_to_solved"]) == float(first["env_steps"]) < 20_000
    assert float(rows("stopped/results.csv")[0]["env_steps"]) == float(q["steps_to_solved"])


def test_a_teacher_records_for_each_seed_and_may_keep_only_successes():
    def shaky(observation):
        return int(observation[2] + observation[3] > 0)

    given = {"teacher": shaky, "demo_episodes": 10, "steps": 1, "eval_episodes": 1, **QUICK}
    for only_successes, least in ((False, 400), (True, 500)):
        runs = bench("CartPole-v1", "frozen", 3, only_successes=only_successes, **given).runs
        assert (
            least <= min(run.demo_return for run in runs)
            and (min(r.demo_success_rate for r in runs) == 1) == only_successes
        )


@pytest.mark.parametrize(
    ("agent", "env", "settings"),
    [
        ("demo-ppo", "CartPole-v1", "warm_up = 2\nhidden_size = 8"),
        ("demo-ppo", "MiniGrid-Empty-5x5-v0", "warm_up = 2\nhidden_size = 8"),
        ("demo-td3", "Pendulum-v1", "clone_updates = 2\nhidden_size = 8\nactor_delay = 0"),
    ],
)
def test_a_run_resumes_on_any_env_with_new_episodes(agent, env, settings, monkeypatch):
    wrappers = "" if "MiniGrid" in env else "wrappers = 'NormalizeObservation'"
    Path("mine.toml").write_text(
        f"envs = '{env}'\nagents = '{agent}'\nseeds = 1\nsteps = 500\nteacher = 'random'\ndemo_episodes = 1\n"
        f"eval_episodes = 1\ncurve_episodes = 0\n{wrappers}\n[settings.{agent}]\n{settings}"
    )
    monkeypatch.setattr("gym_demogrid.benchmarks.launch.runner.write_results", lambda *arguments: None)
    monkeypatch.setattr(ProgressFile, "due", True)
    save, states = ProgressFile._save, []

    def note(self, parts):
        run_env, learner = parts[:2]
        states.append((run_env.progress, learner.updates, str(learner.get_weights())))

    def save_halfway_and_stop(self, parts):
        if parts[0].progress > 0.5:
            save(self, parts), note(self, parts)
            raise KeyboardInterrupt

    load = ProgressFile._load
    monkeypatch.setattr(ProgressFile, "_save", save_halfway_and_stop)
    with pytest.raises(KeyboardInterrupt):
        study("mine.toml", out="out", **QUICK)
    monkeypatch.setattr(ProgressFile, "_save", lambda self, parts: None)
    monkeypatch.setattr(ProgressFile, "_load", lambda self, parts: (load(self, parts), note(self, parts)))
    (run,) = study("mine.toml", out="out", **QUICK).runs
    assert states[0] == states[1] and states[0][1] > 0 and 498 <= run.env_steps <= 500
    assert math.isfinite(run.mean_return) and len(run.curve) == len({point.spent for point in run.curve})


def test_dagger_counts_its_queries_and_learns_what_the_demonstrations_never_show():
    one_cue = cue_demos("discrete", "discrete").filter(lambda episode: episode.actions[0] == 1)
    settings = {name: {"updates": 60} for name in ("bc", "imitation:DAgger")}
    given = {"demos": one_cue, "teacher": partial(teach, "discrete", "discrete"), "steps": 30, "curve_episodes": 0}
    clone, dagger = bench(
        partial(Cues, "discrete", "discrete"), list(settings), 1, settings=settings, **given, **QUICK
    ).runs
    assert (clone.teacher_queries, dagger.teacher_queries, dagger.env_steps) == (0, 30, 30)
    assert dagger.success_rate == 1 and clone.success_rate < 0.7


def test_dagger_tells_a_teacher_with_a_memory_what_was_done(monkeypatch):
    """The demonstrator raises if an observation does not follow from the action that it knows of."""
    given = {"demo_episodes": 1, "steps": 300, "eval_episodes": 1, "curve_episodes": 0, "wrappers": [gym.Wrapper]}
    settings = {"imitation:DAgger": {"updates": 1, "rounds": 1, "beta": 0.3}}
    env_kwargs = {"max_steps": 150}
    monkeypatch.setattr("gym_demogrid.benchmarks.planning.survey.TASK_VALIDATION_EPISODES", 1)
    (run,) = bench(
        "DemoGrid-WallSensor-v0", list(settings), 1, settings=settings, env_kwargs=env_kwargs, **given, **QUICK
    ).runs
    assert run.teacher_queries == 300


def test_dagger_needs_a_teacher(cli):
    collect_demos("CartPole-v1", 1, policy=balance, seed=0).save("poles.demos")
    line = "bench --demos poles.demos --agent imitation:DAgger --seeds 1 --steps 50 --set updates=20"
    assert "--teacher module:function" in cli(line, status=2)
    assert "Teacher queries" in cli(f"{line} --teacher helpers:balance --eval-episodes 1 --curve-episodes 0 --debug")


def test_a_named_control_that_needs_demonstrations_gets_no_answer_of_its_own():
    agents, settings = ["mine=imitation:DAgger", "theirs=imitation:DAgger"], {"updates": 1, "rounds": 1}
    given = {"steps": 10, "curve_episodes": 0, "settings": {"mine": settings, "theirs": settings | {"beta": 1}}}
    results = bench("DemoGrid-v0", agents, 1, controls={"mine": "theirs"}, **given, **QUICK)
    assert [finding.agent for finding in results.findings] == ["mine"]
    assert [run.teacher_queries for run in results.runs] == [10, 10]
