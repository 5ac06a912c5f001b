"""The `best` preset, from raw file to saved detector, beside a full fine-tune of the same language model.

python -m benchmarks.fine_tune FOLDER PATH --text text --label label

FOLDER becomes a workspace, and PATH and the flags go to `veriview add`. Both sides read its splits, on as many threads
as OMP_NUM_THREADS allows. Times are CPU-seconds, so download the model first.
"""

import os
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline import config
from pipeline.cli import workspace
from pipeline.items.dataset import Dataset
from pipeline.studies.results import Outcome, Results
from pipeline.studies.verdicts import ScoredItems

NAME = "measured"
BEFORE_THE_DETECTOR = ("view", "input", "single_views", "grid", "mvir")
PEER, TUNING_SECONDS = Path("peer"), Path("tuning-seconds.txt")


class Usage(NamedTuple):
    seconds: float
    gigabytes: float  # of the largest process, mapped files included


def _python(*commands: list[str]) -> Usage:
    seconds, gigabytes = 0.0, 0.0
    for words in commands:
        process = subprocess.Popen([sys.executable, "-m", *words], stdout=sys.stderr)
        _, status, used = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{' '.join(words)} failed.")
        seconds, gigabytes = seconds + used.ru_utime + used.ru_stime, max(gigabytes, used.ru_maxrss * 1024 / 1e9)
    return Usage(seconds, gigabytes)


def _line(side: str, scores: dict[str, float], usage: Usage) -> str:
    return (
        f"{side}: macro-F1 {scores['test_macro_f1']:.3f}, accuracy {scores['test_accuracy']:.3f}, "
        f"{usage.seconds:.0f} CPU-seconds, {usage.gigabytes:.1f} GB"
    )


def _best(add: list[str]) -> str:
    usage = _python(add, ["dvc", "repro", *BEFORE_THE_DETECTOR], ["benchmarks.timed_tuning", NAME, str(TUNING_SECONDS)])
    target = next(iter(Dataset.load(NAME).targets))
    scores = Results.of(NAME, "detector").cells(target, cell="detector").row(0, named=True)
    return f"{_line('best', scores, usage)}; {float(TUNING_SECONDS.read_text()):.0f} of the seconds are the tuning's"


def _peer(add: list[str]) -> str:
    """Veriview's reading of the file is not counted against it."""
    if not Path("data/raw", NAME).exists():
        _python(add, ["stages.prepare", NAME])
    usage, dataset = _python(["benchmarks.fine_tune_peer", NAME, str(PEER)]), Dataset.load(NAME)
    outcome = Outcome(next(iter(dataset.targets)), 0, "peer", predicted={"test": np.load(PEER / "test.npy")})
    return _line("full fine-tune", outcome.scores(dataset), usage)


def _difference() -> str:
    """The paired test of the two sides' predictions."""
    dataset = Dataset.load(NAME)
    target = next(iter(dataset.targets))
    best = Results.of(NAME, "detector").predicted(target, "detector", dataset.targets[target])
    (claim,) = ScoredItems.of(dataset, target).compare("macro_f1", [(best, np.load(PEER / "test.npy")[None])])
    return f"best leads by {claim.lead:+.3f} in macro-F1, {claim.p_value}"


def main() -> None:
    sides = {"best": _best, "peer": _peer}
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("path", type=lambda name: Path(name).resolve())
    parser.add_argument("--model", help="in place of the preset's")
    parser.add_argument("--only", choices=sides)
    arguments, flags = parser.parse_known_args()
    os.environ |= {
        "PYTHONPATH": str(Path(__file__).resolve().parents[1]),
        "VERIVIEW_WORK": str(arguments.folder / ".work"),
    }
    _python(["pipeline", "init", str(arguments.folder)])
    os.chdir(arguments.folder)
    _python(["pipeline", "preset", "best"])
    values = config.read_yaml(Path("params.yaml"))
    # The time of pooled workers is not counted with their parent's.
    values["compute"]["workers"] = 1
    if arguments.model:
        values["view_settings"][values["tuning"]["view"]]["model"] = arguments.model
    workspace.write_params(values)
    for side in [arguments.only] if arguments.only else sides:
        print(sides[side](["pipeline", "add", NAME, str(arguments.path), *flags]), flush=True)
    if not arguments.only:
        print(_difference())


if __name__ == "__main__":
    main()
