"""The tuned layers with their head, and the loop that trains them."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.device import Hardware
from pipeline.errors import UserError
from pipeline.tuning.batches import TokenRows
from pipeline.tuning.upper_layers import UpperLayers
from pipeline.views.batching import by_length, within
from pipeline.views.text_backbone import TextBackbone

# A batch with more tokens than this is run in parts, whose gradients add up.
TRAINING_TOKENS = {"cpu": 4096, "cuda": 16_384}
WARM_UP = 0.1
# The head starts from nothing, and so has further to go than the layers.
HEAD_RATE = 10


class TunedNetwork(nn.Module):
    """A linear head on the mean of the tuned layers' tokens. Nothing in it is random: it has no dropout, and the
    head starts at zero, so that networks that are trained on different folds stay close enough to be averaged."""

    def __init__(self, backbone: TextBackbone, layers: int, classes: int) -> None:
        super().__init__()
        self.upper = UpperLayers(backbone, layers)
        self.head = nn.Linear(self.upper.width, classes)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, items: TokenRows, hardware: Hardware) -> Tensor:
        tokens, mask = (torch.from_numpy(part).to(hardware.device) for part in items.padded())
        with hardware.autocast():
            states = self.upper(tokens.float(), mask)
        return self.head((states.float() * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True))

    def learn(
        self,
        items: TokenRows,
        labels: np.ndarray,
        batches: Sequence[np.ndarray],
        learning_rate: float,
        hardware: Hardware,
        on_step: Callable[[], object],
    ) -> None:
        """One step for each batch of positions, with a rate that rises briefly and then falls to nothing."""
        groups: list[dict] = [
            {"params": self.upper.parameters()},
            {"params": self.head.parameters(), "lr": HEAD_RATE * learning_rate},
        ]
        optimiser = torch.optim.AdamW(groups, learning_rate, fused=True)
        steps, sizes = len(batches), items.sizes
        rising = max(1, round(WARM_UP * steps))
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / rising, (steps - step) / (steps - rising + 1))
        )
        for batch in batches:
            for part in within(TRAINING_TOKENS[hardware.kind], batch, sizes):
                wanted = torch.tensor(labels[part], dtype=torch.long, device=hardware.device)
                loss = nn.functional.cross_entropy(self(items[part], hardware), wanted, reduction="sum")
                (loss / len(batch)).backward()
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            on_step()

    @torch.no_grad()
    def log_probabilities(self, items: TokenRows, hardware: Hardware) -> np.ndarray:
        def run(batch: Sequence[int]) -> list[np.ndarray]:
            return list(self(items[np.array(batch)], hardware).log_softmax(dim=1).cpu().numpy())

        logs = np.array(by_length(run, items.sizes, hardware.kind), np.float64).reshape(-1, self.head.out_features)
        if not np.isfinite(logs).all():
            raise UserError("The tuned layers give NaN or infinite values. Lower tuning.learning_rate and train again.")
        return logs
