"""DemoGrid-DeepSea-v0, after Deep Sea in bsuite (Osband et al., 2020)."""

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.state import make_rules
from gym_demogrid.errors import DemoGridError, whole_number
from gym_demogrid.worlds.maps import MAX_SIDE
from gym_demogrid.worlds.table import TableEnv, TableWorld


class DeepSeaEnv(TableEnv):
    """Sink one row a step, and go right every time. Tests deep exploration: chance wins once in 2^size.

    Args:
        size: The number of columns, and of steps in an episode.
        stochastic: A move right fails once in `size`, and the last reward in either corner has unit noise.
        mapping_seed: Fixes which of the two actions means "right" in each cell.
    """

    usual_demo_count = 1
    usual_error_rate = 0.0

    def __init__(
        self,
        size: int = 10,
        stochastic: bool = False,
        mapping_seed: int = 0,
        obs_mode: str = "index",
        render_mode: str | None = None,
    ) -> None:
        size = whole_number("size", size, 2, MAX_SIDE)
        if stochastic not in (True, False):
            raise DemoGridError(f"stochastic must be True or False; got {stochastic!r}")
        current = 1 / size if stochastic else 0.0
        rules = make_rules(
            diving=True,
            max_steps=size,
            goal_reward=1.0,
            stochastic=stochastic,
            move_odds=(1 - current) * np.eye(4) + current * np.eye(4, k=2),
            mapping_seed=whole_number("mapping_seed", mapping_seed, 0, 2**64 - 1),
        )
        layout = np.full((size + 1, size), c.cell(c.FLOOR), np.uint8)  # The extra row is the sea bed.
        layout[-1, -1] = c.cell(c.APPLE)
        super().__init__(TableWorld.of(layout, [(0, 0)], rules, action_count=2), obs_mode, render_mode)
