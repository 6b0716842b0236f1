"""The first layers of a network: one reader for each part of an observation."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from gym_demogrid.baselines.nets.images import Patches, ResNet, ResNetShape, Torso
from gym_demogrid.baselines.nets.inputs import Inputs, Part, is_image
from gym_demogrid.baselines.nets.standardizer import Standardizer
from gym_demogrid.baselines.nets.words import BAG_SIZE
from gym_demogrid.recipes.offers import CellLayout

MOST_CODES = 256
CELL_FEATURES, CELL_SCORES = 16, 8


class GridReader(nn.Module):
    """It returns its reading of the whole, and `[batch, count, channels]` for a `CellMemory`."""

    layout: CellLayout


class _Flat(nn.Linear):
    """It reads a feature map in the order that policies of format 1 have."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(1))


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


class Flags(GridReader):
    """A grid of flags or shares, such as one-hot codes, and then perhaps a few more."""

    def __init__(self, inputs: int, size: int, layout: CellLayout, channels_first: bool = False) -> None:
        super().__init__()
        self.layout, self.channels_first, self.whole = layout, channels_first, nn.Linear(inputs, size)

    def forward(self, values: Tensor, words: Tensor | None) -> tuple[Tensor, Tensor]:
        count, channels = self.layout
        grid = values[:, : count * channels]
        cells = grid.unflatten(1, (channels, count)).mT if self.channels_first else grid.unflatten(1, self.layout)
        return self.whole(values), cells.contiguous()


class Picture(GridReader):
    """Each place in the torso's last feature map is a cell."""

    def __init__(self, torso: Torso, size: int) -> None:
        super().__init__()
        self.torso, self.layout, self.whole = torso, torso.layout, nn.Linear(math.prod(torso.layout), size)

    def forward(self, values: Tensor, words: Tensor | None) -> tuple[Tensor, Tensor]:
        cells = self.torso(values).permute(0, 2, 3, 1).flatten(1, 2)
        return self.whole(cells.flatten(1)), cells


class Cells(GridReader):
    """A grid of small whole numbers. All cells share one table of codes, so a thing looks the same anywhere.

    Any text weighs a cell's features before they are scored, so that a score can mean "this is what was asked for".
    """

    ramp: Tensor
    offsets: Tensor

    def __init__(self, space: spaces.Box, size: int, reads_text: bool) -> None:
        super().__init__()
        low, (self.channels_first, self.channels) = int(space.low.min()), _channels_in(space.shape)
        self.layout = CellLayout(math.prod(space.shape) // self.channels, CELL_FEATURES)
        self.codes = int(space.high.max()) - low + 1
        self.table = nn.Parameter(torch.randn(self.channels, self.codes, CELL_FEATURES) / self.channels**0.5)
        self.slope = nn.Parameter(torch.randn(self.channels, 1, CELL_FEATURES))  # Some numbers are amounts.
        self.register_buffer("ramp", torch.linspace(0, 1, self.codes)[:, None], persistent=False)
        self.register_buffer("offsets", torch.arange(self.channels) * self.codes, persistent=False)
        self.low, self.gate = low, nn.Linear(BAG_SIZE, CELL_FEATURES) if reads_text else None
        self.score = nn.Linear(CELL_FEATURES, CELL_SCORES)
        self.whole = nn.Linear(self.layout.count * CELL_SCORES, size)

    def forward(self, values: Tensor, words: Tensor | None) -> tuple[Tensor, Tensor]:
        codes = (values.long() - self.low).clamp(0, self.codes - 1)
        codes = codes.unflatten(1, (self.channels, -1)).mT if self.channels_first else codes
        table = (self.table + self.ramp * self.slope).flatten(0, 1)
        features = functional.embedding_bag(codes.reshape(-1, self.channels) + self.offsets, table, mode="sum")
        features = features.view(values.shape[0], -1, CELL_FEATURES)
        if self.gate is not None:
            features = features * (1 + self.gate(words))[:, None]
        return self.whole(self.score(features).relu().flatten(1)), features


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


def _channels_in(shape: tuple[int, ...]) -> tuple[bool, int]:
    """Whether they come first, and how many there are."""
    if len(shape) == 3 and shape[0] < min(shape[1:]):
        return True, shape[0]
    return False, shape[-1] if len(shape) > 2 else 1


def reader_for(part: Part, size: int, inputs: Inputs, layout: CellLayout | None, resnet: ResNetShape) -> nn.Module:
    """`layout` is what the env says of a flattened grid."""
    space, given = part.space, part.given
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.atleast_1d(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        return _Codes(counts.astype(np.int64), size)
    if is_image(space):
        torso = ResNet(space.shape, resnet) if inputs.first_format or resnet.is_wanted else Patches(space.shape)
        if inputs.first_format:
            return nn.Sequential(torso, _Flat(math.prod(torso.layout), size))
        return Picture(torso, size)
    if inputs.first_format:
        return nn.Linear(space.shape[0], size)
    if not _is_plain(part):
        reads_text = any(each.is_text for each in inputs.parts.values())
        return Cells(given, size, reads_text) if _holds_codes(given) else Measurements(space.shape[0], size)
    if layout is not None and 0 < math.prod(layout) <= space.shape[0]:
        return Flags(space.shape[0], size, layout)
    if not part.is_text and len(given.shape) == 3:
        channels_first, channels = _channels_in(given.shape)
        return Flags(space.shape[0], size, CellLayout(space.shape[0] // channels, channels), channels_first)
    return nn.Linear(space.shape[0], size)
