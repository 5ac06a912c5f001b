"""The layers of a text encoder that lie above its cached tokens, as a module that can be trained."""

from copy import deepcopy

from torch import Tensor, nn

from pipeline.device import Hardware
from pipeline.views.layers import replaced, with_layers
from pipeline.views.text_backbone import TextBackbone


class _AsGiven(nn.Module):
    """Stands where the embeddings were."""

    def forward(self, input_ids: None = None, inputs_embeds: Tensor | None = None, *_: object, **__: object) -> Tensor:
        assert inputs_embeds is not None
        return inputs_embeds


class UpperLayers(nn.Module):
    """A float32 copy of the `count` layers above `backbone.layer`, or of all of them, with their pretrained weights.

    They stay inside the model's own class, which makes the masks and the rotary positions as it always does.
    Their dropout follows `train()` and `eval()`, and draws on torch's global generator. They start in `eval()`.
    """

    def __init__(self, backbone: TextBackbone, count: int | None = None) -> None:
        super().__init__()
        assert backbone.layer is not None
        whole = backbone.network(Hardware())
        stop = backbone.layer + count if count else whole.config.num_hidden_layers
        self.network = deepcopy(replaced(with_layers(whole, backbone.layer, stop), "embeddings", _AsGiven())).float()
        self.width: int = whole.config.hidden_size
        self.eval()

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """`tokens` is (items, length, width), padded at the end. `mask` is (items, length), true for real tokens."""
        return self.network(inputs_embeds=tokens, attention_mask=mask)[0]
