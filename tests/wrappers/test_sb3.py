import os
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, PPO, SAC, TD3
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize, VecTransposeImage

from gym_demogrid import DemoGridError, collect_demos
from gym_demogrid.wrappers import LinearSchedule, Priorities
from gym_demogrid.wrappers.sb3 import (
    DemoHerReplayBuffer,
    DemoReplayBuffer,
    PrioritizedDQN,
    StartFromClone,
    make_sb3_vec_env,
)
from gym_demogrid.wrappers.sb3.prioritized_dqn import margin_loss
from helpers import (
    FIRST_DEMO,
    CountingEnv,
    SampledEnv,
    balance,
    counting_demos,
    needs_native_vector,
    play,
    random_demos,
)
from own_envs import Reach, reach

SMALL = {"buffer_size": 1000, "learning_starts": 20, "seed": 0, "device": "cpu"}


def steps_balanced(model, envs):
    def act(seen):
        return model.predict(envs.normalize_obs(seen), deterministic=True)[0]

    return len(play(gym.make("CartPole-v1"), act, 50)[0])


def mixed(env, demos, ratio=0.25, algorithm=DQN, policy="MlpPolicy", **kwargs):
    mixing = {"demos": demos, "demo_ratio": ratio}
    return algorithm(
        policy, env, replay_buffer_class=DemoReplayBuffer, replay_buffer_kwargs=mixing, **{**SMALL, **kwargs}
    )


def test_samples_are_true_transitions_with_several_envs_and_repeated_learning():
    envs = DummyVecEnv([partial(CountingEnv, 4, first) for first in (0, 500)])
    for env in envs.envs:  # SB3 keeps the last observation uncopied.
        env.step = lambda action, step=env.step: (lambda seen, *rest: (seen.copy(), *rest))(*step(action))
    model = mixed(envs, counting_demos(), train_freq=1).learn(62).learn(30)  # The second call resets mid-episode.
    samples = model.replay_buffer.sample(8000)
    episode, step = samples.observations.numpy().T
    assert model.replay_buffer.size() == 46
    assert (episode >= FIRST_DEMO).mean() == pytest.approx(0.25, abs=0.02)
    assert (samples.next_observations - samples.observations == torch.tensor([0, 1])).all()
    assert (samples.dones.numpy()[:, 0] == ((step == 3) & (episode % 2 == 0))).all()
    assert (samples.rewards.numpy()[:, 0] == step + 1).all()


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        ("DemoGrid-v0", {}),
        ("DemoGrid-v0", {"obs_mode": "pixels"}),
        ("DemoGrid-Baseball-v0", {}),
        ("DemoGrid-Baseball-v0", {"obs_mode": "pixels"}),
    ],
)
def test_samples_have_the_form_of_sb3s_own(env_id, kwargs):
    env, demos = gym.make(env_id, **kwargs), collect_demos(env_id, 1, seed=0, **kwargs)
    policy = (
        "MultiInputPolicy" if isinstance(env.observation_space, spaces.Dict) else "CnnPolicy" if kwargs else "MlpPolicy"
    )

    def form(model):
        fields = model.learn(28).replay_buffer.sample(5)
        parts = [field if isinstance(field, dict) else {"": field} for field in fields if field is not None]
        return type(fields), [{key: (part.shape, part.dtype) for key, part in named.items()} for named in parts]

    assert form(mixed(env, demos, policy=policy)) == form(DQN(policy, env, **SMALL))


def test_demonstrated_images_are_transposed_like_the_agents():
    demos = collect_demos("DemoGrid-v0", 1, obs_mode="pixels")
    model = mixed(gym.make("DemoGrid-v0", obs_mode="pixels"), demos, 1.0, policy="CnnPolicy")
    frames = {frame.transpose(2, 0, 1).tobytes() for frame in demos[0].observations}
    assert {frame.tobytes() for frame in model.replay_buffer.sample(20).observations.numpy()} <= frames


