"""Which layers of which model the parameters ask to have tuned."""

from pipeline.config import Params
from pipeline.errors import UserError, choices
from pipeline.views.backbone import revision_of
from pipeline.views.kinds import make_view
from pipeline.views.layers import splittable_depth
from pipeline.views.pretrained import LanguageModel, Tokens

TUNED = "tuned"
# By default the tuned layers end this far up the model. Those above serve its pretraining task, and are left out.
TOP = 5 / 6


def tokens_to_tune(params: Params, language: str) -> Tokens | None:
    """The unfitted view of the tokens below the tuned layers, or None if nothing is tuned. It reads no weights."""
    tuning = params.tuning
    if not tuning.enabled or params.detector.model not in ("auto", TUNED):
        return None
    if tuning.view not in params.view_settings:
        raise UserError(
            f"tuning.view is {tuning.view!r}, which is not known. {choices(tuning.view, params.view_settings)}"
        )
    view = make_view(tuning.view, params.view_settings[tuning.view], language)
    if not isinstance(view, LanguageModel):
        raise UserError(f"tuning.view is {tuning.view!r}, which is not a language model.")
    if tuning.view not in params.text_views:
        return None
    model = view.model_name
    depth = splittable_depth(model, revision_of(model))
    layer = tuning.from_layer or max(1, round(TOP * depth) - tuning.layers)
    if layer + tuning.layers > depth:
        raise UserError(
            f"{model!r} has {depth} layers, so {tuning.layers} cannot be tuned above layer {layer}. "
            "Lower tuning.layers or tuning.from_layer."
        )
    return Tokens(language=language, model=view.model, max_tokens=view.max_tokens, prompt=view.prompt, layer=layer)
