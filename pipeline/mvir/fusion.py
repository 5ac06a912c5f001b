"""Multi-view feature fusion (MVFF, section 2.3). Shapes: b items, n views, m tokens, h heads, d width."""

import torch
from torch import Tensor, nn

from pipeline.mvir.dropout import Dropout
from pipeline.mvir.pooling import weighted_sums


class CoAttention(nn.Module):
    """Eq. 5 to 7, with the views as queries and the text as keys and values.

    There are far fewer queries than tokens, so the key and value projections are applied on the query side:
    q (T Wk)' = (q Wk') T' and a (T Wv) = (a T) Wv. The text is never projected.
    """

    def __init__(self, *, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.output = nn.Linear(width, width)

    def forward(self, views: Tensor, text: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The attended views (b, n, d), and the attention (b, n, h, m)."""
        queries = self.query(views).unflatten(-1, (self.heads, -1))
        keys, values = (part.weight.unflatten(0, (self.heads, -1)) for part in (self.key, self.value))
        folded = torch.einsum("bnhe,hed->bnhd", queries * queries.shape[-1] ** -0.5, keys).flatten(1, 2)
        # With the text on the left, its gradient comes in its own layout and is quick to add up.
        scores = (text @ folded.mT).mT.float()
        attention = scores.masked_fill(~mask[:, None], -torch.inf).softmax(dim=-1)
        gathered = weighted_sums(attention, text).unflatten(1, (-1, self.heads))
        heads = torch.einsum("bnhd,hed->bnhe", gathered, values)
        return self.output(heads.flatten(2)), attention.unflatten(1, (-1, self.heads))


class FusionLayer(nn.Module):
    def __init__(self, *, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = CoAttention(width=width, heads=heads)
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        self.after_attention, self.after_feed_forward = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(dropout)

    def silence(self) -> None:
        """Zeroes the end of both branches, so that the layer only normalises the views."""
        for parameter in (*self.attention.output.parameters(), *self.feed_forward[-1].parameters()):
            nn.init.zeros_(parameter)

    def forward(self, views: Tensor, text: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        attended, attention = self.attention(views, text, mask)
        attended = self.after_attention(views + self.dropout(attended))  # Eq. 6
        return self.after_feed_forward(views + self.dropout(self.feed_forward(attended))), attention  # Eq. 8
