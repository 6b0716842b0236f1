"""Each example, run as a user would from a folder outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pexpect

from gym_demogrid import Demos, collect_demos
from helpers import balance, rows

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *arguments):
    done = subprocess.run([sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example_task_is_solved_by_its_script(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    assert all(episode.success for episode in collect_demos("new_task:LockedRoom-v0", 50, seed=0))


def test_five_episodes_by_keyboard_help_dqn(monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("TERM", "xterm-256color")
    (shortest,) = collect_demos("DemoGrid-v0", 1, map_path=EXAMPLES / "my_map.txt")
    arguments = [str(EXAMPLES / "keyboard_to_dqn.sh"), "--seeds", "1", "--out", "out"]
    game = pexpect.spawn("sh", arguments, encoding="utf-8", timeout=300)
    game.expect("q: quit")
    game.send("".join("wsad"[action] for action in shortest.actions) * 5)
    game.expect("Report:")
    assert len(Demos.load("mine.demos")) == 5
    assert {row["agent"]: row["success_rate"] for row in rows("out/results.csv")} == {"dqn": "0.0", "dqn-demos": "1.0"}


def test_an_agent_of_your_own_on_a_third_party_env_with_dict_observations():
    table = {words[0]: words[2] for words in map(str.split, run("own_agent.py").splitlines()) if words[1:2] == ["1"]}
    assert list(table) == ["NearestNeighbour", "bc", "dqn-demos"]
    assert float(table["NearestNeighbour"]) > 0.85 and float(table["bc"]) > 0.85


def test_a_minari_dataset_in_an_sb3_script(cli):
    collect_demos("CartPole-v1", 3, policy=balance, seed=0).to_minari("poles/expert-v0")
    assert float(run("minari_to_sb3.py", "poles/expert-v0").split()[-1]) > 30
    assert "Episodes:      3 (" in cli("inspect minari:poles/expert-v0")
    assert "3 recorded" in cli(
        "bench --demos minari:poles/expert-v0 --agent frozen --seeds 1 --eval-episodes 1 --debug"
    )
    from stable_baselines3 import DQN

    seen = np.random.default_rng(0).normal(scale=0.1, size=(200, 4))
    actions = DQN.load("dqn").predict(seen, deterministic=True)[0]
    os.rename("minari", "elsewhere")
    assert set(actions) == {0, 1} and (DQN.load("dqn").predict(seen, deterministic=True)[0] == actions).all()
