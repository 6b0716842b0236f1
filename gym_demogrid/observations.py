"""The observation modes: each turns the engine's views into observations, and back for demonstrators."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.trees import leaves, pick
from gym_demogrid.engine import cells as c
from gym_demogrid.engine.jit import specialize
from gym_demogrid.engine.kernels import fill_onehot
from gym_demogrid.engine.world import World
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.recipes.offers import CellLayout
from gym_demogrid.rendering.frames import paint, tile_set
from gym_demogrid.rendering.sprites import agent_code

FRAME_HEIGHT, FRAME_WIDTH = 72, 96
_FACINGS = np.eye(4, dtype=np.float32)


class Observer(ABC):
    """A view is the cells in sight, row by row; a window's view then has the held thing and the facing."""

    space: spaces.Space[Any]
    cell_layout: CellLayout | None = None

    def __init__(self, world: World) -> None:
        self.windowed = world.view_size > 0
        self.shape = (world.view_size, world.view_size) if self.windowed else world.shape
        self.cell_count = self.shape[0] * self.shape[1]
        self.view_length = self.cell_count + 2 * self.windowed

    @abstractmethod
    def encode(self, views: np.ndarray, agents: np.ndarray) -> Any:
        """New observations, one for each view."""

    def reader(self, views: np.ndarray, agents: np.ndarray) -> Callable[[], Any]:
        """The quickest way to get a new observation, again and again, from a batch of one."""
        return lambda: pick(self.encode(views, agents), 0)

    @abstractmethod
    def decode(self, observation: Any) -> np.ndarray:
        """The view behind one observation."""

    def decode_many(self, observations: Any) -> np.ndarray:
        return self.decode(observations)

    def agent_cell(self, observation: Any) -> int:
        """Where the agent stands in a view of the whole map, counting cells row by row."""
        return int(np.argmax(self.decode(observation) == c.cell(c.AGENT)))


class Index(Observer):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.view_length = 0
        self.space = spaces.Discrete((int(world.rules["key_bits"].sum()) + 1) * self.cell_count)

    def encode(self, views: np.ndarray, agents: np.ndarray) -> np.ndarray:
        return agents["index"].copy()

    def reader(self, views: np.ndarray, agents: np.ndarray) -> Callable[[], int]:
        return agents["index"].item

    def decode(self, observation: Any) -> np.ndarray:
        raise TypeError("an index observation is the state itself and has no view")


class Symbolic(Observer):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.space = spaces.Box(0, max(world.codes), (self.view_length,), np.uint8)

    def encode(self, views: np.ndarray, agents: np.ndarray) -> np.ndarray:
        return views.copy()

    def reader(self, views: np.ndarray, agents: np.ndarray) -> Callable[[], np.ndarray]:
        return views[0].copy

    def decode(self, observation: Any) -> np.ndarray:
        return np.asarray(observation, np.uint8)


