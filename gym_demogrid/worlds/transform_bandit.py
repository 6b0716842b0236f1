"""DemoGrid-TransformBandit-v0."""

from bisect import bisect
from functools import cache
from itertools import accumulate, permutations, product
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.errors import DemoGridError, one_of, whole_number

# For each cell of the new 2x2 grid, row by row, the cell that it comes from.
TRANSFORMS = {
    "rot90": (1, 3, 0, 2),
    "rot180": (3, 2, 1, 0),
    "rot270": (2, 0, 3, 1),
    "left-right": (1, 0, 3, 2),
    "up-down": (2, 3, 0, 1),
    "transpose": (0, 2, 1, 3),
}
FREQUENCIES = {
    2: {"rot90": 0.8, "left-right": 0.2},
    6: dict(zip(TRANSFORMS, (0.45, 0.2, 0.15, 0.1, 0.05, 0.05), strict=True)),
}
COLOUR_LETTERS = "RGBW"
COLOUR_PIXELS = np.array([(214, 69, 65), (62, 168, 96), (58, 118, 214), (245, 245, 245)], np.uint8)
CELL_PIXELS = 48


@cache
def _outcomes(transforms: int, colours: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every grid; what each transform makes of it; and the share of cells on which each two transforms agree."""
    grids = np.array(list(product(range(4), repeat=4) if colours == "independent" else permutations(range(4))))
    changed = grids[:, [TRANSFORMS[name] for name in FREQUENCIES[transforms]]]
    return grids, changed, (changed[:, :, None] == changed[:, None]).mean(axis=-1)


class TransformBanditEnv(gym.Env[Any, Any]):
    """Guess the hidden transform of a 2x2 grid of colours. Tests evaluative against instructive feedback.

    The step's observation is the transformed grid, and `info["correct_action"]` names the hidden transform.

    Args:
        transforms: How many there are to choose from, 2 or 6.
        colours: "independent" draws each cell's colour afresh, and "different" uses each colour once.
        reward: "strict" pays 1 for an exact match, and "partial" the share of cells that match.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}
    max_steps = 1

    def __init__(
        self, transforms: int = 2, colours: str = "independent", reward: str = "strict", render_mode: str | None = None
    ) -> None:
        if whole_number("transforms", transforms, 2, 6) not in FREQUENCIES:
            raise DemoGridError(f"transforms must be 2 or 6; got {transforms}")
        colours = one_of("colours", colours, ("independent", "different"))
        self.render_mode = render_mode and one_of("render_mode", render_mode, self.metadata["render_modes"])
        self.action_names = tuple(FREQUENCIES[transforms])
        self.frequencies = np.array(list(FREQUENCIES[transforms].values()))
        self._grids, self._changed, self._agreement = _outcomes(transforms, colours)
        strict = one_of("reward", reward, ("strict", "partial")) == "strict"
        self._rewards = np.floor(self._agreement) if strict else self._agreement
        self._bounds = list(accumulate(self.frequencies.tolist()))[:-1]
        self.observation_space = gym.spaces.MultiDiscrete([4] * 4)
        self.action_space = gym.spaces.Discrete(transforms)
        self._grid: int | None = None
        self._shown = self._grids[0]

    @property
    def action_values(self) -> np.ndarray:
        """The exact expected reward of each action, by enumeration."""
        return self._rewards.mean(axis=0) @ self.frequencies

    def exact_values(self, name: str) -> np.ndarray:
        return {"action_values": self.action_values, "frequencies": self.frequencies}[name]

    def optimal_return(self, start: None = None) -> float:
        """The best expected reward, for a policy that may also look at the grid."""
        return float((self._rewards @ self.frequencies).max(axis=1).mean())

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._grid = int(self.np_random.random() * len(self._grids))
        self._shown = self._grids[self._grid]
        return self._shown.copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._grid is None:
            raise gym.error.ResetNeeded("no episode is running: call reset() before step()")
        chosen = whole_number("the action", np.asarray(action)[()], 0, len(self.action_names) - 1)
        grid, hidden, self._grid = self._grid, bisect(self._bounds, self.np_random.random()), None
        self._shown = self._changed[grid, hidden]
        info = {"is_success": bool(self._agreement[grid, chosen, hidden] == 1), "correct_action": hidden}
        return self._shown.copy(), float(self._rewards[grid, chosen, hidden]), True, False, info

    def render(self) -> Any:
        cells = self._shown.reshape(2, 2)
        if self.render_mode == "rgb_array":
            return COLOUR_PIXELS[cells.repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)]
        return self.render_mode and "\n".join(" ".join(COLOUR_LETTERS[cell] for cell in row) for row in cells)
