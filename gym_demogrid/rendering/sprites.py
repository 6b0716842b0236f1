"""How each cell looks. Drawn with plain arithmetic, so pixel observations depend on no drawing library."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np

from gym_demogrid.engine import cells as c

Rgb = tuple[int, int, int]
Shape = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Which points (x, y) of the unit square it covers.

# In the order of the engine's colours; told apart by lightness as well as hue.
COLOURS: tuple[Rgb, ...] = (
    (140, 146, 158),
    (222, 72, 52),
    (0, 158, 115),
    (44, 110, 220),
    (245, 200, 40),
    (176, 96, 208),
)
SAND, SEAM, STONE, MORTAR = (238, 232, 218), (222, 214, 197), (74, 80, 98), (62, 67, 83)
WOOD, DARK_WOOD, WATER, RIPPLE = (186, 134, 80), (124, 84, 48), (22, 52, 84), (38, 76, 114)
INK, WHITE, LEAF, ORANGE = (30, 32, 42), (255, 255, 255), (70, 150, 60), (245, 130, 32)
_SAMPLES = 4  # Along each side of a pixel.


def box(left: float, top: float, right: float, bottom: float) -> Shape:
    return lambda x, y: (left <= x) & (x < right) & (top <= y) & (y < bottom)


def square(margin: float) -> Shape:
    return box(margin, margin, 1 - margin, 1 - margin)


def disc(across: float, down: float, radius: float) -> Shape:
    return lambda x, y: (x - across) ** 2 + (y - down) ** 2 < radius**2


def polygon(*corners: tuple[float, float]) -> Shape:
    """A convex polygon, with its corners clockwise."""
    edges = list(pairwise((*corners, corners[0])))
    return lambda x, y: np.all([(x1 - x0) * (y - y0) >= (y1 - y0) * (x - x0) for (x0, y0), (x1, y1) in edges], axis=0)


def _shade(colour: Rgb, toward: Rgb, share: float) -> Rgb:
    red, green, blue = (round(own + (other - own) * share) for own, other in zip(colour, toward, strict=True))
    return red, green, blue


def _layers(kind: int, tint: Rgb) -> list[tuple[Shape, Rgb]]:
    dark, light = _shade(tint, INK, 0.4), _shade(tint, WHITE, 0.55)
    floor = [(square(0), SEAM), (square(0.03), SAND)]
    wall = [(square(0), MORTAR), (square(0.04), STONE)]
    water = [(square(0), WATER), (box(0.12, 0.28, 0.45, 0.33), RIPPLE), (box(0.55, 0.68, 0.88, 0.73), RIPPLE)]
    plinth = [
        *floor,
        (box(0.36, 0.55, 0.64, 0.9), COLOURS[c.GREY]),
        (box(0.22, 0.5, 0.78, 0.6), STONE),
        (box(0.22, 0.84, 0.78, 0.94), STONE),
    ]
    niche = [*wall, (box(0.14, 0.06, 0.86, 1), INK), (disc(0.5, 0.2, 0.12), SEAM)]
    lower_block = [(box(0.24, 0.68, 0.76, 0.98), tint)]
    panel = [*wall, (square(0.12), INK)]
    cross = [
        polygon((0.28, 0.2), (0.8, 0.72), (0.72, 0.8), (0.2, 0.28)),
        polygon((0.72, 0.2), (0.8, 0.28), (0.28, 0.8), (0.2, 0.72)),
    ]
    planks = [(box(0.08, top, 0.92, top + 0.2), WOOD) for top in (0.03, 0.28, 0.53, 0.78)]
    return {
        c.FLOOR: floor,
        c.WALL: wall,
        c.APPLE: [
            *floor,
            (disc(0.4, 0.58, 0.3), (208, 30, 50)),
            (disc(0.6, 0.58, 0.3), (208, 30, 50)),
            (box(0.47, 0.12, 0.53, 0.34), DARK_WOOD),
            (disc(0.64, 0.19, 0.1), LEAF),
            (disc(0.32, 0.48, 0.07), (250, 170, 170)),
        ],
        c.SMALL_APPLE: [*floor, (disc(0.5, 0.56, 0.2), (130, 196, 50)), (box(0.48, 0.26, 0.53, 0.4), DARK_WOOD)],
        c.DECOY: [*floor, (disc(0.5, 0.5, 0.25), (190, 140, 30)), (disc(0.5, 0.5, 0.18), (244, 204, 80))],
        c.HAZARD: [
            (square(0), (150, 30, 20)),
            (polygon((0.5, 0.1), (0.86, 0.86), (0.14, 0.86)), ORANGE),
            (polygon((0.5, 0.45), (0.68, 0.86), (0.32, 0.86)), (255, 220, 90)),
        ],
        c.PENALTY: [*floor, (square(0.08), (240, 176, 168)), (box(0.26, 0.44, 0.74, 0.56), (170, 40, 40))],
        c.KEY: [
            *floor,
            (disc(0.29, 0.48, 0.23), tint),
            (box(0.4, 0.4, 0.92, 0.56), tint),
            (box(0.62, 0.5, 0.72, 0.74), tint),
            (box(0.81, 0.5, 0.92, 0.78), tint),
            (disc(0.27, 0.48, 0.09), SAND),
        ],
        c.DOOR: [
            (square(0), dark),
            (square(0.1), tint),
            (disc(0.5, 0.42, 0.11), INK),
            (box(0.45, 0.45, 0.55, 0.72), INK),
        ],
        c.OPEN_DOOR: [(square(0), COLOURS[c.GREY]), (box(0.2, 0, 0.8, 1), SAND), (box(0, 0.2, 1, 0.8), SAND)],
        c.SENSOR: [*panel, (disc(0.5, 0.5, 0.33), tint), (disc(0.5, 0.5, 0.14), INK)],
        c.SENSOR_ON: [*wall, (square(0.06), light), (disc(0.5, 0.5, 0.35), tint), (disc(0.5, 0.5, 0.17), WHITE)],
        c.SENSOR_BROKEN: [*panel, *((stroke, SEAM) for stroke in cross)],
        c.BAT: [
            *floor,
            (polygon((0.68, 0.1), (0.9, 0.32), (0.22, 0.87), (0.13, 0.78)), DARK_WOOD),
            (disc(0.78, 0.22, 0.155), DARK_WOOD),
            (disc(0.17, 0.83, 0.09), INK),
        ],
        c.BALL: [*floor, (disc(0.5, 0.5, 0.3), tint), (disc(0.4, 0.4, 0.08), light)],
        c.BALL_ON_PLINTH: [*plinth, (disc(0.5, 0.28, 0.24), tint), (disc(0.42, 0.2, 0.06), light)],
        c.PLINTH: plinth,
        c.BLOCK: [*floor, (square(0.18), dark), (box(0.18, 0.18, 0.74, 0.74), tint)],
        c.CRATE: [*floor, (square(0.06), dark), (square(0.14), tint), *((stroke, dark) for stroke in cross)],
        c.RECESS: [*floor, (square(0.06), STONE), (box(0.16, 0.2, 0.94, 0.94), INK)],
        c.FILLED_RECESS: [*floor, (square(0.06), INK), (square(0.2), tint)],
        c.GAP: water,
        c.RAISED_BRIDGE: [*water, (square(0.08), DARK_WOOD), (square(0.2), tint), (disc(0.5, 0.5, 0.1), INK)],
        c.BRIDGE: [(square(0), DARK_WOOD), *planks],
        c.ROPE_BRIDGE: [
            *water,
            (box(0.16, 0, 0.22, 1), SEAM),
            (box(0.78, 0, 0.84, 1), SEAM),
            *planks[::2],
            (box(0.08, 0.8, 0.6, 0.94), WOOD),
        ],
        c.CLIFF: [
            (square(0), (120, 100, 80)),
            (polygon((0.3, 0.2), (0.62, 0.85), (0.02, 0.85)), (92, 76, 62)),
            (polygon((0.72, 0.38), (0.98, 0.85), (0.46, 0.85)), (150, 128, 104)),
        ],
        c.RAMP: [
            (square(0), (150, 128, 104)),
            (square(0.12), (196, 180, 154)),
            (square(0.26), SEAM),
            (square(0.39), WHITE),
        ],
        c.HIGH_SENSOR: niche,
        c.STACK_OF_ONE: [*niche, *lower_block],
        c.STACK_OF_TWO: [*niche, (disc(0.5, 0.2, 0.17), WHITE), *lower_block, (box(0.24, 0.35, 0.76, 0.65), tint)],
    }[kind]


def _agent_layers(facing: int | None) -> list[tuple[Shape, Rgb]]:
    body = [(disc(0.5, 0.5, 0.4), INK), (disc(0.5, 0.5, 0.34), ORANGE)]
    down, across = (0, 0) if facing is None else (int(c.ROW_STEP[facing]), int(c.COL_STEP[facing]))
    for side in (-0.15, 0.15):
        x, y = 0.5 + 0.17 * across + side * (not across), 0.5 + 0.17 * down + side * abs(across)
        body += [(disc(x, y, 0.125), WHITE), (disc(x + 0.04 * across, y + 0.04 * down, 0.07), INK)]
    return body


def agent_code(facing: int | None) -> int:
    return c.cell(c.AGENT, 0 if facing is None else facing + 1)


@cache
def sprite(code: int, size: int, ground: int = c.FLOOR) -> np.ndarray:
    """One cell as `size` x `size` RGB pixels. The agent is drawn over `ground`."""
    kind, colour = c.kind_of(code), c.colour_of(code)
    if kind == c.AGENT:
        layers = _layers(c.kind_of(ground), COLOURS[c.colour_of(ground)]) + _agent_layers(
            colour - 1 if colour else None
        )
    else:
        layers = _layers(kind, COLOURS[colour])
    y, x = (np.indices((size * _SAMPLES, size * _SAMPLES)) + 0.5) / (size * _SAMPLES)
    canvas = np.zeros((*x.shape, 3), np.uint16)
    for shape, paint in layers:
        canvas[shape(x, y)] = paint
    return (canvas.reshape(size, _SAMPLES, size, _SAMPLES, 3).sum(axis=(1, 3)) // _SAMPLES**2).astype(np.uint8)
