"""The backbones' top layers, where they train with MViR. Shapes: b items, m tokens, r regions."""

import torch
from torch import Tensor, nn

from pipeline.mvir.posts import PostBatch, Top

# On a CPU padding costs as much as text, so a batch goes through in groups of this many texts of similar length.
TEXTS_AT_ONCE = 8


class Tops(nn.Module):
    """Takes a batch from the stored layers to the backbones' last. With neither top, it changes nothing."""

    def __init__(self, text: Top | None = None, image: Top | None = None) -> None:
        super().__init__()
        self.text = text.module() if text else None
        self.image = image.module() if image else None

    def forward(self, batch: PostBatch) -> PostBatch:
        if self.text is not None:
            batch = batch._replace(tokens=_through(self.text, batch))
        if self.image is not None and len(batch.regions):
            batch = batch._replace(regions=self.image(batch.regions, None))
        return batch


def _through(top: nn.Module, batch: PostBatch) -> Tensor:
    """The batch's tokens after `top`, in their order and again with no padding."""
    if batch.tokens.is_cuda:
        return top(batch.tokens[batch.token_places], batch.token_mask)[batch.token_mask]
    lengths, places, outputs = batch.token_mask.sum(dim=1), [], []
    for items in lengths.argsort(stable=True).split(TEXTS_AT_ONCE):
        longest = int(lengths[items[-1]])
        padded, mask = batch.token_places[items, :longest], batch.token_mask[items, :longest]
        places.append(padded[mask])
        outputs.append(top(batch.tokens[padded], mask)[mask])
    return torch.cat(outputs)[torch.cat(places).argsort()]
