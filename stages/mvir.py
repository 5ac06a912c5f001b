"""MViR as configured (`main`), or one of its studies: `ablations`, `layers` or `views`."""

from pipeline.config import Params
from pipeline.studies.mvir import run_mvir, stage_name, why_skipped
from pipeline.studies.results import skip
from pipeline.studies.study import Study
from stages.harness import run


def main(params: Params, name: str, part: str) -> None:
    if why := why_skipped(params, name, part):
        skip(name, stage_name(part), why)
    else:
        run_mvir(Study.open(params, name), part)


if __name__ == "__main__":
    run(main)
