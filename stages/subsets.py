"""One autoencoder on subsets of the views."""

from pipeline.config import Params
from pipeline.store.skips import skip
from stages.harness import run


def main(params: Params, name: str) -> None:
    if not params.subsets.enabled:
        skip(name, "subsets", "subsets.enabled is false")
    elif len(params.views_of(name)) < 2:
        skip(name, "subsets", "text_views has only one view")
    else:
        from pipeline.studies.results import save_results
        from pipeline.studies.study import Study
        from pipeline.studies.subsets import every_subset, greedy_search

        study = Study.open(params, name)
        search = every_subset if params.subsets.search == "all" else greedy_search
        save_results(study.dataset, "subsets", search(study))


if __name__ == "__main__":
    run(main)
