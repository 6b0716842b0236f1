"""An export gives the actions that the saved policy gives."""

import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from stable_baselines3 import A2C

from forms import ACTIONS, OBSERVATIONS
from gym_demogrid import collect_demos
from gym_demogrid.baselines import Setup, export_policy, find_agent, load_policy, policy_env, save_policy
from gym_demogrid.baselines.nets.inputs import Inputs
from gym_demogrid.baselines.nets.recurrent import Memory
from gym_demogrid.baselines.nets.weights import load_weights, weights_of
from gym_demogrid.benchmarks import bench
from gym_demogrid.data.source import Source
from gym_demogrid.data.trees import leaves, pick, stack
from helpers import python
from own_envs import Reach

COUNT = 1000
SMALL = {"policy_kwargs": {"net_arch": [8]}}
VECTOR = gym.spaces.Box(-3, 3, (3,))
ORDERS = gym.spaces.Dict(grid=gym.spaces.Box(0, 9, (3, 3, 2), np.uint8), speed=VECTOR, text=OBSERVATIONS["text"][0])
SPACES = {"goal": Reach.observation_space, "vector": VECTOR, "orders": ORDERS}
NOT_INSTALLED = """
import pickle, sys
import sb3_contrib, stable_baselines3
for name in ["gym_demogrid", *sys.modules]:
    if name.startswith("gym_demogrid"): sys.modules[name] = None
for name, (algorithm, seen) in pickle.load(open("asked", "rb")).items():
    model, state, actions = (vars(sb3_contrib) | vars(stable_baselines3))[algorithm].load(name + ".zip"), None, []
    for observation in seen:
        action, state = model.predict(observation, state, deterministic=True)
        actions.append(action)
    pickle.dump(actions, open(name + ".actions", "wb"))
"""


def saved(agent, seen, taken, settings, path="mine.policy"):
    """With random weights, large enough for the actions to differ. Returns observations too."""
    space = SPACES.get(seen) or OBSERVATIONS[seen][0]
    built = find_agent(agent)(Setup(Source(space, ACTIONS[taken][0])), **settings)
    network, rng = getattr(built, "network", None) or built.policy, np.random.default_rng(0)
    shaken = {
        name: (2 * array + rng.normal(size=array.shape) / np.sqrt(array[0].size if array.ndim > 1 else 1e6)).astype(
            array.dtype
        )
        for name, array in weights_of(network).items()
    }
    bounds = {name: array for name, array in weights_of(network).items() if name.endswith(("low", "high"))}
    load_weights(network, {name: array * ("bias" not in name) for name, array in shaken.items()} | bounds)
    save_policy(path, built, agent, settings)
    space.seed(0)
    return space, [space.sample() for _ in range(COUNT)]


def flat(actions):
    return np.array([np.concatenate([np.ravel(leaf) for leaf in leaves(action)]) for action in actions], float)


def assert_same(theirs, ours):
    assert len(np.unique(ours, axis=0)) > 1 and theirs == pytest.approx(ours, abs=1e-4)


def test_zips_act_the_same_without_this_package():
    cases = [
        ("bc", "PPO", "vector", "box", {}),
        ("sb3:SAC+demos", "SAC", "goal", "box", {**SMALL, "replay_buffer_class": "HerReplayBuffer"}),
        ("sb3:PrioritizedDQN", "DQN", "rgb", "discrete", {"buffer_size": 100, "n_steps": 3}),
        ("dqn-demos", "DQN", "matrix", "discrete-dict", {}),
        ("sb3:PPO+bc", "PPO", "mission", "multidiscrete", {}),
        ("sb3:RecurrentPPO", "RecurrentPPO", "nested", "box-matrix", {"policy_kwargs": {"lstm_hidden_size": 8}}),
        ("sb3:ARS", "ARS", "goal", "box", {}),
    ]
    asked, notes = {}, []
    for at, (agent, algorithm, *rest) in enumerate(cases):
        asked[str(at)] = algorithm, saved(agent, *rest, f"{at}.policy")[1]
        notes.append(" ".join(export_policy(f"{at}.policy", f"{at}.zip")))
        assert f".{algorithm}.load" in notes[-1]
    assert ["holds code" in note for note in notes] == [False] * 3 + [True] * 4
    Path("asked").write_bytes(pickle.dumps(asked))
    python(NOT_INSTALLED)
    for name, (_, seen) in asked.items():
        ours = map(load_policy(f"{name}.policy").act, seen)
        assert_same(flat(pickle.loads(Path(f"{name}.actions").read_bytes())), flat(ours))


