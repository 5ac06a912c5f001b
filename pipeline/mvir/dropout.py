"""Dropout that draws four decisions from each random number.

On a CPU, torch's own makes an epoch a tenth slower on titles and a quarter slower on articles.
"""

import torch
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Dropout):
    def forward(self, rows: Tensor) -> Tensor:
        if not self.training or rows.is_cuda:
            return super().forward(rows)
        words = torch.empty(-(-rows.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: rows.numel()].view(rows.shape)
        kept = draws.ge_(int(self.p * LEVELS) - LEVELS // 2)
        return rows * kept.to(rows.dtype).mul_(1 / (1 - self.p))
