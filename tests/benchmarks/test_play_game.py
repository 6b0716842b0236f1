"""The game's clock, commands and take-over, and the window's loop. The clock is a fake one."""

import os
import signal
from itertools import count

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from play_devices import VirtualGamepad

from gym_demogrid import Demos
from gym_demogrid.baselines import Setup, find_agent, save_policy
from gym_demogrid.benchmarks.cli.play import window
from gym_demogrid.benchmarks.cli.play.game import Game
from gym_demogrid.benchmarks.cli.play.pace import pace_for
from gym_demogrid.benchmarks.cli.play.session import Session, replays
from gym_demogrid.benchmarks.cli.play.usual_keys import controls_for
from gym_demogrid.data import tape
from gym_demogrid.data.appender import Appender
from gym_demogrid.data.source import Source
from gym_demogrid.demonstrators import make_demonstrator
from gym_demogrid.recipes.recipe import Recipe
from helpers import CountingEnv, SampledEnv


class Player(Game):
    """At 8 steps a second, whose frames add up exactly."""

    def __init__(self, env, keys=None, real_time=True, countdown=0, length=None, **session):
        env = gym.make(env, max_episode_steps=length, render_mode="rgb_array") if isinstance(env, str) else env
        self.time, pace = 0.0, pace_for(env, real_time, 8, countdown)
        controls = controls_for(env, keys or {}, None, real_time)
        super().__init__(Session(env, "mine.demos", count(), **session), controls, pace, lambda: self.time)

    def wait(self, seconds):
        until = self.time + seconds
        while self.time + max(self.seconds_to_step, 0) < until and not self.over:
            self.time += max(self.seconds_to_step, 0)
            self.tick()
        self.time = until

    def hold(self, keys, seconds):
        self.feel(dict.fromkeys(keys.split(), 1))
        self.wait(seconds)
        self.feel(dict.fromkeys(keys.split(), 0))

    def type(self, keys):
        for key in keys.split():
            self.tap(key)

    def shows(self, text):
        return text in "\n".join(self.status_lines(80))

    def actions(self):
        """Of each episode, once the game is closed."""
        self.session.close()
        demos = Demos.load("mine.demos")
        assert not demos.source.env_id or demos.verify() == []
        return [episode.actions.tolist() for episode in demos]


def test_a_held_key_repeats_and_the_shortest_tap_gets_one_step():
    game = Player("MountainCar-v0")
    game.hold("right", 3)
    game.wait(0.25)
    game.tap("left")
    game.wait(0.375)
    assert game.actions() == [[2] * 24 + [1, 1, 0, 1, 1]]


def test_the_countdown_and_a_pause_take_no_steps_and_keep_no_taps():
    game = Player("MountainCar-v0", countdown=3, length=4)
    game.wait(1.5)
    game.type("left p")
    game.wait(9)
    assert game.banner == "Paused"
    game.type("left p")
    assert game.banner == "2"
    game.hold("right", 1.75)
    game.tap("p")
    game.wait(9)
    game.tap("enter")
    game.wait(1)
    assert game.banner == "3" and game.shows("Saved: 1   Return: 0   Last: no success, return -4")
    assert game.actions() == [[2, 2, 1, 1]]


def test_slowing_down_and_a_stall_that_is_not_made_up_for():
    game = Player("MountainCar-v0")
    game.type("- - - +")
    game.wait(10)
    assert game.session.steps == 52 and game.shows("5.12 steps/s")
    game.time += 60
    game.wait(0.01)
    assert game.session.steps == 53


def test_saving_takes_no_time_from_the_next_episode(monkeypatch):
    game, flush = Player("MountainCar-v0", countdown=1, length=8), Appender.flush
    monkeypatch.setattr(Appender, "flush", lambda self: (flush(self), setattr(game, "time", game.time + 5)))
    times = []
    while game.session.saved < 2:
        game.time += game.seconds_to_step
        times.append(game.time)
        game.tick()
    assert np.diff(times).tolist() == [0.125] * 7 + [6] + [0.125] * 7


def test_one_key_discards_the_episode_just_played_and_no_earlier_one():
    game = Player("MountainCar-v0", countdown=1, length=2, episodes=2)
    game.hold("left", 1.5)
    game.hold("right", 1)
    assert len(Demos.load("mine.demos")) == 2 and game.banner == "Done" and not game.over
    assert game.shows("x discards the last episode")
    game.type("x x")
    assert len(Demos.load("mine.demos")) == 1 and game.shows("Saved: 1 of 2")
    game.wait(9)
    assert game.over and game.actions() == [[0, 0], [1, 1]]


