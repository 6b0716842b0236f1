"""Playing a DemoGrid world in a terminal."""

import sys

from blessed import Terminal

from gym_demogrid.benchmarks.cli.play.session import Session
from gym_demogrid.engine.cells import kind_of
from gym_demogrid.env import GridEnv
from gym_demogrid.errors import DemoGridError
from gym_demogrid.rendering.text import LOOKS, draw_text, glyph

_LINES_BESIDE_THE_MAP = 12
_LEGEND_COLUMNS, _LEGEND_WIDTH = 4, 15


def check_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise DemoGridError("play needs a terminal to read keys from (over SSH, use ssh -t)")


def _legend(env: GridEnv) -> list[str]:
    examples = {kind_of(code): code for code in reversed(env.world.codes) if kind_of(code) in LOOKS}
    entries = [f"{glyph(code)} {LOOKS[kind][1]:{_LEGEND_WIDTH}}" for kind, code in sorted(examples.items())]
    return [" ".join(entries[at : at + _LEGEND_COLUMNS]) for at in range(0, len(entries), _LEGEND_COLUMNS)]


def play_in_terminal(session: Session, env: GridEnv, whole_map: bool) -> None:
    terminal, legend = Terminal(), _legend(env)
    goal = (type(env).__doc__ or "").strip().split("\n")[0].split(". Tests")[0]
    with terminal.fullscreen(), terminal.cbreak(), terminal.hidden_cursor():
        while not session.over:
            room = max(terminal.height - _LINES_BESIDE_THE_MAP, 5), max(terminal.width // 2, 5)
            picture = draw_text(env.batch, 0, whole_map, room).splitlines()
            lines = [*terminal.wrap(goal), *picture, *legend, *session.status_lines()]
            print(terminal.home + f"{terminal.clear_eol}\n".join(lines) + terminal.clear_eos, end="", flush=True)
            key = terminal.inkey()
            if not key:  # The terminal has gone.
                return
            session.press(
                key.name.removeprefix("KEY_").lower()
                if key.is_sequence and key.name
                else key.lower().replace(" ", "space")
            )
