"""Describe a demonstration file, check it by replaying it, or draw an episode."""

import argparse

from gym_demogrid.benchmarks.cli.arguments import add_overwrite, count
from gym_demogrid.errors import DemoGridError, whole_number

MISMATCHES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE|minari:ID")
    add("--verify", action="store_true", help="replay every action and name the first step that differs")
    add("--gif", metavar="FILE", help="write an episode as an animation")
    add("--episode", type=count, default=0, metavar="N", help="which one, from 0")
    add("--env", metavar="MODULE:ID", help="the env to replay on, if a module must be imported to register it")
    add_overwrite(parser)


def run(options: argparse.Namespace) -> int:
    from gym_demogrid.benchmarks.cli.inspection import describe, replay_frames, write_gif
    from gym_demogrid.data.demos import as_demos
    from gym_demogrid.files import check_free

    demos = as_demos(options.file)
    for name, fact in describe(demos).items():
        # The file's own text must not be able to send control codes to the terminal.
        print(f"{name + ':':15}{''.join(letter if letter.isprintable() else ' ' for letter in fact)}")
    if options.gif:
        check_free(options.gif, options.overwrite)
        if not demos:
            raise DemoGridError("there is no episode to draw")
        episode = demos[whole_number("--episode", options.episode, 0, len(demos) - 1)]
        with demos.source.make_env(options.env, render_mode="rgb_array") as env:
            frames = replay_frames(demos, episode, env)
            write_gif(options.gif, frames, env.metadata.get("render_fps") or 10, options.overwrite)
        print(f"Wrote episode {options.episode} to {options.gif}")
    if not options.verify:
        return 0
    with demos.source.make_env(options.env) as env:
        mismatches = demos.verify(env)
    if not mismatches:
        print(f"Verified: all {len(demos):,} episodes replay exactly")
        return 0
    print(f"{len(mismatches):,} of {len(demos):,} episodes do not replay:", *mismatches[:MISMATCHES_SHOWN], sep="\n  ")
    if demos.source.wrappers:
        print("They were recorded through wrappers, which this command does not rebuild. Use Demos.verify(env).")
    return 1
