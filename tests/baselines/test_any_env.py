"""Our learners on envs that are not ours: their inputs, continuous actions, and demo-td3's arithmetic."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from gym_demogrid import collect_demos
from gym_demogrid.baselines import load_policy
from gym_demogrid.baselines.action_forms import Actions
from gym_demogrid.baselines.nets.actions import Gaussian
from gym_demogrid.baselines.nets.readers import Cells
from gym_demogrid.baselines.nets.standardizer import Standardizer
from gym_demogrid.baselines.ppo.settings import PPOSettings
from gym_demogrid.baselines.td3.networks import Perceptrons
from gym_demogrid.baselines.td3.passes import Passes
from gym_demogrid.benchmarks import bench
from helpers import balance


class Dock(gym.Env):
    """Steer a point into a small dock. It is seen in awkward units, and only arriving pays."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (2,)), spaces.Box(0, 40, (2,))

    def seen(self):
        return (self.place * (1e3, 1e-3) + (5e3, 0)).astype(np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.age = self.np_random.uniform(-1, 1, 2), 0
        return self.seen(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.place, self.age = self.place + (action - 20) / 100, self.age + 1
        docked = bool(np.abs(self.place).max() < 0.15)
        return self.seen(), float(docked), docked, self.age == 30, {"is_success": docked}


def dawdle(observation):
    place = (observation - (5e3, 0)) / (1e3, 1e-3)
    return (20 - 5 * np.clip(5 * place, -1, 1)).astype(np.float32)


def train(env, agent, steps, settings=None, **options):
    given = {"settings": {agent: settings or {}}, "eval_episodes": 30, "curve_episodes": 0, **options}
    return bench(env, agent, 1, steps=steps, debug=True, progress=False, **given).runs[0]


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("demo-td3", {}),
        ("demo-ppo", {"cloning_weight": 0.01, "learning_rate": 1e-3, "lanes": 4, "gamma": 0.8, "advantage_floor": 0}),
    ],
)
def test_it_passes_a_slow_teacher_from_a_sparse_reward(agent, settings):
    run = train(Dock, agent, 5000, settings, teacher=dawdle)
    assert run.success_rate >= 0.9 and run.successful_length < 0.7 * run.demo_successful_length


def test_demo_td3_acts_as_saved_and_trains_on_without_demonstrations():
    run = train(Dock, "demo-td3", 10, {"clone_updates": 300}, teacher=dawdle)
    Path("mine.policy").write_bytes(run.policy)
    seen = Dock().reset(seed=0)[0]
    assert load_policy("mine.policy").act(seen) == pytest.approx(dawdle(seen), abs=2)
    assert train(Dock, "demo-td3", 200, start_from="mine.policy").success_rate >= run.success_rate - 0.1 > 0.7


def test_demo_td3_learns_without_demonstrations():
    assert train(Dock, "demo-td3", 5000).success_rate >= 0.5


def test_recurrent_cloning_takes_continuous_actions():
    assert train(Dock, "bc-recurrent", 1, {"updates": 150, "learning_rate": 3e-3}, teacher=dawdle).success_rate >= 0.8


def test_demo_ppo_keeps_the_pole_up_at_its_defaults():
    demos = collect_demos("CartPole-v1", 5, policy=balance, seed=0)
    assert train(None, "demo-ppo", 3000, demos=demos, eval_episodes=10).mean_return >= 450


@given(st.booleans(), st.integers(1, 10**9))
def test_the_batch_follows_the_budget(is_compiled, steps):
    shape = PPOSettings(epochs=7).for_run(is_compiled, steps, 10)
    assert shape.epochs == 7 and shape.lanes * shape.rollout_length <= max(steps / 50, 16)
    assert (shape.lanes == 256) == (shape.warm_up == 0) == (is_compiled and steps >= 409_600)


@given(st.floats(1e-6, 1e6), st.floats(-100, 100))
def test_a_measurement_is_seen_whatever_its_units(unit, offset):
    values = torch.stack([(torch.linspace(-1, 1, 50) + offset) * unit, torch.arange(50) % 2, torch.full((50,), 7)], 1)
    standardizer = Standardizer(3)
    standardizer.fit(values)
    measured, flag, constant = standardizer(values).T
    assert 0.33 < measured.std(correction=0) < 1.001 and measured.mean().abs() < 1e-3
    assert (flag == values[:, 1]).all() and not constant.any()


