"""Text maps, and the worlds they describe."""

import os
from dataclasses import dataclass

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.state import make_rules
from gym_demogrid.engine.tables import UNREACHABLE
from gym_demogrid.errors import DemoGridError, probability, whole_number
from gym_demogrid.worlds.table import Position, TableWorld

MAX_SIDE = 128
MAX_CHARACTERS = 100_000
MAX_STEPS = 10_000_000
KEY_LETTERS = "abcde"

_PLAIN = {".": c.FLOOR, "S": c.FLOOR, "#": c.WALL, "G": c.APPLE, "H": c.HAZARD, "$": c.DECOY}
SYMBOLS = {
    **{form: c.cell(kind) for symbol, kind in _PLAIN.items() for form in (symbol, symbol.lower())},
    **{letter: c.cell(c.KEY, colour) for colour, letter in enumerate(KEY_LETTERS, 1)},
    **{letter.upper(): c.cell(c.DOOR, colour) for colour, letter in enumerate(KEY_LETTERS, 1)},
}
_LEGEND = "Use . floor, # wall, S start, G goal, H hazard, $ decoy, a-e keys and A-E their doors"


class MapError(DemoGridError):
    """A map that describes no playable world."""


@dataclass(frozen=True)
class Map:
    rows: list[str]
    origins: list[tuple[int, int]]  # The line and column at which each row begins in the text, from 1.

    def find(self, symbols: str) -> list[Position]:
        return [(row, col) for row, text in enumerate(self.rows) for col, s in enumerate(text) if s in symbols]

    def error(self, position: Position, problem: str) -> MapError:
        line, column = self.origins[position[0]]
        return MapError(f"map line {line}, column {column + position[1]}: {problem}")

    @property
    def text(self) -> str:
        """One spelling for all the ways of typing this map."""
        return "\n".join(self.rows).translate(str.maketrans("sgh", "SGH"))


def read_map(path: str | os.PathLike[str]) -> str:
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise MapError(f"{path} is not UTF-8 text; save the map as UTF-8") from None


def parse_map(text: str) -> Map:
    """Blank lines, indentation and trailing spaces mean nothing."""
    if not isinstance(text, str):
        raise MapError(f"map must be text with one line for each row, not {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        raise MapError(f"the map is over {MAX_CHARACTERS:,} characters; the limit is {MAX_SIDE}x{MAX_SIDE} cells")
    lines = [(n, line) for n, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1) if line.strip()]
    if not lines:
        raise MapError("the map is empty")
    parsed = Map(
        rows=[line.strip() for _, line in lines],
        origins=[(number, len(line) - len(line.lstrip()) + 1) for number, line in lines],
    )
    _check_shape(parsed)
    _check_contents(parsed)
    return parsed


def _check_shape(parsed: Map) -> None:
    width = len(parsed.rows[0])
    for row, text in enumerate(parsed.rows):
        if row == MAX_SIDE or len(text) > MAX_SIDE:
            first_extra = (row, 0 if row == MAX_SIDE else MAX_SIDE)
            raise parsed.error(first_extra, f"the map is too large; the limit is {MAX_SIDE}x{MAX_SIDE} cells")
        for col, symbol in enumerate(text):
            if symbol not in SYMBOLS:
                raise parsed.error((row, col), f"unknown symbol {symbol!r}. {_LEGEND}")
        if len(text) != width:
            problem = f"the map is ragged: this row has {len(text)} cells and the first has {width}"
            raise parsed.error((row, min(len(text), width)), problem)


def _check_contents(parsed: Map) -> None:
    for symbols, name in (("Ss", "start"), ("Gg", "goal")):
        if not parsed.find(symbols):
            raise MapError(f"the map has no {name}; mark one with {symbols[0]}")
    present = set(parsed.text)
    for symbol in sorted(present & set(KEY_LETTERS + KEY_LETTERS.upper())):
        if symbol.swapcase() not in present:
            thing, partner = ("key", "door") if symbol.islower() else ("door", "key")
            problem = f"{thing} {symbol!r} has no {partner} {symbol.swapcase()!r} (keys are lower case, doors upper)"
            raise parsed.error(parsed.find(symbol)[0], problem)


def map_world(parsed: Map, slip: float, step_reward: float, max_steps: int | None) -> TableWorld:
    """The time limit defaults to ten times the longest way from a start to the goal, and at least 100."""
    slip = probability("slip", slip)
    rules = make_rules(
        step_reward=step_reward, goal_reward=1.0, stochastic=slip > 0, move_odds=(1 - slip) * np.eye(4) + slip / 4
    )
    layout = np.array([[SYMBOLS[symbol] for symbol in row] for row in parsed.rows], np.uint8)
    starts = parsed.find("Ss")
    world = TableWorld.of(layout, starts, rules, action_count=4)
    shortest = world.steps_to_goal[world.starts].min(axis=1)
    if shortest.max() == UNREACHABLE:
        raise parsed.error(starts[shortest.argmax()], "the map is unsolvable: no way leads from this start to a goal")
    limit = max(100, 10 * int(shortest.max())) if max_steps is None else max_steps
    rules["max_steps"] = whole_number("max_steps", limit, 1, MAX_STEPS)
    return world
