"""A desktop window that shows frames, with pygame or pygame-ce."""

import os
from types import ModuleType

import numpy as np

from gym_demogrid.errors import DemoGridError, require


class NoDisplayError(DemoGridError):
    """There is nowhere to open a window."""


class Window:
    def __init__(self, title: str) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        self.pygame: ModuleType = require("pygame", "play")
        try:
            self.pygame.display.init()
        except self.pygame.error as error:
            raise NoDisplayError(f"there is no display to open a window on: {error}") from None
        if self.pygame.display.get_driver() == "x11":  # SDL would take OpenGL's context from an env such as MuJoCo's.
            os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
        self.pygame.display.set_caption(title)
        self.clock = self.pygame.time.Clock()

    def show(self, frame: np.ndarray) -> None:
        pygame = self.pygame
        size = frame.shape[1], frame.shape[0]
        pygame.display.init()  # Closing another env shuts pygame's one display.
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
        screen.blit(pygame.image.frombuffer(np.ascontiguousarray(frame).data, size, "RGB"), (0, 0))
        pygame.display.flip()

    def wait(self, fps: int) -> None:
        self.pygame.event.pump()
        self.clock.tick(fps)

    def close(self) -> None:
        self.pygame.display.quit()