def test_demonstrations_get_vec_normalize_scaling():
    envs, demos = (
        VecNormalize(DummyVecEnv([partial(gym.make, "CartPole-v1")] * 2)),
        collect_demos("CartPole-v1", 1, policy=lambda _: 0, seed=0),
    )
    samples = mixed(envs, demos, 1.0).learn(100).replay_buffer.sample(50, env=envs)
    expected = envs.normalize_obs(demos[0].observations)
    assert np.abs(samples.observations.numpy()[:, None] - expected).sum(axis=2).min(axis=1).max() < 1e-5
    assert samples.rewards.numpy() == pytest.approx(float(envs.normalize_reward(np.ones(1))[0]))


def test_continuous_actions_are_scaled_like_the_agents():
    demos = collect_demos("Pendulum-v1", 1, policy=lambda _: np.array([1.5], np.float32))
    model = mixed(gym.make("Pendulum-v1"), demos, 1.0, SAC, batch_size=8).learn(24)
    assert model.replay_buffer.sample(9).actions.numpy() == pytest.approx(0.75)


@pytest.mark.parametrize("algorithm", [DQN, PrioritizedDQN])
def test_a_saved_model_predicts_without_its_demonstrations_but_will_not_train(algorithm):
    collect_demos("DemoGrid-v0", 2).save("mine.demos")
    env = gym.make("DemoGrid-v0")
    model = (
        mixed(env, "mine.demos")
        if algorithm is DQN
        else algorithm("MlpPolicy", env, demos="mine.demos", n_steps=3, **SMALL)
    )
    model.learn(40).save("model")
    model.save_replay_buffer("buffer")
    resumed = algorithm.load("model", env)
    resumed.load_replay_buffer("buffer")
    assert resumed.learn(8).replay_buffer.size() == 48
    os.remove("mine.demos")
    loaded = algorithm.load("model", env)
    assert (
        loaded.predict(np.arange(36), deterministic=True)[0] == model.predict(np.arange(36), deterministic=True)[0]
    ).all()
    with pytest.raises(FileNotFoundError, match=r"mine\.demos"):
        loaded.learn(1)


def test_misfits_are_refused_naming_both_spaces():
    with pytest.raises(DemoGridError, match=r"Discrete\(36\).*Discrete\(16\)"):
        mixed(gym.make("FrozenLake-v1"), collect_demos("DemoGrid-v0", 1))
    with pytest.raises(DemoGridError, match=r"action space.*Discrete\(2\).*Discrete\(3\)"):
        mixed(CountingEnv(), random_demos(SampledEnv(CountingEnv.observation_space), 1))
    with pytest.raises(DemoGridError, match="optimize_memory_usage"):
        mixed(CountingEnv(), counting_demos(), optimize_memory_usage=True)


def test_the_margin_loss():
    q = torch.tensor([[1.0, 3.0, 2.0], [1.0, 3.0, 2.5], [1.0, 3.0, 2.0]])
    assert margin_loss(q, torch.tensor([1, 1, 0]), 0.8).tolist() == pytest.approx([0, 0.3, 2.8])


def test_an_update_applies_the_weights_and_sets_the_priorities(monkeypatch):
    model = PrioritizedDQN(
        "MlpPolicy",
        gym.make("DemoGrid-v0"),
        demos=collect_demos("DemoGrid-v0", 3, 0.5, seed=0),
        n_steps=2,
        gamma=0.9,
        priorities=Priorities(1, 1),
        **SMALL,
    ).learn(200)
    buffer, given = model.replay_buffer, []
    batch = buffer.sample_batch(64, None, 2, 0.9)
    assert batch.weights.min() < 0.5
    with torch.no_grad():
        online, target, now = (
            model.q_net(batch.next_observations),
            model.q_net_target(batch.next_observations),
            model.q_net(batch.observations),
        )
    errors = np.array(
        [
            batch.rewards[i]
            + batch.discounts[i] * target[i, online[i].argmax()].item()
            - now[i, batch.actions[i]].item()
            for i in range(64)
        ]
    )
    monkeypatch.setattr(buffer, "sample_batch", lambda *_: batch)
    monkeypatch.setattr(buffer.replay, "update_priorities", lambda keys, new: given.extend([keys, new]))
    huber = np.where(abs(errors) < 1, errors**2 / 2, abs(errors) - 0.5)
    assert model._update(64) == pytest.approx((batch.weights * huber).mean(), rel=1e-4)
    assert given[0] is batch.keys and given[1] == pytest.approx(errors, abs=1e-5)


