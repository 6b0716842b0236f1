"""Writers of the layouts that public demonstration files have, each with its format's own library."""

import csv
import json
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def steps(episodes):
    """Flat columns, with `done` at every kind of end."""

    def flat(of):
        return np.concatenate([of(episode) for episode in episodes])

    def at_end(flag):
        return flat(lambda e: (np.arange(len(e)) == len(e) - 1) & flag(e))

    return {
        "obs": flat(lambda e: e.observations[:-1]),
        "next": flat(lambda e: e.observations[1:]),
        "act": flat(lambda e: e.actions),
        "rew": flat(lambda e: e.rewards),
        "t": flat(lambda e: np.arange(len(e))),
        "id": np.repeat(np.arange(len(episodes)), list(map(len, episodes))),
        "done": at_end(lambda e: True),
        "term": at_end(lambda e: e.terminated),
        "trunc": at_end(lambda e: e.truncated),
    }


def saved(name, **arrays):
    np.savez_compressed(name, **arrays)
    return name


def stable_baselines(episodes):
    s = steps(episodes)
    returns = [e.total_reward for e in episodes]
    actions = s["act"].reshape(len(s["act"]), -1)
    return saved(
        "sb.npz", obs=s["obs"], actions=actions, rewards=s["rew"], episode_returns=returns, episode_starts=s["t"] == 0
    )


def imitation(episodes):
    s, seen = steps(episodes), np.concatenate([e.observations for e in episodes])
    marks = {"terminal": np.ones(len(episodes), bool), "indices": np.cumsum(list(map(len, episodes)))[:-1]}
    return saved("imitation.npz", obs=seen, acts=s["act"], rews=s["rew"], infos=np.array([{}] * len(s["act"])), **marks)


def course_work(episodes):
    s = steps(episodes)
    actions = s["act"].astype(np.int32) if s["act"].dtype.kind == "i" else s["act"]
    return saved(
        "course.npz",
        observations=s["obs"],
        actions=actions,
        rewards=s["rew"],
        next_observations=s["next"],
        dones=s["done"],
    )


def tensorforce(episodes):
    Path("traces").mkdir()
    for at, e in enumerate(episodes):
        terminal = (np.arange(len(e)) == len(e) - 1) * (1 if e.terminated else 2)
        saved(
            f"traces/trace-{at * 7}.npz",
            states=e.observations[:-1].astype(float),
            actions=e.actions,
            reward=e.rewards,
            terminal=terminal,
        )
    return "traces"


def padded(episodes):
    longest = max(2, *map(len, episodes))

    def block(of):
        return np.stack([np.concatenate([of(e), np.zeros((longest - len(e), *of(e).shape[1:]))]) for e in episodes])

    one_hot = episodes[0].actions.ndim == 1
    return saved(
        "padded.npz",
        obs=block(lambda e: e.observations[:-1]),
        actions=block(lambda e: np.eye(2)[e.actions] if one_hot else e.actions),
    )


def played(episodes):
    def step(e, at):
        seen = {"observation": e.observations[at].tolist(), "next_observation": e.observations[at + 1].tolist()}
        return seen | {"action": e.actions[at].tolist(), "reward": e.rewards[at], "done": at == len(e) - 1}

    listed = [{"seed": e.seed, "steps": [step(e, at) for at in range(len(e))]} for e in episodes]
    Path("play.json").write_text(json.dumps({"player": "p1", "episodes": listed}, indent=1))
    return "play.json"


def rllib(episodes):
    s = steps(episodes)
    named = {"obs": s["obs"], "new_obs": s["next"], "actions": s["act"], "rewards": s["rew"], "dones": s["done"]}
    named |= {"eps_id": s["id"] * 7919 % 1009, "action_prob": s["rew"]}
    batches = ({k: v[at : at + 3].tolist() for k, v in named.items()} for at in range(0, len(s["t"]), 3))
    Path("output.json").write_text("".join(json.dumps({"type": "SampleBatch"} | batch) + "\n" for batch in batches))
    return "output.json"