class OneHot(Observer):
    """Each cell, and the held thing, gets one channel for each kind and each colour that the world has."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        kinds = sorted({c.kind_of(code) for code in world.codes})
        colours = sorted({c.colour_of(code) for code in world.codes} - {c.GREY})
        self.channel_codes = np.array([*map(c.cell, kinds), *colours], np.float32)
        self.channels = np.zeros((256, 2), np.uint8)
        for code in world.codes:
            self.channels[code] = kinds.index(c.kind_of(code))
            if c.colour_of(code):
                self.channels[code, 1] = len(kinds) + colours.index(c.colour_of(code))
        self.width = len(self.channel_codes)
        self.slots = self.cell_count + self.windowed
        self.length = self.slots * self.width + 4 * self.windowed
        self.space = spaces.Box(0.0, 1.0, (self.length,), np.float32)
        self.cell_layout = CellLayout(self.slots, self.width) if self.windowed else None

    def encode(self, views: np.ndarray, agents: np.ndarray) -> np.ndarray:
        out = np.zeros((len(views), self.length), np.float32)
        fill_onehot(views, self.channels, self.slots, self.width, out)
        return out

    def reader(self, views: np.ndarray, agents: np.ndarray) -> Callable[[], np.ndarray]:
        arguments, shape = (views, self.channels, self.slots, self.width), (1, self.length)
        fill = partial(specialize(fill_onehot, *arguments, np.zeros(shape, np.float32)), *arguments)

        def read() -> np.ndarray:
            fill(out := np.zeros(shape, np.float32))
            return out[0]

        return read

    def decode(self, observation: Any) -> np.ndarray:
        leading, split = observation.shape[:-1], self.slots * self.width
        view = np.empty((*leading, self.view_length), np.uint8)
        view[..., : self.slots] = observation[..., :split].reshape(*leading, self.slots, -1) @ self.channel_codes
        if self.windowed:
            view[..., -1] = observation[..., split:].argmax(axis=-1)
        return view


class Pixels(Observer):
    """The cells in sight as a 72x96 frame. With a window, the held thing and the facing come beside it."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        height, width = self.shape
        self.tile = min(FRAME_HEIGHT // height, FRAME_WIDTH // width)
        self.tiles = tile_set(world.codes, max(self.tile, 1))
        self.tile_codes = {self.tiles[code].tobytes(): code for code in world.codes}
        if self.tile == 0 or len(self.tile_codes) < len(world.codes):
            raise DemoGridError(
                f"{height}x{width} cells are too many to tell apart in a {FRAME_HEIGHT}x{FRAME_WIDTH} frame; "
                "choose another obs_mode"
            )
        self.top, self.left = (FRAME_HEIGHT - height * self.tile) // 2, (FRAME_WIDTH - width * self.tile) // 2
        self.space = frame = spaces.Box(0, 255, (FRAME_HEIGHT, FRAME_WIDTH, 3), np.uint8)
        if self.windowed:
            self.holdable = np.array([code for code in world.codes if not code or c.PORTABLE[c.kind_of(code)]])
            self.held_rows = (np.arange(256)[:, np.newaxis] == self.holdable).astype(np.float32)
            held, facing = spaces.Box(0.0, 1.0, self.holdable.shape), spaces.Box(0.0, 1.0, (4,))
            self.space = spaces.Dict(facing=facing, held=held, pixels=frame)

    def encode(self, views: np.ndarray, agents: np.ndarray) -> Any:
        cells = views[:, : self.cell_count].copy()
        if self.windowed:
            cells[:, self.cell_count // 2] = views[:, -1] + agent_code(c.UP)
        frames = np.zeros((len(views), FRAME_HEIGHT, FRAME_WIDTH, 3), np.uint8)
        paint(frames, cells.reshape(-1, *self.shape), self.tiles, self.top, self.left)
        if not self.windowed:
            return frames
        return {
            "facing": _FACINGS.take(views[:, -1], axis=0),
            "held": self.held_rows.take(views[:, -2], axis=0),
            "pixels": frames,
        }

    def decode(self, observation: Any) -> np.ndarray:
        (height, width), tile = self.shape, self.tile
        frame = observation["pixels"] if self.windowed else observation
        area = frame[self.top : self.top + height * tile, self.left : self.left + width * tile]
        tiles = area.reshape(height, tile, width, tile * 3).swapaxes(1, 2).reshape(self.cell_count, -1)
        # Only a window's centre, where the agent hides the ground, matches no tile.
        view = [self.tile_codes.get(pixels.tobytes(), c.FLOOR) for pixels in tiles]
        if self.windowed:
            view += [self.holdable[observation["held"].argmax()], observation["facing"].argmax()]
        return np.array(view, np.uint8)

    def decode_many(self, observations: Any) -> np.ndarray:
        return np.array([self.decode(pick(observations, at)) for at in range(len(leaves(observations)[0]))])


_MODES: dict[str, type[Observer]] = {"index": Index, "onehot": OneHot, "symbolic": Symbolic, "pixels": Pixels}


def obs_modes(world: World) -> tuple[str, ...]:
    return tuple(mode for mode in _MODES if mode != "index" or not world.view_size)


def make_observer(world: World, obs_mode: str) -> Observer:
    return _MODES[one_of("obs_mode", obs_mode, obs_modes(world))](world)
