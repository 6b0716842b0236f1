"""A learned memory of what a grid has shown, and of which cells match it now."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gym_demogrid.recipes.offers import CellLayout

FEATURES, SCORES = 64, 4
FIRST_FADING = -6.0  # Before a sigmoid: untrained, a trace lasts some 400 steps.


def faded_maximum(seen: Tensor, fading: Tensor, before: Tensor) -> Tensor:
    """At each step, the larger of what is `seen` and of the last result less that step's `fading`."""
    if len(seen) == 1:  # ONNX has no running maximum.
        return torch.maximum(seen, before - fading)
    faded = fading.cumsum(dim=0)
    return torch.maximum((seen + faded).cummax(dim=0).values, before) - faded


class CellMemory(nn.Module):
    """It knows only which numbers belong to one cell. All cells share its weights.

    A feature's trace is the most that any cell has lately stood out in it, so it can mean "I saw a thing of this
    sort". The traces choose the weights that score each cell, so a score can mean "this is like what I saw".
    """

    def __init__(self, layout: CellLayout, size: int) -> None:
        super().__init__()
        self.notice, self.fade = nn.Linear(layout.channels, FEATURES, bias=False), nn.Linear(FEATURES, FEATURES)
        self.query = nn.Linear(FEATURES, layout.channels * SCORES)
        self.whole = nn.Linear(layout.count * SCORES + FEATURES, size)
        nn.init.constant_(self.fade.bias, FIRST_FADING)

    def forward(self, cells: Tensor, traces: Tensor, ends: Tensor | None) -> tuple[Tensor, Tensor]:
        """`cells` is `[time * batch, count, channels]`. Returns each step's reading, and the last traces."""
        # Pooling with the channels last is vectorized, where `max` along a dimension is not.
        noticed = self.notice(cells)[None].permute(0, 3, 1, 2)
        strongest = functional.max_pool2d(noticed, (1, cells.shape[1])).permute(0, 2, 3, 1).flatten(0, 2)
        # Above the mean, so that floor and wall count for little and no feature starts dead.
        seen = (strongest - self.notice(cells.mean(dim=1))).view(-1, *traces.shape).float().tanh()
        fading = self.fade(seen).float().sigmoid()
        if ends is not None:
            seen, fading = seen * ~ends[..., None], fading + ends[..., None]
        traces = faded_maximum(seen, fading, traces)
        held = traces.flatten(0, 1).to(strongest.dtype)
        scores = (cells @ self.query(held).unflatten(1, (-1, SCORES))).relu()
        return self.whole(torch.cat([scores.flatten(1), held], dim=1)), traces[-1]