def test_an_episode_that_another_recorder_has_followed_stays():
    first, second = (Player("MountainCar-v0", real_time=False, length=1) for _ in range(2))
    first.tap("left")
    second.tap("right")
    first.tap("x")
    assert first.shows("The last episode stays") and first.actions() == [[0], [2]]


def test_undo_in_real_time_goes_back_a_second_and_counts_down():
    game = Player("MountainCar-v0", countdown=1)
    game.hold("left", 2.5)
    game.tap("u")
    assert game.banner == "1" and game.shows("Return: -4")
    game.hold("right", 1.25)
    assert game.actions() == [[0] * 4 + [2] * 2]


def test_undo_is_offered_only_where_the_env_replays():
    assert replays(Recipe.of("FrozenLake-v1"), 0) and not replays(Recipe.of(CountingEnv), 0)
    game = Player(CountingEnv(), real_time=False, can_undo=False)
    game.type("1 u")
    assert not game.shows("undo") and game.actions() == [[1]]


def test_the_walker_remembers_earlier_episodes_and_so_has_no_undo():
    pytest.importorskip("Box2D")
    assert not replays(Recipe.of("BipedalWalkerHardcore-v3"), np.zeros(4, np.float32))


def test_undo_on_an_env_that_does_not_repeat_itself_saves_what_was_true():
    game = Player(CountingEnv(length=9), {"U": 2}, real_time=False)
    game.type("u 1 0 backspace")
    assert game.shows("cannot undo") and not game.shows(": undo") and game.actions() == [[2, 1]]


def test_undo_keeps_a_slippery_episode_replayable():
    game = Player(gym.make("DemoGrid-v0", slip=0.5), real_time=False)
    game.type("s d s u u d s d u")
    assert game.actions() == [[1, 3, 1]]


def test_by_turns_keys_that_combine_are_one_step():
    game = Player(SampledEnv(gym.spaces.Discrete(2), gym.spaces.MultiBinary(2), 9), real_time=False)
    for change in ({"left": 1}, {"right": 1}, {"left": 0}, {"right": 0}):
        game.feel(change)
    game.type("right .")
    game.wait(9)
    assert game.actions() == [[[1, 1], [0, 1], [0, 0]]]


def test_an_episode_too_long_for_a_record_is_saved_as_cut(monkeypatch):
    monkeypatch.setattr(tape, "MAX_EPISODE_STEPS", 3)
    game = Player("MountainCar-v0")
    game.wait(0.375)
    assert game.actions() == [[1, 1, 1], [1]]


class Counter:
    """A policy with a memory: it pushes left for its first five observations."""

    def reset(self):
        self.seen = 0

    def act(self, observation):
        self.seen += 1
        return 0 if self.seen <= 5 else 1


def test_a_take_over_is_in_the_file(cli):
    game = Player("MountainCar-v0", policy=Counter())
    game.wait(0.25)
    assert game.shows("The policy drives")
    game.hold("right", 0.25)
    assert game.shows("You drive")
    game.wait(0.25)
    game.hold(".", 0.125)
    game.tap("tab")
    game.wait(0.125)
    game.hold("left", 0.125)
    game.tap("tab")
    game.wait(0.125)
    assert game.actions() == [[0, 0, 2, 2, 0, 1, 1, 1, 0, 1]]
    assert Demos.load("mine.demos")[0].actors.tolist() == [1, 1, 0, 0, 1, 1, 0, 0, 0, 1]
    assert "the person at 5 steps (50.0%), in 2 stretches; a policy at 5" in cli("inspect mine.demos")


def test_undo_rewinds_the_policy_and_a_demonstrator_learns_what_was_done():
    env = gym.make("DemoGrid-Baseball-v0")
    game = Player(env, real_time=False, policy=make_demonstrator(env), episodes=1)
    game.wait(0.5)
    game.type("u left down")
    game.wait(9)
    assert game.session.steps == 5
    game.tap("tab")
    game.wait(99)
    (episode,) = Demos.load("mine.demos")
    assert game.over and episode.success and np.flatnonzero(episode.actors == 0).tolist() == [3, 4]


