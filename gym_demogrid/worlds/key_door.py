"""DemoGrid-KeyDoor-v0."""

from gym_demogrid.worlds.maps import map_world, parse_map
from gym_demogrid.worlds.table import TableEnv

ROOMS = """
#############
#$..#...#...#
#...#...#.G.#
#.S.A...#...#
#...#...#...#
#...##.###B##
#...#.......#
#..a#b......#
#############
"""


class KeyDoorEnv(TableEnv):
    """Fetch two keys to pass two doors. Tests whether a learner resists a small reward beside the start.

    The goal pays 1 and the decoy 0.1; both end the episode. Steps are free, so nothing but exploration or
    a demonstration leads away from the decoy.
    """

    usual_error_rate = 0.1

    def __init__(
        self, slip: float = 0.0, max_steps: int = 100, obs_mode: str = "index", render_mode: str | None = None
    ) -> None:
        super().__init__(map_world(parse_map(ROOMS), slip, 0.0, max_steps), obs_mode, render_mode)
