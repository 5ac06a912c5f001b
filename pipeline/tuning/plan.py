"""Which layers of which model the parameters ask to have tuned."""

from pipeline.config import Params, Tuning
from pipeline.errors import UserError, choices
from pipeline.views.backbone import revision_of
from pipeline.views.kinds import make_view
from pipeline.views.layers import splittable_depth
from pipeline.views.pretrained import LanguageModel, Tokens

TUNED = "tuned"
# By default this share of the layers is tuned, ending this far up. Those above serve the pretraining task.
SHARE, TOP = 1 / 3, 5 / 6


def layers_to_tune(tuning: Tuning, model: str) -> range:
    """Their numbers, counting from 1."""
    depth = splittable_depth(model, revision_of(model))
    count = tuning.layers or max(1, round(SHARE * depth))
    below = tuning.from_layer or max(1, round(TOP * depth) - count)
    if below + count > depth:
        raise UserError(
            f"{model!r} has {depth} layers, so {count} cannot be tuned above layer {below}. "
            "Lower tuning.layers or tuning.from_layer."
        )
    return range(below + 1, below + count + 1)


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
    layer = layers_to_tune(tuning, view.model_name).start - 1
    return Tokens(language=language, model=view.model, max_tokens=view.max_tokens, prompt=view.prompt, layer=layer)