@given(st.booleans(), st.lists(st.sampled_from(["left", "right", "u", "x", "p", "tab", "-", 0.2, 1.1]), max_size=25))
def test_whatever_is_pressed_the_file_replays_and_names_who_acted(real_time, script):
    if os.path.exists("mine.demos"):
        os.remove("mine.demos")
    game = Player("MountainCar-v0", real_time=real_time, countdown=0.25, length=6, policy=lambda _: 1)
    for move in script:
        game.tap(move) if isinstance(move, str) else game.wait(move)
    assert len(game.actions()) == game.session.saved
    for episode in Demos.load("mine.demos"):
        assert (episode.actions[episode.actors == 1] == 1).all()
        assert "tab" in script or (episode.actions[episode.actors == 0] != 1).all()


@pytest.fixture
def play(cli, monkeypatch):
    """Runs the command in an invisible window. `script(pygame)` is a generator, resumed after each step."""
    monkeypatch.setattr(window, "_INVISIBLE_DRIVERS", ())
    monkeypatch.setenv("SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS", "1")
    real_play, pygame, clock = window.PlayWindow.play, pytest.importorskip("pygame"), [0.0]
    monkeypatch.setattr(Game.__init__, "__defaults__", (lambda: clock[0],))

    def run(line, script, status=0):
        def scripted(screen, game):
            moves, seen = script(pygame), set()

            def sleep(seconds):
                clock[0] += max(seconds, min(game.seconds_to_step, 1))
                if game.session.moves not in seen or game.paused:
                    seen.add(game.session.moves)
                    if next(moves, "end") == "end":
                        pygame.event.post(pygame.event.Event(pygame.QUIT))

            real_play(screen, game, sleep)

        monkeypatch.setattr(window.PlayWindow, "play", scripted)
        printed = cli(f"play {line} --countdown 0 --out mine.demos", status)
        return Demos.load("mine.demos") if status != 2 else printed

    return run


@pytest.mark.parametrize("stop", ["close", "ctrl-c"])
def test_a_saved_policy_is_corrected_and_closing_or_ctrl_c_loses_nothing(play, stop):
    save_policy("q.policy", find_agent("q")(Setup(Source.of(gym.make("CartPole-v1")))), "q")

    def script(pygame):
        for kind in (None, pygame.KEYDOWN, None, pygame.KEYUP, None, None):
            yield kind and pygame.event.post(pygame.event.Event(kind, key=pygame.K_RIGHT))
        if stop == "ctrl-c":
            signal.raise_signal(signal.SIGINT)

    demos = play("CartPole-v1 --policy q.policy --env-arg max_episode_steps=4", script, 130 * (stop != "close"))
    assert [(episode.actors.tolist(), episode.cut) for episode in demos] == [([1, 0, 0, 1], False), ([1, 1], True)]
    assert demos[0].actions[1:3].tolist() == [1, 1] and demos.verify() == []


def test_ctrl_c_in_the_middle_of_saving_keeps_the_episode_once(play, monkeypatch):
    episode, interrupts = tape.Tape.episode, [signal.SIGINT]

    def interrupted(self):
        while interrupts:
            signal.raise_signal(interrupts.pop())
        return episode(self)

    monkeypatch.setattr(tape.Tape, "episode", interrupted)
    demos = play("Pendulum-v1 --env-arg max_episode_steps=3", lambda _: count(), 130)
    assert [(len(episode), episode.cut) for episode in demos] == [(3, False)]


@pytest.mark.parametrize("wheel", [False, True])
def test_a_virtual_gamepad_gives_part_of_a_push_and_lets_go_when_unplugged(play, wheel):
    def script(pygame):
        gamepad = VirtualGamepad(wheel)
        for axis in (4, 5):
            gamepad.tilt(axis, -1)
        yield
        yield
        for share in (0.1, 0.575, -1):
            yield gamepad.tilt(0, share)
        yield gamepad.unplug()

    torques = play("Pendulum-v1", script)[0].actions[:, 0]
    assert torques == pytest.approx([0, 0, 0, 1, -2, 0], abs=1e-3)


def test_losing_the_focus_pauses_and_a_misspelt_key_is_refused(play):
    def script(pygame):
        yield
        yield pygame.event.post(pygame.event.Event(pygame.WINDOWFOCUSLOST))
        yield from range(5)

    assert len(play("Pendulum-v1", script)[0]) == 1
    assert "no key called 'lfet'" in play("Pendulum-v1 --keys lfet=1", script, 2)
