"""SB3's and imitation's algorithms in the runner."""

from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO, SAC

from forms import Cues, cue_demos
from gym_demogrid import DemoGridError, collect_demos
from gym_demogrid.baselines import Setup, find_agent, load_policy, save_policy
from gym_demogrid.baselines.saving import MAGIC
from gym_demogrid.benchmarks import bench, study
from gym_demogrid.compat import HAS_NATIVE_VECTOR
from gym_demogrid.data.codec import decode, encode
from gym_demogrid.data.source import Source
from gym_demogrid.wrappers.sb3 import DemoReplayBuffer
from helpers import balance, rows
from own_envs import Masked, Reach, reach, times_ten

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUICK = {"debug": True, "progress": False, "eval_episodes": 5, "curve_episodes": 0}
ACTED = {
    "ppo": [[1, 1], [0, 2], [1, 1], [1, 2], [0, 2], [1, 2], [1, 1], [1, 1], [0, 2], [1, 2], [1, 2], [1, 1]],
    "bc": [3, 3, 3, 3, 0, 3, 3, 0, 3, 0, 3, 0],
    "r2d2": [3, 1, 3, 2, 3, 2, 3, 3, 3, 3, 2, 3],
}  # By version 0.3.0.
SMALL = {"policy_kwargs": {"net_arch": [32, 32]}, "batch_size": 32, "buffer_size": 5000}


def run_of(env, agent, steps=1, settings=None, **options):
    label = agent if isinstance(agent, str) else agent.__name__
    return bench(env, [agent], 1, steps=steps, settings={label: settings or {}}, **QUICK | options).runs[0]


def reloaded(run, agent=None, **settings):
    Path("run.policy").write_bytes(run.policy)
    return load_policy("run.policy", agent, **settings)


def hold_up(observation):
    """For Pendulum: swing up, and then balance."""
    cosine, sine, speed = observation
    energy = speed**2 / 2 + 15 * (cosine - 1)
    torque = (
        -(10 * np.arctan2(sine, cosine) + 2 * speed) if cosine > 0.85 else -np.tanh(energy) * np.tanh(3 * speed) * 2.5
    )
    return np.clip([torque], -2, 2).astype(np.float32)


@pytest.mark.parametrize("agent", ["sb3:DQN", "sb3:PrioritizedDQN", "sb3:QRDQN", "dqn", "sb3:PPO"])
def test_a_short_run_has_updates(agent):
    run, untrained = run_of("CartPole-v1", agent, 160), find_agent(agent)(Setup(Source.of(gym.make("CartPole-v1"))))
    before, after = untrained.get_weights(), reloaded(run).get_weights()
    assert any((before[name] != after[name]).any() for name in before)


@pytest.mark.parametrize(
    ("agent", "settings"),
    [("dqn", {"learning_starts": 999}), ("sb3:PPO", {"n_steps": 1024}), ("r2d2", {}), ("demo-ppo", {"lanes": 256})],
)
def test_a_run_with_no_update_fails(agent, settings):
    with pytest.raises(DemoGridError, match="made no update"):
        run_of("CartPole-v1", agent, 300, settings)


@pytest.mark.parametrize(("agent", "settings"), [("dqn", {"learning_starts": 10}), ("sb3:A2C", {})])
def test_a_schedule_ends_with_a_budget_in_episodes(agent, settings):
    asked = []
    run_of(
        "CartPole-v1", agent, None, settings | {"learning_rate": lambda left: asked.append(left) or 1e-4}, episodes=40
    )
    assert asked[0] == 1 and asked[-1] <= 1 / 40 + 1e-9


def test_hindsight_with_demonstrations_learns_and_has_hindsight_alone_as_its_control():
    settings = SMALL | {"replay_buffer_class": "HerReplayBuffer", "learning_starts": 0, "learning_rate": 3e-3}
    settings |= {"ent_coef": 0.02, "gamma": 0.8, "tau": 0.05}
    demos = collect_demos(Reach(), 20, policy=reach, seed=0)
    options = QUICK | {"eval_episodes": 40, "settings": {"sb3:SAC+demos": settings}}
    mixed, plain = bench(Reach, "sb3:SAC+demos", 1, demos=demos, steps=1200, controls=True, **options).runs
    assert mixed.success_rate >= 0.5 and mixed.uses_demos and not plain.uses_demos
    assert plain.settings["replay_buffer_class"] == "HerReplayBuffer"
    assert (
        set(reloaded(mixed).model.observation_space)
        == set(reloaded(plain).model.observation_space)
        == set(Reach.observation_space)
    )


