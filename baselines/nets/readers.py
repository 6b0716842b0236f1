"""The first layers of a network: one reader for each part of an observation."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from gym_demogrid.baselines.nets.inputs import Part, is_image
from gym_demogrid.baselines.nets.standardizer import Standardizer
from gym_demogrid.baselines.nets.words import BAG_SIZE

MOST_CODES = 256
CELL_FEATURES, CELL_SCORES = 16, 8


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))

    def forward(self, image: Tensor) -> Tensor:
        return image + self.second(self.first(image.relu()).relu())


class ResNet(nn.Module):
    """IMPALA's torso: three stages, each a convolution, a pooling and `blocks` residual blocks."""

    background: Tensor

    def __init__(self, shape: tuple[int, ...], width: int, blocks: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in ((shape[0], width), (width, 2 * width), (2 * width, 2 * width)):
            layers += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(3, 2, padding=1)]
            layers += [_Residual(after) for _ in range(blocks)]
        self.layers = nn.Sequential(*layers, nn.ReLU(), nn.Flatten())
        self.register_buffer("background", torch.zeros(shape))
        self.size = 2 * width * -(-shape[1] // 8) * -(-shape[2] // 8)

    def fit_background(self, images: Tensor) -> None:
        """Unless their mean is taken off, what never changes drowns out what does."""
        if not self.background.any():  # A saved policy that trains on keeps its own.
            self.background.copy_(images.float().mean(dim=0))

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(((images - self.background) / 64).contiguous(memory_format=torch.channels_last))


class _Codes(nn.Module):
    """A linear layer on one-hot codes, without building them."""

    offsets: Tensor

    def __init__(self, counts: np.ndarray, size: int) -> None:
        super().__init__()
        self.table = nn.EmbeddingBag(int(counts.sum()), size, mode="sum")
        nn.init.normal_(self.table.weight, std=0.5 / len(counts))
        self.register_buffer("offsets", torch.as_tensor(np.cumsum(counts) - counts), persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        return self.table(codes.long().reshape(-1, len(self.offsets)) + self.offsets)


class Cells(nn.Module):
    """A grid of small whole numbers. All cells share one table of codes, so a thing looks the same anywhere.

    Any text weighs a cell's features before they are scored, so that a score can mean "this is what was asked for".
    """

    ramp: Tensor
    offsets: Tensor

    def __init__(self, space: spaces.Box, size: int, reads_text: bool) -> None:
        super().__init__()
        shape, low = space.shape, int(space.low.min())
        self.channels_first = len(shape) == 3 and shape[0] < min(shape[1:])
        self.channels = shape[0] if self.channels_first else shape[-1] if len(shape) > 2 else 1
        self.codes = int(space.high.max()) - low + 1
        self.table = nn.Parameter(torch.randn(self.channels, self.codes, CELL_FEATURES) / self.channels**0.5)
        self.slope = nn.Parameter(torch.randn(self.channels, 1, CELL_FEATURES))  # Some numbers are amounts.
        self.register_buffer("ramp", torch.linspace(0, 1, self.codes)[:, None], persistent=False)
        self.register_buffer("offsets", torch.arange(self.channels) * self.codes, persistent=False)
        self.low, self.gate = low, nn.Linear(BAG_SIZE, CELL_FEATURES) if reads_text else None
        self.score = nn.Linear(CELL_FEATURES, CELL_SCORES)
        self.whole = nn.Linear(math.prod(shape) // self.channels * CELL_SCORES, size)

    def forward(self, values: Tensor, words: Tensor | None) -> Tensor:
        codes = (values.long() - self.low).clamp(0, self.codes - 1)
        codes = codes.unflatten(1, (self.channels, -1)).mT if self.channels_first else codes
        table = (self.table + self.ramp * self.slope).flatten(0, 1)
        features = functional.embedding_bag(codes.reshape(-1, self.channels) + self.offsets, table, mode="sum")
        features = features.view(values.shape[0], -1, CELL_FEATURES)
        if self.gate is not None:
            features = features * (1 + self.gate(words))[:, None]
        return self.whole(self.score(features).relu().flatten(1))


class Measurements(nn.Module):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.standardizer, self.layer = Standardizer(inputs), nn.Linear(inputs, size)

    def forward(self, values: Tensor) -> Tensor:
        return self.layer(self.standardizer(values))


def _is_plain(part: Part) -> bool:
    """Words, flags and shares are on a good scale as they are."""
    return part.is_text or bool((part.space.low == 0).all() and (part.space.high == 1).all())


def _holds_codes(space: Any) -> bool:
    return space.dtype.kind in "iu" and int(space.high.max()) - int(space.low.min()) < MOST_CODES


def reader_for(part: Part, size: int, reads_text: bool, as_they_come: bool, width: int, blocks: int) -> nn.Module:
    """With `as_they_come`, every vector goes straight into a linear layer. The last two shape a ResNet."""
    space = part.space
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.atleast_1d(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        return _Codes(counts.astype(np.int64), size)
    if is_image(space):
        resnet = ResNet(space.shape, width, blocks)
        return nn.Sequential(resnet, nn.Linear(resnet.size, size))
    if as_they_come or _is_plain(part):
        return nn.Linear(space.shape[0], size)
    return Cells(part.given, size, reads_text) if _holds_codes(part.given) else Measurements(space.shape[0], size)
