"""R2D3's actors in Ray processes of their own. They stream steps to the learner's replay."""

import copy
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from gym_demogrid.baselines.agent import TrainingEnv, TrainingLanes
from gym_demogrid.baselines.cluster import connect
from gym_demogrid.baselines.nets.network import Network
from gym_demogrid.baselines.nets.recurrent import Memory
from gym_demogrid.baselines.nets.weights import load_weights, weights_of
from gym_demogrid.baselines.r2d3.actors import Actors
from gym_demogrid.baselines.r2d3.settings import R2D3Settings
from gym_demogrid.errors import DemoGridError
from gym_demogrid.seeding import Stream
from gym_demogrid.wrappers.replay import Replay

ROUNDS_IN_A_MESSAGE = 8
MOST_LOSSES_IN_A_ROW = 5


class _Outbox:
    """Takes the replay's place in an actor's process, and keeps the calls for the learner to make."""

    def __init__(self) -> None:
        self.calls: list[tuple[Callable[..., None], tuple[Any, ...]]] = []

    def begin(self, *arguments: Any) -> None:
        self.calls.append((Replay.begin, arguments))

    def add(self, *arguments: Any) -> None:
        self.calls.append((Replay.add, arguments))


class R2D3Actor:
    def __init__(
        self, make_lanes: Callable[[], TrainingLanes], network: Network, settings: R2D3Settings, seed: int, share: range
    ) -> None:
        self.lanes, self.outbox = make_lanes(), _Outbox()
        self.actors = Actors(self.lanes, self.lanes.reset(), network, self.outbox, settings, seed, share)

    def play(self, weights: dict[str, Any] | None) -> tuple[list[Any], Any]:
        if weights is not None:  # Ray hands arrays over read-only.
            load_weights(self.actors.network, copy.deepcopy(weights))
        for _ in range(ROUNDS_IN_A_MESSAGE):
            self.actors.step()
        calls, self.outbox.calls = self.outbox.calls, []
        return calls, self.lanes.take_tally()


class RayActors:
    """Each plays on while the learner trains. They are read in turn, so a run repeats unless one is lost."""

    def __init__(self, env: TrainingEnv, learner: Network, replay: Replay, settings: R2D3Settings, seed: int) -> None:
        self.ray = connect(settings.ray_address)
        self.env, self.learner, self.replay, self.settings = env, learner, replay, settings
        self.rng = Stream.RAY_ACTORS.of(seed)
        learner.fit_backgrounds(Memory(learner, settings.actors).percepts_of(env.lanes(settings.actors).reset()))
        edges = np.linspace(0, settings.actors, settings.ray_actors + 1).astype(int).tolist()
        self.turns = deque(self._start(range(*pair)) for pair in pairwise(edges))
        self.weights: dict[str, Any] | None = None
        self.up_to_date: set[range] = set()

    def _start(self, share: range) -> tuple[range, Any, Any]:
        # They reserve no CPU, or the runs of a study could hold every one and wait for actors for ever.
        remote = self.ray.remote(num_cpus=0, scheduling_strategy="SPREAD")(R2D3Actor)
        network, seed = copy.deepcopy(self.learner).cpu(), int(self.rng.integers(2**32))
        actor = remote.remote(self.env.remote_lanes(len(share)), network, self.settings, seed, share)
        return share, actor, actor.play.remote(None)

    def refresh(self) -> None:
        self.weights, self.up_to_date = weights_of(self.learner), set()

    def step(self) -> None:
        for _ in range(MOST_LOSSES_IN_A_ROW):
            share, actor, message = self.turns.popleft()
            try:
                calls, tally = copy.deepcopy(self.ray.get(message))
                break
            except (self.ray.exceptions.RayActorError, self.ray.exceptions.ObjectLostError) as error:
                # Its successor begins new episodes, which cuts the lost ones short in the replay.
                self.turns.appendleft(self._start(share))
                cause = error
        else:
            raise DemoGridError(f"a Ray actor was lost {MOST_LOSSES_IN_A_ROW} times in a row: {cause}")
        self.turns.append((share, actor, actor.play.remote(None if share in self.up_to_date else self.weights)))
        self.up_to_date.add(share)
        self.env.charge(tally)
        for method, arguments in calls:
            method(self.replay, *arguments)

    def close(self) -> None:
        for _, actor, _ in self.turns:
            self.ray.kill(actor)
