"""Every option of the runner, declared once. Python, the command line and study files all read this table."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Flag, auto
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import msgspec
import numpy as np
from msgspec import Meta

from gym_demogrid.benchmarks import notation
from gym_demogrid.benchmarks.trial.bar import Bar
from gym_demogrid.errors import DemoGridError, one_of, whole_number
from gym_demogrid.seeding import MAX_EPISODES

MAX_RUNS = 100_000
MAX_JOBS = 256
USUAL_SEEDS = 12  # Enough to find an effect of 1.2 standard deviations four times in five.
AUTO = "auto"


class Use(Flag):
    """Where an option may be given."""

    RECIPE = auto()  # Every command that takes an env.
    BENCH = auto()
    COMPARE = auto()
    FILE = auto()  # As a key of a study.
    SWEEP = auto()
    PER_AGENT = auto()
    STUDY = auto()  # Over what a study's file says.
    WHOLE_FILE = auto()  # As a key of a study, but not of one of its tasks.

    TRAINING = BENCH | FILE | STUDY
    PLAN = TRAINING | COMPARE
    LAUNCH = BENCH | COMPARE | STUDY


@dataclass(frozen=True)
class Usage:
    help: str
    use: Use
    flag: str | None = None  # On the command line; by default its name. "" keeps it off.
    key: str | None = None  # In a study; by default its name.
    metavar: Any = None
    read: Callable[[str], Any] = str  # One word of the command line.
    words: int | str | None = None  # How many it takes, as argparse's `nargs`.
    gather: Callable[[Any], Any] | None = None  # From those words to the value.
    clean: Callable[[str, Any], Any] | None = None  # From its name and any value that means something, to one form.


def option(help: str, use: Use, default: Any = None, **usage: Any) -> Any:
    return field(default_factory=lambda: copy.copy(default), metadata={"usage": Usage(help, use, **usage)})


def _whole(high: int, low: int = 1) -> Meta:
    return Meta(ge=low, le=high, description=f"a whole number, from {low} to {high:,}")


def _names(name: str, given: Any) -> tuple[Any, ...]:
    listed = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else (given,)
    if wrong := [item for item in listed if not (isinstance(item, str) or callable(item))]:
        raise DemoGridError(
            f"{name} must be a name or a list of names, or in Python, functions or classes; got {wrong[0]!r}"
        )
    return listed


def _seeds(name: str, given: Any) -> tuple[int, ...] | str:
    if isinstance(given, str) and given.strip().lower() == AUTO:
        return AUTO
    seeds = notation.seeds(str(given)) if isinstance(given, str | Mapping) else given
    if seeds is None:
        raise DemoGridError(
            f'seeds must be a count such as 5, a range such as "10-14", a list, or "auto"; got {given!r}'
        )
    every = seeds if isinstance(seeds, Iterable) else range(whole_number(name, seeds, 1))
    listed = dict.fromkeys(whole_number("a seed", seed, 0, 2**32 - 1) for seed in islice(every, MAX_RUNS + 1))
    if not listed:
        raise DemoGridError("give at least one seed")
    return tuple(listed)


def _by_agent(assignments: list[tuple[str, Any]]) -> dict[str, dict[str, Any]]:
    """By what comes before the last dot, which may be nothing. `addressed` finds the agents' labels in that."""
    settings: dict[str, dict[str, Any]] = {}
    for path, value in assignments:
        agent, _, name = path.rpartition(".")
        settings.setdefault(agent, {})[name] = value
    return settings


def _tables(name: str, given: Any) -> Any:
    for label, own in given.items() if isinstance(given, Mapping) else ():
        if not isinstance(own, Mapping):
            raise DemoGridError(f"say which agent {label} is for, as in [{name}.AGENT]")
    return given


def _path(name: str, given: Any) -> Any:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


_SHARE = Meta(ge=0, le=1, description="a number from 0 to 1")
_TEXT, _SWITCH, _TABLE = (Meta(description=kind) for kind in ("text", "true or false", "a table"))
_LIST: dict[str, Any] = {"words": "+", "clean": _names}
_PAIRS: dict[str, Any] = {"words": "+", "read": notation.assignment, "gather": dict, "metavar": "NAME=VALUE"}
_COUNT: dict[str, Any] = {"read": notation.count, "metavar": "N"}
_ENV, _BUDGET = Use.PLAN | Use.RECIPE | Use.SWEEP, Use.TRAINING | Use.SWEEP | Use.PER_AGENT


