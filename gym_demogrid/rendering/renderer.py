"""Gymnasium's render modes, for a batch."""

from typing import Any

import gymnasium as gym

from gym_demogrid.engine.batch import GridBatch
from gym_demogrid.rendering.frames import draw_frame
from gym_demogrid.rendering.text import draw_text
from gym_demogrid.rendering.window import Window


class Renderer:
    def __init__(self, batch: GridBatch, mode: str | None, fps: int) -> None:
        self.batch, self.mode, self.fps = batch, mode, fps
        self.window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "window": None}

    def render(self, lane: int) -> Any:
        if self.mode is None:
            gym.logger.warn("render() does nothing unless the env is made with a render_mode")
            return None
        self.batch.require_started()
        if self.mode == "ansi":
            return draw_text(self.batch, lane)
        frame = draw_frame(self.batch, lane)
        if self.mode == "rgb_array":
            return frame
        self.window = self.window or Window("DemoGrid")
        self.window.show(frame)
        self.window.wait(self.fps)
        return None

    def close(self) -> None:
        if self.window is not None:
            self.window.close()
            self.window = None
