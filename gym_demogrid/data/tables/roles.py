"""Which of a block's columns hold what."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces

from gym_demogrid.data.tables.blocks import Block, View, numbers, read
from gym_demogrid.data.trees import leaves, map_leaves
from gym_demogrid.errors import DemoGridError, one_of

# The usual names of each role, the likeliest first.
ROLES = {
    "next_observations": "next_observations next_observation next_obs new_obs obs_next observation_next next_states "
    "next_state state_next new_state",
    "observations": "observations observation_state observation obs states state",
    "actions": "actions action acts act",
    "rewards": "rewards reward next_reward rews rew",
    "terminated": "terminated terminations terminateds is_terminal",
    "truncated": "truncated truncations truncateds timeouts timeout time_outs",
    "dones": "dones done next_done terminals terminal is_last",
    "episode": "episode episode_index episode_id episode_ids eps_id ep_id ep episodes traj_id trajectory_id trajectory",
    "episode_starts": "episode_starts episode_start is_first",
    "episode_lengths": "episode_lengths traj_lengths",
    "episode_ends": "episode_ends indices",
    "step": "frame_index step t timestep time_step step_index",
    "success": "success is_success next_success",
    "seed": "seed seeds",
}
NESTED = ("next_observations", "observations", "actions")
FLAGS = ("terminated", "truncated", "dones")
IGNORED = "none"


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """So that "Next Obs[0]", "next.obs/0" and "nextObs0" are all one."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", "_", name)
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def may_be(role: str, name: str, chosen: Mapping[str, str]) -> bool:
    stems = map(plain, chosen[role].split(",")) if role in chosen else ROLES[role].split()
    return any(plain(name) == stem or (role in NESTED and plain(name).startswith(f"{stem}_")) for stem in stems)


def checked_choices(given: Mapping[str, Any]) -> dict[str, str]:
    def role_of(word: str) -> str:
        usual = (role for role, names in ROLES.items() if plain(word) in names.split())
        return next(usual, None) or one_of("kind of column", word, ROLES)

    return {
        role_of(role): ",".join(map(str, names)) if isinstance(names, list | tuple) else str(names)
        for role, names in given.items()
    }


