"""RGB frames, tiled from sprites."""

from functools import lru_cache

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.batch import GridBatch
from gym_demogrid.engine.jit import kernel
from gym_demogrid.rendering.sight import in_sight
from gym_demogrid.rendering.sprites import INK, agent_code, sprite

LARGEST_TILE, LARGEST_SIDE = 48, 640


@lru_cache(maxsize=32)
def tile_set(codes: tuple[int, ...], size: int) -> np.ndarray:
    """The sprites of `codes` and of the agent, indexed by code."""
    tiles = np.zeros((256, size, size, 3), np.uint8)
    for code in (*codes, *map(agent_code, range(4))):
        tiles[code] = sprite(code, size)
    return tiles


@lru_cache(maxsize=32)
def _dim_tile_set(codes: tuple[int, ...], size: int) -> np.ndarray:
    tiles = tile_set(codes, size)
    return (tiles >> 1) + (tiles >> 3)


@kernel
def paint(frames: np.ndarray, cells: np.ndarray, tiles: np.ndarray, top: int, left: int) -> None:
    size = tiles.shape[1]
    lines, tile_lines = frames.reshape(len(frames), frames.shape[1], -1), tiles.reshape(len(tiles), size, -1)
    for lane in range(len(cells)):
        for y in range(cells.shape[1] * size):
            line = lines[lane, top + y]
            for col in range(cells.shape[2]):
                source, start = (tile_lines[cells[lane, y // size, col], y % size], np.uint64((left + col * size) * 3))
                for byte in range(np.uint64(size * 3)):
                    line[start + byte] = source[byte]


def draw_frame(batch: GridBatch, lane: int) -> np.ndarray:
    """The whole level, dimmed where the agent cannot see. What it holds is a badge on the agent."""
    world, agent, grid = batch.world, batch.agents[lane], batch.grids[lane]
    height, width = world.shape
    row, col = int(agent["row"]), int(agent["col"])
    if world.view_size:  # A level fills one corner of its square grid. Rolling the spare wall round centres it.
        used = grid != c.cell(c.WALL)
        down, right = (
            int((np.argmax(np.flip(lines)) - np.argmax(lines)) / 2) for lines in (np.any(used, 1), np.any(used, 0))
        )
        grid, row, col = np.roll(grid, (down, right), axis=(0, 1)), row + down, col + right
    size = min(LARGEST_TILE, LARGEST_SIDE // max(height, width)) // 2 * 2  # Video encoders want even sides.
    frames = np.empty((1, height * size, width * size, 3), np.uint8)
    rows, cols = in_sight(world, row, col)
    if world.view_size:
        paint(frames, grid[np.newaxis], _dim_tile_set(world.codes, size), 0, 0)
    lit = grid[np.newaxis, rows.start : rows.stop, cols.start : cols.stop].copy()
    paint(frames, lit, tile_set(world.codes, size), rows.start * size, cols.start * size)
    frame = frames[0]
    spot = frame[row * size : (row + 1) * size, col * size : (col + 1) * size]
    spot[:] = sprite(agent_code(int(agent["facing"])), size, int(grid[row, col]))
    if agent["held"]:
        badge = size * 5 // 8
        # On the corner behind the agent, where it hides neither eye.
        corner = np.s_[-badge:, -badge:] if agent["facing"] % 2 == 0 else np.s_[:badge, :badge]
        spot[corner] = INK
        spot[corner][1:-1, 1:-1] = sprite(int(agent["held"]), badge - 2)
    return frame
