"""Trained policies as files of plain data."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gym_demogrid.baselines.adapter import as_agent, hooks_of
from gym_demogrid.baselines.agent import Agent, Setup
from gym_demogrid.baselines.registry import class_named, find_agent, is_built_in
from gym_demogrid.baselines.settings import merged
from gym_demogrid.data.codec import MALFORMED, decode, encode, is_plain, storable
from gym_demogrid.data.source import Source
from gym_demogrid.errors import DemoFileError, DemoGridError
from gym_demogrid.files import FilePath, new_file
from gym_demogrid.recipes.layers import Env
from gym_demogrid.recipes.offers import CellLayout
from gym_demogrid.recipes.rebuilding import rebuild
from gym_demogrid.recipes.recipe import EnvName, Wrappers

MAGIC = b"\x89POLICY\n"
VERSION = 2


def policy_bytes(agent: Agent, name: str, setup: Setup, settings: dict[str, Any]) -> bytes | None:
    weights = agent.get_weights()
    if weights is None:
        return None
    content = {
        "version": VERSION,
        "agent": name,
        "settings": storable(agent.settings_to_store(settings)),
        "source": setup.source.to_data(),
        "seed": setup.seed,
        "needs_symmetries": agent.recolouring is not None,
        "first_format": setup.first_format,
        "cell_layout": setup.cell_layout and list(setup.cell_layout),
        "weights": weights,
    }
    return MAGIC + encode(content)


def save_policy(
    path: FilePath, agent: Any, name: str, settings: dict[str, Any] | None = None, *, overwrite: bool = False
) -> None:
    """Save an `Agent`, which `find_agent(name)` and `settings` must build again."""
    data = policy_bytes(as_agent(agent, agent.setup), name, agent.setup, settings or {})
    if data is None:
        raise DemoGridError(f"{name} has no weights to save")
    with new_file(path, overwrite) as file:
        file.write(data)


def load_policy(path: FilePath, agent: Any = None, **settings: Any) -> Any:
    """The saved agent, ready for `reset()` and `act(observation)`.

    A file never chooses what code is imported: for an agent of your own, pass its class, or "module:Class",
    as `agent`. `settings` replace saved ones, such as `device`.
    """
    return open_policy(path, agent, **settings)[0]


def policy_env(path: FilePath, env: EnvName | None = None, wrappers: Wrappers | None = None, **kwargs: Any) -> Env:
    """The env that a saved policy was trained on, with its wrappers, and their statistics as they were."""
    return rebuild(read_policy(path).setup.source, env, kwargs, wrappers).make()


class SavedPolicy(NamedTuple):
    name: str
    setup: Setup
    settings: dict[str, Any]
    weights: Any
    needs_symmetries: bool

    def settings_for(self, kind: Any, given: dict[str, Any]) -> dict[str, Any]:
        """The saved ones, under those that the user gives."""
        settings = merged(hooks_of(kind).settings_from_file(self.settings), given)
        for name, value in settings.items():
            if not is_plain(value):
                raise DemoGridError(
                    f"the policy's setting {name} holds code, and a file never chooses what is imported. "
                    "Give it again, with --set or as an argument of load_policy"
                )
        return settings


def read_policy(path: FilePath) -> SavedPolicy:
    with open(Path(path).expanduser(), "rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise DemoFileError(f"{path} is not a saved policy")
        try:
            content = decode(file.read())
            if content["version"] <= VERSION:
                first_format = content["version"] == 1 or bool(content.get("first_format"))
                setup = Setup(Source.from_data(content["source"]), seed=content["seed"], first_format=first_format)
                if layout := content.get("cell_layout"):
                    setup = replace(setup, cell_layout=CellLayout(*map(int, layout)))
                parts = dict(content["settings"]), content["weights"], content["needs_symmetries"]
                return SavedPolicy(str(content["agent"]), setup, *parts)
        except MALFORMED as error:
            raise DemoFileError(f"{path} is damaged: {error}") from None
    raise DemoFileError(f"{path} is from a newer release. Upgrade gym-demogrid")


def open_policy(path: FilePath, agent: Any = None, **changes: Any) -> tuple[Any, Agent]:
    """The object that was saved, and the same as an `Agent`."""
    name, setup, _, weights, needs_symmetries = saved = read_policy(path)
    if agent is None and not is_built_in(name):
        raise DemoGridError(f"{path} holds a {name!r}. If you trust that code, name it as the agent")
    if needs_symmetries:
        with replace(setup.source, wrappers=[]).make_env() as env:
            grid: Any = env.unwrapped
            setup = replace(setup, symmetries=grid.symmetries())
    kind = find_agent(name, class_named(agent.partition("+")[0]) if isinstance(agent, str) else agent)
    loaded = kind(setup, **saved.settings_for(kind, changes))
    loaded.set_weights(weights)
    return loaded, as_agent(loaded, setup)
