"""Feature extraction's last step (section 2.1): a backbone's channels to the model's width."""

import torch
from torch import Tensor, nn

# As a share of the channels' mean. Without it, one that is nearly silent in the sample is amplified without bound.
DEVIATION_FLOOR = 0.5
EPSILON = 1e-6


class Projection(nn.Module):
    centre: Tensor
    factor: Tensor

    def __init__(self, *, channels: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(channels, width)
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("factor", torch.ones(channels))

    def standardise(self, sample: Tensor) -> None:
        """From here on each channel is centred and scaled as in `sample`, (..., channels)."""
        if len(rows := sample.flatten(0, -2).float()) > 1:
            deviation, self.centre = torch.std_mean(rows, dim=0)
            self.factor = 1 / deviation.clamp(min=DEVIATION_FLOOR * deviation.mean() + EPSILON)

    def forward(self, rows: Tensor) -> Tensor:
        factor = self.factor.to(rows.dtype)
        return self.linear(torch.addcmul((-self.centre * self.factor).to(rows.dtype), rows, factor))
