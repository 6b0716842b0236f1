"""Describe a demonstration file, check it by replaying it, or draw an episode."""

import argparse
from pathlib import Path

from gym_demogrid.benchmarks.cli.arguments import (
    add_options,
    add_reading_options,
    add_recipe_options,
    read_demos,
    recipe_of,
)
from gym_demogrid.benchmarks.notation import count
from gym_demogrid.errors import DemoGridError, printable, whole_number

MISMATCHES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE|minari:ID")
    add("--verify", action="store_true", help="replay every action and name the first step that differs")
    add("--gif", metavar="FILE", help="write an episode as an animation")
    add("--episode", type=count, default=0, metavar="N", help="which one, from 0")
    add("--env", metavar="ENV", help="the env to replay on, as module:ID or module:function, if it needs an import")
    add_reading_options(parser)
    add_recipe_options(parser)
    add_options(parser, "overwrite")


def run(options: argparse.Namespace) -> int:
    from gym_demogrid.benchmarks.cli.inspection import describe
    from gym_demogrid.benchmarks.films import replay_frames, write_gif
    from gym_demogrid.files import check_target, same_file
    from gym_demogrid.recipes.fitting import rejudged
    from gym_demogrid.recipes.success import SuccessRule

    demos = rejudged(read_demos([options.file], options), SuccessRule.of(options.success))
    facts, flaws = describe(demos)
    for name, fact in facts.items():
        print(f"{name + ':':15}{printable(fact)}")
    if demos:
        print("Look out for:" if flaws else "Nothing in them looks poor.", *map(printable, flaws), sep="\n  ")
    if (options.verify or options.gif) and not (options.env or demos.source.is_known):
        raise DemoGridError("these demonstrations do not say which env to replay them on; give --env ID")
    if options.gif:
        if Path(options.gif).suffix.lower() not in (".gif", "") or same_file(options.gif, options.file):
            raise DemoGridError(f"--gif writes a GIF, which {options.gif} should not be; end the name in .gif")
        check_target(options.gif, bool(options.overwrite))
        if not demos:
            raise DemoGridError("there is no episode to draw")
        episode = demos[whole_number("--episode", options.episode, 0, len(demos) - 1)]
        with recipe_of(options, options.env, demos.source).make(render_mode="rgb_array") as env:
            frames = replay_frames(demos, episode, env)
            write_gif(options.gif, frames, env.metadata.get("render_fps") or 10, bool(options.overwrite))
        print(f"Wrote episode {options.episode} to {options.gif}")
    if not options.verify:
        return 0
    with recipe_of(options, options.env, demos.source).make() as env:
        mismatches = demos.verify(env)
    if not mismatches:
        seeded = all(episode.seed is not None or episode.origin for episode in demos)
        how = "but for their lossy images" if demos.source.lossy else "exactly" if seeded else "step by step"
        print(f"Verified: all {len(demos):,} episodes replay {how}")
        return 0
    print(f"{len(mismatches):,} of {len(demos):,} episodes do not replay:", *mismatches[:MISMATCHES_SHOWN], sep="\n  ")
    if made_with := demos.source.made_with:
        print(printable(f"They were made with {made_with}"))
    return 1