def test_pretraining_with_the_margin_loss_balances_before_any_experience():
    envs = VecNormalize(DummyVecEnv([partial(gym.make, "CartPole-v1")] * 2))
    demos = collect_demos("CartPole-v1", 5, policy=balance, seed=0)
    model = PrioritizedDQN(
        "MlpPolicy", envs, demos=demos, margin_weight=1.0, pretrain_steps=600, learning_rate=1e-3, **SMALL
    ).learn(2)
    assert model._n_updates == 600
    assert steps_balanced(model, envs) > 150


def test_prioritized_dqn_learns_deep_sea_from_one_demonstration():
    demos, envs = (
        collect_demos("DemoGrid-DeepSea-v0", 1, size=12),
        make_sb3_vec_env("DemoGrid-DeepSea-v0", 4, size=12),
    )
    model = PrioritizedDQN(
        "MlpPolicy", envs, demos=demos, n_steps=3, learning_rate=1e-3, target_update_interval=200, train_freq=1, **SMALL
    ).learn(5000)
    assert play(gym.make("DemoGrid-DeepSea-v0", size=12), lambda seen: model.predict(seen, deterministic=True)[0])[1][
        "is_success"
    ]


def test_prioritized_dqn_takes_dict_images_several_envs_and_vec_normalize():
    bare = make_sb3_vec_env("DemoGrid-Baseball-v0", 2, obs_mode="pixels", max_steps=9)
    demos = collect_demos("DemoGrid-Baseball-v0", 1, seed=0, obs_mode="pixels")

    def trained(envs):
        scaled = VecNormalize(envs, norm_obs_keys=["held", "facing"])
        return PrioritizedDQN(
            "MultiInputPolicy", scaled, demos=demos, margin_weight=1.0, pretrain_steps=2, batch_size=4, **SMALL
        ).learn(48)

    model = trained(VecTransposeImage(bare))
    assert model._n_updates > 2 and model.replay_buffer.replay.sample(64).weights.min() < 1
    with pytest.raises(DemoGridError, match="in this order"):
        trained(bare)


def test_demonstrations_from_another_env_need_transfer():
    demos, env = collect_demos("DemoGrid-v0", 1, size=4), gym.make("FrozenLake-v1")
    with pytest.raises(DemoGridError, match="not FrozenLake"):
        mixed(env, demos)
    model = DQN(
        "MlpPolicy", env, replay_buffer_class=DemoReplayBuffer, replay_buffer_kwargs={"demos": demos, "transfer": True}
    )
    assert model.replay_buffer.replay.demo_count == demos.total_steps


@needs_native_vector
def test_n_step_returns_take_the_models_gamma():
    mixing = {"demos": counting_demos(), "demo_ratio": 1.0, "n_steps": 2}
    model = DQN(
        "MlpPolicy", CountingEnv(), gamma=0.5, replay_buffer_class=DemoReplayBuffer, replay_buffer_kwargs=mixing
    )
    model.save("model")
    for each, gamma in [(model, 0.5), (DQN.load("model", gamma=0.25), 0.25)]:
        samples = each.replay_buffer.sample(200)
        first = samples.observations[:, 1] == 0
        assert set(samples.rewards[first, 0].tolist()) == {1 + 2 * gamma} and set(
            samples.discounts[first, 0].tolist()
        ) == {gamma**2}


def test_a_schedule_that_has_ended_stays_so_after_loading():
    mixed(CountingEnv(), counting_demos(), LinearSchedule(0.9, 0, 60)).learn(64).learn(8).save("model")
    model = DQN.load("model", CountingEnv()).learn(8, reset_num_timesteps=False)
    assert model.replay_buffer.replay.steps == 80 and not model.replay_buffer.replay.sample(500).is_demo.any()


