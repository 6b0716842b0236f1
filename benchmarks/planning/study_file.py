"""Reading a study from TOML. See docs/studies.md."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gym_demogrid.baselines.settings import merged
from gym_demogrid.benchmarks.planning.contestants import addressed, labelled
from gym_demogrid.benchmarks.planning.options import USAGES, Options, Use, check, names_for
from gym_demogrid.benchmarks.planning.shipped import shipped_studies
from gym_demogrid.data.demos import MINARI
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.files import FilePath

MAX_LENGTH = 1_000_000
# TOML puts every key after a [table] into it, and an env that takes any argument would not notice these.
_NEVER_ENV_ARGS = (
    "envs",
    "agents",
    "policies",
    "seeds",
    "steps",
    "episodes",
    "demo_episodes",
    "eval_episodes",
    "wrappers",
)
_SWEEP_FORMS = {"env_args": "env_args.NAME", "settings": "settings.AGENT.NAME"}


def find_study(name: FilePath) -> Path:
    path, shipped = Path(name).expanduser(), shipped_studies()
    if str(name) not in shipped and (path.suffix or path.is_file()):
        return path
    return shipped[one_of("study", str(name), shipped)]


def read_study(path: Path) -> Options:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_LENGTH + 1)
        if len(text) > MAX_LENGTH:
            raise DemoGridError(f"it is over the limit of {MAX_LENGTH:,} characters for a study")
        return _options(tomllib.loads(text), path, text)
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


def _keys(use: Use) -> dict[str, str]:
    """The option that each key stands for."""
    return {USAGES[name].key or name: name for name in names_for(use)}


def _options(table: dict[str, Any], path: Path, text: str) -> Options:
    folder = path.parent
    given = _checked(table, Use.FILE, "key", folder)
    given["sweep"] = dict(_sweep(given.get("sweep", {}), folder))
    used = {*given, *(swept[0] for swept in given["sweep"])}
    if "policies" in given and (
        unused := used & {"per_agent", *set(names_for(Use.BENCH)) - set(names_for(Use.COMPARE))}
    ):
        raise DemoGridError(f"policies are fixed and take no training, so {min(unused)} cannot go with them")
    given["per_agent"] = {
        label: _checked(own, Use.PER_AGENT, f"key in per_agent.{label}:", folder)
        for label, own in given.get("per_agent", {}).items()
    }
    return Options(**{"title": path.stem, **given}, is_study=True, study_text=text, study_folder=folder)


def _checked(table: Mapping[str, Any], use: Use, what: str, folder: Path) -> dict[str, Any]:
    keys = _keys(use)
    return {keys[one_of(what, key, keys)]: _value(keys[key], value, folder) for key, value in table.items()}


def _value(name: str, given: Any, folder: Path) -> Any:
    """Paths start from the study's folder."""
    value = check(name, given)
    if name == "sweep" and not isinstance(value, dict):
        raise DemoGridError(f"sweep must be a table, as in [sweep]; got {value!r}")
    if name == "demos" and not isinstance(value, str):
        raise DemoGridError(f"demos must be text; got {value!r}")
    if name in ("map", "start_from") or (name == "demos" and not value.startswith(MINARI)):
        return folder / Path(value.replace("\\", "/")).expanduser()
    if name in ("env_kwargs", "eval_env_kwargs"):
        if misplaced := set(value) & set(_NEVER_ENV_ARGS):
            raise DemoGridError(f"{min(misplaced)} stands under [{USAGES[name].key}]. Move it above the first [table]")
        return {key: _value("map", item, folder) if key == "map_path" else item for key, item in value.items()}
    return value


def _sweep(table: Mapping[str, Any], folder: Path) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    keys = _keys(Use.SWEEP)
    for path, values in _leaves(table, ()):
        name, key = ".".join(path), one_of("key in the sweep:", path[0], keys)
        form = _SWEEP_FORMS.get(key, key)
        path = (*path[:2], ".".join(path[2:])) if key == "settings" and len(path) > 3 else path
        if len(path) != len(form.split(".")) or not isinstance(values, list) or not values:
            raise DemoGridError(f"cannot sweep {name} over {values!r}: write {form} = [VALUE, ...]")
        if len(set(map(str, values))) < len(values):
            raise DemoGridError(f"the sweep of {name} lists a value twice")
        if key == "map" or path == ("env_args", "map_path"):
            yield ("env_kwargs", "map_path"), [_value("map", value, folder) for value in values]
        elif len(path) == 1:
            yield path, [_value(key, value, folder) for value in values]
        else:
            yield (keys[key], *path[1:]), values


def _leaves(table: Mapping[str, Any], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        path = (*above, key) if above else tuple(key.split("."))  # A dotted key means the same in quotes.
        yield from _leaves(value, path) if isinstance(value, dict) else [(path, value)]


def overridden(study: Options, given: dict[str, Any]) -> Options:
    """What is given replaces the study's own, for every agent. `agents` picks some of its agents or policies."""
    kind = "policies" if study.policies else "agents"
    entered = labelled(vars(study)[kind])
    kept = [one_of("label", label, entered) for label in given.get("agents") or entered]
    dropped, changes = (
        set(entered).difference(kept),
        {name: v for name, v in given.items() if name != "agents" and (v != () or name == "wrappers")},
    )
    changes |= {"settings": addressed(changes["settings"], list(entered))} if "settings" in changes else {}
    replaced = {*changes, *(("steps", "episodes") if {"steps", "episodes"} & set(changes) else ())}
    fixed: set[tuple[str, ...]] = {(name,) for name in replaced}
    fixed |= {("env_kwargs", name) for name in changes.get("env_kwargs", ())}
    fixed |= {("settings", label, name) for label, own in changes.get("settings", {}).items() for name in own}
    settings = {label: dict(own) for label, own in study.settings.items() if label not in dropped}
    for label, own in changes.get("settings", {}).items():
        settings[label] = merged(settings.get(label, {}), own)
    return study.changed(
        **changes
        | {name: vars(study)[name] | changes.get(name, {}) for name in ("env_kwargs", "eval_env_kwargs")}
        | {
            kind: tuple(f"{label}={entered[label][0]}" for label in kept),
            "settings": settings,
            "controls": changes.get("controls", _among(study.controls, dropped)),
            "per_agent": {
                label: {key: value for key, value in own.items() if key not in replaced}
                for label, own in study.per_agent.items()
                if label not in dropped
            },
            "sweep": {
                path: values
                for path, values in study.sweep.items()
                if path not in fixed and not (path[0] == "settings" and path[1] in dropped)
            },
        }
    )


def _among(controls: bool | dict[str, str], dropped: set[str]) -> bool | dict[str, str]:
    return controls if isinstance(controls, bool) else {a: c for a, c in controls.items() if dropped.isdisjoint((a, c))}
