"""Cuts a text encoder between two of its layers."""

from copy import copy
from typing import TYPE_CHECKING

from pipeline.errors import UserError
from pipeline.views.hub import from_files

if TYPE_CHECKING:
    from torch import nn
    from transformers import PreTrainedModel

# Where each architecture that can be cut keeps its layers.
LAYER_LISTS = {
    "bert": "encoder.layer",
    "camembert": "encoder.layer",
    "distilbert": "transformer.layer",
    "modernbert": "layers",
    "roberta": "encoder.layer",
    "xlm-roberta": "encoder.layer",
}


def splittable_depth(model: str, revision: str) -> int:
    """The model's number of layers. One that cannot be cut is refused."""
    from transformers import AutoConfig

    config = from_files(AutoConfig, model, revision)
    if config.model_type not in LAYER_LISTS:
        raise UserError(
            f"The layers of {model!r} cannot be split for tuning: it is a {config.model_type!r} model. Set "
            f"tuning.enabled to false, or use one of these kinds: {', '.join(LAYER_LISTS)}."
        )
    return config.num_hidden_layers


def replaced(network: nn.Module, path: str, part: nn.Module) -> nn.Module:
    """A network that shares every other part with this one, which is left as it is."""
    name, _, rest = path.partition(".")
    twin = copy(network)
    twin._modules = network._modules | {name: replaced(network.get_submodule(name), rest, part) if rest else part}
    return twin


def with_layers(network: PreTrainedModel, start: int, stop: int) -> PreTrainedModel:
    """The network with layers `start + 1` to `stop` alone, counting from 1."""
    path = LAYER_LISTS[network.config.model_type]
    kept = replaced(network, path, network.get_submodule(path)[start:stop])
    kept.pooler = None  # type: ignore[assignment]
    return kept


def lower_layers(network: PreTrainedModel, stop: int) -> PreTrainedModel:
    """Its output is what the next layer would read, so a closing normalisation is left out."""
    from torch import nn

    return replaced(with_layers(network, 0, stop), "final_norm", nn.Identity())
