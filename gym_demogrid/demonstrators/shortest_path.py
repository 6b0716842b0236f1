"""The expert of the fully observed worlds."""

from typing import TYPE_CHECKING, Any

from gym_demogrid.engine import cells as c
from gym_demogrid.errors import whole_number
from gym_demogrid.observations import Observer

if TYPE_CHECKING:
    from gym_demogrid.worlds.table import TableWorld


class ShortestPath:
    """Heads for the nearest goal. Ties go to the lowest action: on the open grid, down and then right."""

    def __init__(self, world: TableWorld, observer: Observer) -> None:
        self.actions: list[int] = world.steps_to_goal.argmin(axis=1).tolist()
        self.observer = observer
        self.key_bits = {colour: int(bit) for colour, bit in enumerate(world.rules["key_bits"][0]) if bit}

    def reset(self) -> None:
        """There is nothing to forget."""

    def took(self, action: int) -> None:
        """The next observation tells all."""

    def choose(self, observation: Any) -> int:
        if not self.observer.view_length:
            return self.actions[whole_number("the observation", int(observation), 0, len(self.actions) - 1)]
        view = self.observer.decode(observation)
        keys = sum(bit for colour, bit in self.key_bits.items() if c.cell(c.DOOR, colour) not in view)
        return self.actions[keys * len(view) + self.observer.agent_cell(observation)]