class Roles:
    """`names` has, for each role that is there, a list of columns to set side by side, or a nest of such lists."""

    def __init__(self, block: Block, chosen: Mapping[str, str], both_spaces: tuple[Any, Any]) -> None:
        self._block, self._free = block, list(block.columns)
        self.names: dict[str, Any] = {}
        for role in sorted(ROLES, key=lambda role: role not in chosen):
            space = both_spaces[role == "actions"] if role in NESTED else None
            if chosen.get(role, "").lower() == IGNORED:
                continue
            if role in chosen:
                found = self._chosen(role, chosen[role], space)
            elif role == "next_observations" and "observations" in chosen:
                found = self._following(self.names.get("observations", []))
            else:
                found = self._usual(role, space)
            if found:
                self.names[role] = found
                used = set(self.used(role))
                self._free = [name for name in self._free if name not in used]
        for role in ("observations", "actions"):
            if role not in self.names:
                raise self._lacks(role)
        self.unused = [*self._free, *block.unreadable]

    def _lacks(self, role: str) -> DemoGridError:
        for name, why in self._block.unreadable.items():
            if may_be(role, name, {}):
                return DemoGridError(f"{name} cannot be read: {why}")
        names = list(self._block.columns)
        if names == list(map(str, range(len(names)))):
            return DemoGridError(
                f"its {len(names)} columns have no names. Say which are which, counting from 0, as in "
                f"--column observations=0:{len(names) - 1} actions={len(names) - 1}"
            )
        return DemoGridError(f"no column is named like {role}. Give --column {role}=NAME, from: {listed(names)}")

    def _exact(self, stem: str) -> list[str]:
        found = [name for name in self._free if plain(name) == stem]
        if len(found) > 1:
            raise DemoGridError(f"{' and '.join(map(repr, found))} are the same name. Rename one")
        return found

    def _family(self, stem: str) -> list[str]:
        """Numbered columns in the order of their numbers, or else any that begin so, in the file's."""
        family = [name for name in self._free if plain(name).startswith(f"{stem}_")]
        numbered = {name: int(rest) for name in family if (rest := plain(name)[len(stem) + 1 :]).isdecimal()}
        if len(set(numbered.values())) < len(numbered):
            raise DemoGridError(f"two of the columns {listed(numbered)} have the same number. Rename one")
        return sorted(numbered, key=numbered.__getitem__) or family

    def _nested(self, stem: str, space: Any, bare: bool) -> Any:
        if not isinstance(space, spaces.Dict | spaces.Tuple):
            return self._exact(stem) or self._family(stem)
        parts = dict(space.items() if isinstance(space, spaces.Dict) else enumerate(space))
        found = {
            key: self._nested(f"{stem}_{plain(str(key))}", part, False)
            or (bare and self._nested(plain(str(key)), part, False))
            for key, part in parts.items()
        }
        if not all(found.values()):
            return None
        return found if isinstance(space, spaces.Dict) else tuple(found.values())

    def _under(self, role: str, stem: str, space: Any) -> Any:
        if role not in NESTED:
            return self._exact(stem)
        found = self._nested(stem, space, bare=role == "observations")
        if isinstance(space, spaces.Tuple):  # One array may hold all its parts.
            return found or self._exact(stem)
        are_groups = (
            isinstance(found, list) and len(found) > 1 and any(len(self._block.columns[n].shape) > 1 for n in found)
        )
        if not are_groups or plain(found[0])[len(stem) + 1 :].isdecimal():
            return found
        if space is not None:
            raise DemoGridError(
                f"the env has one array of {role}. Give its parts in order: --column {role}={','.join(found)}"
            )
        return {_key(name, stem): [name] for name in found}

    def _usual(self, role: str, space: Any) -> Any:
        return next(filter(None, (self._under(role, stem, space) for stem in ROLES[role].split())), None)

    def _following(self, observations: Any) -> Any:
        """The columns that are named as those that the user chose, but for "next"."""

        def twin(name: str) -> str | None:
            stem = next(
                (stem for stem in ROLES["observations"].split() if f"{plain(name)}_".startswith(f"{stem}_")), None
            )
            usual = [each + plain(name)[len(stem) :] for each in ROLES["next_observations"].split()] if stem else []
            wanted = (f"next_{plain(name)}", f"{plain(name)}_next", *usual)
            return next((other for other in self._free if plain(other) in wanted), None)

        found = map_leaves(lambda names: list(map(twin, names)), observations)
        return found if all(all(names) for names in leaves(found)) else None

    def _chosen(self, role: str, text: str, space: Any) -> Any:
        words = [text] if text in self._block.columns else [word.strip() for word in text.split(",")]
        if (
            len(words) == 1
            and words[0] not in self._block.columns
            and (found := self._under(role, plain(words[0]), space))
        ):
            return found
        every, names = list(self._block.columns), list[str]()
        for word in words:
            if word in self._block.unreadable:
                raise DemoGridError(f"{word} cannot be read: {self._block.unreadable[word]}")
            if word not in every and (span := re.fullmatch(r"(\d+)(?::(\d+))?", word)):
                first, end = int(span[1]), int(span[2] or int(span[1]) + 1)
                if not first < end <= len(every):
                    raise DemoGridError(f"there are no columns {word}: it has {len(every)}, counting from 0")
                names += every[first:end]
            else:
                names += [word] if word in every else self._exact(plain(word)) or [one_of("column", word, every)]
        if not isinstance(space, spaces.Dict):
            return names
        if len(names) != len(space):
            raise DemoGridError(f"{role} needs one column for each of {', '.join(space)}, in that order")
        return {key: [name] for key, name in zip(space, names, strict=True)}

    def used(self, *roles: str) -> list[str]:
        """The names of these roles' columns, or of all."""
        return [name for role in roles or self.names for names in leaves(self.names.get(role, [])) for name in names]

    def __str__(self) -> str:
        there = (role for role in [*list(ROLES)[1:], "next_observations"] if role in self.names)
        return "; ".join(f"{role} from {listed(self.used(role))}" for role in there)


def _key(name: str, stem: str) -> str:
    """What is left of the name as it is written."""
    cuts = (at for at in range(len(name)) if plain(name[:at]) == stem)
    return name[next(cuts, 0) :].strip("/._ ")


def listed(names: Iterable[str]) -> str:
    every = list(names)
    return ", ".join(every if len(every) <= 12 else [*every[:10], "...", every[-1]])


def side_by_side(block: Block, names: list[str]) -> Any:
    columns = [block.columns[name] for name in names]
    if len(columns) == 1:
        return columns[0]
    if len({column.shape[:1] for column in columns}) > 1 or not columns[0].shape:
        raise DemoGridError(f"{listed(names)} have different numbers of rows")

    def rows(wanted: slice) -> np.ndarray:
        parts = [numbers(read(column, wanted), name) for name, column in zip(names, columns, strict=True)]
        return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)

    return View(columns[0].shape[0], rows)