def test_a_grid_is_read_the_same_with_its_channels_first():
    grid, outputs = torch.randint(-2, 6, (5, 4, 4, 2), generator=torch.Generator().manual_seed(0)), []
    for values in (grid, grid.permute(0, 3, 1, 2)):
        torch.manual_seed(0)
        reader = Cells(spaces.Box(-2, 5, values.shape[1:], np.int8), 3, False)
        outputs.append(reader(values.flatten(1).float(), None)[0])
    assert torch.equal(*outputs) and len(outputs[0].unique()) == 15


def test_the_gaussian_is_torchs_in_units_of_its_scale():
    torch.manual_seed(0)
    gaussian, outputs = Gaussian(Actions(spaces.Box(-1, 5, (2,)))), torch.randn(6, 4) / 2
    normalized, actions = gaussian.normalized(outputs), gaussian.sample(outputs)
    theirs = torch.distributions.Normal(normalized[:, :2], normalized[:, 2:].exp())
    assert torch.allclose(gaussian.log_prob(normalized, actions), theirs.log_prob((actions - 2) / 3).sum(1), atol=1e-5)
    assert torch.allclose(gaussian.entropy(normalized), theirs.entropy().sum(1), atol=1e-5)


@given(st.integers(1, 3), st.integers(1, 20), st.integers(3, 40), st.integers(1, 20), st.integers(0, 99))
def test_the_written_out_passes_match_autograd_and_adamw(count, inputs, hidden, outputs, seed):
    torch.manual_seed(seed)
    network = Perceptrons(count, inputs, hidden, outputs)
    given, slopes = torch.randn(9, inputs, requires_grad=True), torch.randn(count, 9, outputs)
    passes, weights = Passes(network, torch.float32), network.weights.clone().requires_grad_()
    network.layers = network.layers_in(weights)
    (network(given) * slopes).sum().backward()
    assert torch.allclose(passes(given.detach()), network(given), atol=1e-3)
    assert (passes.input_slopes(slopes, slice(None)) - given.grad).abs().max() <= 1e-2 * given.grad.abs().max() + 1e-5
    passes(given.detach()), passes.find_slopes(slopes)
    assert (passes.slopes - weights.grad).abs().max() <= 1e-2 * weights.grad.abs().max()
    optimizer, weights.grad = torch.optim.AdamW([weights], 0.01, weight_decay=0.3), passes.slopes.clone()
    for _ in range(3):
        optimizer.step(), passes.step(0.01, 0.3)
    assert torch.allclose(network.weights, weights, atol=1e-5)


def test_the_passes_agree_in_bfloat16():
    torch.manual_seed(0)
    network, given, slopes, found = Perceptrons(2, 7, 64, 3), torch.randn(64, 7), torch.randn(2, 64, 3), []
    for dtype in (torch.float32, torch.bfloat16):
        passes = Passes(network, dtype)
        found.append((passes(given), passes.slopes))
        passes.find_slopes(slopes)
    assert all((ours - exact).norm() < 0.1 * exact.norm() for exact, ours in zip(*found, strict=True))
    passes.step(0.1)
    assert torch.allclose(passes.rounded.float(), network.weights, rtol=2**-8, atol=0)


def test_a_version_1_policy_keeps_its_plain_inputs_and_still_samples():
    """These are the actions that it gave in 0.3.0."""
    policy = load_policy(Path(__file__).parents[1] / "fixtures/version-1-demo-ppo-on-measurements.policy")
    rng, _ = np.random.default_rng(0), torch.manual_seed(0)
    seen = [
        {"grid": rng.integers(10, size=(3, 3, 2), dtype=np.uint8), "place": rng.normal(size=2).astype(np.float32)}
        for _ in range(20)
    ]
    assert list(map(policy.act, seen)) == [1, 3, 2, 2, 1, 3, 2, 3, 1, 1, 2, 2, 3, 2, 0, 0, 0, 1, 2, 2]