def test_hindsight_is_refused_without_goals_or_where_a_wrapper_changes_the_rewards():
    settings = SMALL | {"replay_buffer_class": "HerReplayBuffer"}
    with pytest.raises(DemoGridError, match="achieved_goal and desired_goal"):
        run_of("Pendulum-v1", "sb3:SAC", 10, settings)
    with pytest.raises(DemoGridError, match=r"compute_reward, which gives -1\.0 where the env gave -10"):
        run_of(Reach, "sb3:SAC", 10, settings, wrappers=[times_ten])


@pytest.mark.parametrize("buffer", [DemoReplayBuffer, "DemoReplayBuffer"])
def test_our_buffer_among_the_settings_counts_as_demonstrations(buffer):
    collect_demos(Reach(), 2, policy=reach, seed=0).save("mine.demos")
    settings = SMALL | {
        "replay_buffer_class": buffer,
        "replay_buffer_kwargs": {"demos": "mine.demos", "demo_ratio": 0.5},
    }
    results = bench(Reach, "sb3:SAC", 1, steps=20, settings={"sb3:SAC": settings}, controls=True, **QUICK)
    mixed, control = results.runs
    assert (mixed.uses_demos, control.uses_demos, mixed.settings["demo_ratio"]) == (True, False, 0.5)
    assert [(row["agent"], row["control"]) for row in results.effects()] == [("sb3:SAC", "sb3:SAC-control")]
    Path("mine.demos").unlink()
    assert Reach.action_space.contains(reloaded(mixed).act(Reach().reset(seed=0)[0]))


def test_nested_settings_and_classes_by_name(cli):
    tiny = "bench --env CartPole-v1 --steps 16 --seeds 1 --eval-episodes 1 --debug --agent sb3:A2C"
    cli(f"{tiny} --out a --set sb3:A2C.policy_kwargs.net_arch=[7] policy_kwargs.activation_fn=nn.elu")
    Path("s.toml").write_text(
        'envs = "CartPole-v1"\nagents = ["a.b=sb3:A2C"]\nsteps = 16\nseeds = 1\neval_episodes = 1\n'
        '[settings."a.b"]\npolicy_kwargs.activation_fn = "ELU"\npolicy_kwargs.optimizer_class = "SGD"\n'
        '[sweep]\nsettings."a.b".policy_kwargs.net_arch = [[7], [9]]'
    )
    swept = study(
        "s.toml", debug=True, progress=False, settings={"a.b.policy_kwargs": {"optimizer_class": "AdamW"}}
    ).runs
    from_python = run_of(
        "CartPole-v1", "sb3:A2C", 16, {"policy_kwargs": {"net_arch": [7], "activation_fn": torch.nn.ELU}}
    )
    policies = [load_policy(next(Path("a").rglob("*.policy"))), *map(reloaded, [from_python, *swept])]
    layers = [policy.model.policy.mlp_extractor.policy_net for policy in policies]
    assert [(each[0].out_features, type(each[1])) for each in layers] == [(size, torch.nn.ELU) for size in (7, 7, 7, 9)]
    assert type(policies[-1].model.policy.optimizer) is torch.optim.AdamW
    for wrong, message in [
        ("policy_kwargs.net_arc=[7]", "net_arc"),
        ("policy_kwargs.activation_fn=Rellu", "Did you mean 'ReLU'"),
        ("policy_kwargs=3", "must be a table"),
    ]:
        assert message in cli(f"{tiny.replace('--debug', '')} --set {wrong}", 2)


OFF_POLICY = {
    "DQN": "offset",
    "QRDQN": "offset",
    "SAC": "box",
    "TD3": "box",
    "DDPG": "box",
    "TQC": "box",
    "CrossQ": "box",
}
OTHERS = {
    "A2C": "box",
    "TRPO": "multibinary",
    "MaskablePPO": "multidiscrete",
    "RecurrentPPO": "box-matrix",
    "ARS": "box",
}


