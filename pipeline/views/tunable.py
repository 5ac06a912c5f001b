"""Finds at the start of a run, from its configuration alone, that a backbone of MViR cannot be split."""

from pipeline.config import Params
from pipeline.errors import UserError
from pipeline.views.backbone import revision_of
from pipeline.views.image_backbone import SHORT_NAMES, VGG
from pipeline.views.layers import LAYER_LISTS, splittable_depth
from pipeline.views.pretrained import Tokens
from pipeline.views.tower_backbones import SIGLIP, read_config

# The defaults are known to split, so a run on texts alone fetches nothing for them.
KNOWN = ("google-bert/bert-", VGG, *SHORT_NAMES)
# How the names of timm's ResNets and ResNeXts go.
RESNET = "resne"


def require_tunable(params: Params) -> None:
    if not (params.mvir.enabled and params.mvir.tuned_layers):
        return
    languages = dict.fromkeys(params.sources[name].language for name in params.datasets)
    for language in languages:
        model = Tokens(language=language, model=params.tokens.model).model_name
        _require("tokens.model", model, params.mvir.tuned_layers, [*LAYER_LISTS, "SigLIP"])
    _require("regions.model", params.regions.model, params.mvir.tuned_layers, ["ResNet", "VGG-19", "SigLIP"])


def _require(parameter: str, model: str, tuned_layers: int, kinds: list[str]) -> None:
    if model.startswith(KNOWN):
        return
    config = read_config(model, revision_of(model))
    # A file of VGG-19's weights has none.
    kind = config.get("model_type") or config.get("architecture")
    if kind and kind not in (SIGLIP, *LAYER_LISTS) and RESNET not in kind:
        raise UserError(
            f"The layers of {model!r} cannot be split for MViR: it is a {kind!r} model. Set mvir.tuned_layers "
            f"to 0, or set {parameter} to one of these kinds: {', '.join(kinds)}."
        )
    if kind in LAYER_LISTS and tuned_layers >= (depth := splittable_depth(model, revision_of(model))):
        raise UserError(f"{model!r} has {depth} layers, so mvir.tuned_layers can be {depth - 1} at most.")
