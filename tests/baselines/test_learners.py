"""The learners' arithmetic, against values worked out by hand or by plain loops, and that they learn."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gym_demogrid import Demos, collect_demos
from gym_demogrid.baselines import Setup, find_agent
from gym_demogrid.baselines.action_forms import Actions
from gym_demogrid.baselines.cloning.batches import DemoBatches, cloning_loss
from gym_demogrid.baselines.nets.actions import Categorical
from gym_demogrid.baselines.nets.inputs import Inputs
from gym_demogrid.baselines.nets.network import Network
from gym_demogrid.baselines.nets.recurrent import sequence_percepts, unroll
from gym_demogrid.baselines.ppo.rollouts import Rollout, advantages_of
from gym_demogrid.baselines.r2d3.targets import actor_epsilons, double_q_targets, dueling, rescale, unrescale
from gym_demogrid.benchmarks import bench
from gym_demogrid.data.source import Source
from gym_demogrid.wrappers import Replay, Sequences
from helpers import TINY_R2D3, CountingEnv, CueTeacher, balance, counting_demos, cross_the_lake


def train(env, agent, seeds=(0,), settings=None, **kwargs):
    return bench(env, agent, seeds, settings={agent: settings or {}}, debug=True, progress=False, **kwargs).runs


def small_network(space, actions, outputs):
    return Network(Inputs(space), Categorical(Actions(gym.spaces.Discrete(actions))), outputs, 8)


def h(x):
    return math.copysign(math.sqrt(abs(x) + 1) - 1, x) + 1e-3 * x


def h_inverse(y):
    low, high = -1e9, 1e9
    for _ in range(100):
        low, high = (low, (low + high) / 2) if h((low + high) / 2) > y else ((low + high) / 2, high)
    return low


def test_the_rescaling():
    assert rescale(torch.tensor([0.0, 3, -8, 99])).tolist() == pytest.approx([0, 1.003, -2.008, 9.099])
    assert unrescale(torch.tensor([0.0, 1.003, -2.008, 9.099])).tolist() == pytest.approx([0, 3, -8, 99], rel=1e-5)


@given(st.floats(-1e5, 1e5))
def test_the_inverse_is_exact(value):
    assert unrescale(rescale(torch.tensor(value, dtype=torch.float64))).item() == pytest.approx(value, abs=1e-9)


def test_dueling_and_the_actors_epsilons():
    assert dueling(torch.tensor([10.0, 1, 2, 6])).tolist() == [8, 9, 13]
    assert actor_epsilons(8) == pytest.approx([0.4**power for power in range(1, 9)])


@given(st.integers(1, 6), st.integers(1, 7), st.integers(0, 1000))
def test_targets_match_a_plain_loop(steps, n_steps, seed):
    rng = np.random.default_rng(seed)
    online, target = rng.normal(size=(2, steps + 1, 3, 4)) * 3
    lengths, terminated = rng.integers(1, steps + 1, size=3), rng.random(3) < 0.5
    rewards = rng.normal(size=(steps, 3)) * (np.arange(steps)[:, None] < lengths)
    computed = double_q_targets(*map(torch.tensor, (online, target, rewards, lengths, terminated)), 0.9, n_steps)
    for row, length in enumerate(lengths):
        for now in range(length):
            later = min(now + n_steps, length)
            total = sum(0.9 ** (at - now) * rewards[at, row] for at in range(now, later))
            if not (later == length and terminated[row]):
                total += 0.9 ** (later - now) * h_inverse(target[later, row, online[later, row].argmax()])
            assert computed[now, row].item() == pytest.approx(h(total), abs=1e-5)


def test_advantages_bootstrap_at_a_time_out_and_stop_at_a_reset():
    rewards, values = (
        np.array([[1.0, 1], [2, 2], [0, 0], [4, 4]]),
        np.array([[1.0, 1], [2, 2], [8, 8], [1, 1], [2, 2]]),
    )
    terminated, resets = np.zeros((2, 4, 2), bool)
    terminated[1, 0] = resets[2] = True
    assert advantages_of(rewards, values, terminated, resets, 0.5, 0.5).T.tolist() == [[1, 0, 0, 4], [2, 4, 0, 4]]


def test_demo_ppos_loss_matches_a_plain_loop():
    rng, env = np.random.default_rng(0), gym.make("DemoGrid-v0")
    agent = find_agent("demo-ppo")(Setup(Source.of(env)), hidden_size=8, bfloat16=False, value_weight=3)
    network = agent.network
    torch.nn.init.normal_(network.output.weight)
    actions, (advantages, returns, old) = rng.integers(4, size=(5, 3)), rng.normal(size=(3, 5, 3))
    ends = rng.random((5, 3)) < 0.3
    percepts = network.percepts(rng.integers(36, size=(5, 3)), actions, returns)._replace(ends=torch.tensor(ends))
    rollout = Rollout(percepts, network.zero_state(3), *map(torch.tensor, (actions, old - 1.4, advantages, returns)))
    outputs, real = network(percepts, network.zero_state(3))[0].detach().numpy(), advantages[~ends]
    terms, clipped = [], 0
    for at in zip(*np.nonzero(~ends), strict=True):
        odds = np.exp(outputs[at][:4]) / np.exp(outputs[at][:4]).sum()
        ratio, advantage = (
            odds[actions[at]] / np.exp(old[at] - 1.4),
            (advantages[at] - real.mean()) / (real.std() + 0.5),
        )
        gain = min(ratio * advantage, np.clip(ratio, 0.8, 1.2) * advantage)
        bonus = 0.1 * real.std() / (real.std() + 0.5) * -(odds * np.log(odds)).sum()
        terms.append(3 * (outputs[at][4] - returns[at]) ** 2 - gain - bonus)
        clipped += gain != ratio * advantage
    assert 0 < clipped < len(terms) < 15 and agent._ppo_loss(rollout, 0.1, 0.5).item() == pytest.approx(
        np.mean(terms), rel=1e-5
    )


def test_cloning_batches_line_up_and_their_loss_leaves_out_padding():
    demos = Demos([*counting_demos(1, 5), *counting_demos(2, 2)], CountingEnv())
    demos[2].success = False
    network, batches = small_network(demos.observation_space, 3, 4), DemoBatches(demos, None, None, 3, 0)
    assert [piece.actions.tolist() for piece in batches.pieces] == [[0, 1], [0, 1], [0, 1, 2]]
    percepts, actions = next(drawn for drawn in iter(lambda: batches.draw(network, 6), 0) if (drawn[1] < 0).any())
    step, real, losses = percepts.observations["input000"][..., 1], actions >= 0, []
    assert (actions[real] == step[real] % 3).all() and (percepts.previous_actions[0] == -1).all()
    assert (percepts.previous_actions[1:] == actions[:-1]).all() and (percepts.previous_rewards[1:] == step[1:])[
        real[1:]
    ].all()
    for lane, length in enumerate(real.sum(dim=0)):
        alone = network(percepts.part((slice(length), slice(lane, lane + 1))), network.zero_state(1))[0][:, 0, :3]
        losses += [-row.log_softmax(0)[action].item() for row, action in zip(alone, actions[:, lane], strict=False)]
    assert cloning_loss(network, percepts, actions).item() == pytest.approx(np.mean(losses), rel=1e-5)


def test_every_piece_is_cloned_equally_often():
    demos = Demos([counting_demos(1, length)[0] for length in range(1, 17)], CountingEnv())
    batches = DemoBatches(demos, None, None, 99, 0)
    lengths = [len(episode) for _ in range(4000) for episode in batches._choose(4, batches.pieces)]
    assert np.bincount(lengths)[1:] / 1000 == pytest.approx(np.ones(16), abs=0.15)


def test_the_network_forgets_at_an_episodes_end():
    network = small_network(gym.spaces.Discrete(5), 2, 3)
    percepts = network.percepts(np.arange(5)[:, None], np.zeros((5, 1)), np.zeros((5, 1)))
    ends = torch.tensor([[False], [False], [True], [False], [False]])
    through = network(percepts._replace(ends=ends), torch.ones(1, 16))[0]
    assert torch.allclose(through[:2], network(percepts, torch.ones(1, 16))[0][:2], atol=1e-6)
    assert torch.allclose(through[3:], network(percepts.part(slice(3, None)), network.zero_state(1))[0], atol=1e-6)


def test_burn_in_passes_no_gradient_unless_it_starts_the_episode():
    spaces = CountingEnv.observation_space, CountingEnv.action_space
    batch = Replay(*spaces, counting_demos(1, 8), 1.0, 100, sequences=Sequences(4, 2, 2), seed=0).sample_sequences(12)
    network = small_network(spaces[0], 3, 3)
    percepts = sequence_percepts(network, batch)
    percepts.previous_rewards.requires_grad_()
    unroll(network, percepts, batch, 2, stored_states=False)[-1].sum().backward()
    assert ((percepts.previous_rewards.grad[0] != 0).numpy() == batch.is_first).all() and 0 < batch.is_first.sum() < 12


REFERENCE = [  # Demos, error rate, demo return; then the mean and standard error of frozen, q and q-demo-init.
    (20, 0.2, 0.886, (0.187, 0.018), (0.946, 0.000), (0.904, 0.008)),
    (5, 0.2, 0.886, (-0.086, 0.015), (0.946, 0.000), (0.888, 0.009)),
    (20, 0.6, 0.767, (0.553, 0.016), (0.946, 0.000), (0.901, 0.011)),
]


@pytest.mark.parametrize("row", REFERENCE)
def test_the_tabular_agents_match_the_reference_table(row):
    agents = ["frozen", "q", "q-demo-init"]
    runs = bench(agents=agents, seeds=200, demo_episodes=row[0], error_rate=row[1], debug=True, progress=False).runs
    assert np.mean([run.demo_return for run in runs]) == pytest.approx(row[2], abs=0.008)
    for agent, (mean, error) in zip(agents, row[3:], strict=True):
        # The table rounds to three places, so an error of 0.000 stands for anything under 0.0005.
        assert np.mean([run.mean_return for run in runs if run.agent == agent]) == pytest.approx(
            mean, abs=4 * max(error, 0.0005)
        )


@pytest.mark.parametrize(
    ("env", "kwargs"), [("DemoGrid-v0", {"slip": 0.2}), ("DemoGrid-DeepSea-v0", {"size": 4, "stochastic": True})]
)
@pytest.mark.parametrize("budget", [{"steps": 3001}, {"episodes": 150}])
def test_the_compiled_loop_learns_exactly_what_the_gym_loop_learns(env, kwargs, budget):
    # Any wrapper hides the tables from the runner, even one that changes nothing.
    compiled, plain = (
        train(env, "q-guided", env_kwargs=kwargs, wrappers=wrappers, curve_episodes=5, **budget)[0]
        for wrappers in ([], [gym.Wrapper])
    )
    assert compiled.episodes == plain.episodes and compiled.train_return == pytest.approx(plain.train_return)
    assert (compiled.env_steps, compiled.train_episodes) == (plain.env_steps, plain.train_episodes)
    assert [point.mean_return for point in compiled.curve] == [point.mean_return for point in plain.curve]


def test_on_deep_sea_one_demonstration_is_the_difference():
    agents = ["q", "q-demo-init"]
    runs = bench(
        "DemoGrid-DeepSea-v0", agents, 3, episodes=10_000, env_kwargs={"size": 20}, debug=True, progress=False
    ).runs
    assert all(point.train_return <= 0 for run in runs[:3] for point in run.curve[1:]) and runs[0].success_rate == 0
    assert [run.mean_return for run in runs[3:]] == pytest.approx([0.99] * 3)


def test_demonstrations_lead_past_the_decoy_that_traps_q():
    settings = {"q": {"epsilon": 0.1}, "q-guided": {"epsilon": 0.1}}
    kwargs = {"episodes": 3000, "demo_episodes": 1, "error_rate": 0.0, "debug": True, "progress": False}
    q, initialized, guided = bench(
        "DemoGrid-KeyDoor-v0", ["q", "q-demo-init", "q-guided"], 1, settings=settings, **kwargs
    ).runs
    assert q.success_rate == 0 and initialized.mean_return == guided.mean_return == 1


def test_a_table_keyed_by_observation_stays_bounded():
    env, demos = gym.make("DemoGrid-Baseball-v0"), collect_demos("DemoGrid-Baseball-v0", 1, seed=0)
    agent = find_agent("frozen")(Setup(Source.of(env), demos), max_states=5)
    assert len(agent.rows) == 5 and not agent.table[-1].any()
    assert agent.act(demos[0].observations[2]) == demos[0].actions[2]
    (run,) = train(
        "DemoGrid-Baseball-v0", "q-demo-init", steps=3000, settings={"max_states": 50}, eval_episodes=2, demo_episodes=2
    )
    assert run.env_steps == 3000 and len(run.policy) < 50 * (5 * 8 + 14) + 1000


@pytest.mark.parametrize("agent", ["bc", "dqn", "dqn-demos"])
def test_the_quick_agents_reach_the_bar_on_the_five_starts(agent):
    assert train("DemoGrid-v0", agent)[0].mean_return >= 0.9


@pytest.mark.parametrize("agent", ["bc", "dqn-demos"])
def test_demonstrations_from_other_envs(agent):
    lake = collect_demos("FrozenLake-v1", 1, policy=cross_the_lake, seed=0, is_slippery=False)
    assert train(None, agent, demos=lake, steps=4000, eval_episodes=3)[0].success_rate == 1
    poles = collect_demos("CartPole-v1", 5, policy=balance, seed=0)
    assert train(None, agent, demos=poles, steps=8000, eval_episodes=10)[0].mean_return > (400 if agent == "bc" else 80)


def cue_demos():
    return collect_demos("CueEnv-v0", 20, policy=CueTeacher(), seed=0)


def test_r2d3_remembers_a_cue_and_dqfd_stays_at_chance():
    r2d3, dqfd = (
        train("CueEnv-v0", agent, demos=cue_demos(), steps=12_000, settings=TINY_R2D3)[0] for agent in ("r2d3", "dqfd")
    )
    assert r2d3.success_rate == 1 and 0.35 < dqfd.success_rate < 0.65
    assert r2d3.final_25_success >= 0.75 and 0 < r2d3.steps_to_75 <= 12_000 and math.isnan(dqfd.steps_to_75)


def test_on_deep_sea_r2d3_succeeds_and_r2d2_does_not():
    kwargs = {"env_kwargs": {"size": 20}, "steps": 30_000, "settings": TINY_R2D3}
    assert [train("DemoGrid-DeepSea-v0", agent, **kwargs)[0].success_rate for agent in ("r2d3", "r2d2")] == [1, 0]


def test_recurrent_cloning_remembers_a_cue():
    (run,) = train("CueEnv-v0", "bc-recurrent", demos=cue_demos(), settings={"updates": 100, "hidden_size": 32})
    assert run.success_rate == 1 and run.settings["learning_rate"] in (1e-3, 3e-3, 3e-4)


def test_the_paper_preset():
    settings = find_agent("r2d2").check_settings({"preset": "paper", "actors": 4})
    assert (settings.sequence_length, settings.overlap, settings.learning_rate, settings.n_steps) == (80, 40, 2e-4, 5)
    assert (settings.target_period, settings.actors, settings.demo_ratio, settings.stored_states) == (2500, 4, 0, False)
    small = {"preset": "paper", "actors": 2, "hidden_size": 8, "batch_size": 1, "learning_starts": 0, "replay_ratio": 1}
    kwargs = {"env_kwargs": {"obs_mode": "pixels", "size": 2, "max_steps": 3}, "steps": 100}
    assert train("DemoGrid-v0", "r2d3", settings=small, **kwargs)[0].env_steps >= 99


def test_demo_ppo_solves_a_small_hard_task():
    (run,) = train(
        "DemoGrid-WallSensor-v0", "demo-ppo", steps=500_000, demo_episodes=10, env_kwargs={"size": 6}, eval_episodes=100
    )
    assert run.success_rate >= 0.9


def test_demo_ppo_needs_neither_symmetries_nor_snapshots():
    (run,) = train("CueEnv-v0", "demo-ppo", demos=cue_demos(), steps=15_000, settings={"lanes": 16, "hidden_size": 32})
    assert run.success_rate >= 0.95
