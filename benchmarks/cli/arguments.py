"""Argument types and options that several commands share."""

import argparse
from typing import TYPE_CHECKING, Any

from gym_demogrid.benchmarks.notation import assignment
from gym_demogrid.benchmarks.planning.options import USAGES, Options, Use, checked, names_for
from gym_demogrid.errors import printable

if TYPE_CHECKING:
    from gym_demogrid.data.demos import Demos
    from gym_demogrid.data.source import Source
    from gym_demogrid.recipes.recipe import Recipe


def add_options(parser: argparse.ArgumentParser, *names: str) -> None:
    """As `Options` declares them. One that is not given is None."""
    for name in names:
        usage = USAGES[name]
        form: dict[str, Any] = {"type": usage.read, "metavar": usage.metavar, "nargs": usage.words}
        if usage.words == "+":
            form["action"] = "extend"
        if usage.metavar is None:
            form = {"action": "store_true", "default": None}
        if usage.flag != "":
            parser.add_argument(f"--{usage.flag or name.replace('_', '-')}", dest=name, help=usage.help, **form)


def given_options(arguments: argparse.Namespace, use: Use) -> dict[str, Any]:
    given = {name: value for name in names_for(use) if (value := vars(arguments).get(name)) is not None}
    return {name: gather(value) if (gather := USAGES[name].gather) else value for name, value in given.items()}


def add_policy_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("policy", metavar="POLICY", help="a saved policy")
    add("--agent", metavar="module:Class", help="its class, if it is your own agent's")
    add(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        type=assignment,
        metavar="NAME=VALUE",
        help="replace saved settings",
    )


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    """For arrays and tables."""
    add_options(parser, "columns")
    add = parser.add_argument
    add("--ends", choices=("terminated", "truncated"), help="how episodes ended, where the file leaves that open")
    add("--shift-actions", type=int, choices=(-1, 0, 1), help="pair each observation with the action this many rows on")
    add("--episode-axis", type=int, choices=(0, 1), help="1 for arrays of [steps, envs]")
    add("--from-env", action="store_true", help="take rewards and terminations from a classic control env")


def read_demos(places: list[str], arguments: argparse.Namespace) -> Demos:
    """One demonstration file or Minari dataset, or any number of tables, with an account of how those were read."""
    from gym_demogrid.benchmarks.planning.foreign import import_for_recipe
    from gym_demogrid.data.demos import as_demos
    from gym_demogrid.data.tables import Reading, is_table

    if not is_table(places[0]):
        return as_demos(places[0])
    words = {name: vars(arguments)[name] for name in ("ends", "shift_actions", "episode_axis", "from_env", "success")}
    recipe = recipe_of(arguments, arguments.env) if arguments.env else None
    demos, notes = import_for_recipe(places, recipe, Reading(dict(arguments.columns or ()), **words))
    print(f"Read {', '.join(places)}:", *map(printable, notes), sep="\n  ")
    return demos


def add_recipe_options(parser: argparse.ArgumentParser) -> None:
    add_options(parser, *names_for(Use.RECIPE))


def recipe_of(arguments: argparse.Namespace, env: str | None, known: Source | None = None) -> Recipe:
    """`known` fills in what the arguments leave out."""
    from gym_demogrid.recipes.rebuilding import rebuild

    options = Options(**checked(Use.RECIPE, given_options(arguments, Use.RECIPE)))
    return rebuild(
        known, env, options.all_env_kwargs, options.wrappers, options.success, bool(vars(arguments).get("transfer"))
    )