@pytest.mark.parametrize("name", [name for name in OFF_POLICY | OTHERS if HAS_NATIVE_VECTOR or name != "CrossQ"])
def test_each_algorithm_takes_its_suffixes(name, monkeypatch):
    taken, drawn, sample = (OFF_POLICY | OTHERS)[name], [], DemoReplayBuffer.sample_batch
    monkeypatch.setattr(DemoReplayBuffer, "sample_batch", lambda *args: drawn.append(sample(*args)) or drawn[-1])
    agent = f"sb3:{name}+bc" + "+demos" * (name in OFF_POLICY)
    settings = {"policy_kwargs": {"net_arch": [32]}} | (
        {"batch_size": 32, "buffer_size": 99} if name in OFF_POLICY else {}
    )
    run = run_of(
        partial(Cues, "nested", taken), agent, 48, settings, demos=cue_demos("nested", taken), eval_episodes=12
    )
    assert run.success_rate == 1
    assert name in OTHERS or np.mean([batch.is_demo for batch in drawn]) == pytest.approx(0.25, abs=0.1)


class Squashed(torch.nn.Tanh):
    pass


def test_a_saved_policy_chooses_no_code_and_no_path():
    run = run_of(
        "CartPole-v1", "sb3:A2C", 16, {"policy_kwargs": {"activation_fn": Squashed}, "learning_rate": lambda _: 0.1}
    )
    with pytest.raises(DemoGridError, match="policy_kwargs holds code"):
        reloaded(run)
    assert reloaded(run, policy_kwargs={"activation_fn": Squashed}).model.policy.activation_fn is Squashed
    agent = find_agent("sb3:SAC")(Setup(Source.of(gym.make("Pendulum-v1"))))
    save_policy("a.policy", agent, "sb3:SAC")
    chosen = {"replay_buffer_class": "absent:Buffer", "replay_buffer_kwargs": {"demos": "x"}, "tensorboard_log": "logs"}
    Path("b.policy").write_bytes(
        MAGIC + encode(decode(Path("a.policy").read_bytes()[len(MAGIC) :]) | {"settings": chosen})
    )
    assert load_policy("b.policy").settings == {"device": "cpu"}


class CountingSac(SAC):
    def __init__(self, *args, pause=1, **kwargs):
        super().__init__(*args, train_freq=pause, **kwargs)


class OwnPpo(PPO):
    pass


def test_a_subclass_by_its_name_or_as_itself(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    name, options = f"{__name__}:CountingSac+demos", QUICK | {"steps": 20, "controls": True}
    settings = {name: SMALL | {"pause": 2}}
    mixed, control = bench(
        partial(Cues, "discrete", "box"), name, 1, demos=cue_demos("discrete", "box"), settings=settings, **options
    ).runs
    assert mixed.uses_demos and control.settings["pause"] == 2 and not control.uses_demos
    with pytest.raises(DemoGridError, match="If you trust"):
        reloaded(mixed)
    assert (
        type(reloaded(mixed, CountingSac).model)
        is type(reloaded(control, f"{__name__}:CountingSac").model)
        is CountingSac
    )
    assert type(reloaded(run_of("CartPole-v1", OwnPpo, 16), OwnPpo).model) is OwnPpo


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sb3:PPO+demos", r"Try \+bc"),
        ("q+bc", "after an SB3 algorithm"),
        ("sb3:SAC+demo", "Did you mean"),
        ("imitation:AIRL", "imitation:GAIL"),
    ],
)
def test_names_that_mean_nothing(name, message):
    with pytest.raises(DemoGridError, match=message):
        find_agent(name)


def test_maskable_ppo_is_evaluated_with_the_envs_masks():
    run = run_of(Masked, "sb3:MaskablePPO", 32, eval_episodes=30)
    assert run.mean_return == 1
    with pytest.raises(DemoGridError, match="will_play"):
        reloaded(run).act(0)


def test_the_default_agents_fit_pendulum(cli):
    cli("record Pendulum-v1 --policy random --episodes 1 --out mine.demos")
    cli("bench --demos mine.demos --steps 12 --seeds 1 --eval-episodes 1 --set bc.updates=5 --debug --out out")
    assert [(row["agent"], row["status"]) for row in rows("out/results.csv")] == [
        (name, "ok") for name in ("bc", "sb3:SAC", "sb3:SAC+demos")
    ]


