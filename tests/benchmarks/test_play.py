"""Keyboard recording with real key presses: through a pty, and in a window under Xvfb."""

import os
import shutil
import subprocess
import time
from itertools import count

import gymnasium as gym
import pexpect
import pytest
from PIL import ImageGrab

from gym_demogrid import Demos, collect_demos
from gym_demogrid.benchmarks.cli.play.session import Session, key_map
from helpers import DEMOGRID, CountingEnv

UP, DOWN, LEFT, RIGHT = "\x1b[A", "\x1b[B", "\x1b[D", "\x1b[C"


def start(line):
    arguments = [*DEMOGRID[1:], "play", *line.split(), "--out", "mine.demos"]
    game = pexpect.spawn(
        DEMOGRID[0], arguments, encoding="utf-8", timeout=120, env={**os.environ, "TERM": "xterm-256color"}
    )
    game.expect("q: quit")
    return game


def finish(game):
    game.expect(pexpect.EOF)
    game.close()
    assert "Traceback" not in game.before
    return Demos.load("mine.demos")


def test_steps_undo_discard_and_quit_in_a_terminal():
    game = start("DemoGrid-v0 --env-arg size=3 slip=0.0")
    game.send("dd" + "x" + DOWN + UP + "\x7f" + "?S" + RIGHT + LEFT + "u" + RIGHT)
    game.expect("Saved: 1")
    assert Demos.load("mine.demos")[0].actions.tolist() == [1, 1, 3, 3]  # Saved before the game ends.
    game.send("uu" + "3" + "q")
    demos = finish(game)
    assert [(episode.actions.tolist(), episode.cut) for episode in demos] == [([1, 1, 3, 3], False), ([3], True)]
    assert game.exitstatus == 0 and "Saved 2 episodes" in game.before and demos.verify() == []


def test_a_hard_task_shows_only_the_window_unless_asked():
    actions = collect_demos("DemoGrid-Baseball-v0", 1, seed=3)[0].actions
    for option, rows in (("", 5), ("--whole-map", 12)):
        game = start(f"DemoGrid-Baseball-v0 --seed 3 --episodes 1 {option}")
        assert game.before.split("step 0/")[0].count("\x1b[0m\x1b[K") == rows  # Twelve rows fit this terminal.
        game.send("".join("wsad "[action] for action in actions))
        assert finish(game)[-1].success


@pytest.mark.parametrize("stop", ["sendintr", "close"])
def test_ctrl_c_and_a_dropped_connection_keep_the_episode(stop):
    game = start("DemoGrid-v0")
    game.send("ss")
    game.expect("step 2/")
    game.ptyproc.delayafterclose = 5
    getattr(game, stop)()
    demos = finish(game) if stop == "sendintr" else Demos.load("mine.demos")
    assert [(len(episode), episode.cut) for episode in demos] == [(2, True)]


def test_undo_on_an_env_that_does_not_repeat_itself_saves_what_was_true():
    env = CountingEnv(length=9)
    session = Session(env, "mine.demos", key_map(env, {"U": 2}), count(), None)
    for key in ("u", "1", "0", "backspace"):
        session.press(key)
    assert "cannot undo" in session.news and Demos.load("mine.demos")[0].actions.tolist() == [2, 1]


def test_undo_keeps_a_slippery_episode_replayable():
    env = gym.make("DemoGrid-v0", slip=0.5)
    session = Session(env, "mine.demos", key_map(env, {}), count(), None)
    for key in "sdsuudsdu":
        session.press(key)
    session.close()
    demos = Demos.load("mine.demos")
    assert demos[0].actions.tolist() == [1, 3, 1] and demos.verify() == []


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")
def test_another_env_plays_in_a_window():
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1280x1024x24"],
        stdout=subprocess.PIPE,
        text=True,
    ) as screen:
        env = {**os.environ, "DISPLAY": f":{screen.stdout.readline().strip()}", "SDL_VIDEODRIVER": "x11"}
        game = subprocess.Popen(
            [*DEMOGRID, *["play", "FrozenLake-v1", "--env-arg", "is_slippery=false", "--out", "mine.demos"]], env=env
        )
        try:
            deadline = time.monotonic() + 120
            while ImageGrab.grab(xdisplay=env["DISPLAY"]).getbbox() is None:  # Until something is drawn.
                assert game.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            subprocess.run(["xdotool", "mousemove", "640", "500", "sleep", "1"], env=env, check=True)
            keys = [
                "Right",
                "x",
                "Down",
                "Up",
                "BackSpace",
                "Down",
                "Right",
                "Right",
                "Down",
                "Right",
                "Down",
                "Escape",
            ]
            subprocess.run(["xdotool", "key", "--delay", "60", *keys], env=env, check=True)
            assert game.wait(60) == 0
        finally:
            game.kill()
            screen.terminate()
    episodes = [(episode.actions.tolist(), episode.success, episode.cut) for episode in Demos.load("mine.demos")]
    assert episodes == [([1, 1, 2, 2, 1, 2], True, False), ([1], False, True)]
