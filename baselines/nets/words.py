"""Text as a vector of fixed size, with no vocabulary to learn or store. docs/policies.md gives the rule."""

import re
import zlib
from typing import Any

import numpy as np

from gym_demogrid.errors import DemoGridError

BAG_SIZE = 256


def _bag(text: str) -> np.ndarray:
    """Runs of two and three words keep their order. Each token has two places, so that two seldom look alike."""
    words = re.findall(r"\w+|\S", text)
    tokens = [" ".join(words[at : at + run]) for run in (1, 2, 3) for at in range(len(words) - run + 1)]
    hashes = [zlib.crc32(token.encode(errors="surrogatepass")) for token in tokens]
    places = np.array([(value >> shift) % BAG_SIZE for value in hashes for shift in (0, 16)], int)
    return np.bincount(places, minlength=BAG_SIZE).astype(np.float32)


def bags_of(texts: Any) -> np.ndarray:
    """Of one text, or of any array of them."""
    texts = np.asarray(texts, object)
    if wrong := [text for text in texts.flat if not isinstance(text, str)]:
        raise DemoGridError(f"a network reads arrays of fixed size and text, not a {type(wrong[0]).__name__}")
    bags = {text: _bag(text) for text in set(texts.flat)}
    return np.array([bags[text] for text in texts.flat], np.float32).reshape(*texts.shape, BAG_SIZE)
