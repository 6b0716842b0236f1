"""Keyboard recording with real key presses: through a pty, and in a window under Xvfb."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

import pexpect
import pytest
from play_devices import HAS_X, desktop

from gym_demogrid import Demos, collect_demos
from helpers import DEMOGRID

UP, DOWN, LEFT, RIGHT = "\x1b[A", "\x1b[B", "\x1b[D", "\x1b[C"


def start(line):
    arguments = [*DEMOGRID[1:], "play", *line.split(), "--out", "mine.demos"]
    # Blessed would wait ten seconds for answers that a pty never gives.
    terminal = {"TERM": "xterm-256color", "BLESSED_QUERY_TIMEOUT_SECONDS": "0"}
    game = pexpect.spawn(DEMOGRID[0], arguments, encoding="utf-8", timeout=120, env=os.environ | terminal)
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
    game.ptyproc.delayafterclose = 5 if stop == "close" else 0.1
    getattr(game, stop)()
    demos = finish(game) if stop == "sendintr" else Demos.load("mine.demos")
    assert [(len(episode), episode.cut) for episode in demos] == [(2, True)]


def test_a_policy_drives_in_a_terminal_until_a_key_and_again_after_tab():
    game = start("DemoGrid-v0 --env-arg slip=0.0 --policy demonstrator --episodes 1 --countdown 60 --fps 1000")
    game.send(RIGHT)
    game.expect("You drive")
    game.send(LEFT + "\t")
    game.expect("Done")
    game.send("q")
    (episode,) = demos = finish(game)
    assert episode.actions[episode.actors == 0].tolist() == [3, 2] and episode.actors[-1] == 1
    assert episode.success and demos.verify() == []


@pytest.fixture(scope="module")
def screen():
    if not HAS_X:
        pytest.skip("needs Xvfb and libXtst")
    with desktop() as opened:
        yield opened


def wait_until(happened):
    deadline = time.monotonic() + 120
    while not happened():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def in_a_window(screen, line):
    wait_until(lambda: screen.picture().getbbox() is None)  # The last test's window has gone.
    screen.point(640, 500)
    with subprocess.Popen([*DEMOGRID, "play", *line.split(), "--out", "mine.demos"], env=screen.environment) as game:
        try:
            wait_until(lambda: game.poll() is not None or screen.picture().getbbox())
            yield game
        finally:
            game.kill()


def test_another_env_plays_by_turns_in_a_window(screen):
    with in_a_window(screen, "FrozenLake-v1 --env-arg is_slippery=false") as game:
        screen.tap("Right", "x", "Down", "Up", "BackSpace", "Down", "Right", "Right", "Down", "Right", "Down", "Escape")
        assert game.wait(60) == 0
    episodes = [(episode.actions.tolist(), episode.success, episode.cut) for episode in Demos.load("mine.demos")]
    assert episodes == [([1, 1, 2, 2, 1, 2], True, False), ([1], False, True)]


def saved_actions():
    return [action for episode in Demos.load("mine.demos") for action in episode.actions[:, 0].tolist()]


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_held_key_and_the_mouse_in_real_time_outlive_ctrl_c_and_a_kill(screen, stop, status):
    with in_a_window(screen, "MountainCarContinuous-v0 --env-arg max_episode_steps=5 --countdown 0") as game:
        screen.key("Left", True)
        wait_until(lambda: saved_actions()[-10:] == [-1] * 10)
        screen.key("Left", False)
        screen.point(640 + 150, 500)  # Half way to the picture's edge.
        screen.button(True)
        wait_until(lambda: saved_actions()[-5:] == [0.5] * 5)
        screen.button(False)
        wait_until(lambda: saved_actions()[-5:] == [0] * 5)
        before = saved_actions()
        game.send_signal(stop)
        assert game.wait(60) == status
    assert saved_actions()[: len(before)] == before and Demos.load("mine.demos").verify() == []


def test_with_no_display_the_error_names_what_works(cli):
    errors = [cli("play Pendulum-v1 --out mine.demos", status=2)]
    without = {name: value for name, value in os.environ.items() if name != "DISPLAY"} | {"SDL_VIDEODRIVER": "x11"}
    asked = subprocess.run([*DEMOGRID, "play", "Acrobot-v1", "--out", "mine.demos"], env=without, capture_output=True)
    for error in [*errors, asked.stderr.decode()]:
        assert all(words in error for words in ("no display", "in the terminal", "demogrid record", "ssh -X"))
    assert asked.returncode == 2 and not os.path.exists("mine.demos")
