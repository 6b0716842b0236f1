from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gym_demogrid import DemoGridError, Demos, collect_demos
from gym_demogrid.worlds.maps import MapError
from helpers import play

MAP = "S.#G\na.A.\n.H#$"


def test_a_map_comes_with_a_demonstrator_and_an_optimum():
    env = gym.make("DemoGrid-v0", map=MAP).unwrapped
    assert collect_demos(env, 1)[0].actions.tolist() == [1, 3, 3, 3, 0]
    assert env.optimal_return() == pytest.approx(0.96)
    into_hazard = iter([3, 1, 1])
    assert play(env, lambda _: next(into_hazard)) == ([-0.01, -0.01, -1.0], {"is_success": False, "stage": 0})


def test_episodes_begin_at_any_start():
    env = gym.make("DemoGrid-v0", map="S.G..S")
    assert {env.reset(seed=seed)[0] for seed in range(20)} == {0, 5}
    assert env.unwrapped.optimal_return() == pytest.approx((0.99 + 0.98) / 2)


@pytest.mark.parametrize(
    "saved",
    [
        MAP.replace("\n", "\r\n").encode(),
        MAP.replace("\n", "\r").encode(),
        b"\xef\xbb\xbf" + MAP.encode(),
        f"\n\n{MAP}\n\n \n".encode(),
        MAP.replace("\n", " \t\n\n").encode(),
        ("    " + MAP.replace("\n", "\n    ")).encode(),
        b"s.#g\na.A.\n.h#$",
    ],
)
def test_a_map_file_as_people_save_it(saved):
    path = Path("ma carte é.txt")
    path.write_bytes(saved)
    assert collect_demos("DemoGrid-v0", 2, 0.3, seed=0, map_path=path) == collect_demos(
        "DemoGrid-v0", 2, 0.3, seed=0, map=MAP
    )


def test_demonstrations_carry_their_map():
    Path("map.txt").write_text(MAP)
    collect_demos("DemoGrid-v0", 2, map_path="map.txt").save("mine.demos")
    Path("map.txt").unlink()
    assert Demos.load("mine.demos").verify() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S..\n.G", "line 2, column 3: the map is ragged"),
        ("\n\n  S.\n  .?\n  .G", "line 4, column 4: unknown symbol '\\?'"),
        ("S .G", "line 1, column 2: unknown symbol ' '"),
        ("S#G", "line 1, column 1: the map is unsolvable"),
        ("S.GHS", "line 1, column 5: the map is unsolvable"),
        ("SAaG", "unsolvable"),
        ("SaaG", "column 2: key 'a' has no door 'A'"),
        ("SAAG", "column 2: door 'A' has no key 'a'"),
        ("..G", "no start"),
        ("S..", "no goal"),
        (" \n", "empty"),
        ("SG" + "." * 127, "line 1, column 129: the map is too large"),
        ("S\nG\n" + ".\n" * 127, "line 129, column 1: the map is too large"),
        pytest.param("." * 10**7, "over 100,000 characters", id="huge"),
        (["S", "G"], "must be text"),
    ],
)
def test_a_bad_map_is_named_with_its_place(text, message):
    with pytest.raises(MapError, match=message):
        gym.make("DemoGrid-v0", map=text)


def test_another_encoding_is_named():
    Path("map.txt").write_text(MAP, encoding="utf-16")
    with pytest.raises(MapError, match="save the map as UTF-8"):
        gym.make("DemoGrid-v0", map_path="map.txt")


def rectangles():
    cells = st.sampled_from("......##SGH$aAbB")
    return (
        st.integers(1, 5)
        .flatmap(lambda n: st.lists(st.text(cells, min_size=n, max_size=n), min_size=1, max_size=5))
        .map("\n".join)
    )


@given(st.one_of(st.text(max_size=30), rectangles(), rectangles().map(lambda text: f"S{text[1:-1]}G")))
def test_any_text_is_refused_clearly_or_is_solved(text):
    try:
        env = gym.make("DemoGrid-v0", map=text).unwrapped
    except DemoGridError as error:
        assert "map" in str(error)
        return
    for episode in collect_demos(env, 3, seed=0):
        assert episode.success
        assert episode.total_reward == pytest.approx(
            env.optimal_return(divmod(episode.observations[0], env.world.shape[1]))
        )
