"""The `demogrid` command. Each subcommand imports what it needs only when it runs."""

import argparse
import io
import os
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module

import gymnasium as gym

from gym_demogrid import __version__
from gym_demogrid.errors import DemoGridError, NeedsOptionsError, printable
from gym_demogrid.interrupts import stops_as_interrupts

COMMANDS = (
    "bench",
    "study",
    "compare",
    "watch",
    "export",
    "record",
    "play",
    "inspect",
    "convert",
    "clone",
    "list",
    "gates",
    "speed",
)
BAD_INPUT, INTERRUPTED = 2, 130


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="demogrid", description="Find out whether demonstrations help an agent.")
    parser.add_argument("--version", action="version", version=f"gym-demogrid {__version__}")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        command = import_module(f"{__package__}.commands.{name}")
        subparser = subcommands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0, 1 if a run or check failed, 2 for bad input, or 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    options = make_parser().parse_args(words, argparse.Namespace(words=words))
    if os.getcwd() not in sys.path:  # So that "my_module:MyAgent" is found, without hiding installed packages.
        sys.path.append(os.getcwd())
    try:
        with stops_as_interrupts():
            return int(options.run(options) or 0)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (DemoGridError, OSError, gym.error.Error) as error:
        if vars(options).get("debug"):
            raise
        message = str(error)
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        print(f"demogrid: error: {printable(message)}", file=sys.stderr)
        if isinstance(error, NeedsOptionsError):
            print(f"  {printable(shlex.join(['demogrid', *words, *error.options]))}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("demogrid: interrupted", file=sys.stderr)
        return INTERRUPTED
