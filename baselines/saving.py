"""Trained policies as files of plain data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gym_demogrid.baselines.agent import Setup, symmetries_of
from gym_demogrid.baselines.registry import find_agent, is_built_in
from gym_demogrid.data.codec import MALFORMED, Unstored, decode, encode, storable
from gym_demogrid.data.source import Source
from gym_demogrid.errors import DemoFileError, DemoGridError
from gym_demogrid.files import FilePath, new_file

MAGIC = b"\x89POLICY\n"
VERSION = 1


def policy_bytes(agent: Any, name: str, setup: Setup, settings: dict[str, Any]) -> bytes | None:
    weights = agent.get_weights() if hasattr(agent, "get_weights") else None
    if weights is None:
        return None
    content = {
        "version": VERSION,
        "agent": name,
        "settings": storable(settings),
        "source": setup.source.to_data(),
        "seed": setup.seed,
        "needs_symmetries": getattr(agent, "recolouring", None) is not None,
        "weights": weights,
    }
    return MAGIC + encode(content)


def save_policy(
    path: FilePath, agent: Any, name: str, settings: dict[str, Any] | None = None, *, overwrite: bool = False
) -> None:
    """Save an `Agent`, which `find_agent(name)` and `settings` must build again."""
    data = policy_bytes(agent, name, agent.setup, settings or {})
    if data is None:
        raise DemoGridError(f"{name} has no weights to save")
    with new_file(path, overwrite) as file:
        file.write(data)


def load_policy(path: FilePath, agent: Any = None, **settings: Any) -> Any:
    """The saved agent, ready for `reset()` and `act(observation)`.

    A file never chooses what code is imported: for an agent of your own, pass its class, or "module:Class",
    as `agent`. `settings` replace saved ones, such as `device`.
    """
    with open(Path(path).expanduser(), "rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise DemoFileError(f"{path} is not a saved policy")
        try:
            content = decode(file.read())
            newer = content["version"] > VERSION
            if not newer:
                setup = Setup(Source.from_data(content["source"]), seed=content["seed"])
                needs_symmetries = content["needs_symmetries"]
                name, weights, settings = (
                    str(content["agent"]),
                    content["weights"],
                    {**content["settings"], **settings},
                )
        except MALFORMED as error:
            raise DemoFileError(f"{path} is damaged: {error}") from None
    if newer:
        raise DemoFileError(f"{path} is from a newer release. Upgrade gym-demogrid")
    if agent is None and not is_built_in(name):
        raise DemoGridError(f"{path} holds a {name!r}. If you trust that code, name it as the agent")
    for setting, value in settings.items():
        if isinstance(value, Unstored):
            raise DemoGridError(f"{path} could not store the setting {setting}; pass it to load_policy")
    if needs_symmetries:
        setup = replace(setup, symmetries=symmetries_of(setup.source.make_env()))
    agent_class = find_agent(agent or name) if isinstance(agent, str | None) else agent
    loaded = agent_class(setup, **settings)
    loaded.set_weights(weights)
    return loaded