def onnx_actions(path, arrays, rewards):
    """One step at a time where there is a state, and otherwise all in one batch."""
    session = onnxruntime.InferenceSession(path)
    shapes, names = (
        {each.name: each.shape for each in session.get_inputs()},
        [each.name for each in session.get_outputs()],
    )
    state, found = shapes.get("state") and np.zeros((1, *shapes["state"][1:]), np.float32), []
    for rows in [slice(at, at + 1) for at in range(COUNT)] if "state" in shapes else [slice(None)]:
        given = {name: array[rows] for name, array in zip(shapes, arrays, strict=False)}
        given |= {"state": state, "previous_reward": rewards[rows]}
        outputs = dict(zip(names, session.run(None, {name: given[name] for name in shapes}), strict=True))
        state = outputs.get("next_state")
        found.append(np.hstack([v.reshape(len(v), -1) for name, v in outputs.items() if name.startswith("action")]))
    return np.vstack(found)


@pytest.mark.parametrize(
    ("agent", "seen", "taken", "settings"),
    [
        ("bc", "mission", "multibinary", {}),
        ("sb3:PPO", "nested", "box-tuple", SMALL),
        ("sb3:TQC", "goal", "box", SMALL),
        ("sb3:QRDQN", "stack", "discrete-dict", {"buffer_size": 100, "policy_kwargs": {"n_quantiles": 3}}),
        ("sb3:ARS", "nested", "offset", {}),
        (
            "sb3:RecurrentPPO",
            "multidiscrete",
            "multidiscrete",
            {"policy_kwargs": {"lstm_hidden_size": 8, "n_lstm_layers": 2}},
        ),
        ("r2d3", "grey", "offset", {"hidden_size": 32, "resnet_blocks": 0, "resnet_width": 2}),
        ("bc-recurrent", "multidiscrete", "discrete-matrix", {"hidden_size": 8}),
        ("demo-ppo", "orders", "box-tuple", {"hidden_size": 8, "bfloat16": False}),
        ("demo-td3", "goal", "box-matrix", {"hidden_size": 8}),
    ],
)
def test_onnx_acts_the_same(agent, seen, taken, settings):
    space, observations = saved(agent, seen, taken, settings)
    export_policy("mine.policy", "mine.onnx")
    policy, rewards, ours = (
        load_policy("mine.policy"),
        np.random.default_rng(0).normal(size=COUNT).astype(np.float32),
        [],
    )
    for observation, reward in zip(observations, rewards, strict=True):
        policy.rewarded(reward)
        ours.append(policy.act(observation))
    arrays = Inputs(space).arrays(stack(space, observations)).values()
    assert_same(onnx_actions("mine.onnx", arrays, rewards), flat(ours))
    assert b"site-packages" not in Path("mine.onnx").read_bytes()


@pytest.mark.parametrize(("task", "mode"), [("RememberSensor", "onehot"), ("PushBlocks", "symbolic")])
def test_onnx_names_colours_as_the_policy_does(task, mode):
    demos = collect_demos(f"DemoGrid-{task}-v0", 40, seed=0, obs_mode=mode)
    settings, symmetries = (
        {"recolour": True, "hidden_size": 16, "cell_memory": False},
        demos.source.make_env().unwrapped.symmetries(),
    )
    save_policy(
        "mine.policy",
        find_agent("bc-recurrent")(Setup(demos.source, symmetries=symmetries), **settings),
        "bc-recurrent",
        settings,
    )
    export_policy("mine.policy", "mine.onnx")
    session, policy = onnxruntime.InferenceSession("mine.onnx"), load_policy("mine.policy")
    memory, state = Memory(policy.network, 40, policy.recolouring), np.zeros((40, 37), np.float32)
    for step in range(25):
        seen = np.array([episode.observations[min(2 * step, len(episode))] for episode in demos])
        memory.actions = policy.choose(memory.see(seen))
        actions, state = session.run(None, {"observation": seen, "state": state, "previous_reward": memory.rewards})
        assert (actions == memory.actions).all() and state[:, :32] == pytest.approx(memory.state.numpy(), abs=1e-4)
    assert (state[:, 32:36] == memory.recolourer.legends).all() and state[:, 33].any()


