"""Trained policies as files of plain data."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gym_demogrid.baselines.adapter import as_agent
from gym_demogrid.baselines.agent import Agent, Setup
from gym_demogrid.baselines.registry import find_agent, is_built_in
from gym_demogrid.data.codec import MALFORMED, Unstored, decode, encode, storable
from gym_demogrid.data.source import Source
from gym_demogrid.errors import DemoFileError, DemoGridError
from gym_demogrid.files import FilePath, new_file
from gym_demogrid.recipes.layers import Env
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
        "settings": storable(settings),
        "source": setup.source.to_data(),
        "seed": setup.seed,
        "needs_symmetries": agent.recolouring is not None,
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
    return rebuild(_read(path).setup.source, env, kwargs, wrappers).make()


class _Saved(NamedTuple):
    name: str
    setup: Setup
    settings: dict[str, Any]
    weights: Any
    needs_symmetries: bool


def _read(path: FilePath) -> _Saved:
    with open(Path(path).expanduser(), "rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise DemoFileError(f"{path} is not a saved policy")
        try:
            content = decode(file.read())
            if content["version"] <= VERSION:
                setup = Setup(Source.from_data(content["source"]), seed=content["seed"])
                parts = dict(content["settings"]), content["weights"], content["needs_symmetries"]
                return _Saved(str(content["agent"]), setup, *parts)
        except MALFORMED as error:
            raise DemoFileError(f"{path} is damaged: {error}") from None
    raise DemoFileError(f"{path} is from a newer release. Upgrade gym-demogrid")


def open_policy(path: FilePath, agent: Any = None, **changes: Any) -> tuple[Any, Agent]:
    """The object that was saved, and the same as an `Agent`."""
    name, setup, settings, weights, needs_symmetries = _read(path)
    settings |= changes
    if agent is None and not is_built_in(name):
        raise DemoGridError(f"{path} holds a {name!r}. If you trust that code, name it as the agent")
    for setting, value in settings.items():
        if isinstance(value, Unstored):
            raise DemoGridError(f"{path} could not store the setting {setting}; pass it to load_policy")
    if needs_symmetries:
        with replace(setup.source, wrappers=[]).make_env() as env:
            grid: Any = env.unwrapped
            setup = replace(setup, symmetries=grid.symmetries())
    agent_class = find_agent(agent or name) if isinstance(agent, str | None) else agent
    loaded = agent_class(setup, **settings)
    loaded.set_weights(weights)
    return loaded, as_agent(loaded, setup)
