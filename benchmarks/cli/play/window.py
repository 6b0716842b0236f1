"""Playing any env with RGB frames in a window."""

from contextlib import closing
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gym_demogrid.benchmarks.cli.play.session import Session
from gym_demogrid.errors import DemoGridError
from gym_demogrid.rendering.window import Window

SMALLEST_WIDTH = 560
_LINE_HEIGHT = 22
_INVISIBLE_DRIVERS = ("dummy", "offscreen")


def open_window(title: str) -> Window:
    window = Window(title)
    if window.pygame.display.get_driver() in _INVISIBLE_DRIVERS:
        raise DemoGridError("this env plays in a window, and there is no display to open one on")
    return window


def with_status(frame: Any, lines: list[str]) -> np.ndarray:
    picture = Image.fromarray(np.asarray(frame, np.uint8))
    zoom = max(1, SMALLEST_WIDTH // max(picture.size))
    picture = picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST)
    canvas = Image.new(
        "RGB", (max(picture.width, SMALLEST_WIDTH), picture.height + _LINE_HEIGHT * len(lines) + 10), "#1e202a"
    )
    canvas.paste(picture, ((canvas.width - picture.width) // 2, 0))
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(15)
    for at, line in enumerate(lines):
        pen.text((8, picture.height + 6 + at * _LINE_HEIGHT), line, "white", font)
    return np.asarray(canvas)


def play_in_window(session: Session, window: Window) -> None:
    pygame = window.pygame
    with closing(window):
        stale = True
        while not session.over:
            if stale:
                window.show(with_status(session.env.render(), session.status_lines()))
            event = pygame.event.wait(100)  # Waking now and then lets Python notice Ctrl-C.
            stale = event.type in (pygame.KEYDOWN, pygame.WINDOWEXPOSED)
            if event.type == pygame.QUIT:
                return
            if event.type == pygame.KEYDOWN:
                session.press(pygame.key.name(event.key).replace("return", "enter"))