@pytest.mark.parametrize("mode", ["onehot", "pixels"])
def test_onnx_carries_the_cell_memory(mode):
    demos = collect_demos("DemoGrid-RememberSensor-v0", 3, seed=0, obs_mode=mode)
    settings = {"bc-recurrent": {"hidden_size": 16, "updates": 1, "learning_rate": 1e-3}}
    (run,) = bench(demos=demos, agents="bc-recurrent", seeds=1, settings=settings, eval_episodes=1, progress=False).runs
    Path("mine.policy").write_bytes(run.policy)
    export_policy("mine.policy", "mine.onnx")
    session, policy = onnxruntime.InferenceSession("mine.onnx"), load_policy("mine.policy")
    memory, state = Memory(policy.network, 3), np.zeros((3, 2 * 16 + 64 + 1), np.float32)
    for step in range(10):
        seen = stack(demos.source.observation_space, [pick(episode.observations, step) for episode in demos])
        memory.actions = policy.choose(memory.see(seen))
        given = seen if mode == "pixels" else {"observation": seen}
        _, state = session.run(None, given | {"state": state, "previous_reward": memory.rewards})
        assert state[:, :-1] == pytest.approx(memory.state.numpy(), abs=1e-4) and state[:, 32:-1].any()


def test_a_policy_that_samples_does_so_at_the_same_odds():
    saved("demo-ppo", "discrete", "offset", {"hidden_size": 8, "bfloat16": False})
    assert "sampled_action" in export_policy("mine.policy", "mine.onnx")[-1]
    given = {
        "observation": np.ones(8000, int),
        "state": np.zeros((8000, 17), np.float32),
        "previous_reward": np.zeros(8000, np.float32),
    }
    drawn, state = onnxruntime.InferenceSession("mine.onnx").run(["sampled_action", "next_state"], given)
    ours = load_policy("mine.policy").batch_policy(8000)(given["observation"], 0)
    assert (
        np.bincount(drawn) / 8000 == pytest.approx(np.bincount(ours) / 8000, abs=0.03) and (state[:, -1] == drawn).all()
    )


def test_a_wrappers_statistics_go_into_both_formats(cli):
    quick = {"steps": 300, "eval_episodes": 1, "curve_episodes": 0, "debug": True, "progress": False}
    (run,) = bench("Pendulum-v1", "sb3:A2C", 1, wrappers=["NormalizeObservation"], **quick).runs
    Path("mine.policy").write_bytes(run.policy)
    policy, scaled, bare = load_policy("mine.policy"), policy_env("mine.policy"), gym.make("Pendulum-v1")
    ours = flat(policy.act(scaled.reset(seed=seed)[0]) for seed in range(COUNT))
    raw = np.array([bare.reset(seed=seed)[0] for seed in range(COUNT)])
    assert all("leave that wrapper off" in cli(f"export mine.policy mine.{kind}") for kind in ("zip", "ONNX"))
    assert_same(A2C.load("mine.zip", device="cpu").predict(raw, deterministic=True)[0], ours)
    assert_same(onnx_actions("mine.ONNX", [raw], raw[:, 0]), ours)


def test_what_cannot_be_exported_is_refused(cli):
    env = gym.make("DemoGrid-WallSensor-v0", obs_mode="pixels")
    setup = Setup(Source.of(env), symmetries=env.unwrapped.symmetries())
    for name, settings in (("q", {}), ("demo-ppo", {"recolour": True})):
        save_policy(f"{name}.policy", find_agent(name)(setup, **settings), name, settings)
    Path("taken.zip").write_text("mine")
    for line, message in [
        ("q.policy q.onnx", "neither"),
        ("demo-ppo.policy a.zip", "write .onnx"),
        ("demo-ppo.policy a.onnx", "recolour=false"),
        ("q.policy q.pt", "end the name in"),
        ("q.policy taken.zip", "already exists"),
        ("absent.policy a.zip", "No such file"),
    ]:
        assert message in cli(f"export {line}", 2)
    assert sorted(path.name for path in Path().iterdir()) == ["demo-ppo.policy", "q.policy", "taken.zip"]
