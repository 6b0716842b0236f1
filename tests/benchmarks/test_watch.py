"""Seeing a policy play: `demogrid watch`, and the report's episodes."""

import base64
import io
import os
import re
import shutil
from pathlib import Path

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pexpect
import pytest
from PIL import Image

from gym_demogrid import collect_demos
from gym_demogrid.baselines import Setup, find_agent, save_policy
from gym_demogrid.benchmarks import bench
from gym_demogrid.benchmarks.cli.play import window
from gym_demogrid.benchmarks.films import write_gif
from gym_demogrid.data.source import Source
from gym_demogrid.rendering.window import Window
from helpers import DEMOGRID, balance


@pytest.fixture(autouse=True)
def _policy():
    shutil.copy(Path(__file__).parents[1] / "fixtures/version-1-q.policy", "q.policy")


def test_files(cli):
    assert "return 0.91 in 10 steps, a success" in cli("watch q.policy --out q.gif")
    cli("watch q.policy --out q.MP4 --episodes 2")
    assert Image.open("q.gif").n_frames == 11 and imageio_ffmpeg.count_frames_and_secs("q.MP4")[0] == 22
    for line, message in [
        ("--out q.gif", "already exists"),
        ("--out q.avi", ".gif or .mp4"),
        ("--out a.gif --env CartPole-v1", "observation space"),
        ("", "--out FILE.gif"),
    ]:
        assert message in cli(f"watch q.policy {line}", 2)


def test_a_long_gif_is_thinned_and_keeps_its_length_and_its_end():
    write_gif(
        "long.gif", (np.full((2, 2, 3), (at % 8 * 32, 0, 255 * (at == 4999)), np.uint8) for at in range(5000)), 50
    )
    with Image.open("long.gif") as film:
        total = sum(film.seek(at) or film.info["duration"] for at in range(film.n_frames))
        assert (
            film.n_frames <= 2000
            and total == pytest.approx(101_000, rel=0.01)
            and film.convert("RGB").getpixel((0, 0))[2] == 255
        )


def test_a_window(cli, monkeypatch):
    shown = []
    monkeypatch.setattr(window, "_INVISIBLE_DRIVERS", ())
    monkeypatch.setattr(Window, "show", lambda _, frame: shown.append(frame.tobytes()))
    assert cli("watch q.policy --fps 1000").count("a success") == 5 and len(set(shown)) == 55


@pytest.mark.parametrize(("policy", "drawn"), [("q.policy", "@"), ("poles.policy", "\u2580")])
def test_a_terminal(policy, drawn):
    save_policy("poles.policy", find_agent("q")(Setup(Source.of(gym.make("CartPole-v1")))), "q")
    words = [*DEMOGRID[1:], "watch", policy, "--episodes", "9999"]
    viewer = pexpect.spawn(
        DEMOGRID[0], words, encoding="utf-8", env={**os.environ, "TERM": "xterm-256color"}, timeout=60
    )
    viewer.expect_exact(drawn)
    viewer.expect("Episode 2 of")
    viewer.send("q")
    viewer.expect("Episode 1 of 9999, seed \\d+: return")
    viewer.expect(pexpect.EOF)
    assert viewer.wait() == 0


def clips(folder):
    page = Path(folder, "report.html").read_text(encoding="utf-8")
    found = re.findall(r'alt="(.*?), playing" src="data:image/webp;base64,(.*?)"', page)
    return {label: Image.open(io.BytesIO(base64.b64decode(data))).n_frames for label, data in found}


def test_the_report_shows_each_agent_beside_a_demonstration():
    quick = {"seeds": 2, "debug": True, "progress": False}
    bench(agents=["q", "<b>=frozen"], error_rate=0.0, out="grid", **quick)
    assert clips("grid").keys() == {"A demonstration", "q", "&lt;b&gt;"} and clips("grid")["q"] > 3
    demos = collect_demos("CartPole-v1", 2, policy=balance, seed=0)
    bench(demos=demos, agents=["random"], eval_episodes=2, out="poles", **quick)
    assert clips("poles").keys() == {"A demonstration", "random"} and Path("poles/report.html").stat().st_size < 300_000


class CrashesWhenDrawn(gym.Wrapper):
    def render(self):
        os.abort()


def test_an_env_that_crashes_when_it_is_drawn_costs_only_the_episodes(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    bench(
        "CartPole-v1", "random", 1, wrappers=[CrashesWhenDrawn], eval_episodes=1, out="out", debug=True, progress=False
    )
    assert clips("out") == {}
