"""One of `text_views`."""

from pipeline import layout
from pipeline.config import Params
from pipeline.executor import Executor
from pipeline.items.dataset import Dataset
from pipeline.tuning.plan import tokens_to_tune
from pipeline.views.filling import build_view
from pipeline.views.kinds import make_view
from stages.harness import run


def main(params: Params, name: str, view_name: str) -> None:
    dataset = Dataset.load(name)
    view = make_view(view_name, params.view_settings[view_name], dataset.source.language)
    # With ignore_style, the detector tunes on other texts than these.
    is_tuned = view_name == params.tuning.view and not params.detector.ignore_style
    tokens = tokens_to_tune(params, dataset.source.language) if is_tuned else None
    build_view(view, dataset, layout.view_folder(name, view_name), Executor(params.compute), later=tokens)


if __name__ == "__main__":
    run(main)
