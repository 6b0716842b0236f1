"""Draws docs/images: the demonstrator on each task, or with a folder of results, the policies saved there."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gym_demogrid import collect_demos
from gym_demogrid.baselines import load_policy
from gym_demogrid.benchmarks.films import replay_frames, write_gif
from gym_demogrid.registration import ENVS, HARD_EIGHT

IMAGES = Path(__file__).parent / "images"
SIDE = 220


def frames(env_id, policy=None):
    env = gym.make(env_id, render_mode="rgb_array", **({"rooms": 3} if "Gauntlet" in env_id else {}))
    demos = collect_demos(env, 1, seed=0, policy=policy)
    for frame in replay_frames(demos, demos[0], env):
        picture = Image.fromarray(frame)
        picture.thumbnail((SIDE, SIDE))
        yield picture


def short_name(env_id):
    return env_id.split("-")[-2]


def draw_demonstrators():
    for env_id in ENVS:
        write_gif(IMAGES / f"{short_name(env_id)}.gif", map(np.asarray, frames(env_id)), fps=6, overwrite=True)


def draw_policies(folder):
    clips = {
        name: list(frames(name, load_policy(f"{folder}/policies/{name}/demo-ppo-0.policy"))) for name in HARD_EIGHT
    }
    sheets = []
    for step in range(max(map(len, clips.values()))):
        sheet = Image.new("RGB", (4 * (SIDE + 4), 2 * (SIDE + 24)), "#1e202a")
        for at, (name, clip) in enumerate(clips.items()):
            left, top = at % 4 * (SIDE + 4) + 2, at // 4 * (SIDE + 24)
            sheet.paste(clip[min(step, len(clip) - 1)], (left, top + 22))
            ImageDraw.Draw(sheet).text((left + 2, top + 3), short_name(name), "white", ImageFont.load_default(14))
        sheets.append(np.asarray(sheet))
    write_gif(IMAGES / "demo-ppo.gif", sheets, fps=6, overwrite=True)


if __name__ == "__main__":
    draw_policies(sys.argv[1]) if sys.argv[1:] else draw_demonstrators()
