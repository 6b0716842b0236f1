"""Which part of the level an agent sees."""

from gym_demogrid.engine.world import World


def in_sight(world: World, row: int, col: int) -> tuple[range, range]:
    """The rows and columns in sight. A window may reach past the level's far edges, but not below 0."""
    if not world.view_size:
        return range(world.shape[0]), range(world.shape[1])
    radius = world.view_size // 2
    return range(max(row - radius, 0), row + radius + 1), range(max(col - radius, 0), col + radius + 1)
