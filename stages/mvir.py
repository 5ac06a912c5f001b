"""MViR as configured (`main`), or one of its studies: `ablations`, `layers` or `views`."""

from pipeline.config import Params
from pipeline.store.skips import skip, why_no_images
from stages.harness import run


def _why_skipped(params: Params, dataset: str, part: str) -> str | None:
    if not params.mvir.enabled:
        return "mvir.enabled is false"
    if part != "main" and not getattr(params.mvir_studies, part).enabled:
        return f"mvir_studies.{part}.enabled is false"
    return why_no_images(dataset)


def main(params: Params, name: str, part: str) -> None:
    if why := _why_skipped(params, name, part):
        skip(name, "mvir" if part == "main" else f"mvir_{part}", why)
        return
    from pipeline.studies.mvir import run_mvir
    from pipeline.studies.study import Study

    run_mvir(Study.open(params, name), part)


if __name__ == "__main__":
    run(main)
