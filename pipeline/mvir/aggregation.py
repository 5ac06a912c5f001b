"""Multi-view aggregation (MVA, section 2.4). Shapes: b items, n views, d width, c classes."""

import math

import torch
from torch import Tensor, nn

from pipeline.mvir.dropout import Dropout
from pipeline.mvir.pooling import weighted_sums


class Aggregators(nn.Module):
    """Eq. 9: each aggregator pools all the rows by attention, with a learned query of its own."""

    def __init__(self, *, width: int, count: int) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(count, width))

    def forward(self, rows: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The pools (b, count, d), and their weights (b, count, rows)."""
        scores = (rows @ self.queries.T).mT.float() / math.sqrt(rows.shape[-1])
        weights = (scores if mask is None else scores.masked_fill(~mask[:, None], -torch.inf)).softmax(dim=-1)
        return weighted_sums(weights, rows), weights


class Decision(nn.Module):
    """Eq. 10: each cue, joined with the text, gives its own logits (b, n, c)."""

    def __init__(self, *, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), Dropout(dropout))
        self.logits = nn.Linear(width, classes)

    def forward(self, cues: Tensor, text: Tensor) -> Tensor:
        return self.logits(self.hidden(torch.cat([cues, text.expand_as(cues).to(cues.dtype)], dim=-1))).float()


def decide(logits: Tensor, deciding_class: int | None) -> tuple[Tensor, Tensor]:
    """Eq. 11: each item's log-probabilities (b, c), and the cue that settled them (b).

    The cue that is surest of `deciding_class` decides. With no such class, the cues' probabilities are averaged.
    """
    log_probabilities = logits.log_softmax(dim=-1)
    if deciding_class is None:
        surest = log_probabilities.amax(dim=-1).argmax(dim=1)
        return log_probabilities.logsumexp(dim=1) - math.log(logits.shape[1]), surest
    column = torch.full([1], deciding_class, device=logits.device)
    others = logits.index_fill(-1, column, -torch.inf).logsumexp(dim=-1)
    # By log-odds, which still differ where the probabilities have all rounded to 1.
    cue = (logits[..., deciding_class] - others).argmax(dim=1)
    return log_probabilities.take_along_dim(cue[:, None, None], dim=1)[:, 0], cue
