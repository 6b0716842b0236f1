"""Record from the keyboard, the mouse or a gamepad: DemoGrid worlds in the terminal, other envs in a window."""

import argparse
from contextlib import closing
from itertools import count as count_from
from typing import TYPE_CHECKING

from gym_demogrid.benchmarks.cli.arguments import add_options, add_recipe_options
from gym_demogrid.benchmarks.cli.recorded_policy import ready, recipe_for
from gym_demogrid.benchmarks.notation import assignment, count, value
from gym_demogrid.errors import DemoGridError, whole_number

if TYPE_CHECKING:
    from gym_demogrid.benchmarks.cli.play.terminal import PlayTerminal
    from gym_demogrid.benchmarks.cli.play.window import PlayWindow
    from gym_demogrid.recipes.layers import Env


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("env", metavar="ENV")
    add("--out", required=True, metavar="FILE", help="an existing file is appended to")
    add("--episodes", type=count, metavar="N", help="stop after this many; default: play until you quit")
    add("--seed", type=count, metavar="N", help="the first reset seed; default: random")
    add("--whole-map", action="store_true", help="show more than the agent would see")
    add(
        "--keys",
        nargs="+",
        action="extend",
        type=assignment,
        default=[],
        metavar="KEY=ACTION",
        help="such as left=0, w+space=3, up=[0,1,0], or up=1:0.5 to set place 1 of the action to 0.5",
    )
    add("--default-action", type=value, metavar="ACTION|wait", help="what is done while no key is held")
    timing = parser.add_mutually_exclusive_group().add_argument
    timing("--real-time", action="store_const", const=True, help="the env runs on; default: by the kind of env")
    timing("--turns", action="store_const", const=False, dest="real_time", help="one key press is one step")
    add("--fps", type=float, metavar="N", help="steps a second; default: the env's")
    add("--countdown", type=float, default=3.0, metavar="SECONDS", help="before each episode; default: 3")
    add("--no-undo", action="store_true", help="make no second copy of the env to see whether it replays")
    add("--policy", metavar="FILE|module:function|random", help="it drives until you take over")
    add("--agent", metavar="module:Class", help="the class of a saved policy that is your own agent's")
    add_recipe_options(parser)
    add_options(parser, "transfer")


def _screen(env: Env, options: argparse.Namespace) -> PlayTerminal | PlayWindow:
    from gym_demogrid.recipes.offers import grid_inside

    if grid := grid_inside(env):
        from gym_demogrid.benchmarks.cli.play.terminal import PlayTerminal

        return PlayTerminal(grid, options.whole_map)
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise DemoGridError(f"{options.env} renders no rgb_array frames, so there is nothing to show")
    from gym_demogrid.benchmarks.cli.play.window import PlayWindow

    return PlayWindow(options.env)


def run(options: argparse.Namespace) -> None:
    from gym_demogrid.baselines.policies import find_policy
    from gym_demogrid.benchmarks.cli.play.game import Game
    from gym_demogrid.benchmarks.cli.play.pace import pace_for
    from gym_demogrid.benchmarks.cli.play.session import Session, replays
    from gym_demogrid.benchmarks.cli.play.usual_keys import controls_for
    from gym_demogrid.data.tape import Tape
    from gym_demogrid.seeding import fresh_seed

    wanted = None if options.episodes is None else whole_number("--episodes", options.episodes, 1)
    seed = fresh_seed() if options.seed is None else whole_number("--seed", options.seed, 0)
    found = None if options.policy in (None, "demonstrator") else find_policy(options.policy, agent=options.agent)
    recipe = recipe_for(options, found)
    recipe.success.check_usable()
    with recipe.make(render_mode="rgb_array") as env:
        pace = pace_for(env, options.real_time, options.fps, options.countdown, options.policy is not None)
        controls = controls_for(env, dict(options.keys), options.default_action, pace.real_time)
        may_replay = not (options.no_undo or (env.spec and env.spec.nondeterministic))
        can_undo = may_replay and replays(recipe, controls.places.action_of(controls.rest))
        policy = None if options.policy is None else ready(found, options, env, seed)
        with closing(_screen(env, options)) as screen:
            controls.check_keys(screen.key_names())
            session = Session(env, options.out, count_from(seed), wanted, Tape.of(env, recipe), policy, can_undo)
            with closing(session):
                screen.play(Game(session, controls, pace))
    print(f"Saved {session.saved} episode{'s' * (session.saved != 1)} to {options.out}")
