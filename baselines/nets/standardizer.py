"""Measurements on one scale, whatever their units."""

import torch
from torch import Tensor, nn

LEAST_SPREAD = 0.05  # A number that hardly moves in a few good episodes may move a lot in a poor one.
MOST_DAMPING = 3  # One in tiny units must still be seen.
FARTHEST = 10.0  # In spreads from the mean, unless the fitted values lie further out.
ROUNDING = 1e-6


class Standardizer(nn.Module):
    """It is fitted once, and saved with the weights. Flags are left as they are."""

    mean: Tensor
    spread: Tensor
    limit: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        for name, value in {"mean": 0.0, "spread": 1.0, "limit": torch.inf}.items():
            self.register_buffer(name, torch.full((size,), value))

    def fit(self, values: Tensor) -> None:
        values = values.float().nan_to_num(0, 0, 0)
        spread, is_flag = values.std(dim=0, correction=0), ((values == 0) | (values == 1)).all(dim=0)
        moves = ~is_flag & (spread > ROUNDING * values.abs().amax(dim=0).clamp(min=ROUNDING))
        damped = spread.maximum((MOST_DAMPING * spread).clamp(max=LEAST_SPREAD))
        self.mean.copy_(torch.where(is_flag, 0, values.mean(dim=0)))
        self.spread.copy_(torch.where(moves, damped, 1))
        self.limit.copy_(((values - self.mean) / self.spread).abs().amax(dim=0).clamp(min=FARTHEST))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.spread).clamp(-self.limit, self.limit)
