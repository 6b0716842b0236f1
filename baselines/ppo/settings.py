"""demo-ppo's settings, and those of them that follow from the env's speed and the budget."""

from dataclasses import dataclass, replace
from typing import Any

from gym_demogrid.baselines.settings import ranged

FEWEST_ROLLOUTS = 100
# Where steps are nearly free, each is used once, and the first seconds of rollouts clone as much as a warm-up would.
_PLENTY: dict[str, Any] = {
    "lanes": 256,
    "rollout_length": 16,
    "epochs": 1,
    "minibatches": 4,
    "gae_lambda": 0.8,
    "learning_rate": 2e-3,
    "cloning_episodes": 12,
    "warm_up": 0,
    "own_successes": 256,
    "rehearsal": 0.0,
}
_IMAGES: dict[str, Any] = {"lanes": 64, "cloning_episodes": 4}  # Each step costs the network six times as much.
_SCARCE: dict[str, Any] = {
    "lanes": 16,
    "rollout_length": 64,
    "epochs": 3,
    "minibatches": 2,
    "gae_lambda": 0.95,
    "learning_rate": 1e-3,
    "cloning_episodes": 4,
    "own_successes": 2048,  # It rehearses them, and would learn fewer by heart.
}


@dataclass(frozen=True)
class PPOSettings:
    """`for_run` fills in what is None."""

    warm_up: int | None = ranged(None, 0)  # Updates of cloning alone, before the first rollout.
    cloning_weight: float = ranged(1.0, 0)  # At the start; 0 ignores the demonstrations.
    cloning_decay: float = ranged(3.0, 0)  # The weight follows the budget left, to this power.
    cloning_episodes: int | None = ranged(None, 1)  # In each cloning term.
    cloning_period: int = ranged(2, 1)  # One minibatch in this many has a cloning term.
    longest_cloned: int | None = ranged(None, 1)  # Steps; longer demonstrations are cut into pieces.
    own_successes: int | None = ranged(None, 0)  # Pieces of its latest ones, which it clones too.
    rehearsal: float | None = ranged(None, 0)  # Rollouts' worth of those, cloned after each rollout.
    symmetries: bool = True  # Apply those that the env declares to the demonstrations.
    cell_memory: bool = True  # Where the observation is a grid or an image.
    recolour: bool = False  # Name colours in order of first sight, where the env declares them interchangeable.

    lanes: int | None = ranged(None, 1, 4096)
    rollout_length: int | None = ranged(None, 1, 10_000)
    epochs: int | None = ranged(None, 1)
    minibatches: int | None = ranged(None, 1)
    learning_rate: float | None = ranged(None, 0)  # Falls linearly to 0.
    gamma: float = ranged(0.99, 0, 1)
    gae_lambda: float | None = ranged(None, 0, 1)
    clip: float = ranged(0.2, 0)
    entropy_weight: float | None = ranged(None, 0)  # At the end; it grows as cloning fades.
    value_weight: float = ranged(4.0, 0)
    max_gradient_norm: float = ranged(1.0, 0)
    advantage_floor: float = ranged(0.05, 0)
    hidden_size: int = ranged(128, 1, 4096)
    bfloat16: bool = True  # Where the processor has instructions for it.
    device: str = "cpu"

    def piece_length(self, precise: bool) -> int:
        """A `precise` policy reads measurements or gives amounts. That takes more updates, on more varied batches."""
        return self.longest_cloned or (32 if precise else 128)

    def for_run(
        self, is_compiled: bool, steps: int, cloned_pieces: int, precise: bool = False, images: bool = False
    ) -> Any:
        batch = steps // FEWEST_ROLLOUTS
        if is_compiled and batch >= _PLENTY["lanes"] * _PLENTY["rollout_length"]:
            usual = _PLENTY | _IMAGES if images else _PLENTY
        else:
            length = min(_SCARCE["rollout_length"], max(batch, 8))
            lanes = min(max(batch // length, 2), _SCARCE["lanes"])
            # A smaller batch is noisier, and at the full rate its noise would undo the clone.
            rate = _SCARCE["learning_rate"] * lanes * length / (_SCARCE["lanes"] * _SCARCE["rollout_length"])
            warm_up = min(max(3 * cloned_pieces, 600 if precise else 150), 1000)
            usual = _SCARCE | {"lanes": lanes, "rollout_length": length, "warm_up": warm_up, "learning_rate": rate}
            usual["rehearsal"] = 0.0 if precise else 2.0
        # Where the reward is flat around a good policy, a bonus for entropy would blur it until it failed.
        usual = usual | {"longest_cloned": self.piece_length(precise), "entropy_weight": 0.0 if precise else 0.02}
        return replace(self, **{name: value for name, value in usual.items() if vars(self)[name] is None})
