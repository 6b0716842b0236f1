"""The settings of R2D3, R2D2 and DQfD."""

from dataclasses import dataclass
from typing import Any

from gym_demogrid.baselines.settings import ranged


@dataclass(frozen=True)
class R2D3Settings:
    """The defaults suit the grids on one core. `preset="paper"` starts from `PAPER` instead."""

    preset: str = "grid"
    demo_ratio: float = ranged(1 / 8, 0, 1)
    recurrent: bool = True
    demo_copies: int = ranged(24, 0, 1000)  # Of each demonstration, under random symmetries that the env declares.

    hidden_size: int = ranged(128, 1, 4096)
    cell_memory: bool = True  # Where the observation is a grid or an image.
    resnet_width: int | None = ranged(None, 1, 256)  # Give either, and a ResNet reads the images.
    resnet_blocks: int | None = ranged(None, 0, 8)
    device: str = "cpu"

    actors: int = ranged(128, 1, 256)
    epsilon: float = ranged(0.4, 0, 1)  # Of the first actor.
    epsilon_spread: float = ranged(8.0, 1)  # The last actor's is epsilon to this power.
    actor_refresh: int = ranged(10, 1)  # Updates between copies of the weights to the actors.
    ray_actors: int = ranged(0, 0, 256)  # Ray processes to share the actors among; 0 keeps them in the learner's.
    ray_address: str = "auto"  # Of a running cluster. A run that is itself on Ray uses its own.

    capacity: int = ranged(500_000, 1)  # Steps.
    sequence_length: int = ranged(16, 2, 10_000)
    overlap: int = ranged(8, 0)
    burn_in: int = ranged(0, 0)
    stored_states: bool = True  # Start a sequence from the state the actor had, instead of from zero.
    priority_exponent: float = ranged(0.9, 0, 1)
    importance_exponent: float = ranged(0.6, 0, 1)
    eta: float = ranged(0.9, 0, 1)

    learning_starts: int = ranged(5_000, 0)  # Steps.
    batch_size: int = ranged(32, 1)  # Sequences.
    replay_ratio: float = ranged(2.0, 1e-6)  # Steps replayed for each step taken.
    learning_rate: float = ranged(1e-3, 0)
    adam_epsilon: float = ranged(1e-5, 0)
    max_gradient_norm: float = ranged(40.0, 0)
    gamma: float = ranged(0.97, 0, 1)
    n_steps: int = ranged(5, 1, 10_000)
    target_period: int = ranged(100, 1)  # Updates.


# From Paine et al. (2019), and from Acme's R2D2 for burn-in, gamma, capacity and the target period.
PAPER: dict[str, Any] = {
    "demo_ratio": 1 / 256,
    "demo_copies": 0,
    "cell_memory": False,
    "hidden_size": 512,
    "resnet_width": 16,
    "resnet_blocks": 2,
    "actors": 256,
    "capacity": 4_000_000,
    "sequence_length": 80,
    "overlap": 40,
    "burn_in": 40,
    "stored_states": False,
    "learning_rate": 2e-4,
    "adam_epsilon": 1e-3,
    "gamma": 0.997,
    "target_period": 2_500,
}
PRESETS = {"grid": {}, "paper": PAPER}
