"""Reading a study from TOML. See docs/studies.md."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gym_demogrid.benchmarks.planning import notation
from gym_demogrid.benchmarks.planning.contestants import labelled
from gym_demogrid.benchmarks.planning.plan import Design
from gym_demogrid.benchmarks.planning.shipped import shipped_studies
from gym_demogrid.data.demos import MINARI
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.files import FilePath

MAX_LENGTH = 1_000_000
COUNTS = ("steps", "episodes", "demo_episodes", "eval_episodes")
TEXTS = ("title", "about", "demos", "map")
LISTS = ("envs", "agents", "policies")
TABLES = ("env_args", "settings", "sweep", "per_agent", "axes")
KEYS = (*LISTS, "seeds", *COUNTS, "error_rate", "stop_at", *TEXTS, *TABLES)
SWEPT_KEYS = ("steps", "episodes", "demo_episodes", "error_rate", "demos", "map", "env_args", "settings")
PER_AGENT_KEYS = ("seeds", "steps", "episodes", "stop_at", "demo_episodes")
TRAINING_KEYS = {"agents", *COUNTS, "stop_at", "demos", "settings", "per_agent"}


def find_study(name: FilePath) -> Path:
    path, shipped = Path(name).expanduser(), shipped_studies()
    if str(name) not in shipped and (path.suffix or path.is_file()):
        return path
    return shipped[one_of("study", str(name), shipped)]


def read_study(path: Path) -> Design:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_LENGTH + 1)
        if len(text) > MAX_LENGTH:
            raise DemoGridError(f"it is over the limit of {MAX_LENGTH:,} characters for a study")
        return _design(tomllib.loads(text), path, text)
    except UnicodeDecodeError:
        raise DemoGridError(f"{path} is not UTF-8 text. Save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        hint = ". Text takes straight quotes, and a path with backslashes single ones" * bool(
            set(line) & set("\\\u201c\u2018")
        )
        raise DemoGridError(f"{path} is not valid TOML: {error}: {line[:80]!r}{hint}") from None
    except DemoGridError as error:
        raise DemoGridError(f"{path}: {error}") from None


def _design(table: dict[str, Any], path: Path, text: str) -> Design:
    folder = path.parent
    fields = _checked(table, KEYS, "key", folder)
    sweep = dict(_sweep(fields.pop("sweep", {}), folder))
    if "policies" in fields and (unused := TRAINING_KEYS & {*fields, *(key[0] for key in sweep)}):
        raise DemoGridError(f"policies are fixed and take no training, so {min(unused)} cannot go with them")
    for name in ("settings", "per_agent"):
        for label, own in fields.get(name, {}).items():
            if not isinstance(own, dict):
                raise DemoGridError(f"say which agent {label} is for, as in [{name}.AGENT]")
    per_agent = {
        label: _checked(own, PER_AGENT_KEYS, f"key in per_agent.{label}:", folder)
        for label, own in fields.pop("per_agent", {}).items()
    }
    env_kwargs = _checked_env_args(fields.pop("env_args", {}), folder)
    if "map" in fields:
        env_kwargs["map_path"] = fields.pop("map")
    fields = {"title": path.stem, **fields}
    return Design(**fields, env_kwargs=env_kwargs, sweep=sweep, per_agent=per_agent, text=text, folder=folder)


def _checked(table: Mapping[str, Any], keys: Collection[str], what: str, folder: Path) -> dict[str, Any]:
    return {one_of(what, key, keys): _value(key, value, folder) for key, value in table.items()}


def _checked_env_args(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    if misplaced := set(table) & {*LISTS, "seeds", *COUNTS}:
        raise DemoGridError(f"{min(misplaced)} stands under [env_args]. Move it above the first [table]")
    return {key: _value("map", value, folder) if key == "map_path" else value for key, value in table.items()}


def _value(key: str, value: Any, folder: Path) -> Any:
    if key in LISTS:
        value = [value] if isinstance(value, str) else value
        if not (isinstance(value, list) and value and all(isinstance(name, str) for name in value)):
            raise DemoGridError(f"{key} must be a name or a list of names; got {value!r}")
    elif key in TEXTS and not isinstance(value, str):
        raise DemoGridError(f"{key} must be text; got {value!r}")
    elif key in TABLES and not isinstance(value, dict):
        raise DemoGridError(f"{key} must be a table, as in [{key}]; got {value!r}")
    elif key == "map" or (key == "demos" and not value.startswith(MINARI)):
        return folder / Path(value.replace("\\", "/")).expanduser()
    elif key in COUNTS and isinstance(value, float) and value.is_integer():  # TOML reads 1e6 as a float.
        return int(value)
    elif key == "seeds" and isinstance(value, str | dict) and not (value := notation.seeds(str(value))):
        raise DemoGridError('seeds must be a count such as 5, a range such as "10-14", or a list')
    return value


def _sweep(table: Mapping[str, Any], folder: Path) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    for path, values in _leaves(table, ()):
        name, key = ".".join(path), one_of("key in the sweep:", path[0], SWEPT_KEYS)
        form = {"env_args": "env_args.NAME", "settings": "settings.AGENT.NAME"}.get(key, key)
        if len(path) != len(form.split(".")) or not isinstance(values, list) or not values:
            raise DemoGridError(f"cannot sweep {name} over {values!r}: write {form} = [VALUE, ...]")
        if len(set(map(str, values))) < len(values):
            raise DemoGridError(f"the sweep of {name} lists a value twice")
        if key == "map" or path == ("env_args", "map_path"):
            yield ("env_kwargs", "map_path"), [_value("map", value, folder) for value in values]
        elif len(path) == 1:
            yield path, [_value(key, value, folder) for value in values]
        else:
            yield ("env_kwargs" if key == "env_args" else key, *path[1:]), values


def _leaves(table: Mapping[str, Any], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        path = (*above, key) if above else tuple(key.split("."))  # A dotted key means the same in quotes.
        yield from _leaves(value, path) if isinstance(value, dict) else [(path, value)]


def narrowed(
    design: Design, envs: Sequence[str] | None, labels: Sequence[str] | None, seeds: Any, steps: int | None
) -> Design:
    """What is given replaces the study's own, for every agent. `labels` picks some of its agents or policies."""
    changes: dict[str, Any] = {"envs": envs or design.envs}
    if seeds is not None:
        changes["seeds"] = seeds
    if steps is not None:
        changes |= {"steps": steps, "episodes": None}
    kind = "policies" if design.policies else "agents"
    entered = labelled(getattr(design, kind))
    kept = [one_of("label", label, entered) for label in ([labels] if isinstance(labels, str) else labels or entered)]
    dropped = set(entered).difference(kept)
    return replace(
        design,
        **changes,
        **{kind: [f"{label}={entered[label][0]}" for label in kept]},  # type: ignore[arg-type]
        settings={label: own for label, own in design.settings.items() if label not in dropped},
        per_agent={
            label: {key: value for key, value in own.items() if key not in changes}
            for label, own in design.per_agent.items()
            if label not in dropped
        },
        sweep={
            path: values
            for path, values in design.sweep.items()
            if path[0] not in changes and not (path[0] == "settings" and path[1] in dropped)
        },
    )
