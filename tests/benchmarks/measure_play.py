"""Time `demogrid play` on the real clock, under Xvfb. docs/playing.md has the method and the figures."""

import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
from play_devices import SCREEN, VirtualGamepad, desktop

from gym_demogrid import Demos
from gym_demogrid.benchmarks.cli import main
from gym_demogrid.recipes.layers import OutsideSpec
from gym_demogrid.recipes.recipe import Recipe

# The env and its options, the steps a second that those should give, a key, and its action.
GAMES = [
    ("LunarLander-v3", 50, "Right", 3),
    ("MountainCarContinuous-v0", 30, "Right", [1]),
    ("CarRacing-v3", 50, "Right", [1, 0, 0]),
    ("ALE/Pong-v5", 15, "Up", 2),
    ("ALE/Pong-v5 --fps 30", 30, "Up", 2),
]
HOLD_SECONDS, EPISODE_SECONDS, PRESSES = 3, 4, 20


class Stopwatch(OutsideSpec):
    """Prints when each step reaches the env. A line of input tilts a virtual gamepad's stick."""

    gamepad = None

    def reset(self, **arguments):
        if self.gamepad is None:
            self.gamepad = gamepad = VirtualGamepad()
            threading.Thread(target=lambda: [gamepad.tilt(0, float(x)) for x in sys.stdin], daemon=True).start()
        self.age = 0
        return self.env.reset(**arguments)

    def step(self, action):
        print(json.dumps([time.monotonic(), self.age, np.asarray(action).tolist()]), flush=True)
        self.age += 1
        return self.env.step(action)


def play_with_stopwatch(words):
    make = Recipe.make
    Recipe.make = lambda recipe, **more: Stopwatch(make(recipe, **more)) if more else make(recipe)
    return main(["play", *words])


@contextmanager
def playing(screen, line, path):
    """Yields the process, and the growing list of each step's time, number in its episode, and action."""
    command = [sys.executable, __file__, *line.split(), "--seed", "0", "--countdown", "0", "--out", path]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1, env=screen.environment) as game:
        try:
            steps = [json.loads(game.stdout.readline())]
            lines = (line for line in game.stdout if line.startswith("["))
            threading.Thread(target=lambda: [steps.append(json.loads(line)) for line in lines], daemon=True).start()
            time.sleep(0.3)
            yield game, steps
            screen.tap("Escape")
            game.wait(60)
        finally:
            game.kill()


def held(steps, seconds, switch):
    """How many steps had another action than the default, from `switch(True)` until some time after `switch(False)`."""
    first = len(steps)
    switch(True)
    time.sleep(seconds)
    switch(False)
    time.sleep(0.15)
    return sum(taken != steps[0][2] for *_, taken in steps[first:])


def delays(screen, steps, fps, key, action):
    """Of taps at random moments: the seconds until the env got each. One that met a reset is made again."""
    moments, found = random.Random(0), []
    while len(found) < PRESSES:
        time.sleep((1.2 + moments.random()) / fps)
        first, sent = len(steps), time.monotonic()
        screen.tap(key)
        while not (hits := [step for step in steps[first:] if step[2] == action]):
            assert time.monotonic() - sent < 5, "a press was lost"
            time.sleep(0.002)
        if all(age for _, age, _ in steps[first:]):
            found.append(hits[0][0] - sent)
    return found


def after_saving(steps, fps):
    """Over the first second of each episode that follows a saved one."""
    starts = [at for at, (_, age, _) in enumerate(steps) if at and not age]
    seconds = [steps[at : at + fps + 1] for at in starts]
    waits = [b[0] - a[0] for second in seconds for a, b in pairwise(second) if b[1]]
    between = max(steps[at][0] - steps[at - 1][0] for at in starts)
    return (
        f"after {len(starts)} saves: {sum(wait * fps >= 2 for wait in waits)} of {len(waits)} frames dropped, longest "
        f"{max(waits) * fps:.2f} frames; at most {between * 1000:.0f} ms between episodes"
    )


def verified(path, line):
    demos = Demos.load(path)
    return f"--verify: {len(demos.verify(line.split()[0]))} of {len(demos)} episodes differ"


def measure(screen, folder):
    for number, (line, fps, key, action) in enumerate(GAMES):
        path = str(folder / f"{number}.demos")
        with playing(screen, f"{line} --env-arg max_episode_steps={EPISODE_SECONDS * fps}", path) as (game, steps):
            count = held(steps, HOLD_SECONDS, lambda down, key=key: screen.key(key, down))
            times = delays(screen, steps, fps, key, action)
            screen.point(SCREEN[0] // 2 + 299, SCREEN[1] // 2 - 55)
            dragged = held(steps, 1, screen.button)
            tilted = held(steps, 1, lambda down: print(float(down), file=game.stdin))
            screen.point(SCREEN[0] // 2, SCREEN[1] // 2)
        print(
            f"{line} at {fps} steps/s",
            f"a key held for {HOLD_SECONDS} s: {count} steps, {count / HOLD_SECONDS / fps - 1:+.1%}",
            f"held for 1 s: the mouse {dragged} steps, the virtual gamepad {tilted}",
            f"{PRESSES} presses: median {np.median(times) * 1000:.1f} ms, longest {max(times) * 1000:.1f} ms, "
            f"which is {max(times) * fps:.2f} frames",
            after_saving(steps, fps),
            verified(path, line),
            sep="\n  ",
            flush=True,
        )
    path = str(folder / "long.demos")
    with playing(screen, "ALE/Pong-v5 --fps 120", path) as (_, steps):
        while sum(not age for _, age, _ in steps) < 2:
            time.sleep(0.2)
        time.sleep(1.1)
    size = Demos.load(path)[0].observations.nbytes
    print(f"A whole game of Pong, {size / 1e6:.0f} MB, at 120 steps/s", after_saving(steps, 120), sep="\n  ")


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(play_with_stopwatch(sys.argv[1:]))
    with desktop() as opened, tempfile.TemporaryDirectory() as scratch:
        measure(opened, Path(scratch))
