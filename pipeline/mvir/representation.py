"""Multi-view representation (MVR, section 2.2). Shapes: b items, i images, r regions, n views, d width."""

import torch
from torch import Tensor, nn

from pipeline.mvir.pooling import weighted_sums

# Table 2: kernel size, dilation and channels.
PYRAMID = ((1, 1, 256), (3, 1, 128), (3, 2, 128), (3, 3, 128), (5, 1, 128), (5, 2, 128), (5, 3, 128))


class RegionScores(nn.Module):
    """Eq. 1 and 2, and the linear part of Eq. 3: (images, r, d) to (images, r, n)."""

    def __init__(self, *, width: int, views: int) -> None:
        super().__init__()
        self.pyramid = nn.ModuleList(
            nn.Conv1d(width, channels, size, dilation=dilation, padding=dilation * (size // 2))
            for size, dilation, channels in PYRAMID
        )
        self.score = nn.Linear(sum(channels for _, _, channels in PYRAMID), views)

    def forward(self, regions: Tensor) -> Tensor:
        along = regions.transpose(1, 2)
        return self.score(torch.cat([convolution(along).mT for convolution in self.pyramid], dim=2).relu())


class FixedBands(nn.Module):
    """In place of MVR, for the ablation: view j is the plain mean of the j-th run of regions."""

    def __init__(self, *, views: int) -> None:
        super().__init__()
        self.views = views

    def forward(self, regions: Tensor) -> Tensor:
        count = regions.shape[1]
        inside = nn.functional.adaptive_avg_pool1d(torch.eye(count, device=regions.device), self.views) > 0
        return inside.to(regions.dtype).log().expand(len(regions), -1, -1)


def summarise(regions: Tensor, scores: Tensor, places: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 3 and 4, over the regions of all of an item's images: views (b, n, d) and weights (b, n, i * r)."""
    scores = scores[places].masked_fill(~mask[:, :, None, None], -torch.inf)
    weights = scores.flatten(1, 2).mT.float().softmax(dim=-1)
    return weighted_sums(weights, regions[places].flatten(1, 2)), weights
