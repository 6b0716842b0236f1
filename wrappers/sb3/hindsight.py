"""SB3's hindsight replay, with demonstrations that are relabelled like the agent's own episodes."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.trees import map_leaves, pick
from gym_demogrid.errors import DemoGridError, probability
from gym_demogrid.files import FilePath
from gym_demogrid.wrappers.replay import DemoRatio
from gym_demogrid.wrappers.replay.core import for_td_learning
from gym_demogrid.wrappers.sb3.buffer import USUAL_DEMO_RATIO
from gym_demogrid.wrappers.sb3.fitting import for_model, model_being_built, step_count_of, with_scaled_actions


class DemoHerReplayBuffer(HerReplayBuffer):
    """`demos`, `demo_ratio` and `transfer` are as in `DemoReplayBuffer`. The other arguments are HerReplayBuffer's."""

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Dict,
        action_space: spaces.Space[Any],
        *,
        demos: Demos | FilePath,
        demo_ratio: DemoRatio = USUAL_DEMO_RATIO,
        transfer: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(buffer_size, observation_space, action_space, **kwargs)
        self.demo_ratio = demo_ratio if callable(demo_ratio) else probability("demo_ratio", demo_ratio)
        self._step_count = step_count_of(model := model_being_built())
        self._missing: FileNotFoundError | None = None
        try:
            demos = with_scaled_actions(for_model(demos, observation_space, action_space, model, transfer))
        except FileNotFoundError as error:  # A saved model must still load, to predict. Training will say so.
            self._missing = error
            return
        if not (demos := for_td_learning(demos)):
            raise DemoGridError("there are no demonstrations to mix in")
        own = {**kwargs, "n_envs": 1, "handle_timeout_termination": True}
        self._demonstrated = HerReplayBuffer(demos.total_steps + 1, observation_space, action_space, **own)
        for episode in demos:
            for at in range(len(episode)):
                ends = at + 1 == len(episode)
                info = {
                    **(episode.infos[at + 1] if episode.infos else {}),
                    "TimeLimit.truncated": ends > episode.terminated,
                }
                seen, following = (pick(episode.observations, [place]) for place in (at, at + 1))
                self._demonstrated.add(
                    seen, following, episode.actions[[at]], episode.rewards[[at]], np.array([ends]), [info]
                )

    def add(self, *args: Any, **kwargs: Any) -> None:
        if self._missing is not None:
            raise FileNotFoundError(f"cannot train without the demonstrations: {self._missing}")
        super().add(*args, **kwargs)
        self._step_count[0] += self.n_envs

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> DictReplayBufferSamples:  # type: ignore[override]
        ratio = self.demo_ratio(self._step_count[0]) if callable(self.demo_ratio) else self.demo_ratio
        has_an_episode = self.full or self.ep_length[0].any()
        count = np.random.binomial(batch_size, probability("demo_ratio", ratio)) if has_an_episode else batch_size
        self._demonstrated.env, self._demonstrated.device = self.env, self.device
        shares = (self._demonstrated.sample, count), (super().sample, batch_size - count)
        # A draw of one would ask the env for the rewards of no goals at all.
        parts = [pick(tuple(draw(max(size, 2), env)[:5]), slice(size)) for draw, size in shares if size]
        return DictReplayBufferSamples(*map_leaves(lambda *columns: torch.cat(columns), *parts))
