"""demo-ppo's colour naming in torch, since the compiled `Recolourer` cannot be traced. A test holds the two equal."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gym_demogrid.engine.levels import TASK_COLOURS
from gym_demogrid.errors import DemoGridError
from gym_demogrid.observations import Observer, OneHot, Symbolic

_COLOURS = 8  # A cell is its kind times this, plus its colour.


def _renamed(cells: Tensor, legend: Tensor) -> tuple[Tensor, Tensor]:
    """The legend holds the first cell seen of each colour, and then zeros."""
    colours, entries, names = cells % _COLOURS, [], torch.zeros_like(cells)
    for name, entry in enumerate(legend.unbind(dim=1), 1):
        unnamed = (colours > 0) & (names == 0)
        first = (cells * unnamed).gather(1, unnamed.int().argmax(dim=1, keepdim=True))[:, 0]
        entries.append(entry := torch.where(entry > 0, entry, first))
        names = torch.where(unnamed & (colours == entry[:, None] % _COLOURS), name, names)
    return cells - colours + names, torch.stack(entries, dim=1)


class ColourNaming:
    legend_size = TASK_COLOURS

    def __init__(self, observer: Observer) -> None:
        if not isinstance(observer, OneHot | Symbolic):
            raise DemoGridError("colour naming on pixels cannot be exported. Train this policy with recolour=false")
        self.observer = observer

    def __call__(self, observations: Tensor, legend: Tensor) -> tuple[tuple[Tensor, Tensor], Tensor]:
        """What the network sees, and the next legend."""
        observer = self.observer
        if isinstance(observer, OneHot):
            codes, facing = observations[:, :-4], observations[:, -4:]
            codes = codes.reshape(-1, observer.slots, observer.width) @ torch.tensor(observer.channel_codes)
        else:
            codes, facing = observations[:, :-1], observations[:, -1:]
        codes, legend = _renamed(codes.long(), legend.long())
        if isinstance(observer, OneHot):
            rows = np.eye(observer.width, dtype=np.float32)[observer.channels].max(axis=1)
            codes = functional.embedding(codes, torch.tensor(rows)).flatten(1)
        return (torch.cat([codes.to(facing.dtype), facing], dim=1), legend // _COLOURS), legend.float()
