"""The kinds of view that `view_settings` can name."""

from pkgutil import resolve_name
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pipeline.errors import UserError, choices
from pipeline.fitted import State, require_known
from pipeline.views.view import View

KINDS = {
    "counts": "pipeline.views.counts:Counts",
    "ngrams": "pipeline.views.ngrams:Ngrams",
    "word2vec": "pipeline.views.word_vectors:Word2Vec",
    "fasttext": "pipeline.views.word_vectors:FastText",
    "glove": "pipeline.views.glove:GloVe",
    "columns": "pipeline.views.columns:Columns",
    "language_model": "pipeline.views.pretrained:LanguageModel",
    "image": "pipeline.views.pretrained_images:PooledImage",
    "tokens": "pipeline.views.pretrained:Tokens",
    "captions": "pipeline.views.pretrained_images:Captions",
    "regions": "pipeline.views.pretrained_images:Regions",
    "pairs": "pipeline.views.pretrained_images:Pairs",
}
# These have a section of their own in params.yaml, and cannot be among `text_views`.
INPUT_KINDS = ("tokens", "regions", "pairs")


def kind_of(view: View) -> str:
    return next(kind for kind, name in KINDS.items() if name == f"{type(view).__module__}:{type(view).__name__}")


def make_view(name: str, settings: dict[str, Any], language: str) -> View:
    """The unfitted view for an entry of `view_settings`. With no `kind`, it is a language model."""
    settings = dict(settings)
    kind = str(settings.pop("kind", "language_model"))
    allowed = [known for known in KINDS if known not in (*INPUT_KINDS, "captions", "columns")]
    if kind not in allowed:
        raise UserError(f"view_settings.{name}.kind is {kind!r}. {choices(kind, allowed)}")
    view_class = resolve_name(KINDS[kind])
    fields = [field for field in view_class._get_param_names() if field not in ("language", "word_rules")]
    for key in settings:
        if key not in fields:
            raise UserError(f"view_settings.{name}.{key} is not a parameter. {choices(key, ['kind', *fields])}")
    try:
        return TypeAdapter(view_class).validate_python(settings | {"language": language})
    except ValidationError as error:
        mistake = error.errors()[0]
        raise UserError(f"view_settings.{name}.{mistake['loc'][0]}: {mistake['msg']}.") from None


def view_state(view: View) -> State:
    return {"kind": kind_of(view)} | view.state()


def view_from_state(state: State) -> View:
    return resolve_name(KINDS[require_known(state["kind"], KINDS)]).from_state(state)
