"""The cell memory, the readers that feed it, and demo-ppo's memory of its own successes."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gym_demogrid import collect_demos
from gym_demogrid.baselines import Setup, find_agent
from gym_demogrid.baselines.nets.cell_memory import FEATURES, CellMemory, faded_maximum
from gym_demogrid.baselines.nets.images import Patches
from gym_demogrid.baselines.ppo.successes import OwnSuccesses, prize_of
from gym_demogrid.baselines.training_state import arrays_of, restored
from gym_demogrid.benchmarks import bench
from gym_demogrid.data.episode import Episode
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import same
from gym_demogrid.recipes.offers import CellLayout, cell_layout_of

seeds = st.integers(0, 2**31)


@given(st.integers(1, 40), seeds)
def test_the_faded_maximum_is_a_plain_loops(steps, seed):
    torch.manual_seed(seed)
    seen, fading, first = torch.rand(steps, 2, 3) ** 4, torch.rand(steps, 2, 3) ** 4, torch.rand(2, 3)
    trace = first
    expected = [trace := torch.maximum(now, trace - fade) for now, fade in zip(seen, fading, strict=True)]
    assert torch.allclose(faded_maximum(seen, fading, first), torch.stack(expected), atol=1e-5)


@given(st.integers(0, 4), seeds)
def test_a_trace_is_the_same_wherever_a_thing_was_and_is_gone_after_an_end(end, seed):
    torch.manual_seed(seed)
    memory, cells, blank = CellMemory(CellLayout(9, 5), 8), torch.randn(6, 9, 5), torch.zeros(1, FEATURES)
    assert torch.allclose(memory(cells, blank, None)[1], memory(cells[:, torch.randperm(9)], blank, None)[1], atol=1e-5)
    through = memory(cells, torch.rand(1, FEATURES), (torch.arange(6) == end)[:, None])[0]
    assert torch.allclose(through[end + 1 :], memory(cells[end + 1 :], blank, None)[0], atol=1e-5)


@pytest.mark.parametrize("agent", ["demo-ppo", "bc-recurrent", "r2d3"])
@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.Box(0, 1, (10, 10, 4), bool),
        gym.spaces.MultiBinary((4, 10, 10)),
        gym.spaces.Box(0, 255, (7, 7, 3), np.uint8),
        gym.spaces.Box(0, 255, (4, 84, 84), np.uint8),
    ],
)
def test_any_grid_has_a_cell_memory_and_one_step_at_a_time_is_the_whole_sequence(agent, space):
    setup = Setup(Source(space, gym.spaces.Discrete(3)))
    network, plain = (find_agent(agent)(setup, hidden_size=8, cell_memory=on).network for on in (True, False))
    assert (network.state_size, plain.state_size) == (16 + FEATURES, 16)
    network.mixed_precision = False
    space.seed(0)
    percepts = network.percepts(np.array([[space.sample()] for _ in range(4)]), np.zeros((4, 1)), np.zeros((4, 1)))
    state = network.zero_state(1)
    for step in range(4):
        state = network(percepts.part(slice(step, step + 1)), state)[1]
    assert torch.allclose(state, network(percepts, network.zero_state(1))[1], atol=1e-4)


@given(st.integers(36, 60), st.integers(36, 60))
def test_no_edge_of_an_image_goes_unseen(height, width):
    torso, image = Patches((1, height, width)), torch.ones(1, height, width, 1, requires_grad=True)
    for parameter in torso.parameters():
        torch.nn.init.ones_(parameter)
    (features := torso(image)).sum().backward()
    assert image.grad.all() and features.numel() == np.prod(torso.layout)


def test_a_layout_holds_only_while_the_space_does():
    env = gym.make("DemoGrid-WallSensor-v0")
    assert cell_layout_of(gym.Wrapper(env)) == (26, 12) and cell_layout_of(gym.make("CartPole-v1")) is None
    (wrapped := gym.Wrapper(env)).observation_space = gym.spaces.Box(0, 1, (7,))
    assert cell_layout_of(wrapped) is None


def test_cloning_learns_the_sensors_colour_without_colour_naming():
    demos = collect_demos("DemoGrid-RememberSensor-v0", 100, seed=0, size=3)
    settings = {"bc-recurrent": {"learning_rate": 3e-3, "hidden_size": 64, "batch_size": 12}}
    (run,) = bench(
        demos=demos, agents="bc-recurrent", seeds=1, settings=settings, eval_episodes=100, progress=False
    ).runs
    assert run.success_rate >= 0.7  # A guess gets a third.


def episode(*rewards, terminated=True):
    return Episode(np.zeros(len(rewards) + 1), np.zeros(len(rewards), int), np.array(rewards, float), terminated)


def test_a_prize_is_the_largest_reward_at_the_end_of_most_demonstrations():
    assert prize_of([episode(0, 1, 10), episode(-1, 8), episode(0, terminated=False)]) == 8
    for other in (episode(5, 1), episode(-1, -1), episode(0, 9, terminated=False)):
        assert prize_of([other]) is None


@given(seeds)
def test_own_successes_are_whole_winning_episodes_also_across_a_checkpoint(seed):
    """Each observation is its episode's number and its step. Only odd episodes end on the prize."""
    rng, lanes = np.random.default_rng(seed), 3
    successes = OwnSuccesses([episode(0, 10)], 10, lanes, 99, 5)
    seen, resets, lengths = np.stack([np.arange(lanes), np.zeros(lanes)], axis=1), np.zeros(lanes, bool), {}
    for step in range(60):
        ended = (rng.random(lanes) < 0.3) & ~resets
        successes.note(seen, seen[:, 1].astype(int), np.where(seen[:, 0] % 2, 10.0, 1.0) * ended, ended, resets)
        lengths |= {number: at + 1 for number, at in seen[ended]}
        seen, resets = np.where(resets[:, None], (seen + lanes) * (1, 0), np.add(seen, (0, 1))), ended
        if step % 4 == 3:
            pieces = successes.pieces()
            successes = restored("", OwnSuccesses([episode(0, 10)], 10, lanes, 99, 5), dict(arrays_of("", successes)))
            assert same(*([each.observations for each in some] for some in (pieces, successes.pieces())))
    assert len(pieces) == 5 and 0 < successes.rate < 1
    for piece in pieces:
        number = piece.observations[0, 0]
        assert number % 2 and piece.observations.tolist() == [[number, at] for at in range(int(lengths[number]))]
        assert piece.actions.tolist() == list(range(len(piece))) and piece.rewards[-1] == 10
