"""Logistic regression on MViR's inputs, pooled."""

from pipeline import layout
from pipeline.config import Params
from pipeline.store.manifests import load_manifest
from pipeline.store.skips import skip
from stages.harness import run


def main(params: Params, name: str) -> None:
    if why := load_manifest(layout.FEATURES / name / "tokens").get("skipped"):
        skip(name, "probe", why)
        return
    from pipeline.studies.probe import Probe
    from pipeline.studies.results import save_results
    from pipeline.studies.study import Study

    study = Study.open(params, name)
    probe = Probe(study)
    outcomes = [probe.outcome(target, seed) for target in study.dataset.targets for seed in params.seeds]
    save_results(study.dataset, "probe", outcomes)


if __name__ == "__main__":
    run(main)
