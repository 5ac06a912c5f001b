"""Prints the result, or fails the run if a cell failed. It is last, because DVC runs nothing after a failure."""

from pipeline import layout
from pipeline.config import Params
from pipeline.errors import UserError
from pipeline.store.atomic import read_json
from stages.harness import run


def main(params: Params) -> None:
    failed = [
        f"  {name}, {failure['stage']}, {failure['target']}, {failure['cell']}: {failure['error']}"
        for name in params.datasets
        for failure in read_json(layout.RESULTS / name / "analysis" / "failures.json")
    ]
    if failed:
        advice = (
            "The other cells are kept, and metrics/report.html lists these. Mend the cause and run `dvc repro`. "
            "If that changes no file or parameter, `dvc repro --force` tries them again."
        )
        raise UserError("\n".join([f"Failed cells: {len(failed)}.", *failed[:10], advice]))
    print("Open metrics/report.html. Commit now, so that `dvc metrics diff` compares with this run.")
    for name in params.datasets:
        print(*read_json(layout.RESULTS / name / "analysis" / "closing.json"), sep="\n")


if __name__ == "__main__":
    run(main)
