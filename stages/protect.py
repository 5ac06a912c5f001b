"""Runs before every other stage, and on every run, because DVC deletes a stage's outputs before it starts the stage."""

from pipeline import layout
from pipeline.config import Params
from pipeline.store.atomic import write_text
from pipeline.store.outputs import tidy_outputs
from stages.harness import run


def main(params: Params) -> None:
    tidy_outputs()
    write_text(layout.PREPARED / "protected.txt", "DVC's cache holds everything in the outputs.\n")


if __name__ == "__main__":
    run(main)
