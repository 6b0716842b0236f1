"""A level as coloured text: two characters a cell, the second naming the colour."""

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.batch import GridBatch
from gym_demogrid.rendering.sight import in_sight

# Each kind's glyph, its name, and its ink and paper in the terminal's 256 colours.
LOOKS = {
    c.FLOOR: (". ", "floor", 249, 255),
    c.WALL: ("##", "wall", 240, 239),
    c.APPLE: ("@ ", "goal", 160, 255),
    c.SMALL_APPLE: ("+ ", "small apple", 28, 255),
    c.DECOY: ("$ ", "decoy", 136, 255),
    c.HAZARD: ("!!", "hazard", 220, 124),
    c.PENALTY: ("- ", "penalty", 124, 217),
    c.KEY: ("k", "key", 16, 255),
    c.DOOR: ("D", "door", 16, 246),
    c.OPEN_DOOR: ("::", "doorway", 242, 253),
    c.SENSOR: ("S", "sensor", 16, 246),
    c.SENSOR_ON: ("*", "lit sensor", 231, 246),
    c.SENSOR_BROKEN: ("XX", "broken sensor", 252, 234),
    c.BAT: ("/ ", "bat", 94, 255),
    c.BALL: ("o", "ball", 16, 255),
    c.BALL_ON_PLINTH: ("P", "ball on plinth", 16, 255),
    c.PLINTH: ("T ", "plinth", 240, 255),
    c.BLOCK: ("b", "block", 16, 255),
    c.CRATE: ("B", "heavy block", 16, 255),
    c.RECESS: ("[]", "recess", 250, 234),
    c.FILLED_RECESS: ("[", "filled recess", 16, 234),
    c.GAP: ("~~", "gap", 25, 17),
    c.RAISED_BRIDGE: ("H", "raised bridge", 16, 94),
    c.BRIDGE: ("==", "bridge", 94, 179),
    c.ROPE_BRIDGE: ("=-", "rope bridge", 179, 17),
    c.CLIFF: ("MM", "cliff", 137, 95),
    c.RAMP: ("//", "ramp", 95, 223),
    c.HIGH_SENSOR: ("0", "raised sensor", 231, 234),
    c.STACK_OF_ONE: ("1", "stack of one", 16, 234),
    c.STACK_OF_TWO: ("2", "stack of two", 231, 234),
}
_PAPERS = (0, 203, 42, 75, 220, 177)  # By colour; grey things keep their kind's own paper.
_AGENT_GLYPHS = ("/\\", "\\/", "<:", ":>")
_SHADOW = 243, 236


def _styled(text: str, ink: int, paper: int) -> str:
    return f"\x1b[1;38;5;{ink};48;5;{paper}m{text}\x1b[0m"


def glyph(code: int, lit: bool = True) -> str:
    colour = c.colour_of(code)
    text, _, ink, paper = LOOKS[c.kind_of(code)]
    text = (text + c.COLOUR_NAMES[colour][0] if colour else text).ljust(2)
    if colour:
        return _styled(text, ink, _PAPERS[colour]) if lit else _styled(text, _PAPERS[colour], _SHADOW[1])
    return _styled(text, ink, paper) if lit else _styled(text, *_SHADOW)


def describe(code: int) -> str:
    colour, name = c.colour_of(code), LOOKS[c.kind_of(code)][1]
    return f"{c.COLOUR_NAMES[colour]} {name}" if colour else name


def draw_text(batch: GridBatch, lane: int, whole_map: bool = True, most: tuple[int, int] | None = None) -> str:
    """The level, shaded where the agent cannot see; or, without `whole_map`, only what it sees.

    A level with more rows or columns than `most` is cropped around the agent.
    """
    world, agent, grid = batch.world, batch.agents[lane], batch.grids[lane]
    row, col = int(agent["row"]), int(agent["col"])
    lit_rows, lit_cols = in_sight(world, row, col)
    if world.view_size and not whole_map:
        size = world.view_size
        grid = np.pad(grid, size // 2, constant_values=c.cell(c.WALL))[row : row + size, col : col + size]
        row = col = size // 2
        lit_rows = lit_cols = range(size)
    cells = [
        [glyph(code, y in lit_rows and x in lit_cols) for x, code in enumerate(line)]
        for y, line in enumerate(grid.tolist())
    ]
    cells[row][col] = _styled(_AGENT_GLYPHS[agent["facing"]], 16, 208)
    if most is not None:
        top, left = (
            max(0, min(at - n // 2, side - n)) for at, n, side in zip((row, col), most, grid.shape, strict=True)
        )
        cells = [line[left : left + most[1]] for line in cells[top : top + most[0]]]
    status = f"step {agent['steps']}/{min(agent['deadline'] or world.max_steps, world.max_steps)}"
    if world.has_rooms:
        status += f", rooms passed: {agent['stage']}"
    if world.view_size:
        status += f", holding: {describe(int(agent['held'])) if agent['held'] else 'nothing'}"
    return "\n".join([*map("".join, cells), status, ""])
