"""Cuts one of SigLIP's two towers between two of its layers. Shapes: b items, m tokens or patches, c channels."""

from copy import deepcopy

from torch import Tensor, nn

from pipeline.views.image_layers import as_map, as_regions, require_layers
from pipeline.views.layers import replaced


class TowerLayers(nn.Module):
    """Some of a tower's layers, (b, m, c) to the same. With `side`, patches are then averaged down to that grid."""

    def __init__(self, encoder: nn.Module, norm: nn.Module | None = None, side: int | None = None) -> None:
        super().__init__()
        self.encoder, self.norm, self.side = encoder, norm or nn.Identity(), side

    def forward(self, rows: Tensor, mask: Tensor | None = None) -> Tensor:
        """SigLIP reads its padding, so nothing is masked."""
        rows = self.norm(self.encoder(rows)[0])
        return as_regions(as_map(rows), self.side) if self.side else rows


def _layers(tower: nn.Module) -> list[nn.Module]:
    return list(tower.get_submodule("encoder.layers").children())


def _encoder(tower: nn.Module, layers: slice) -> nn.Module:
    return replaced(tower.get_submodule("encoder"), "layers", nn.ModuleList(_layers(tower)[layers]))


def lower_layers(tower: nn.Module, model: str, above: int) -> TowerLayers:
    require_layers(model, len(_layers(tower)), above)
    return TowerLayers(_encoder(tower, slice(-above)))


def upper_layers(tower: nn.Module, norm: str, above: int, side: int | None) -> TowerLayers:
    """A float32 copy of the top `above` layers."""
    return deepcopy(TowerLayers(_encoder(tower, slice(-above, None)), tower.get_submodule(norm), side)).float().eval()
