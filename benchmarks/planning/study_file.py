"""Reading a study from TOML. See docs/studies.md."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gym_demogrid.baselines.settings import merged
from gym_demogrid.benchmarks.planning.contestants import addressed, labelled
from gym_demogrid.benchmarks.planning.options import AUTO, USAGES, Options, Use, check, names_for
from gym_demogrid.benchmarks.planning.shipped import shipped_studies
from gym_demogrid.data.demos import MINARI
from gym_demogrid.errors import DemoGridError, one_of
from gym_demogrid.files import FilePath

MAX_LENGTH, MAX_TASKS = 1_000_000, 1000
_BUDGETS = {"steps", "episodes"}
_READING = ("ends", "shift_actions", "episode_axis", "from_env")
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
    # Nobody keeps their own files beside a shipped study.
    folder = Path() if path in shipped_studies().values() else path.parent
    given = _given(table, folder)
    common: dict[str, Any] = {"title": path.stem, "is_study": True, "study_text": text, "study_folder": folder}
    tasks = {name: _task(name, own, given, folder) for name, own in given.pop("tasks", {}).items()}
    if len(tasks) > MAX_TASKS:
        raise DemoGridError(f"it has {len(tasks):,} tasks; the limit is {MAX_TASKS:,}")
    entered = {label for task in tasks.values() for label in labelled(task.get("agents") or task["policies"])}
    for label in (*given.get("settings", ()), *given["per_agent"]) if tasks else ():
        one_of("agent", label, sorted(entered))
    return Options(**common | _final(given), tasks={name: Options(**common | _final(t)) for name, t in tasks.items()})


def _given(table: dict[str, Any], folder: Path) -> dict[str, Any]:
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
    for key in given.get("reading", ()):
        one_of("key in reading:", key, _READING)
    return given


def _final(given: dict[str, Any]) -> dict[str, Any]:
    file = given.get("demos_if_present")
    return given | {"demos": file} if file and file.exists() else given


def _task(name: str, table: Any, study: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The study's keys under the task's own. What the study says of an agent holds wherever that agent runs."""
    try:
        if not isinstance(table, dict):
            raise DemoGridError(f"it must be a table, as in [tasks.{name}]")
        own = _given(table, folder)
        if misplaced := set(own) & set(names_for(Use.WHOLE_FILE)) or (own.get("seeds") == AUTO and {'seeds = "auto"'}):
            raise DemoGridError(f"{min(misplaced)} belongs to the whole study")
        task = _replaced(study, own)
        if len(task.get("envs", ())) > 1 or "hard-eight" in task.get("envs", ()):
            raise DemoGridError("a task has one env")
        entered = labelled(task.get("agents") or task.get("policies") or ())
    except DemoGridError as error:
        raise DemoGridError(f"task {name}: {error}") from None
    for key, join in (("settings", merged), ("per_agent", _replaced)):
        shared = {label: each for label, each in study.get(key, {}).items() if label in entered}
        task[key] = shared | {label: join(shared.get(label, {}), each) for label, each in own.get(key, {}).items()}
    task["env_kwargs"] = study.get("env_kwargs", {}) | own.get("env_kwargs", {})
    task["sweep"] = {p: v for p, v in study["sweep"].items() if p[0] != "settings" or p[1] in entered} | own["sweep"]
    return task


def _replaced(given: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A budget in one unit replaces a budget in the other."""
    dropped = _BUDGETS if _BUDGETS & set(changes) else set()
    return {key: value for key, value in given.items() if key not in dropped} | changes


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
    if name in ("map", "start_from", "demos_if_present") or (name == "demos" and not value.startswith(MINARI)):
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
    if study.tasks:
        return _with_tasks_overridden(study, given)
    kind = "policies" if study.policies else "agents"
    entered = _entered(study)
    kept = [one_of("label", label, entered) for label in given.get("agents") or entered]
    dropped, changes = (
        set(entered).difference(kept),
        {name: v for name, v in given.items() if name != "agents" and (v != () or name == "wrappers")},
    )
    changes |= {"settings": addressed(changes["settings"], list(entered))} if "settings" in changes else {}
    replaced = {*changes, *(_BUDGETS if _BUDGETS & set(changes) else ())}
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


def _entered(study: Options) -> dict[str, Any]:
    return labelled(study.policies or study.agents)


def _with_tasks_overridden(study: Options, given: dict[str, Any]) -> Options:
    """`envs` picks some of its tasks. One that has none of the agents picked is left out."""
    names = [one_of("task", name, study.tasks) for name in given.get("envs") or study.tasks]
    labels = list(dict.fromkeys(label for name in names for label in _entered(study.tasks[name])))
    picked = [one_of("label", label, labels) for label in given.get("agents") or labels]
    settings = addressed(given.get("settings", {}), picked)
    changes = {name: value for name, value in given.items() if name not in ("envs", "agents", "settings")}
    tasks = {}
    for name in names:
        if own := [label for label in _entered(study.tasks[name]) if label in picked]:
            theirs = {"agents": own, "settings": {label: settings[label] for label in own if label in settings}}
            tasks[name] = overridden(study.tasks[name], changes | theirs)
    return study.changed(**changes, tasks=tasks)


def _among(controls: bool | dict[str, str], dropped: set[str]) -> bool | dict[str, str]:
    return controls if isinstance(controls, bool) else {a: c for a, c in controls.items() if dropped.isdisjoint((a, c))}
