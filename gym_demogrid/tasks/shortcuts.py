"""A search for ways to win a level that knows nothing of how it was meant to be won."""

import numpy as np

from gym_demogrid.engine import cells as c
from gym_demogrid.engine.batch import GridBatch
from gym_demogrid.engine.world import World

_SALT = np.random.default_rng(0).integers(2**63, size=256 + 6)


def search_for_successes(world: World, seed: int) -> list[int]:
    """Breadth first, keeping one state for each new situation. Returns the stage of each success found.

    A situation is where the agent is, what it faces and holds, its stage, and how many of each cell there
    are. Leaving out where things lie makes the search small, at the price of a proof.
    """
    size, actions = world.view_size, world.action_count
    batch = GridBatch(world, 1, size * size + 2)
    batch.reset(batch.lanes, [seed])
    agents, grids = batch.agents, batch.grids
    seen: set[int] = set()
    stages: list[int] = []
    while len(agents):
        batch = GridBatch(world, len(agents) * actions, size * size + 2)
        batch.agents[:], batch.grids[:], batch.started = (agents.repeat(actions), grids.repeat(actions, axis=0), True)
        batch.step(np.tile(np.arange(actions), len(agents)))
        agents = batch.agents
        stages += agents["stage"][agents["success"]].tolist()
        ahead = size * size // 2 + c.ROW_STEP[agents["facing"]] * size + c.COL_STEP[agents["facing"]]
        about = [
            *(agents[field] for field in ("row", "col", "facing", "held", "stage")),
            batch.views[batch.lanes, ahead],
        ]
        situations = _SALT[batch.grids].sum(axis=(1, 2)) + _SALT[256:] @ np.array(about)
        firsts = {situation: lane for lane, situation in enumerate(situations.tolist()) if situation not in seen}
        seen.update(firsts)
        kept = [
            lane for lane, over in zip(firsts.values(), batch.over()[list(firsts.values())], strict=True) if not over
        ]
        agents, grids = agents[kept], batch.grids[kept]
    return stages
