"""Which part of the level an agent sees."""

from gym_demogrid.engine.batch import Batch


def in_sight(batch: Batch, lane: int) -> tuple[range, range]:
    """The rows and columns in sight. A window may reach past the level's far edges, but not below 0."""
    agent, (height, width) = batch.agents[lane], batch.world.shape
    if not batch.world.view_size:
        return range(height), range(width)
    radius, row, col = batch.world.view_size // 2, int(agent["row"]), int(agent["col"])
    return range(max(row - radius, 0), row + radius + 1), range(max(col - radius, 0), col + radius + 1)
