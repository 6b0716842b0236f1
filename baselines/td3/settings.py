"""demo-td3's settings. docs/agents.md explains the recipe."""

from dataclasses import dataclass

from gym_demogrid.baselines.settings import ranged


@dataclass(frozen=True)
class TD3Settings:
    clone_updates: int = ranged(1500, 0)
    clone_noise: float = ranged(0.25, 0)  # On its standardized inputs, at most.
    demo_ratio: float = ranged(0.5, 0, 1)  # The share of a batch that is demonstrations, or episodes as good.
    leash: float = ranged(0.03, 0)  # Pulls the actor's actions towards the clone's.
    leash_half_life: int = ranged(4000, 1)  # In updates.
    noise: float = ranged(0.1, 0)  # On actions in training, as a share of half their range.

    batch_size: int = ranged(128, 2, 65_536)
    updates_per_step: float = ranged(0.5, 0, 100)
    n_steps: int = ranged(3, 1, 1000)
    gamma: float | None = ranged(None, 0, 0.9999)  # By default it looks an episode ahead, from 20 steps to 100.
    learning_rate: float = ranged(1e-3, 0)  # The critics'. Both fall to 0 in the last third of the budget.
    actor_learning_rate: float = ranged(3e-4, 0)
    actor_delay: int = ranged(500, 0)  # Updates of the critics before the actor listens to them.
    weight_decay: float = ranged(0.05, 0)
    tau: float = ranged(0.02, 0, 1)
    hidden_size: int = ranged(128, 2, 4096)
    capacity: int = ranged(1_000_000, 100, 2**27)
    bfloat16: bool = True  # Where the processor has instructions for it.
