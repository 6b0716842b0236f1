"""Any number of envs of one world, as arrays. The single env and every vector env are views of this."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from gym_demogrid.engine import cells as c
from gym_demogrid.engine import kernels
from gym_demogrid.engine.state import AGENT_RECORD, MAX_STAGES
from gym_demogrid.engine.world import World
from gym_demogrid.errors import DemoGridError, whole_number

MAX_ENVS = 2**20
MAX_BYTES = 2**32
AGENT_FIELDS = ("row", "col", "facing", "held", "keys", "steps", "stage", "terminated", "truncated", "success")
RANDOM_FIELDS = ("random", "seed", "next_seed")


def check_batch_size(count: Any, bytes_each: int) -> int:
    count = whole_number("num_envs", count, 1, MAX_ENVS)
    if count * bytes_each > MAX_BYTES:
        raise DemoGridError(
            f"{count:,} of these envs need {count * bytes_each / 2**30:.1f} GiB for their state and one "
            f"observation; the limit is {MAX_BYTES // 2**30} GiB"
        )
    return count


class GridBatch:
    """`views[lane]` always holds the `view_length` codes that the lane's agent sees."""

    checkpointed = ("agents", "grids", "views", "started", "over_count")

    def __init__(self, world: World, count: int, view_length: int) -> None:
        self.world = world
        self.agents = np.zeros(count, AGENT_RECORD)
        self.agents["next_seed"] = np.random.default_rng().integers(2**63, size=count)
        self.grids = np.zeros((count, *world.shape), np.uint8)
        self.views = np.zeros((count, view_length), np.uint8)
        self.lanes = np.arange(count)
        self._known_codes = np.zeros(258, bool)  # Shifted by one, so that both ends stand for any other number.
        self._known_codes[np.array(world.codes) + 1] = True
        self._fields = (*AGENT_FIELDS, "deadline") if world.has_rooms else AGENT_FIELDS
        self.started = False
        self.over_count = 0

    def over(self) -> np.ndarray:
        return self.agents["terminated"] | self.agents["truncated"]

    def reset(
        self, lanes: np.ndarray, seeds: Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> None:
        """Begin new episodes. `seeds` has one entry for each lane of the whole batch."""
        if options:
            self.world.check_options(options)
        if len(lanes) < len(self.lanes):
            self.require_started()
        if seeds is not None:
            seeded = [lane for lane in lanes.tolist() if seeds[lane] is not None]
            self.agents["next_seed"][seeded] = [whole_number("seed", seeds[lane], 0) % 2**64 for lane in seeded]
        self.world.start(self.agents, self.grids, lanes, options or {})
        self._look(lanes)

    def _look(self, lanes: np.ndarray) -> None:
        self.over_count = kernels.look(self.agents, self.grids, self.world.rules, self.views, lanes)
        self.started = True

    def step(self, actions: Any) -> None:
        """Step the lanes whose episodes are running."""
        self.require_started()
        actions = np.asarray(actions)
        if actions.shape != self.lanes.shape or actions.dtype.kind not in "iu":
            raise DemoGridError(
                f"expected {len(self.lanes)} whole-number actions; got shape {actions.shape} of {actions.dtype}"
            )
        checked = actions.astype(np.int64)
        worst = checked.view(np.uint64).argmax()  # A negative action looks huge when unsigned.
        if not 0 <= checked[worst] < self.world.action_count:
            raise self.invalid_action(actions[worst].item())
        self.over_count = kernels.step_all(self.agents, self.grids, self.world.rules, self.views, checked)
        if self.over_count and self.world.has_rooms:
            self.lead_on()

    def lead_on(self) -> None:
        self._look(self.world.lead_on(self.agents, self.grids))

    def invalid_action(self, action: Any) -> DemoGridError:
        return DemoGridError(
            f"invalid action {action!r}: expected a whole number from 0 to {self.world.action_count - 1}"
        )

    def require_started(self) -> None:
        if not self.started:
            raise ResetNeeded("call reset() first")

    def get_state(self) -> dict[str, np.ndarray]:
        self.require_started()
        return {
            "grid": self.grids.copy(),
            "agent": np.array([self.agents[field] for field in self._fields]).T.copy(),
            "random": np.array([self.agents[field] for field in RANDOM_FIELDS]).T.copy(),
        }

    def set_state(self, state: Mapping[str, Any], lanes: np.ndarray) -> None:
        """Restore `lanes` from a state with one row for each. Compiled code trusts it, so it is checked."""
        if len(lanes) < len(self.lanes):
            self.require_started()
        shapes = {"grid": self.world.shape, "agent": (len(self._fields),), "random": (len(RANDOM_FIELDS),)}
        if not isinstance(state, Mapping) or set(state) != set(shapes):
            raise DemoGridError(f"a state is what get_state() returns: a dict with {', '.join(shapes)}")
        grid, agent, random = arrays = [np.asarray(state[name]) for name in shapes]
        for (name, shape), array in zip(shapes.items(), arrays, strict=True):
            if array.shape != (len(lanes), *shape) or array.dtype.kind not in "iu":
                raise DemoGridError(
                    f"this state is from another env or size: its {name!r} is {array.dtype}{list(array.shape)}, "
                    f"not whole numbers of shape {[len(lanes), *shape]}"
                )
        self._check_values(grid, agent)
        self.grids[lanes] = grid
        for field, values in zip(self._fields + RANDOM_FIELDS, [*agent.T, *random.T], strict=True):
            self.agents[field][lanes] = values
        self._look(lanes)

    def _check_values(self, grid: np.ndarray, agent: np.ndarray) -> None:
        """The extremes of each field are enough, and far quicker to test than the arrays."""
        rules, (height, width) = self.world.rules[0], self.world.shape
        fields = dict(zip(self._fields, agent.T, strict=True))
        lowest, highest = (dict(zip(self._fields, ends.tolist(), strict=True)) for ends in (agent.min(0), agent.max(0)))
        key_bits = rules["key_bits"].tolist()
        limits = {
            "row": height - 1,
            "col": width - 1,
            "facing": c.RIGHT,
            "keys": sum(key_bits),
            "steps": int(rules["max_steps"]),
            "stage": MAX_STAGES if rules["hands"] else len(key_bits) - key_bits.count(0),
        }
        for field, limit in limits.items():
            if lowest[field] < 0 or highest[field] > limit:
                raise DemoGridError(f"this state's {field} is out of range for this env")
        if self.world.has_rooms:
            running = (fields["terminated"] == 0) & (fields["truncated"] == 0)
            if (fields["deadline"] <= fields["steps"])[running].any():
                raise DemoGridError("this state's deadline is out of range for this env")
        if rules["diving"] and (fields["row"][fields["terminated"] == 0] == height - 1).any():
            raise DemoGridError("this state's row is out of range for this env")
        things = np.concatenate([grid.ravel(), fields["held"]], dtype=np.int64, casting="unsafe")
        if not self._known_codes.take(things + 1, mode="clip").all():
            raise DemoGridError("this state holds things that do not exist in this env")
