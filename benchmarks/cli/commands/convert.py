"""Convert, merge, filter or split demonstrations, also from arrays, tables, minari:ID and imitation:FOLDER."""

import argparse
from contextlib import ExitStack, nullcontext
from itertools import permutations
from typing import TYPE_CHECKING

from gym_demogrid.benchmarks.cli.arguments import (
    add_options,
    add_reading_options,
    add_recipe_options,
    read_demos,
    recipe_of,
)
from gym_demogrid.benchmarks.notation import value
from gym_demogrid.errors import DemoGridError
from gym_demogrid.files import check_target, new_file, real_path, same_file

if TYPE_CHECKING:
    from gym_demogrid.data.demos import Demos
    from gym_demogrid.data.source import Source

IMITATION = "imitation:"
OTHER_FORMATS = (
    ".arrow",
    ".csv",
    ".gif",
    ".h5",
    ".hdf5",
    ".json",
    ".jsonl",
    ".mp4",
    ".npy",
    ".npz",
    ".parquet",
    ".pkl",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="FROM", help="several are merged")
    add("target", metavar="TO")
    add("--only-successes", action="store_true")
    add("--min-return", type=float, metavar="R", help="keep only episodes with at least this return")
    add("--drop-cut", action="store_true", help="leave out episodes that were cut short")
    add("--split", nargs=2, metavar=("FRACTION", "REST"), help="send a random FRACTION to TO, and the others to REST")
    add("--seed", type=int, default=0, metavar="N", help="of the split")
    add("--salvage", action="store_true", help="read the whole episodes of a damaged file")
    add("--allow-pickle", action="store_true", help="let imitation unpickle its file, which can run any code")
    add("--env", metavar="ENV", help="the env that they are from, where the source does not say or it needs an import")
    add_reading_options(parser)
    add_recipe_options(parser)
    add_options(parser, "transfer", "overwrite")


def _read(place: str, options: argparse.Namespace) -> Demos:
    from gym_demogrid.data.demos import MINARI, Demos

    if not place.startswith((MINARI, IMITATION)):
        return Demos.load(place, salvage=options.salvage)
    if options.env is None and place.startswith(IMITATION):
        raise DemoGridError("imitation's trajectories do not say which env they are from; give --env ID")
    with recipe_of(options, options.env).make() if options.env else nullcontext() as env:
        if place.startswith(MINARI):
            return Demos.from_minari(place.removeprefix(MINARI), env=env)
        folder, pickles = place.removeprefix(IMITATION), options.allow_pickle
        return Demos.from_imitation(folder, env, allow_pickle=pickles, success=options.success, ends=options.ends)  # type: ignore[arg-type]


def _for_recipe(demos: Demos, options: argparse.Namespace) -> Demos:
    """With a recipe, they are checked against it and passed through its further wrappers."""
    from gym_demogrid.recipes.fitting import fit_to_recipe, rejudged
    from gym_demogrid.recipes.success import SuccessRule

    rule = SuccessRule.of(options.success)
    if not (options.wrappers or options.env_kwargs or options.map or rule.reads_info or options.env):
        return rejudged(demos, rule)
    recipe = recipe_of(options, options.env, demos.source)
    fitted = fit_to_recipe(demos, recipe, bool(options.transfer))
    for note in fitted.notes:
        print(f"Note: {note}.")
    fitted.demos.source.evaluation = demos.source.evaluation
    return fitted.demos


def _of_tables(places: list[str], options: argparse.Namespace) -> Demos:
    demos = read_demos(places, options)
    return _for_recipe(demos, options) if options.wrappers else demos


def _check_targets(targets: list[str], source: Source, overwrite: bool) -> None:
    from gym_demogrid.data.demos import MINARI
    from gym_demogrid.data.imitation_exchange import check_savable
    from gym_demogrid.data.minari_exchange import check_exportable

    paths = []
    for target in targets:
        if target.startswith(MINARI):
            paths.append(check_exportable(source, target.removeprefix(MINARI)))
        elif target.startswith(IMITATION):
            paths.append(check_savable(source, target.removeprefix(IMITATION)))
        else:
            paths.append(real_path(target))
            check_target(target, overwrite)
            if paths[-1].suffix.lower() in OTHER_FORMATS:
                raise DemoGridError(
                    f"{target} would hold a demonstration file, not what its name says; end it in .demos"
                )
    if len(paths) > 1 and (same_file(*paths) or any(a.is_relative_to(b) for a, b in permutations(paths))):
        raise DemoGridError("the two parts of a split need different places")


def _write(parts: dict[str, Demos], overwrite: bool) -> None:
    """No file is replaced until every part is written, since it may be a source."""
    from gym_demogrid.data.demos import MINARI
    from gym_demogrid.data.file import write_episodes
    from gym_demogrid.data.imitation_exchange import save_trajectories

    with ExitStack() as drafts:
        for place, demos in parts.items():
            if place.startswith(MINARI):
                demos.to_minari(place.removeprefix(MINARI))
            elif place.startswith(IMITATION):
                save_trajectories(demos.source, demos.taught(), place.removeprefix(IMITATION))
            else:
                write_episodes(drafts.enter_context(new_file(place, overwrite)), demos.source, demos)
    for place, demos in parts.items():
        print(f"Wrote {len(demos):,} episodes ({demos.total_steps:,} steps) to {place}")


def run(options: argparse.Namespace) -> None:
    from gym_demogrid.data.collect import check_judged, passes
    from gym_demogrid.data.tables import is_table

    targets = [options.target, *(options.split or ())[1:]]
    for target in targets:  # Before a long read.
        if ":" not in target:
            check_target(target, bool(options.overwrite))
    # Tables are read together, so that spaces taken from their arrays hold for them all.
    groups = [options.sources] if all(map(is_table, options.sources)) else [[place] for place in options.sources]
    first, *others = (
        _for_recipe(_read(group[0], options), options) if not is_table(group[0]) else _of_tables(group, options)
        for group in groups
    )
    _check_targets(targets, first.source, bool(options.overwrite))
    demos = first.merge(*others)
    if options.only_successes:
        check_judged(demos, demos.env_id)
    demos = demos.filter(
        lambda episode: (
            passes(episode, options.only_successes, options.min_return) and not (options.drop_cut and episode.cut)
        )
    )
    if not demos:
        raise DemoGridError("no episode is left to write")
    parts = demos.split(value(options.split[0]), options.seed) if options.split else [demos]
    _write(dict(zip(targets, parts, strict=True)), bool(options.overwrite))
