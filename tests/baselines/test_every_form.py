"""Every agent, on every form of observation and action: it learns the answer, or is refused before anything trains."""

from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from forms import ACTIONS, CONTINUOUS, DISCRETE, IMAGES, OBSERVATIONS, Cues, cue_demos, teach
from gym_demogrid import DemoGridError
from gym_demogrid.baselines import AGENTS
from gym_demogrid.baselines.action_forms import Actions
from gym_demogrid.baselines.nets.inputs import Inputs
from gym_demogrid.baselines.nets.words import bags_of
from gym_demogrid.baselines.off_the_shelf.names import CONTRIB, STOCK
from gym_demogrid.benchmarks import bench
from gym_demogrid.benchmarks.planning.options import Options, Use
from gym_demogrid.benchmarks.planning.plan import make_plan
from gym_demogrid.compat import HAS_NATIVE_VECTOR
from gym_demogrid.data.trees import pick, same, stack
from helpers import TINY_R2D3

READABLE = set(OBSERVATIONS) - {"sequence"}
ANY = DISCRETE | CONTINUOUS | {"unbounded"}


class Row(NamedTuple):
    actions: set
    steps: int = 1
    settings: dict = {}
    observations: set = READABLE


SMALL = {"policy_kwargs": {"net_arch": [32]}, "learning_rate": 1e-2}
REPLAYING = SMALL | {"learning_starts": 40, "batch_size": 16, "buffer_size": 1000}
Q = REPLAYING | {"train_freq": 2, "exploration_fraction": 1.0}
ACTOR = REPLAYING | {
    "learning_rate": 1e-3,
    "learning_starts": 150,
    "batch_size": 32,
    "policy_kwargs": {"net_arch": [64]},
}
SOFT = ACTOR | {"ent_coef": 0.01}
PPO = SMALL | {"n_steps": 64, "batch_size": 64, "n_epochs": 5}
R2D3 = TINY_R2D3 | {
    "epsilon": 1,
    "resnet_width": 2,
    "resnet_blocks": 0,
    "sequence_length": 2,
    "overlap": 0,
    "batch_size": 16,
    "replay_ratio": 3,
    "learning_rate": 3e-3,
}
TABLE = {
    **{name: Row(DISCRETE, 400, {}, set(OBSERVATIONS)) for name in ("frozen", "q", "q-demo-init", "q-guided")},
    "bc": Row(ANY),
    "imitation:DAgger": Row(ANY, 20, {"updates": 40, "rounds": 1}),
    "demo-td3": Row(CONTINUOUS, 20, {"clone_updates": 100, "hidden_size": 16}, READABLE - IMAGES),
    "bc-recurrent": Row(ANY, 1, {"updates": 40, "learning_rate": 1e-2, "hidden_size": 16}),
    "demo-ppo": Row(ANY, 40, {"warm_up": 120, "hidden_size": 32}),
    **{name: Row(DISCRETE, 1000, R2D3) for name in ("r2d3", "r2d2", "dqfd")},
    **{name: Row(DISCRETE, 300, Q) for name in ("dqn", "dqn-demos", "sb3:DQN", "sb3:PrioritizedDQN", "sb3:DQN+bc")},
    "sb3:QRDQN": Row(DISCRETE, 300, Q | {"policy_kwargs": {"net_arch": [32], "n_quantiles": 4}}),
    **{
        name: Row(CONTINUOUS, 350, ACTOR | {"action_noise": "NormalActionNoise(0.5)"})
        for name in ("sb3:DDPG", "sb3:TD3")
    },
    **{name: Row(CONTINUOUS, 280, SOFT) for name in ("sb3:SAC", "sb3:TQC", "sb3:SAC+demos")},
    "sb3:CrossQ": Row(CONTINUOUS, 450, SOFT | {"policy_delay": 1}, READABLE - IMAGES),
    "sb3:A2C": Row(ANY, 800, SMALL | {"n_steps": 16, "learning_rate": 3e-3}),
    "sb3:PPO": Row(ANY, 512, PPO),
    "sb3:PPO+bc": Row(ANY, 128, PPO | {"learning_rate": 3e-4}),
    "sb3:MaskablePPO": Row(DISCRETE, 512, PPO),
    "sb3:RecurrentPPO": Row(ANY, 768, PPO | {"policy_kwargs": {"net_arch": [], "lstm_hidden_size": 16}}),
    "sb3:TRPO": Row(ANY, 512, SMALL | {"n_steps": 64, "batch_size": 64, "target_kl": 0.1, "n_critic_updates": 2}),
    "sb3:ARS": Row(
        DISCRETE | CONTINUOUS,
        2000,
        {"policy": "LinearPolicy", "n_eval_episodes": 4, "learning_rate": 0.1, "delta_std": 0.3},
        READABLE - IMAGES,
    ),
    "imitation:GAIL": Row(ANY, 1024, PPO | {"n_disc_updates_per_round": 16}),
    "imitation:SQIL": Row(DISCRETE | CONTINUOUS, 400, ACTOR),
}
ABSENT = None if HAS_NATIVE_VECTOR else "sb3:CrossQ"
FOR_PIXELS = {"learning_rate": 7e-4, "policy_kwargs.features_extractor_kwargs.features_dim": 32}


