"""Starting any SB3 algorithm from a cloned policy, and keeping its first updates from undoing that."""

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from gym_demogrid.data.demos import Demos
from gym_demogrid.data.trees import pick
from gym_demogrid.errors import probability
from gym_demogrid.files import FilePath
from gym_demogrid.wrappers.sb3.fitting import for_model, show_to
from gym_demogrid.wrappers.sb3.leash import Leash
from gym_demogrid.wrappers.sb3.lessons import Lessons
from gym_demogrid.wrappers.sb3.pupil import LONGEST_SEQUENCE, Pupil, has_memory, note_weights

LONGEST_WARM_UP = 10_000  # Steps.
FIRST_SLACK = 0.02
STEPS_BETWEEN_CHECKS = 8


class StartFromClone(BaseCallback):
    """Pass it to `learn`. It clones before the first step, and only in the first `learn` that it is passed to.

    Args:
        demos: A `Demos`, the path of a demonstration file, or "minari:DATASET_ID".
        warm_up: The share of training, up to 10,000 steps, in which only the critic learns.
        guided: The share of training in which the policy is pulled back whenever it strays too far from the
            clone. How far it may stray grows all that while.
        transfer: Take demonstrations from another env.
    """

    def __init__(
        self, demos: Demos | FilePath, warm_up: float = 0.1, guided: float = 1.0, transfer: bool = False
    ) -> None:
        super().__init__()
        self.demos, self.transfer = demos, transfer
        self.warm_up, self.guided = probability("warm_up", warm_up), probability("guided", guided)
        self._pupil: Pupil | None = None

    def _on_training_start(self) -> None:
        if self._pupil is not None and self._pupil.policy is self.model.policy:
            self.warm_up = self.guided = 0.0
            return
        model = self.model
        demos = for_model(self.demos, model.observation_space, model.action_space, model, self.transfer)
        lessons = Lessons(demos, model.seed, LONGEST_SEQUENCE if has_memory(model.policy) else 1)
        self._pupil = pupil = Pupil(model.policy, lessons, model.get_vec_normalize_env())
        self._clone(pupil, lessons)
        with torch.no_grad():
            pupil.set_noise(float(pupil.fit(lessons.some(lessons.all, 4)).distance))
        pupil.copy_to_target()
        note_weights(self.model)
        self._cloned = [value.detach().clone() for value in pupil.parameters]
        self._leash = Leash(pupil, model.lr_schedule(1))
        self._first_step = self._checked_at = model.num_timesteps
        self._first_left = 1 - model.num_timesteps / max(model._total_timesteps, 1)

    def _clone(self, pupil: Pupil, lessons: Lessons) -> None:
        if scaler := self.model.get_vec_normalize_env():
            show_to(scaler, pick(lessons.observations, lessons.sample))
            self.model._last_obs = scaler.normalize_obs(scaler.get_original_obs())
        if not any(value.any() for value in pupil.parameters):  # As in ARS. No gradient would reach the lower layers.
            for layer in pupil.actor.modules():
                if isinstance(layer, torch.nn.Linear):
                    layer.reset_parameters()
        optimizer = torch.optim.Adam(pupil.parameters, fused=True)

        def train(pool: np.ndarray, updates: int, share: float) -> None:
            optimizer.param_groups[0]["lr"] = share * lessons.learning_rate
            pupil.actor.train()
            for _ in range(updates):
                optimizer.zero_grad()
                pupil.fit(lessons.draw(pool)).loss.backward()
                optimizer.step()
            pupil.actor.eval()

        with pupil.standardized():
            lessons.teach(train, pupil.held_out_loss)

    def _on_rollout_start(self) -> None:
        pupil, steps = self._pupil, self.model.num_timesteps
        assert pupil is not None
        progress = 1 - self.model._current_progress_remaining / self._first_left
        if steps == self._first_step:
            return
        if pupil.has_critic and progress < self.warm_up and steps - self._first_step < LONGEST_WARM_UP:
            with torch.no_grad():
                for value, cloned in zip(pupil.parameters, self._cloned, strict=True):
                    value.copy_(cloned)
            self._checked_at = steps
        elif progress < self.guided and steps - self._checked_at >= STEPS_BETWEEN_CHECKS:
            self._leash.pull(FIRST_SLACK ** (1 - progress / self.guided), steps - self._checked_at)
            note_weights(self.model)
            self._checked_at = steps

    def _on_step(self) -> bool:
        if (seen := self.locals.get("new_obs")) is not None:
            scaler = self.model.get_vec_normalize_env()
            self._leash.visit(seen if scaler is None else scaler.get_original_obs())
        return True