def test_loading_a_prioritized_dqn_takes_its_own_arguments():
    PrioritizedDQN("MlpPolicy", CountingEnv(), n_steps=2, **SMALL).learn(24).save("model")
    kept = PrioritizedDQN.load("model", CountingEnv())
    changed = PrioritizedDQN.load("model", CountingEnv(), demos=counting_demos(), demo_ratio=0.7, n_steps=3).learn(24)
    assert (kept.return_steps, kept.replay_buffer.demos, changed.return_steps) == (2, None, 3)
    assert changed.replay_buffer.replay.sample(4000).is_demo.mean() == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("env_id", ["DemoGrid-v0", "DemoGrid-Baseball-v0"])
def test_vec_normalize_may_normalize_images(env_id):
    demos = collect_demos(env_id, 1, seed=0, obs_mode="pixels")
    envs = VecNormalize(VecTransposeImage(DummyVecEnv([partial(gym.make, env_id, obs_mode="pixels")])))
    nested = isinstance(envs.observation_space, spaces.Dict)
    plain = {"policy_kwargs": {"normalize_images": False}, "batch_size": 4}
    model = mixed(envs, demos, 1.0, policy="MultiInputPolicy" if nested else "CnnPolicy", **plain).learn(28)
    seen, recorded = model.replay_buffer.sample(4, envs).observations, demos[0].observations
    frames = (recorded["pixels"] if nested else recorded).transpose(0, 3, 1, 2)
    expected = envs.normalize_obs({**recorded, "pixels": frames})["pixels"] if nested else envs.normalize_obs(frames)
    assert all(any(np.allclose(one, each) for each in expected) for one in (seen["pixels"] if nested else seen).numpy())
    model.save("model")
    assert DQN.load("model").observation_space == model.observation_space


def test_hindsight_relabels_demonstrations_and_mixes_them_at_the_ratio():
    demos = collect_demos(Reach(), 3, policy=reach, seed=0)
    mixing = {"demos": demos, "demo_ratio": 0.3}
    model = SAC(
        "MultiInputPolicy",
        Reach(),
        replay_buffer_class=DemoHerReplayBuffer,
        replay_buffer_kwargs=mixing,
        **SMALL | {"learning_starts": 2, "batch_size": 3},
    )
    samples, steps = model.learn(30).replay_buffer.sample(4000), demos.transitions()
    seen, following = (
        {key: part.numpy() for key, part in each.items()} for each in (samples.observations, samples.next_observations)
    )
    is_demo = np.isin(seen["observation"][:, 0], steps.observations["observation"][:, 0])
    relabelled = ~np.isin(
        seen["desired_goal"][is_demo, 0], steps.observations["desired_goal"][:, 0]
    )  # Most end at their goal.
    assert is_demo.mean() == pytest.approx(0.3, abs=0.03) and relabelled.mean() > 0.1 and not samples.dones.any()
    assert samples.rewards.numpy()[:, 0] == pytest.approx(
        Reach().compute_reward(following["achieved_goal"], seen["desired_goal"], {})
    )
    assert following["observation"] == pytest.approx(
        np.clip(seen["observation"] + 0.3 * samples.actions.numpy(), -1, 1), abs=1e-6
    )


def test_a_clone_under_vec_normalize_balances_and_saves_as_a_plain_model():
    envs = VecNormalize(DummyVecEnv([partial(gym.make, "CartPole-v1")] * 2))
    demos = collect_demos("CartPole-v1", 3, policy=balance, seed=0)
    PPO("MlpPolicy", envs, n_steps=32, seed=0, device="cpu").learn(128, StartFromClone(demos)).save("model")
    model = PPO.load("model", device="cpu")
    assert steps_balanced(model, envs) > 150


@pytest.mark.parametrize("algorithm", [SAC, TD3])
def test_an_actor_stays_its_clone_while_the_critic_warms_up(algorithm):
    demos = collect_demos(Reach(), 20, policy=reach, seed=0)
    model = algorithm(
        "MultiInputPolicy", Reach(), learning_rate=0.01, batch_size=8, policy_kwargs={"net_arch": [32, 32]}, **SMALL
    )
    model.learn(1000, [StartFromClone(demos), ConvertCallback(lambda *_: model.num_timesteps < 90)])
    steps = demos.transitions()
    assert np.abs(model.predict(steps.observations, deterministic=True)[0] - steps.actions).mean() < 0.2
