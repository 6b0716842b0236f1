"""Showing a policy's episodes as they are played."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any

import numpy as np
from blessed import Terminal
from PIL import Image

from gym_demogrid.benchmarks.cli.play.window import open_window, with_status
from gym_demogrid.benchmarks.films import frame_of
from gym_demogrid.benchmarks.planning.problems import LONGEST_EPISODE
from gym_demogrid.errors import DemoGridError
from gym_demogrid.playing import Policy, play
from gym_demogrid.recipes.layers import Env, time_limit
from gym_demogrid.recipes.scoring import Scorekeeper
from gym_demogrid.recipes.success import SuccessRule


class Viewing:
    def __init__(self, env: Env, rule: SuccessRule, policy: Policy, seeds: range) -> None:
        self._env, self._policy, self._seeds = Scorekeeper(env, rule), policy, seeds
        self.status, self.outcomes = "", list[str]()

    def frames(self) -> Iterator[Any]:
        env = self._env
        for number, seed in enumerate(self._seeds, 1):
            observation = env.reset(seed=seed)[0]
            self.status = title = f"Episode {number} of {len(self._seeds)}, seed {seed}"
            yield frame_of(env)
            for _ in islice(play(env, self._policy, observation), time_limit(env) or LONGEST_EPISODE):
                score = env.score()
                self.status = f"{title}: return {score.episode_return:.4g} in {score.steps:,} steps"
                yield frame_of(env)
            self.outcomes.append(self.status + (", cut" if score.cut else ", a success" if score.success == 1 else ""))


class WindowScreen:
    render_mode = "rgb_array"

    def __init__(self) -> None:
        self._window = open_window("demogrid watch")

    def show(self, viewing: Viewing, fps: float) -> None:
        pygame = self._window.pygame
        with closing(self._window) as window:
            for frame in viewing.frames():
                window.show(with_status(frame, [viewing.status, "q quits"]))
                window.clock.tick(fps)
                for event in pygame.event.get():
                    if event.type == pygame.QUIT or (
                        event.type == pygame.KEYDOWN and event.key in (pygame.K_q, pygame.K_ESCAPE)
                    ):
                        return


class TerminalScreen:
    def __init__(self, env: Env) -> None:
        self.render_mode = "ansi" if "ansi" in env.metadata.get("render_modes", ()) else "rgb_array"
        self._terminal = Terminal()

    def _as_text(self, frame: np.ndarray) -> str:
        """Each letter is two pixels, one above the other."""
        terminal, picture = self._terminal, Image.fromarray(frame).convert("RGB")
        picture.thumbnail((terminal.width - 1, 2 * max(terminal.height - 2, 1)))
        rows = np.asarray(picture).tolist()
        return "\n".join(
            "".join(
                f"{terminal.color_rgb(*top)}{terminal.on_color_rgb(*low)}\u2580" for top, low in zip(*pair, strict=True)
            )
            + terminal.normal
            for pair in zip(rows[::2], rows[1::2], strict=False)
        )

    def show(self, viewing: Viewing, fps: float) -> None:
        terminal, due = self._terminal, time.monotonic()
        with terminal.fullscreen(), terminal.cbreak(), terminal.hidden_cursor():
            for frame in viewing.frames():
                due = max(due + 1 / fps, time.monotonic())
                lines = [
                    *(frame if isinstance(frame, str) else self._as_text(frame)).splitlines(),
                    f"{viewing.status}. q quits",
                ]
                print(terminal.home + f"{terminal.clear_eol}\n".join(lines) + terminal.clear_eos, end="", flush=True)
                if terminal.inkey(max(due - time.monotonic(), 0)).lower() in ("q", "\x1b"):
                    return


def choose_screen(env: Env, in_terminal: bool) -> WindowScreen | TerminalScreen:
    if not in_terminal and "rgb_array" in env.metadata.get("render_modes", ()):
        with suppress(DemoGridError):  # No display, or no pygame.
            return WindowScreen()
    if not sys.stdout.isatty():
        raise DemoGridError(
            'there is no terminal to draw in, and no window, which needs a display and pip install ".[play]". '
            "Write a file with --out FILE.gif"
        )
    return TerminalScreen(env)
