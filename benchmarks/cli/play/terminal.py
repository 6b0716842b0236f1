"""Playing a DemoGrid world in a terminal."""

import math
import sys

from blessed import Terminal
from blessed.keyboard import Keystroke, get_keyboard_codes

from gym_demogrid.benchmarks.cli.play.game import Game
from gym_demogrid.engine.cells import kind_of
from gym_demogrid.env import GridEnv
from gym_demogrid.errors import DemoGridError
from gym_demogrid.rendering.text import LOOKS, draw_text, glyph

_LINES_ABOUT_THE_MAP = 8
_LONGEST_WAIT = 0.25  # So that the countdown is seen to run.
_LEGEND_COLUMNS, _LEGEND_WIDTH = 4, 15


def _legend(env: GridEnv) -> list[str]:
    examples = {kind_of(code): code for code in reversed(env.world.codes) if kind_of(code) in LOOKS}
    entries = [f"{glyph(code)} {LOOKS[kind][1]:{_LEGEND_WIDTH}}" for kind, code in sorted(examples.items())]
    return [" ".join(entries[at : at + _LEGEND_COLUMNS]) for at in range(0, len(entries), _LEGEND_COLUMNS)]


def _key_name(key: Keystroke) -> str:
    if key.is_sequence and key.name:
        return key.name.removeprefix("KEY_").lower()
    return key.lower().replace(" ", "space")


class PlayTerminal:
    """It is told of no key's release, so in real time a held key counts only as often as it repeats."""

    def __init__(self, env: GridEnv, whole_map: bool) -> None:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise DemoGridError("play needs a terminal to read keys from (over SSH, use ssh -t)")
        self._env, self._whole_map = env, whole_map

    def key_names(self) -> set[str]:
        return {"space", *(name.removeprefix("KEY_").lower() for name in get_keyboard_codes().values())}

    def play(self, game: Game) -> None:
        env, terminal, legend = self._env, Terminal(), _legend(self._env)
        goal = (type(env).__doc__ or "").strip().split("\n")[0].split(". Tests")[0]
        with terminal.fullscreen(), terminal.cbreak(), terminal.hidden_cursor():
            while not game.over:
                status = game.status_lines(terminal.width)
                status[1] = "   ".join(filter(None, [game.banner, status[1]]))
                room = max(terminal.height - _LINES_ABOUT_THE_MAP - len(status), 5), max(terminal.width // 2, 5)
                picture = draw_text(env.batch, 0, self._whole_map, room).splitlines()
                lines = [*terminal.wrap(goal), *picture, *legend, *status]
                print(terminal.home + f"{terminal.clear_eol}\n".join(lines) + terminal.clear_eos, end="", flush=True)
                wait = game.seconds_to_step
                if key := terminal.inkey(None if wait == math.inf else min(max(wait, 0), _LONGEST_WAIT)):
                    game.tap(_key_name(key))
                elif wait == math.inf:  # The terminal has gone.
                    return
                game.tick()

    def close(self) -> None:
        """`play` leaves the terminal as it found it."""