def cells():
    """Each form that an agent takes is paired with one of the other kind."""
    for agent, row in TABLE.items():
        seen, taken = sorted(row.observations), sorted(row.actions)
        pairs = list(zip(cycle(seen), cycle(taken), range(max(len(seen), len(taken))), strict=False))
        yield from ((agent, observation, action) for observation, action, _ in pairs if agent != ABSENT)


def job(agent, seen, taken):
    row = TABLE[agent]
    settings = row.settings | (FOR_PIXELS if seen in IMAGES and "policy_kwargs" in row.settings else {})
    if agent == "imitation:SQIL" and taken in CONTINUOUS:
        settings |= {"ent_coef": 0.001}
    return {
        "envs": partial(Cues, seen, taken),
        "agents": agent,
        "seeds": 1,
        "steps": row.steps,
        "demos": cue_demos(seen, taken),
        "teacher": partial(teach, seen, taken) if agent == "imitation:DAgger" else None,
        "settings": {agent: settings},
        "eval_episodes": 12,
        "curve_episodes": 0,
    }


def test_the_table_has_every_agent_that_reads_observations():
    unread = {"random", "demonstrator", "sample-average", "instructed"}
    assert {*AGENTS, *(f"sb3:{name}" for name in (*STOCK, *CONTRIB))} - unread <= set(TABLE)


@pytest.mark.parametrize(("agent", "seen", "taken"), list(cells()))
def test_it_learns(agent, seen, taken):
    """On two seeds of three, or on the first, which saves the time of the others."""

    def learns(seed):
        (run,) = bench(**job(agent, seen, taken) | {"seeds": [seed]}, debug=True, progress=False).runs
        return run.success_rate == 1

    assert learns(0) or (learns(1) and learns(2))


@pytest.mark.parametrize("agent", [agent for agent in TABLE if agent != ABSENT])
def test_every_other_form_is_refused_in_the_plan(agent):
    row = TABLE[agent]
    others = [(seen, min(row.actions)) for seen in set(OBSERVATIONS) - row.observations]
    for seen, taken in others + [("discrete", taken) for taken in set(ACTIONS) - row.actions]:
        with pytest.raises(DemoGridError, match="cannot run on"):
            make_plan(Options.of(Use.BENCH, **job(agent, seen, taken)))


@pytest.mark.skipif(ABSENT is None, reason="this stack has every agent")
def test_an_agent_that_this_stack_lacks_says_where_it_is():
    with pytest.raises(DemoGridError, match=r"Gymnasium 1\.x"):
        bench(**job(ABSENT, "discrete", "box"))


starts = st.integers(-5, 5)
discrete_leaves = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 4), start=starts),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 2, [2, 1]])),
    st.builds(lambda start: spaces.MultiDiscrete([[2, 3]], start=[[start, 7]], dtype=np.int32), starts),
)
boxes = st.builds(
    lambda low, shape, dtype: spaces.Box(low, low + 3, shape, dtype),
    starts,
    st.sampled_from([(), (1,), (2, 2)]),
    st.sampled_from([np.float32, np.int64]),
)


def nests(parts):
    return st.one_of(
        parts,
        st.builds(spaces.Tuple, st.lists(parts, min_size=1, max_size=2)),
        st.builds(spaces.Dict, z=parts, a=parts),
    )


@given(
    st.one_of(st.tuples(nests(discrete_leaves), st.booleans()), st.tuples(nests(boxes), st.just(False))),
    st.integers(0, 99),
)
def test_actions_come_back_from_their_plain_form(case, seed):
    space, actions = case[0], Actions(*case)
    space.seed(seed)
    taken = stack(space, [space.sample() for _ in range(3)])
    plain = actions.from_env(taken)
    assert same(actions.to_env(plain), taken)
    assert all(actions.space.contains(each) and space.contains(actions.to_env(each)) for each in plain)


@given(nests(st.one_of(discrete_leaves, boxes, st.just(spaces.Text(5)))), st.booleans(), st.integers(0, 99))
def test_a_stack_of_observations_is_read_as_each_alone(space, joined, seed):
    space.seed(seed)
    inputs, seen = Inputs(space, joined=joined), [space.sample() for _ in range(3)]
    together = inputs(stack(space, seen))
    assert all(same(pick(together, at), inputs(each)) for at, each in enumerate(seen))


@pytest.mark.parametrize(
    ("shape", "read"), [((84, 84), (1, 84, 84)), ((4, 40, 50, 3), (12, 40, 50)), ((4, 3, 40, 50), (12, 40, 50))]
)
def test_grey_frames_and_stacks_are_images(shape, read):
    inputs, frame = Inputs(spaces.Box(0, 255, shape, np.uint8)), np.zeros(shape, np.uint8)
    frame[(..., 7, 9, slice(None)) if shape[-1] == 3 else (..., 7, 9)] = 200
    assert inputs.space.shape == read and (inputs(frame)[:, 7, 9] == 200).all() and inputs(frame).sum() == 200 * read[0]


def test_text_keeps_its_words_and_their_order():
    things = [
        f"{c} {k}" for c in ("red", "green", "blue", "purple", "yellow", "grey") for k in ("ball", "box", "key", "door")
    ]
    missions = [f"put the {a} next to the {b}" for a in things for b in things]
    assert len(np.unique(bags_of(missions), axis=0)) == len(missions)