def lerobot_table(episodes):
    s = steps(episodes)
    late = s["done"] | np.append(s["done"][1:], False)
    named = {"observation.state": s["obs"], "action": s["act"], "next.reward": s["rew"], "next.done": late}
    named |= {"episode_index": s["id"], "frame_index": s["t"], "timestamp": s["t"] / 10}
    image = pa.array([{"bytes": b"png", "path": None}] * len(late))
    return pa.table({name: pa.array(list(values)) for name, values in named.items()} | {"observation.image": image})


def lerobot(episodes):
    for folder in ("robot/data/chunk-000", "robot/meta"):
        Path(folder).mkdir(parents=True)
    Path("robot/meta/episodes.jsonl").write_text('{"episode_index": 0}')
    for at, episode in enumerate(episodes):
        pq.write_table(lerobot_table([episode]), f"robot/data/chunk-000/episode_{at:06}.parquet")
    return "robot"


def arrow(episodes):
    table = lerobot_table(episodes)
    with pa.ipc.new_stream("data.arrow", table.schema) as writer:
        writer.write_table(table, 4)
    return "data.arrow"


def arrow_of_episodes(episodes):
    rows = [
        {"obs": e.observations.tolist(), "acts": e.actions.tolist(), "rews": e.rewards.tolist(), "terminal": True}
        for e in episodes
    ]
    pq.write_table(pa.Table.from_pylist(rows), "rollouts.parquet")
    return "rollouts.parquet"


def d4rl(episodes):
    s = steps(episodes)
    with h5py.File("d4rl.hdf5", "w") as file:
        file.update(observations=s["obs"], actions=s["act"], rewards=s["rew"], terminals=s["term"], timeouts=s["trunc"])
        file.update(
            {"infos/qpos": s["obs"], "metadata/algorithm": "SAC", "metadata/policy/fc0/weight": np.ones((3, 2))}
        )
    return "d4rl.hdf5"


def robomimic(episodes, parts=None):
    with h5py.File("robomimic.hdf5", "w") as file:
        for at, e in enumerate(episodes):
            demo = file.create_group(f"data/demo_{at * 5}")
            demo.update(
                actions=e.actions,
                rewards=e.rewards,
                dones=np.arange(len(e)) % 2 == (len(e) - 1) % 2,
                states=np.zeros((len(e), 9)),
            )
            for name, part in (parts or {"all": slice(None)}).items():
                demo.update({f"obs/{name}": e.observations[:-1, part], f"next_obs/{name}": e.observations[1:, part]})
        file["mask/train"] = np.array([b"demo_0"])
    return "robomimic.hdf5"


def sheet_rows(episodes):
    s = steps(episodes)
    seen, taken = s["obs"], s["act"].reshape(len(s["act"]), -1)
    actions = ["action"] if taken.shape[1] == 1 else [f"action_{at}" for at in range(taken.shape[1])]
    yield [
        "episode",
        "step",
        *(f"obs_{at}" for at in range(seen.shape[1])),
        *actions,
        "reward",
        "terminated",
        "truncated",
    ]
    for at in range(len(seen)):
        yield list(
            map(str, [s["id"][at], s["t"][at], *seen[at], *taken[at], s["rew"][at], s["term"][at], s["trunc"][at]])
        )


def sheet(episodes):
    with open("steps.csv", "w", newline="") as file:
        csv.writer(file).writerows(sheet_rows(episodes))
    return "steps.csv"


def step_lines(episodes):
    """A line for the reset, and one for each step's result, as a loop logs them."""
    with open("log.jsonl", "w") as file:
        for at, e in enumerate(episodes):
            print(json.dumps({"episode": f"e{at}", "obs": e.observations[0].tolist()}), file=file)
            for step in range(len(e)):
                row = {
                    "obs": e.observations[step + 1].tolist(),
                    "action": e.actions[step].tolist(),
                    "reward": e.rewards[step],
                }
                print(json.dumps({"episode": f"e{at}"} | row), file=file)
    return "log.jsonl"


# Each has: whether it stores the last observation, and rewards.
LAYOUTS = {
    stable_baselines: (False, True),
    imitation: (True, True),
    course_work: (True, True),
    tensorforce: (False, True),
    padded: (False, False),
    played: (True, True),
    rllib: (True, True),
    lerobot: (False, True),
    arrow: (False, True),
    arrow_of_episodes: (True, True),
    d4rl: (False, True),
    robomimic: (True, True),
    sheet: (False, True),
    step_lines: (True, True),
}
