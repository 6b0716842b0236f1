"""A desktop window that shows frames, with pygame or pygame-ce."""

import os
from types import ModuleType

import numpy as np

from gym_demogrid.errors import require


class Window:
    def __init__(self, title: str) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        self.pygame: ModuleType = require("pygame", "play")
        self.pygame.display.init()
        self.pygame.display.set_caption(title)
        self.clock = self.pygame.time.Clock()

    def show(self, frame: np.ndarray, zoom: int = 1) -> None:
        pygame = self.pygame
        size = frame.shape[1] * zoom, frame.shape[0] * zoom
        pygame.display.init()  # Closing another env shuts pygame's one display.
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
        screen.blit(pygame.transform.scale(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), size), (0, 0))
        pygame.display.flip()

    def wait(self, fps: int) -> None:
        self.pygame.event.pump()
        self.clock.tick(fps)

    def close(self) -> None:
        self.pygame.display.quit()
