"""`baselines`, `single_views` or `references`."""

from pipeline.config import Params
from pipeline.store.skips import skip
from stages.harness import run


def main(params: Params, name: str, stage: str) -> None:
    if stage != "baselines" and not getattr(params, stage).enabled:
        skip(name, stage, f"{stage}.enabled is false")
        return
    from pipeline.studies.references import baselines, single_views, unfused
    from pipeline.studies.results import save_results
    from pipeline.studies.study import Study

    study = Study.open(params, name)
    studies = {"baselines": baselines, "single_views": single_views, "references": unfused}
    save_results(study.dataset, stage, studies[stage](study))


if __name__ == "__main__":
    run(main)
