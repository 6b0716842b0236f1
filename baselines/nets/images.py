"""Torsos that turn an image into a map of features."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from gym_demogrid.recipes.offers import CellLayout

PATCH, PATCH_FEATURES, PLACE_FEATURES = 6, 16, 32
CONTRAST = 64  # A difference in brightness that counts as 1.


class ResNetShape(NamedTuple):
    width: int | None = None  # Channels in the first stage.
    blocks: int | None = None  # In each stage.

    @property
    def is_wanted(self) -> bool:
        return self.width is not None or self.blocks is not None


class Torso(nn.Module):
    """It takes bytes with their channels last, and gives a map with its channels first."""

    background: Tensor
    layout: CellLayout

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("background", torch.zeros(shape))

    def fit_background(self, images: Tensor) -> None:
        """Unless their mean is taken off, what never changes drowns out what does."""
        if not self.background.any():  # A saved policy that trains on keeps its own.
            self.background.copy_(images.float().mean(dim=0).movedim(-1, 0))


class Patches(Torso):
    """Two strided convolutions, which cost a fraction of a ResNet. Margins keep the edges in sight."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape)
        across = [-(-side // PATCH) for side in shape[1:]]
        self.margins = [-(-(count * PATCH - side) // 2) for count, side in zip(across, shape[1:], strict=True)]
        self.first = nn.Conv2d(shape[0], PATCH_FEATURES, PATCH, PATCH)
        self.second = nn.Conv2d(PATCH_FEATURES, PLACE_FEATURES, 4, 2, padding=1)
        self.layout = CellLayout((across[0] // 2) * (across[1] // 2), PLACE_FEATURES)

    def forward(self, images: Tensor) -> Tensor:
        # The background comes off after the first layer, where there are far fewer numbers.
        weights = self.first.weight / CONTRAST
        offsets = functional.conv2d(self.background[None], -weights, self.first.bias, PATCH, self.margins)
        patches = functional.conv2d(images.movedim(-1, 1).to(offsets.dtype), weights, None, PATCH, self.margins)
        return self.second((patches + offsets).relu()).relu()


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))

    def forward(self, image: Tensor) -> Tensor:
        return image + self.second(self.first(image.relu()).relu())


class ResNet(Torso):
    """IMPALA's torso: three stages, each a convolution, a pooling and some residual blocks."""

    def __init__(self, shape: tuple[int, ...], sizes: ResNetShape) -> None:
        super().__init__(shape)
        width, blocks = sizes.width or 8, 1 if sizes.blocks is None else sizes.blocks
        layers: list[nn.Module] = []
        for before, after in ((shape[0], width), (width, 2 * width), (2 * width, 2 * width)):
            layers += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(3, 2, padding=1)]
            layers += [_Residual(after) for _ in range(blocks)]
        self.layers = nn.Sequential(*layers, nn.ReLU())
        self.layout = CellLayout(-(-shape[1] // 8) * -(-shape[2] // 8), 2 * width)

    def forward(self, images: Tensor) -> Tensor:
        centred = (images.movedim(-1, 1) - self.background) / CONTRAST
        return self.layers(centred.contiguous(memory_format=torch.channels_last))
