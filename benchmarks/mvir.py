"""MViR at GossipCop's shape, against the same network from stock modules on fully padded batches.

It needs no data, and only torch, NumPy, SciPy, scikit-learn and pytorch-optimizer: python -m benchmarks.mvir
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.peak import operations, share_of_peak
from benchmarks.timing import Row, compared, timed
from pipeline.device import Hardware, detect
from pipeline.matrices import Ragged, RegionSet
from pipeline.mvir.aggregation import Aggregators, Decision, decide
from pipeline.mvir.model import MViR
from pipeline.mvir.posts import Posts
from pipeline.mvir.representation import RegionScores
from pipeline.store.memory import reusing_memory

ITEMS, TOKENS, BATCH, WIDTH, VIEWS = 640, 394, 32, 256, 12


class Stock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.regions = (nn.Sequential(nn.Linear(size, WIDTH), nn.Dropout(0.5)) for size in (768, 512))
        self.scores = RegionScores(width=WIDTH, views=VIEWS)
        self.attention = nn.ModuleList(nn.MultiheadAttention(WIDTH, 4, batch_first=True) for _ in range(3))
        self.feed_forward = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)) for _ in range(3)
        )
        self.norms, self.dropout = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(6)), nn.Dropout(0.5)
        self.cues, self.text = Aggregators(width=WIDTH, count=VIEWS), Aggregators(width=WIDTH, count=1)
        self.decision = Decision(width=WIDTH, classes=2, dropout=0.5)

    def forward(self, tokens: Tensor, mask: Tensor, regions: Tensor) -> Tensor:
        text, regions = self.tokens(tokens), self.regions(regions)
        views = self.scores(regions).softmax(dim=1).mT @ regions
        for layer, (attention, feed_forward) in enumerate(zip(self.attention, self.feed_forward, strict=True)):
            attended = attention(views, text, text, key_padding_mask=~mask, need_weights=False)[0]
            attended = self.norms[2 * layer](views + self.dropout(attended))
            views = self.norms[2 * layer + 1](views + self.dropout(feed_forward(attended)))
        return decide(self.decision(self.cues(views)[0], self.text(text, mask)[0]), 0)[0]


def stock_epoch(posts: Posts, labels: np.ndarray, hardware: Hardware) -> None:
    device = hardware.device
    network = Stock().to(device)
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-4)
    for items in np.arange(len(labels)).reshape(-1, BATCH).tolist():
        padded = np.stack(
            [np.pad(posts.tokens[item], ((0, TOKENS - len(posts.tokens[item])), (0, 0))) for item in items]
        )
        mask = torch.tensor(np.arange(TOKENS) < posts.tokens.lengths[items, None], device=device)
        regions = np.stack([posts.regions.regions[item] for item in items])
        tokens, images = (torch.tensor(rows, device=device).float() for rows in (padded, regions))
        with hardware.autocast():
            logs = network(tokens, mask, images).float()
        optimiser.zero_grad()
        nn.functional.nll_loss(logs, torch.tensor(labels[items], device=device)).backward()
        optimiser.step()


def run(items: int = ITEMS) -> Iterator[Row]:
    random, hardware = np.random.default_rng(0), detect()
    # About half of the articles fill the limit.
    lengths = np.minimum(random.integers(20, 2 * TOKENS, items), TOKENS)
    tokens, regions = (
        Ragged(random.standard_normal((sizes.sum(), width), np.float32).astype(np.float16), np.cumsum([0, *sizes]))
        for sizes, width in ((lengths, 768), (np.full(items, 49), 512))
    )
    posts = Posts(tokens, RegionSet(regions, Ragged(np.arange(items), np.arange(items + 1))))
    labels = random.integers(2, size=items)
    model = MViR(
        classes=2,
        deciding_class=0,
        views=VIEWS,
        width=WIDTH,
        heads=4,
        layers=3,
        dropout=0.5,
        standardise=False,
        epochs=1,
        patience=0,
        batch_size=BATCH,
        learning_rate=1e-4,
    )
    fit = partial(model.fit, posts, np.arange(items), labels, hardware=hardware)
    with reusing_memory():
        ours = min(timed(fit)[0] for _ in range(2))
        peer = min(timed(lambda: stock_epoch(posts, labels, hardware))[0] for _ in range(2))
    share, target = share_of_peak(operations(fit), ours, hardware.precision), 5 if hardware.device == "cuda" else 3
    note = f"less work: the peer pads every text to {TOKENS} tokens; {share}"
    yield compared(f"MViR epoch of {items} items on {hardware.device}", ours, peer, target, note)


if __name__ == "__main__":
    print(*(row.result() for row in run()))