def test_bc_at_its_defaults_is_near_its_teacher_on_pendulum_whatever_the_units():
    class Units(gym.ObservationWrapper):
        observation_space = gym.spaces.Box(-np.inf, np.inf, (3,))

        def observation(self, observation):
            return (observation * [1000, 0.01, 1] + [0, 0, 300]).astype(np.float32)

    demos = collect_demos("Pendulum-v1", 40, policy=hold_up, seed=0)
    run = run_of(None, "bc", demos=demos, wrappers=[Units], eval_episodes=30)
    assert run.demo_return > -200 and run.mean_return > run.demo_return - 80 and run.settings["updates"] > 1500


@pytest.mark.parametrize("agent", ["sb3:PPO+bc", "sb3:TRPO+bc", "sb3:DQN+bc", "sb3:ARS+bc"])
def test_the_first_updates_do_not_undo_the_clone(agent):
    """Unguided, these learning rates do."""
    demos = collect_demos("CartPole-v1", 3, policy=balance, seed=0, max_episode_steps=100)
    settings = {"learning_rate": 0.01} | ({"n_steps": 128, "batch_size": 64} if "PO" in agent else {})
    settings |= {"n_delta": 2, "learning_rate": 0.3} if "ARS" in agent else {}
    run = run_of(None, agent, 2000, settings, demos=demos, curve_episodes=2)
    assert np.mean([point.mean_return for point in run.curve[:12]]) > 85


@pytest.mark.parametrize(
    ("agent", "steps", "settings"),
    [
        ("q", 3000, {}),
        ("bc", 1, {"hidden_size": 24, "updates": 300}),
        ("dqn-demos", 3000, {"policy_kwargs": {"net_arch": [48]}, "learning_rate": 3e-3}),
    ],
)
def test_training_goes_on_from_a_saved_policy(agent, steps, settings, cli):
    demos = collect_demos("DemoGrid-v0", 10, 0.0, seed=0, size=3)
    first = run_of(None, agent, steps, settings, demos=demos)
    Path("first.policy").write_bytes(first.policy)
    barely = {"bc": {"updates": 1, "learning_rate": 1e-9}}.get(agent, {"learning_rate": 1e-9})
    (later,) = bench(seeds=1, start_from="first.policy", steps=40, demos=demos, settings={"": barely}, **QUICK).runs
    assert later.agent == agent and later.mean_return == first.mean_return > 0.5
    before, after = (reloaded(run).get_weights() for run in (first, later))
    before, after = (each.get("network", each) for each in (before, after))
    assert all(after[name] == pytest.approx(before[name], abs=1e-5) for name in before if "target" not in name)
    assert "do not fit it" in cli("bench --start-from first.policy --agent sb3:PPO", 2)
    assert "observation space" in cli("bench --start-from first.policy --env CartPole-v1 --agent r2d2", 2)


def test_a_saved_policy_keeps_its_wrappers_statistics_and_temperature():
    first = run_of("Pendulum-v1", "sb3:SAC", 60, SMALL, wrappers=["NormalizeObservation"], eval_episodes=1)
    Path("first.policy").write_bytes(first.policy)
    (later,) = bench(seeds=1, start_from="first.policy", steps=8, **QUICK | {"eval_episodes": 1}).runs
    before, after = reloaded(first), reloaded(later)
    assert after.setup.source == before.setup.source and before.setup.source.statistics
    assert after.model.log_ent_coef.item() < before.model.log_ent_coef.item() < -0.01


@pytest.mark.parametrize("name", ["ppo", "bc", "r2d2"])
def test_a_version_1_policy_reads_and_acts_as_it_did(name):
    """Their observations have a grey frame, which was a vector, and text, which was dropped."""
    policy, rng = load_policy(FIXTURES / f"version-1-{name}-on-text.policy"), np.random.default_rng(0)
    seen = [
        {"frame": rng.integers(256, size=(36, 36), dtype=np.uint8), "place": rng.normal(size=2) * 500, "words": "a"}
        for _ in range(12)
    ]
    assert np.array(list(map(policy.act, seen))).tolist() == ACTED[name]


def test_no_tensor_is_made_in_double_precision_which_some_gpus_lack():
    agent = find_agent("r2d2")(Setup(Source.of(gym.make("CartPole-v1"))))
    assert agent.network.tensor(np.zeros(2)).dtype == torch.float32
