"""The steps that train MViR's network."""

import math
from copy import deepcopy

import numpy as np
import torch
from pytorch_optimizer import AdaBelief
from torch.nn.functional import nll_loss
from torch.optim.swa_utils import get_ema_multi_avg_fn

from pipeline.mvir.diversity import diversity_loss
from pipeline.mvir.network import Network
from pipeline.mvir.posts import Batcher

# In the running average, step k counts in proportion to about k to this power.
RECENCY = 2
# The paper's learning rate. Pretrained layers are never stepped faster.
PRETRAINED_RATE = 1e-4


class Trainer:
    """Steps `network`, and keeps the running average of its weights in `averaged`.

    The average varies less from epoch to epoch, so a small validation split chooses among epochs more surely.
    """

    def __init__(
        self, network: Network, batcher: Batcher, *, batch_size: int, learning_rate: float, diversity: float
    ) -> None:
        self.network, self.batcher, self.batch_size, self.diversity = network, batcher, batch_size, diversity
        fresh = [weight for name, weight in network.named_parameters() if not name.startswith("tops.")]
        groups: list[dict[str, object]] = [
            {"params": fresh},
            {"params": list(network.tops.parameters()), "lr": min(learning_rate, PRETRAINED_RATE)},
        ]
        self.optimiser = AdaBelief(groups, lr=learning_rate)
        self.averaged, self.steps = deepcopy(network).eval(), 0

    def epoch(self, rows: np.ndarray, labels: np.ndarray) -> float:
        """One pass over `rows` in their order. Returns their mean cross-entropy."""
        hardware = self.batcher.hardware
        targets, total = torch.tensor(labels, device=hardware.device), torch.zeros((), device=hardware.device)
        # Of near-equal sizes, so that no step rests on the one or two posts left over.
        count = math.ceil(len(rows) / self.batch_size)
        for part, truth in zip(np.array_split(rows, count), targets.tensor_split(count), strict=True):
            batch = self.batcher(part)
            with hardware.autocast():
                output = self.network(batch)
            loss = nll_loss(output.log_probabilities, truth)  # Eq. 12
            regions = batch.image_mask.sum(dim=1) * self.network.no_image.shape[1]
            self._step(loss + self.diversity * diversity_loss(output.region_weights, regions))
            total += loss.detach() * len(part)
        return float(total) / len(rows)

    def _step(self, loss: torch.Tensor) -> None:
        loss.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.steps += 1
        average = get_ema_multi_avg_fn(decay=max(0, 1 - (RECENCY + 1) / self.steps))
        average(list(self.averaged.parameters()), list(self.network.parameters()), self.steps)
