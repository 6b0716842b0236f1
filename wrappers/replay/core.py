"""Storing the agent's steps beside demonstrations, and drawing mixed batches of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Space

from gym_demogrid.data.demos import Demos, as_demos
from gym_demogrid.errors import DemoGridError, probability, whole_number
from gym_demogrid.files import FilePath
from gym_demogrid.wrappers.replay import kernels
from gym_demogrid.wrappers.replay.batches import Batch, SequenceBatch
from gym_demogrid.wrappers.replay.columns import make_columns
from gym_demogrid.wrappers.replay.kernels import AGENT, DEMO
from gym_demogrid.wrappers.replay.settings import DemoRatio, Priorities, Sequences

MAX_CAPACITY = 2**28
MAX_BATCH_STEPS = 2**26


def for_td_learning(demos: Demos) -> Demos:
    if not demos.has_rewards:
        raise DemoGridError("a replay needs rewards, and these demonstrations have none. They can be cloned")
    return demos.with_next_observations()


class Replay:
    """Two stores: the agent's, which forgets its oldest steps, and the demonstrations', which never does.

    Args:
        demo_ratio: The probability that a batch element is a demonstration.
        capacity: How many of the agent's observations to keep, shared equally among the `lanes`.
        lanes: How many envs feed it side by side.
        priorities: Draw by priority within each store, instead of uniformly.
        sequences: Draw sequences instead of single steps.
    """

    checkpointed = (
        "steps",
        "running",
        "_ledger",
        "_slots",
        "_sums",
        "_observations",
        "_actions",
        "_states",
        "_heads",
        "_demos_recomputed",
    )

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        demos: Demos | FilePath | None = None,
        demo_ratio: DemoRatio = 0.25,
        capacity: int = 100_000,
        lanes: int = 1,
        priorities: Priorities | None = None,
        sequences: Sequences | None = None,
        seed: int | None = None,
    ) -> None:
        self.demo_ratio = demo_ratio if callable(demo_ratio) else probability("demo_ratio", demo_ratio)
        self.sequences = shape = sequences or Sequences(length=1, overlap=0)
        self.steps = 0  # Taken by the agent, in all lanes.
        demos = None if demos is None else as_demos(demos)
        if demos is not None:
            demos.source.check_fits(observation_space, action_space)
            demos = for_td_learning(demos)
        if not demos and demo_ratio != 0:
            raise DemoGridError("there are no demonstrations to mix in; give some, or set demo_ratio to 0")

        # A window also needs the slot before it, and its stored state, which a new window may overwrite.
        margin = shape.period if sequences else 0
        lanes = whole_number("lanes", lanes, 1)
        capacity = whole_number("capacity", capacity, lanes * (shape.length + margin + 1), MAX_CAPACITY)
        ring = -(-capacity // (lanes * shape.period)) * shape.period
        sizes = np.array([ring * lanes, demos.total_steps + len(demos) if demos else 0])
        leaves = np.array([1 << int(size - 1).bit_length() for size in sizes])
        self._ledger = np.zeros(1, kernels.LEDGER_RECORD)
        for name, value in {
            **vars(priorities or Priorities(exponent=0)),
            "random": np.random.SeedSequence(None if seed is None else whole_number("seed", seed, 0)).generate_state(
                1, np.uint64
            ),
            "ring": ring,
            "length": shape.length,
            "period": shape.period,
            "margin": margin,
            "first_slot": (0, sizes[AGENT]),
            "root": (0, 2 * leaves[AGENT]),
            "leaves": leaves,
            "highest": 1.0,
        }.items():
            self._ledger[name] = value
        self._slots = np.zeros(sizes.sum(), kernels.SLOT_RECORD)
        self._sums = np.zeros(2 * leaves.sum())
        self._observations = make_columns(observation_space, sizes.sum())
        self._actions = make_columns(action_space, sizes.sum())
        # Windows that do not start an episode are a period apart at least, so each has a row to itself.
        self._states = np.zeros((sizes.sum() // shape.period + 1, shape.state_size), np.float16)
        self._lanes, self._no_errors = np.arange(lanes), np.full(lanes, np.nan)
        self._heads = (self._lanes + 1) * ring - 1
        self.running = np.zeros(lanes, bool)  # Which lanes are in an episode.
        self._demos_recomputed, self._taught = 0, np.zeros(sizes.sum(), bool)
        if demos:
            self._add_demos(demos, sizes[AGENT])

    def _add_demos(self, demos: Demos, first_slot: int) -> None:
        self._demo_lengths = lengths = np.array([len(episode) for episode in demos])
        self._demo_starts = first_slot + np.cumsum(lengths + 1) - lengths - 1
        for start, episode in zip(self._demo_starts, demos, strict=True):
            slots = np.arange(start, start + len(episode) + 1)
            self._observations.write(slots, episode.observations)
            self._actions.write(slots[:-1], episode.actions)
            self._taught[slots[:-1]] = episode.taught
        rewards = np.concatenate([episode.rewards for episode in demos], dtype=np.float64)
        terminated = np.array([episode.terminated for episode in demos], bool)
        kernels.add_demos(self._ledger, self._slots, self._sums, lengths, rewards, terminated)

    def __len__(self) -> int:
        """How many of the agent's steps, or sequences, can be drawn."""
        return self._ledger["items"].item(AGENT)

    @property
    def demo_count(self) -> int:
        return self._ledger["items"].item(DEMO)

    def is_taught(self, keys: np.ndarray) -> np.ndarray:
        """Which of a batch's steps the demonstrator took. In corrections, a policy took some of the file's."""
        return self._taught[keys >> kernels.LAP_BITS]

    def _checked(self, lanes: Any) -> np.ndarray:
        return self._lanes if lanes is None else self._lanes[lanes]

    def begin(self, observations: Any, lanes: Any = None) -> None:
        """Start an episode in each of `lanes`, by default all. Values are stacked, one for each lane."""
        lanes = self._checked(lanes)
        kernels.begin(self._ledger, self._slots, self._sums, self._heads, self.running, lanes)
        self._observations.write(self._heads[lanes], observations)

    def latest_observations(self) -> Any:
        return self._observations.read(self._heads)

    def add(
        self,
        actions: Any,
        rewards: Any,
        next_observations: Any,
        terminated: Any,
        truncated: Any,
        lanes: Any = None,
        states: np.ndarray | None = None,
        errors: Any = None,
    ) -> None:
        """Add one step to each of `lanes`.

        `states` are the recurrent states from before the agent saw the observations that it acted on.
        `errors` are its own TD errors, for a first priority; without them new items get the highest yet.
        """
        lanes = self._checked(lanes)
        rewards, terminated, truncated = (
            np.asarray(rewards, float),
            np.asarray(terminated, bool),
            np.asarray(truncated, bool),
        )
        errors = self._no_errors[: len(lanes)] if errors is None else np.asarray(errors, float)
        if not lanes.shape == rewards.shape == terminated.shape == truncated.shape == errors.shape:
            raise DemoGridError(f"expected one reward, one terminated and one truncated for each of {len(lanes)} lanes")
        if np.count_nonzero(self.running[lanes]) < len(lanes):
            raise DemoGridError("no episode is running: call begin(), or the env's reset(), before adding a step")
        heads = self._heads[lanes]
        self._actions.write(heads, actions)
        if states is not None and self.sequences.state_size:
            ages = self._slots["age"][heads]
            starting = (ages % self.sequences.period == 0) & (ages > 0)
            self._states[heads[starting] // self.sequences.period] = states[starting]
        kernels.add(
            self._ledger,
            self._slots,
            self._sums,
            self._heads,
            self.running,
            lanes,
            rewards,
            terminated,
            truncated,
            errors,
        )
        self._observations.write(self._heads[lanes], next_observations)
        self.steps += len(lanes)

    def recompute_demo_states(self, advance: Callable[..., np.ndarray], steps: int) -> None:
        """Renew the stored states of the next demonstrations in turn, about `steps` steps of them.

        `advance(states, observations, previous_actions, previous_rewards)` returns the states after those
        steps. It gets `[period, batch]` values, with an action of -1 before an episode's first step.
        """
        order = np.roll(np.arange(len(self._demo_starts)), -self._demos_recomputed)
        chosen = order[: np.searchsorted(np.cumsum(self._demo_lengths[order]), steps) + 1]
        self._demos_recomputed += len(chosen)
        period, starts, lengths = self.sequences.period, self._demo_starts[chosen], self._demo_lengths[chosen]
        states = np.zeros((len(starts), self.sequences.state_size), np.float32)
        for age in range(0, lengths.max() - period, period):
            going = lengths > age + period
            starts, lengths, states = starts[going], lengths[going], states[going]
            slots = starts + np.arange(age, age + period)[:, np.newaxis]
            later = slots > starts
            actions, rewards = (
                np.where(later, self._actions.read(slots - 1), -1),
                self._slots["reward"][slots - 1] * later,
            )
            states = advance(states, self._observations.read(slots), actions, rewards)
            self._states[(starts + age + period) // period] = states

    def _draw(self, batch_size: int, span: int, demo_ratio: float | None) -> tuple[np.ndarray, ...]:
        batch_size = whole_number("batch_size", batch_size, 1, MAX_BATCH_STEPS // span)
        if demo_ratio is None:
            demo_ratio = self.demo_ratio(self.steps) if callable(self.demo_ratio) else self.demo_ratio
        ratio = probability("demo_ratio", demo_ratio)
        if ratio and not self.demo_count:
            raise DemoGridError("there are no demonstrations to mix in")
        if not len(self):
            if not ratio:
                raise DemoGridError("there is nothing to sample: the agent has taken no step and demo_ratio is 0")
            ratio = 1.0  # Until the agent has steps of its own.
        return kernels.draw(self._ledger, self._slots, self._sums, ratio, batch_size, span)

    def sample(
        self,
        batch_size: int,
        n_steps: int = 1,
        gamma: float = 0.99,
        *,
        demo_ratio: float | None = None,
        scale_rewards: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Batch:
        """Draw steps. Each looks up to `n_steps` ahead, but never past the end of its episode."""
        if self.sequences.length > 1:
            raise DemoGridError("this replay holds sequences: call sample_sequences()")
        n_steps, gamma = whole_number("n_steps", n_steps, 1, 10_000), probability("gamma", gamma)
        keys, is_demo, weights, paths, rewards, steps, terminated = self._draw(batch_size, n_steps, demo_ratio)
        if scale_rewards is not None:
            rewards = scale_rewards(rewards).astype(np.float32)
        powers = (gamma ** np.arange(n_steps + 1)).astype(np.float32)
        return Batch(
            observations=self._observations.read(paths[0]),
            actions=self._actions.read(paths[0]),
            rewards=powers[:-1] @ rewards if n_steps > 1 else rewards[0],
            next_observations=self._observations.read(paths[-1]),
            terminated=terminated,
            is_demo=is_demo,
            discounts=powers[steps] * ~terminated,
            weights=weights,
            keys=keys,
        )

    def sample_sequences(self, batch_size: int, *, demo_ratio: float | None = None) -> SequenceBatch:
        shape = self.sequences
        keys, is_demo, weights, paths, rewards, lengths, terminated = self._draw(batch_size, shape.length, demo_ratio)
        starts, ring = paths[0], self._ledger["ring"].item()
        is_first = self._slots["age"][starts] == 0
        before = np.where(is_first, starts, np.where(~is_demo & (starts % ring == 0), starts + ring, starts) - 1)
        time = np.arange(shape.length)[:, np.newaxis]
        # The last slot of an episode holds no action, so padding repeats the last real one.
        acted = np.take_along_axis(paths, np.minimum(time, lengths - 1), axis=0)
        return SequenceBatch(
            observations=self._observations.read(paths),
            actions=self._actions.read(acted),
            rewards=rewards,
            trained=(time < lengths) & (is_first | (time >= shape.burn_in)),
            lengths=lengths,
            terminated=terminated,
            is_first=is_first,
            previous_actions=self._actions.read(before),
            previous_rewards=self._slots["reward"][before] * ~is_first,
            states=self._states[starts // shape.period].astype(np.float32) * ~is_first[:, np.newaxis],
            is_demo=is_demo,
            weights=weights,
            keys=keys,
        )

    def update_priorities(self, keys: Any, errors: Any, mask: Any = None) -> None:
        """Set priorities from TD errors: one for each step drawn, or `[length, batch]` for sequences.

        `mask` says which of a sequence's errors count. Items that have since been forgotten are passed over.
        """
        keys, errors = np.asarray(keys, np.int64), np.asarray(errors, float)
        if keys.ndim != 1 or errors.ndim not in (1, 2) or errors.shape[-1] != len(keys):
            raise DemoGridError(
                f"expected errors of shape [{keys.size}] or [length, {keys.size}]; got {list(errors.shape)}"
            )
        if mask is not None:
            errors = np.where(mask, np.where(np.isnan(errors), np.inf, errors), np.nan)
        bad = kernels.reprioritize(self._ledger, self._slots, self._sums, keys, errors.reshape(-1, len(keys)))
        if bad >= 0:
            raise DemoGridError(f"item {bad} has a TD error that is not finite, or a key that is not from this replay")
