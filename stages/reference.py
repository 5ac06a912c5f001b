"""`baselines`, `single_views` or `references`."""

from pipeline.config import Params
from pipeline.studies.references import baselines, single_views, unfused
from pipeline.studies.results import save_results, skip
from pipeline.studies.study import Study
from stages.harness import run

STUDIES = {"baselines": baselines, "single_views": single_views, "references": unfused}


def main(params: Params, name: str, stage: str) -> None:
    if stage == "baselines" or getattr(params, stage).enabled:
        study = Study.open(params, name)
        save_results(study.dataset, stage, STUDIES[stage](study))
    else:
        skip(name, stage, f"{stage}.enabled is false")


if __name__ == "__main__":
    run(main)
