"""A detector for each target."""

from pipeline.building.publishing import publish
from pipeline.config import Params
from pipeline.studies.study import Study
from stages.harness import run


def main(params: Params, name: str) -> None:
    publish(Study.open(params, name))


if __name__ == "__main__":
    run(main)
