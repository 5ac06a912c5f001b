"""Fails the run if a cell failed. It comes last, because DVC runs nothing after a failed stage."""

from pipeline import layout
from pipeline.config import Params
from pipeline.errors import UserError
from pipeline.store.atomic import read_json
from stages.harness import run


def main(params: Params) -> None:
    failed = [
        f"  {name}, {own['stage']}, {own['target']}, {own['cell']}: {own['error']}"
        for name in params.datasets
        for own in read_json(layout.RESULTS / name / "analysis" / "failures.json")
    ]
    if failed:
        advice = (
            "The other cells are kept, and metrics/report.html lists these. Mend the cause and run `dvc repro`. "
            "If that changes no file or parameter, `dvc repro --force` tries them again."
        )
        raise UserError("\n".join([f"Failed cells: {len(failed)}.", *failed[:10], advice]))
    for name, targets in read_json(layout.METRICS / "summary.json").items():
        for target, methods in targets.items():
            scores = ", ".join(f"{method} {own['accuracy']:.3f}" for method, own in methods.items())
            print(
                f"{name}{' (synthetic)' * (params.sources[name].reader == 'demo')}, {target}, test accuracy: {scores}"
            )
    print("Open metrics/report.html. Commit now, so that `dvc metrics diff` compares with this run.")


if __name__ == "__main__":
    run(main)
