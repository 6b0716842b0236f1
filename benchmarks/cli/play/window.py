"""Playing any env with RGB frames in a window."""

import textwrap
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gym_demogrid.benchmarks.cli.play.devices import Devices
from gym_demogrid.benchmarks.cli.play.game import Game
from gym_demogrid.benchmarks.films import frame_of
from gym_demogrid.errors import DemoGridError
from gym_demogrid.rendering.window import NoDisplayError, Window

SMALLEST_WIDTH = 600
_LINE_HEIGHT, _MARGIN, _LETTERS_A_LINE = 22, 8, 82
_BACKGROUND = "#1e202a"
_INVISIBLE_DRIVERS = ("dummy", "offscreen")
_LONGEST_SLEEP = 0.005  # How soon a key is noticed.
_LONGEST_UNDRAWN = 0.1

_font = lru_cache(ImageFont.load_default)


def open_window(title: str) -> Window:
    window = Window(title)
    if window.pygame.display.get_driver() in _INVISIBLE_DRIVERS:
        raise NoDisplayError("there is no display to open a window on")
    return window


@lru_cache(64)
def _strip(line: str, width: int) -> Image.Image:
    """Drawing every line anew would take much of a frame."""
    strip = Image.new("RGB", (width, _LINE_HEIGHT), _BACKGROUND)
    ImageDraw.Draw(strip).text((_MARGIN, 0), line.replace("   ", " " * 6), "white", _font(15))
    return strip


def _zoom(frame: np.ndarray) -> int:
    return max(1, SMALLEST_WIDTH // max(frame.shape[:2]))


def with_status(frame: Any, lines: Sequence[str], banner: str = "") -> np.ndarray:
    frame = np.asarray(frame, np.uint8)
    size = frame.shape[1] * _zoom(frame), frame.shape[0] * _zoom(frame)
    width, height = max(size[0], SMALLEST_WIDTH), size[1]
    canvas = Image.new("RGB", (width, height + _LINE_HEIGHT * len(lines) + _MARGIN), _BACKGROUND)
    canvas.paste(Image.fromarray(frame).resize(size, Image.Resampling.NEAREST), ((width - size[0]) // 2, 0))
    for at, line in enumerate(lines):
        canvas.paste(_strip(line, width), (0, height + _MARGIN + at * _LINE_HEIGHT))
    if banner:
        style: dict[str, Any] = {"anchor": "mm", "stroke_width": 3, "stroke_fill": "black"}
        ImageDraw.Draw(canvas).text((width / 2, height / 2), banner, "white", _font(64), **style)
    return np.asarray(canvas)


class PlayWindow:
    def __init__(self, env_name: str) -> None:
        try:
            self._window = open_window(f"demogrid play {env_name}")
        except NoDisplayError as error:
            raise DemoGridError(
                f"{env_name} plays in a window, and {error} (over SSH, ssh -X brings one). With no display, "
                "the DemoGrid worlds play in the terminal, `demogrid record ENV --policy POLICY` records "
                "a policy on any env, and `demogrid watch POLICY` shows one in the terminal"
            ) from None
        self._devices = Devices(self._window.pygame)
        self.key_names = self._devices.key_names
        self._shown: Any = None
        self._rendered: Any = None

    def play(self, game: Game, sleep: Callable[[float], None] = time.sleep) -> None:
        """The keys are read just before each step, and the drawing comes after it."""
        drawn_at, drawing_takes = -np.inf, 0.0
        while not game.over:
            self._read_events(game)
            # It leaves out a picture rather than fall behind, or keep a new press waiting.
            has_time = game.seconds_to_step > (drawing_takes if game.press_waits else 0)
            if (began := game.now()) - drawn_at > _LONGEST_UNDRAWN or has_time:
                if self._draw(game):
                    drawing_takes = game.now() - began
                drawn_at = game.now()
            sleep(min(max(game.seconds_to_step, 0), _LONGEST_SLEEP))
            self._read_events(game)
            game.tick()

    def _read_events(self, game: Game) -> None:
        pygame = self._window.pygame
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                game.quit()
            elif event.type == pygame.WINDOWFOCUSLOST:
                game.pause()
            elif event.type == pygame.WINDOWEXPOSED:
                self._shown = None
            elif not game.over and (changes := self._devices.changes(event)):
                game.feel(changes)

    def _draw(self, game: Game) -> bool:
        """Returns whether anything had changed."""
        session = game.session
        if self._rendered != (moment := session.moves):
            self._frame, self._rendered = np.asarray(frame_of(session.env)), moment
        mission = vars(session.env.unwrapped).get("mission")  # Minigrid leaves it out of the picture.
        lines = textwrap.wrap(mission, _LETTERS_A_LINE) if isinstance(mission, str) else []
        lines += game.status_lines(_LETTERS_A_LINE)
        if any(map(game.controls.uses, ("mouse-left", "mouse-up"))):
            lines.append("For the arrows, you can also drag the mouse from the centre, or use a gamepad.")
        if self._shown == (scene := (moment, lines, game.banner)):
            return False
        canvas, zoom = with_status(self._frame, lines, game.banner), _zoom(self._frame)
        height, width = (side * zoom for side in self._frame.shape[:2])
        self._devices.picture.update((canvas.shape[1] - width) // 2, 0, width, height)
        self._window.show(canvas)
        self._shown = scene
        return True

    def close(self) -> None:
        self._devices.close()
        self._window.close()