@dataclass(frozen=True)
class Options:
    """None stands for what suits the env. See docs/benchmarks.md."""

    envs: tuple[Any, ...] = option(
        "ids, module:ID or module:function; hard-eight is all eight; default: the env of --demos, or DemoGrid-v0",
        Use.PLAN,
        (),
        flag="env",
        metavar="ENV",
        **_LIST,
    )
    env_kwargs: Annotated[dict[str, Any], _TABLE] = option(
        "arguments for the env; max_episode_steps is its time limit", _ENV, {}, flag="env-arg", key="env_args", **_PAIRS
    )
    map: Annotated[str, _TEXT] | None = option("a text map, for DemoGrid-v0", _ENV, metavar="FILE", clean=_path)
    wrappers: tuple[Any, ...] | None = option(
        "from the inside out; default: those of the file",
        _ENV | Use.PER_AGENT,
        flag="wrapper",
        metavar="'module:Name(key=value)'",
        **_LIST,
    )
    success: Any = option(
        "terminated, truncated, info:KEY, 'return>=X' or module:function; default: the env's word", _ENV, metavar="RULE"
    )
    eval_env: Any = option("the env to evaluate on, in the same wrappers", Use.PLAN, metavar="ENV")
    eval_env_kwargs: Annotated[dict[str, Any], _TABLE] = option(
        "its arguments", Use.PLAN, {}, flag="eval-env-arg", key="eval_env_args", **_PAIRS
    )
    transfer: Annotated[bool, _SWITCH] = option("use demonstrations or policies from another env", Use.PLAN, False)

    agents: tuple[Any, ...] = option(
        "see `demogrid list`; also LABEL=NAME; default: some that fit the env; a study's labels pick its own",
        Use.TRAINING,
        (),
        flag="agent",
        metavar="NAME",
        **_LIST,
    )
    policies: tuple[Any, ...] = option(
        "random, demonstrator, feedback, module:function or a saved policy, each also as LABEL=NAME",
        Use.COMPARE | Use.FILE,
        (),
        flag="policy",
        metavar="NAME",
        **_LIST,
    )
    settings: Annotated[dict[str, dict[str, Any]], _TABLE] = option(
        "override agents' settings",
        Use.TRAINING | Use.SWEEP,
        {},
        flag="set",
        clean=_tables,
        **_PAIRS | {"gather": _by_agent, "metavar": "AGENT.NAME=VALUE"},
    )
    controls: Annotated[bool | dict[str, str], Meta(description="true, false, or a table of agents and controls")] = (
        option(
            "also run each agent that uses demonstrations without them; or name controls among the agents",
            Use.TRAINING,
            False,
            words="*",
            read=notation.assignment,
            gather=lambda pairs: {agent: str(control) for agent, control in pairs} or True,
            metavar="AGENT=CONTROL",
        )
    )
    seeds: Any = option(
        f"auto adds seeds until the answers are clear; default: {USUAL_SEEDS}, from 0; 100 in compare",
        Use.PLAN | Use.PER_AGENT,
        tuple(range(USUAL_SEEDS)),
        metavar="N|A-B|auto",
        clean=_seeds,
    )
    steps: Annotated[int, _whole(10**12)] | None = option(
        "the budget of each run; default: what suits the agent and the env", _BUDGET, **_COUNT
    )
    episodes: Annotated[int, _whole(10**12)] | None = option("the budget in episodes instead", _BUDGET, **_COUNT)
    stop_at: Annotated[float, _SHARE] | None = option(
        "end a run at the first checkpoint with this success rate",
        Use.TRAINING | Use.PER_AGENT,
        read=float,
        metavar="P",
    )
    solved: Any = option(
        "the mean that solves the task, 'return>=X' or 'success>=P'; the time until then is reported",
        Use.TRAINING,
        metavar="BAR",
        clean=lambda name, given: Bar.of(given),
    )
    stop_when_solved: Annotated[bool, _SWITCH] = option("end a run there", Use.TRAINING | Use.PER_AGENT, False)
    start_from: Annotated[str, _TEXT] | None = option(
        "a saved policy to train on from; it gives the default agent, settings and env",
        Use.TRAINING,
        metavar="POLICY",
        clean=_path,
    )
    demos: Any = option(
        "a file, a table or minari:ID; default: the env's demonstrator records some",
        Use.TRAINING | Use.SWEEP,
        metavar="FILE",
    )
    demos_if_present: Annotated[str, _TEXT] | None = option("a file that takes the teacher's place", Use.FILE)
    teacher: Any = option(
        "records the demonstrations where none are given, and answers DAgger; default: the env's demonstrator",
        Use.TRAINING,
        metavar="module:function|FILE.policy",
    )
    only_successes: Annotated[bool, _SWITCH] = option("record only the teacher's successes", Use.TRAINING, False)
    reading: Annotated[dict[str, Any], _TABLE] = option("convert's other options for a table", Use.FILE, {})
    columns: Annotated[dict[str, Any], _TABLE] = option(
        "where a table has other names than the usual, as in observations=x,y",
        Use.TRAINING,
        {},
        flag="column",
        **_PAIRS | {"metavar": "KIND=NAME", "read": notation.naming},
    )
    demo_episodes: Annotated[int, _whole(MAX_EPISODES)] | None = option(
        "how many demonstrations to record or use", _BUDGET, **_COUNT
    )
    error_rate: Annotated[float, _SHARE] | None = option(
        "of the scripted demonstrator", Use.PLAN | Use.SWEEP, read=float, metavar="P"
    )
    eval_episodes: Annotated[int, _whole(MAX_EPISODES)] | None = option(
        "episodes in the final evaluation", Use.TRAINING, **_COUNT
    )
    curve_episodes: Annotated[int, _whole(MAX_EPISODES, 0)] | None = option(
        "episodes at each point of the curves; default: what a quarter of the run's time allows",
        Use.TRAINING | Use.PER_AGENT,
        **_COUNT,
    )
    axes: Annotated[dict[str, Any], _TABLE] | None = option(
        "the places in a Box observation to draw visits on",
        Use.PLAN,
        words=2,
        read=notation.count,
        gather=lambda places: {f"observation[{place}]": place for place in places},
        metavar=("X", "Y"),
    )

    title: Annotated[str, _TEXT] = option("the report's heading", Use.FILE | Use.WHOLE_FILE, "DemoGrid report")
    about: Annotated[str, _TEXT] = option("the report's first paragraph", Use.FILE | Use.WHOLE_FILE, "")
    # Each key is a path: ("error_rate",), ("env_kwargs", NAME) or ("settings", LABEL, NAME).
    sweep: Mapping[tuple[str, ...], list[Any]] = option("values to run every combination of", Use.FILE, {})
    per_agent: Annotated[dict[str, dict[str, Any]], _TABLE] = option(
        "an agent's own options", Use.FILE, {}, clean=_tables
    )
    # Once the study is read, each is the `Options` of that task.
    tasks: Annotated[dict[str, Any], _TABLE] = option("envs with options of their own", Use.FILE | Use.WHOLE_FILE, {})

    jobs: Annotated[int, _whole(MAX_JOBS)] | None = option(
        "worker processes; default: one for each core", Use.LAUNCH, **_COUNT
    )
    ray: Annotated[str, _TEXT] | None = option(
        "spread the runs over a running Ray cluster instead", Use.LAUNCH, metavar="ADDRESS"
    )
    out: Annotated[str, _TEXT] | None = option(
        "where results go; default: a new folder under results/, or results/NAME for a study",
        Use.LAUNCH,
        metavar="DIR",
        clean=_path,
    )
    overwrite: Annotated[bool, _SWITCH] = option("replace what is already there", Use.LAUNCH, False)
    tensorboard: Annotated[bool, _SWITCH] = option("also write the curves as TensorBoard logs", Use.LAUNCH, False)
    progress: Annotated[bool, _SWITCH] = option("show how far it is", Use.LAUNCH, True, flag="")
    debug: Annotated[bool, _SWITCH] = option(
        "run in this process and stop at the first error, with its traceback", Use.LAUNCH, False
    )
    command: Annotated[str, _TEXT] = option("the command line that advice builds on", Use.LAUNCH, "", flag="")

    is_study: bool = False
    study_text: str = ""
    study_folder: Path = Path()  # Where the paths of policies start from.

    @classmethod
    def of(cls, use: Use, **given: Any) -> Options:
        return cls(**checked(use, given))

    def changed(self, **changes: Any) -> Options:
        """The values must be checked. A budget in one unit replaces a budget in the other."""
        unset: dict[str, Any] = {"steps": None, "episodes": None} if {"steps", "episodes"} & set(changes) else {}
        return replace(self, **{**unset, **changes}) if changes else self

    @property
    def all_env_kwargs(self) -> dict[str, Any]:
        return self.env_kwargs | ({"map_path": self.map} if self.map else {})


USAGES: dict[str, Usage] = {item.name: item.metadata["usage"] for item in fields(Options) if item.metadata}
TYPES: dict[str, Any] = {item.name: item.type for item in fields(Options)}


def names_for(use: Use) -> list[str]:
    return [name for name, usage in USAGES.items() if use in usage.use]


def checked(use: Use, given: Mapping[str, Any]) -> dict[str, Any]:
    """None is as good as not given."""
    allowed = names_for(use)
    return {
        name: check(name, value)
        for name, value in given.items()
        if one_of("option", name, allowed) and value is not None
    }


def check(name: str, given: Any) -> Any:
    clean = USAGES[name].clean
    value = clean(name, given) if clean else given
    annotated = next((kind for kind in (TYPES[name], *get_args(TYPES[name])) if get_origin(kind) is Annotated), None)
    if annotated is None:
        return value
    kind, meta = get_args(annotated)
    value = value.item() if isinstance(value, np.generic) else value
    if kind is int and isinstance(value, float) and value.is_integer():  # As in 1e6.
        value = int(value)
    try:
        return msgspec.convert(value, annotated)
    except msgspec.ValidationError:
        raise DemoGridError(f"{name} must be {meta.description}; got {given!r}") from None
