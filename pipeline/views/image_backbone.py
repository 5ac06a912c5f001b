"""An image as the 7 x 7 regions of a convolutional network's last map."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pipeline.device import Hardware
from pipeline.errors import UserError, reason
from pipeline.items.images import ImageSource, open_image
from pipeline.matrices import Ragged
from pipeline.views.backbone import Backbone, local_path, revision_of, unloadable
from pipeline.views.batching import in_batches, in_float16
from pipeline.views.hub import loading, model_path

if TYPE_CHECKING:
    from torch import nn

SIDE = 7
BATCH = {"cpu": 8, "cuda": 256}
VGG, VGG_WEIGHTS = "vgg19", "IMAGENET1K_V1"
SHORT_NAMES = {"resnet50": "timm/resnet50.a1_in1k"}
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


@dataclass(frozen=True, kw_only=True)
class ImageBackbone(Backbone):
    """The top `layers_above` layers are not run, and `upper_layers` gives them. The map then keeps its own size."""

    layers_above: int = 0

    shard_cost: ClassVar[int] = 128

    @classmethod
    def named(cls, model: str) -> ImageBackbone:
        model = SHORT_NAMES.get(model, model)
        return cls(model, VGG_WEIGHTS if model == VGG else revision_of(model))

    def upper_layers(self) -> nn.Module:
        from pipeline.views.image_layers import UpperConvolutions, split

        network = _load(self._packed or self.model, self.revision, Hardware())[0]
        return UpperConvolutions(split(network, self.model, self.layers_above)[1], SIDE)

    def cost(self, item: object) -> int:
        return 1

    def pack(self, folder: Path) -> None:
        import torch
        from safetensors.torch import save_file
        from timm.models._hub import save_for_hf

        network = _load(self._packed or self.model, self.revision, Hardware())[0]
        network = deepcopy(network).to(memory_format=torch.contiguous_format)
        folder.mkdir(parents=True)
        if hasattr(network, "pretrained_cfg"):
            save_for_hf(network, str(folder), safe_serialization=True)
        else:
            weights = {f"features.{name}": value for name, value in network.state_dict().items()}
            save_file(weights, folder / f"{VGG}.safetensors")

    def encode(self, inputs: Sequence[ImageSource], hardware: Hardware) -> tuple[Ragged, np.ndarray]:
        import torch

        from pipeline.views.image_layers import as_regions, split

        network, colours = _load(self._packed or self.model, self.revision, hardware)
        if self.layers_above:
            network = split(network, self.model, self.layers_above)[0]
        mean, spread = (255 * torch.tensor(colours[key], device=hardware.device) for key in ("mean", "std"))

        @torch.inference_mode()
        def run(batch: Sequence[int]) -> list[np.ndarray]:
            pixels = torch.from_numpy(np.stack([np.asarray(open_image(inputs[item])) for item in batch]))
            pixels = ((pixels.to(hardware.device) - mean) / spread).permute(0, 3, 1, 2)
            maps = getattr(network, "forward_features", network)(pixels.to(getattr(torch, hardware.precision)))
            if maps.ndim != 4 or maps.shape[2] != maps.shape[3]:
                raise unloadable(self.model, "it gives no convolutional map")
            return in_float16(as_regions(maps, None if self.layers_above else SIDE))

        outputs = in_batches(run, range(len(inputs)), BATCH[hardware.kind])
        return Ragged.of(outputs), np.zeros(len(inputs), dtype=bool)


@lru_cache(maxsize=2)
def _load(model: str, revision: str, hardware: Hardware) -> tuple[Any, Any]:
    import torch

    path = local_path(model)
    if path and (path / f"{VGG}.safetensors").is_file():
        path = path / f"{VGG}.safetensors"
    if model == VGG or (path and path.is_file()):
        network, colours = _vgg(path), IMAGENET
    else:
        import timm

        with loading(model, hardware):
            network = timm.create_model(f"local-dir:{model_path(model, revision)}", pretrained=True)
        colours = network.pretrained_cfg
    precision = getattr(torch, hardware.precision)
    with loading(model, hardware):
        return network.eval().to(hardware.device, precision, memory_format=torch.channels_last), colours


def _vgg(file: Path | None) -> Any:
    import torch
    from safetensors.torch import load_file
    from torchvision import models

    weights = models.VGG19_Weights[VGG_WEIGHTS]
    try:
        if file is None:
            state = weights.get_state_dict(check_hash=True)
        else:
            state = load_file(file) if file.suffix == ".safetensors" else torch.load(file, weights_only=True)
        with torch.device("meta"):
            features = models.vgg19().features
        kept = {name.removeprefix("features."): value for name, value in state.items() if "features." in name}
        features.load_state_dict(kept, assign=True)
    except Exception as error:
        raise UserError(
            f"The weights of vgg19 cannot be loaded ({reason(error)}). Download {weights.url} and "
            "set regions.model to that file."
        ) from None
    return features
