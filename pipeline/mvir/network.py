"""MViR from its three modules (Figure 2). Shapes: b items, n views, m tokens, i images, r regions, c classes."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from pipeline.mvir.aggregation import Aggregators, Decision, decide
from pipeline.mvir.dropout import Dropout
from pipeline.mvir.fusion import FusionLayer
from pipeline.mvir.posts import PostBatch
from pipeline.mvir.projection import Projection
from pipeline.mvir.representation import FixedBands, RegionScores, summarise
from pipeline.mvir.tops import Tops

Ablation = Literal["mvr", "mvff", "mva"]


class Output(NamedTuple):
    log_probabilities: Tensor  # (b, c)
    cue: Tensor  # (b) the deciding cue
    view_weights: Tensor  # (b, cues, n)
    region_weights: Tensor  # (b, n, i * r)
    attention: Tensor | None  # (b, n, heads, m), in the last fusion layer


class Network(nn.Module):
    """The three sizes are those of what `tops` gives. `MViR` describes the other arguments."""

    def __init__(
        self,
        *,
        tops: Tops,
        token_channels: int,
        region_channels: int,
        regions: int,
        classes: int,
        views: int,
        width: int,
        heads: int,
        layers: int,
        dropout: float,
        deciding_class: int | None,
        without: Ablation | None,
    ) -> None:
        super().__init__()
        self.tops, self.deciding_class = tops, deciding_class
        self.project_tokens = Projection(channels=token_channels, width=width)
        self.project_regions = Projection(channels=region_channels, width=width)
        self.dropout = Dropout(dropout)
        self.no_image = nn.Parameter(0.02 * torch.randn(1, regions, width))
        self.scores = FixedBands(views=views) if without == "mvr" else RegionScores(width=width, views=views)
        self.fusion = nn.ModuleList(
            FusionLayer(width=width, heads=heads, dropout=dropout) for _ in range(0 if without == "mvff" else layers)
        )
        self.aggregators = None if without == "mva" else Aggregators(width=width, count=views)
        self.text_aggregator = Aggregators(width=width, count=1)
        self.decision = Decision(width=width, classes=classes, dropout=dropout)

    def forward(self, batch: PostBatch) -> Output:
        batch = self.tops(batch)
        text = nn.functional.embedding(batch.token_places, self.dropout(self.project_tokens(batch.tokens)))
        regions = self.no_image.to(text.dtype)
        if len(batch.regions):
            regions = torch.cat([self.project_regions(batch.regions), regions])
        # Scored before dropout, whose noise would make the views differ in training alone.
        scores = self.scores(regions)
        views, region_weights = summarise(self.dropout(regions), scores, batch.image_places, batch.image_mask)
        attention = None
        for layer in self.fusion:
            views, attention = layer(views, text, batch.token_mask)
        if self.aggregators is None:
            cues, view_weights = views.mean(dim=1, keepdim=True), torch.ones_like(views[:, None, :, 0])
        else:
            cues, view_weights = self.aggregators(views)
        logits = self.decision(cues, self.text_aggregator(text, batch.token_mask)[0])
        decision = decide(logits if batch.prior is None else logits + batch.prior[:, None], self.deciding_class)
        return Output(*decision, view_weights, region_weights, attention)
