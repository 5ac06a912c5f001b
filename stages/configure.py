"""Checks every parameter before any work starts, and links the local models that they name."""

from collections.abc import Iterable
from importlib.util import find_spec

from pipeline import layout
from pipeline.autoencoders.table import AUTOENCODERS
from pipeline.classifiers.table import CLASSIFIERS
from pipeline.config import Params
from pipeline.datasets.readers.catalogue import reader
from pipeline.detector.members.registry import MEMBERS
from pipeline.errors import UserError, choices
from pipeline.store.atomic import write_text
from pipeline.tuning.plan import tokens_to_tune
from pipeline.views.backbone import local_files, local_path
from pipeline.views.kinds import make_view
from pipeline.views.tunable import require_tunable
from pipeline.views.vector_files import is_model_name
from pipeline.views.word_vectors import WordVectors
from stages.harness import run


def _require(parameter: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{parameter} has {name!r}, which is not known. {choices(name, known)}")


def _check_word_vectors(name: str, view: WordVectors) -> None:
    if (file := view.pretrained) and not (local_path(file) or is_model_name(file)):
        raise UserError(f"view_settings.{name}.pretrained names {file}, which does not exist. Check the path.")
    if view.needs_gensim and not find_spec("gensim"):
        raise UserError(
            f"The view {name!r} needs gensim, which is not installed. Install Veriview with `make install`, "
            "or leave word vectors out of text_views, as `veriview preset quick` does."
        )


def _check(params: Params) -> None:
    _require("autoencoders", params.autoencoders, AUTOENCODERS)
    _require("subsets.autoencoder", [params.subsets.autoencoder], AUTOENCODERS)
    _require("grid.classifiers", params.grid.classifiers, CLASSIFIERS)
    # The kind `views` offers many members, under other names. These two are the ones worth having alone.
    alone = ["autoencoder", "columns", *(kind for kind in MEMBERS if kind != "views")]
    _require("detector.model", [params.detector.model], ["auto", *alone])
    if "DVCCA" in params.autoencoders:
        _require("training.source_view", [params.training.source_view], params.text_views)
    for name in params.datasets:
        reader(params.sources[name].reader)
        if not (layout.RAW / name).is_dir():
            raise UserError(f"{layout.RAW / name} is missing. Fetch it with `dvc pull`, or add it with `veriview add`.")
    for name, settings in params.view_settings.items():
        view = make_view(name, settings, "en")
        if name in params.text_views and isinstance(view, WordVectors):
            _check_word_vectors(name, view)
    for language in dict.fromkeys(params.sources[name].language for name in params.datasets):
        tokens_to_tune(params, language)


def _link_local_models(params: Params) -> None:
    """A dependency in dvc.yaml cannot be a path taken from a parameter, so stages depend on links to them."""
    settings = [params.view_settings[name] for name in params.text_views]
    named = [
        params.tokens.model,
        params.regions.model,
        params.pairs.model,
        *(view.get("model") or view.get("pretrained") for view in settings),
    ]
    by_language = (model if isinstance(model, dict) else {"other": model} for model in filter(None, named))
    names = {name for models in by_language for name in models.values()}
    layout.PRETRAINED.mkdir(parents=True, exist_ok=True)
    # In a workspace that was zipped or copied, a link may have become a plain file.
    for link in list(layout.PRETRAINED.glob("link-[0-9]*-*")):
        link.unlink()
    files = (file for name in sorted(names) if (path := local_path(name)) for file in local_files(path))
    for number, file in enumerate(files):
        (layout.PRETRAINED / f"link-{number}-{file.name}").symlink_to(file.resolve())


def main(params: Params) -> None:
    _check(params)
    require_tunable(params)
    _link_local_models(params)
    write_text(layout.PREPARED / "checked.txt", "The parameters are valid.\n")


if __name__ == "__main__":
    run(main)
