"""imitation's own behavioural cloning as an agent."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from imitation.algorithms.bc import BC
from imitation.data.types import maybe_wrap_in_dictobs
from stable_baselines3 import PPO

from gym_demogrid.baselines.agent import Pace, Setup, TrainingEnv
from gym_demogrid.baselines.cloning.base import Cloning
from gym_demogrid.baselines.off_the_shelf.for_imitation import quiet_logger
from gym_demogrid.baselines.off_the_shelf.forms import Forms, Sb3Policy
from gym_demogrid.baselines.settings import ranged
from gym_demogrid.data.demos import Demos
from gym_demogrid.data.trees import pick
from gym_demogrid.wrappers.sb3.lessons import Lessons
from gym_demogrid.wrappers.sb3.pupil import Pupil

CLEARLY_BETTER = 0.1


class _Batches:
    """imitation's loader would refuse fewer steps than fill a batch."""

    def __init__(self, lessons: Lessons, pool: np.ndarray) -> None:
        self.lessons, self.pool = lessons, pool

    def __iter__(self) -> Iterator[Any]:
        while True:
            rows = self.lessons.draw(self.pool)
            yield {
                "obs": maybe_wrap_in_dictobs(pick(self.lessons.observations, rows)),
                "acts": self.lessons.actions[rows],
            }


class BehaviourCloning(Cloning, Sb3Policy):
    """imitation's BC, on a feed-forward policy."""

    @dataclass(frozen=True)
    class Settings:
        learning_rate: float | None = ranged(None, 0)  # By default 3e-3, and 3e-4 with images.
        updates: int | None = ranged(None, 1)  # By default, until the held-out loss stops improving.
        batch_size: int | None = ranged(None, 1)  # By default 256, and 64 with images.
        hidden_size: int = ranged(64, 1, 4096)
        device: str = "cpu"

    algorithm = PPO  # Its policy is of PPO's kind.
    pace = Pace(6, 0)
    held_out_error: str | None = None  # In words, as it was before the last updates took those steps in too.

    @classmethod
    def check_fits(cls, setup: Setup, settings: dict[str, Any]) -> None:
        Forms(setup, PPO)

    def __init__(self, setup: Setup, **settings: Any) -> None:
        super().__init__(setup, **settings)
        torch.manual_seed(setup.seed)  # BC's `rng` does not reach the weights.
        self.forms = forms = Forms(setup, PPO)
        policy_class = PPO.policy_aliases[forms.policy_name]
        self.network = policy_class(forms.inputs.space, forms.actions.space, lambda _: 0.0, **self._layers())  # type: ignore[arg-type]
        self.network.to(self.settings.device)

    @property
    def policy(self) -> Any:
        return self.network

    def _layers(self) -> dict[str, Any]:
        return {"net_arch": {"pi": [self.settings.hidden_size] * 2, "vf": []}}

    def stock_model(self) -> PPO:
        return PPO(self.forms.policy_name, self.forms.stand_in(), policy_kwargs=self._layers(), device="cpu")

    def learn(self, env: TrainingEnv, steps: int) -> None:
        self.fit()
        self.settle(env)

    def settle(self, env: TrainingEnv) -> None:
        if not isinstance(self.policy.action_space, spaces.Box):
            self.choose_way_to_act(env, CLEARLY_BETTER)
            self.chosen = {**self.chosen, "greedy": self.greedy}

    def fit(self, demos: Demos | None = None) -> None:
        demos = demos or self.setup.demos
        assert demos is not None
        s, policy = self.settings, self.policy
        lessons = Lessons(self.forms.of_demos(demos), self.setup.seed, batch_size=s.batch_size)
        lessons.actions = lessons.actions.astype(np.float32)
        rate = lessons.learning_rate if s.learning_rate is None else s.learning_rate
        trainer = BC(
            observation_space=policy.observation_space,
            action_space=policy.action_space,
            rng=lessons.rng,
            policy=policy,
            batch_size=lessons.batch_size,
            optimizer_kwargs={"fused": True},
            device=s.device,
            custom_logger=quiet_logger(),
        )

        def train(pool: np.ndarray, updates: int, share: float) -> None:
            trainer.optimizer.param_groups[0]["lr"] = share * rate
            trainer.set_demonstrations(_Batches(lessons, pool))
            trainer.train(n_batches=updates, progress_bar=False)

        pupil = Pupil(policy, lessons)
        policy.set_training_mode(True)
        with warnings.catch_warnings(), pupil.standardized(self.is_continued):
            warnings.filterwarnings("ignore", "Converting a tensor with requires_grad")  # From imitation's logging.
            warnings.filterwarnings("ignore", "trying to unwrap object")  # It unwraps Dict observations twice.
            if s.updates:
                train(lessons.all, s.updates, 1)
            updates = s.updates or lessons.teach(train, pupil.held_out_loss)
        self.greedy = True
        if (distance := pupil.held_out_distance) is not None:
            measure = "of the actions' variance is unexplained" if pupil.continuous else "of its choices differ"
            self.held_out_error = f"On held-out steps, {distance:.1%} {measure}."
        self.chosen = {
            "learning_rate": rate,
            "updates": updates,
            "batch_size": lessons.batch_size,
            "greedy": self.greedy,
        }
