"""Starting training episodes from demonstrated states."""

from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np

from gym_demogrid.data.demos import Demos, as_demos
from gym_demogrid.data.replaying import Replayer, check_observation
from gym_demogrid.errors import DemoGridError, one_of, probability, whole_number
from gym_demogrid.files import FilePath
from gym_demogrid.recipes.layers import OutsideSpec
from gym_demogrid.recipes.offers import grid_inside
from gym_demogrid.seeding import Stream


class ResetToDemoState(OutsideSpec):
    """Start a share of episodes part of the way through a demonstration. Use it for training only, and
    inside any recorder or replay, which would otherwise take the replayed steps for the agent's.

    The state is reached by replaying the demonstration's actions, so it works on any env whose episodes
    can be replayed. Those steps count towards the time limit. `info["demo_start"]` is (episode, step) on
    such a reset. A reset that is given `options` is always an ordinary one.

    Args:
        share: The probability that a reset goes to a demonstrated state.
        mode: "uniform" draws among all demonstrated states. "backward" begins at each demonstration's last
            step and widens evenly towards its first over `backward_episodes` such resets.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        demos: Demos | FilePath,
        share: float = 0.5,
        mode: str = "uniform",
        seed: int | None = None,
        *,
        backward_episodes: int = 1000,
    ) -> None:
        super().__init__(env)
        self.share = probability("share", share)
        self.mode = one_of("mode", mode, ("uniform", "backward"))
        self.backward_episodes = whole_number("backward_episodes", backward_episodes, 1)
        self.demos = as_demos(demos)
        self.demos.source.check_fits(env.observation_space, env.action_space)
        # Going backward from the goal needs episodes that reached it.
        usable = [mode == "uniform" or (episode.success is not False and not episode.cut) for episode in self.demos]
        self._weights = np.cumsum([len(episode) * ok for episode, ok in zip(self.demos, usable, strict=True)])
        if not any(usable):
            raise DemoGridError(
                f"there are no {'' if mode == 'uniform' else 'successful '}demonstrations to start from"
            )
        self._replayer = Replayer(self.demos, env)
        self._seed = None if seed is None else whole_number("seed", seed, 0)
        self._rng = np.random.default_rng(self._seed)
        self._demo_resets = 0
        self._needs_seed = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng = Stream.DEMO_STARTS.of(seed, self._seed or 0)
        if not options and self._rng.random() < self.share:
            return self._reset_to_demo()
        if seed is None and self._needs_seed:  # Otherwise the levels after a demonstration would repeat.
            seed = int(self._rng.integers(2**31))
        self._needs_seed = False
        return self.env.reset(seed=seed, options=options)

    def _reset_to_demo(self) -> tuple[Any, dict[str, Any]]:
        number = int(np.searchsorted(self._weights, self._rng.integers(self._weights[-1]), side="right"))
        episode = self.demos[number]
        reach = 1.0 if self.mode == "uniform" else min(1.0, self._demo_resets / self.backward_episodes)
        step = len(episode) - 1 - int(self._rng.integers(max(1, round(reach * len(episode)))))
        self._demo_resets += 1
        self._needs_seed, self._replayer.just_played = True, None
        try:
            observation, info = self._replayer.reset(episode)
            for result in islice(self._replayer.steps(episode), step):
                observation, info = result[0], result[-1]
            check_observation(self.observation_space, episode, step, observation)
        except DemoGridError as error:
            raise DemoGridError(f"cannot start from step {step} of demonstration {number}: {error}") from None
        self._reseed()
        return observation, {**info, "demo_start": (number, step)}

    def _reseed(self) -> None:
        """From here on, chance must not repeat what it did in the demonstration."""
        self.env.unwrapped.np_random = np.random.default_rng(self._rng.integers(2**63))
        if grid := grid_inside(self.env):
            grid.batch.agents["random"] = self._rng.integers(2**63)
