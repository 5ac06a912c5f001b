"""Out-of-fold scores by the number of labels learned from, and whether more labels would help.

Building the whole detector at each size would cost several times the stage. So the curve is drawn for one member: the
best of those that are quick to train.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from pipeline.building.builder import Built
from pipeline.building.findings import Findings, table_of
from pipeline.building.materials import FeatureStore
from pipeline.building.stacking import choose_threshold, fit_stack
from pipeline.detector.decision import Rule
from pipeline.detector.members.member import Member
from pipeline.statistics.significance import SCORE_COLUMNS, paired_test, score_columns
from pipeline.store.fingerprint import Shared
from pipeline.store.units import Unit
from pipeline.studies.fitting import fit_fold
from pipeline.studies.folds import Folds
from pipeline.studies.verdicts import Claim

COLUMNS = ["model", "labels", *SCORE_COLUMNS]
# Together they cost about as much as the folds of one more candidate.
SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
LEAST_LABELS = 20
# Folds are held out until they hold this many rows.
ENOUGH_HELD_OUT = 10_000
# Gains in macro-F1 from a doubling: one that is worth the labelling, and one that is not.
WORTHWHILE, SLIGHT = 0.01, 0.003
# With an interval wider than this, a worthwhile gain could hide in the noise.
WIDE = 0.06


@dataclass
class _Point:
    labels: int  # learned from in each fold, on average
    predicted: np.ndarray


def nested_samples(labels: np.ndarray, groups: np.ndarray, seed: int) -> list[np.ndarray]:
    """For each of SHARES, a mask of whole groups, with about that share of each class's. Each holds the one before."""
    _, firsts, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    random, places = np.random.default_rng(seed), np.empty(len(firsts))
    for label in np.unique(labels[firsts]):
        of_class = np.flatnonzero(labels[firsts] == label)
        places[of_class] = random.permutation(len(of_class)) / len(of_class)
    return [places[group_of_row] < share for share in SHARES]


def learning_curve(store: FeatureStore, built: Built) -> Findings:
    folds, (name, member) = built.folds, _best_quick_member(built)
    every = folds.held_out()
    sizes = np.array([held.sum() for held in every])
    held_out = every[: (np.cumsum(sizes) - sizes < ENOUGH_HELD_OUT).sum()]
    scored = np.concatenate([np.flatnonzero(held) for held in held_out])
    truth, groups = folds.labels[scored], folds.groups[scored]
    curve = _smaller_fits(store, member, folds, held_out)
    curve[round(len(folds.rows) - sizes[: len(held_out)].mean())] = built.out_of_fold[name][scored]
    points = [_Point(labels, _decided(logs, truth, built.detector.fake)) for labels, logs in sorted(curve.items())]
    rows: list[dict[str, Any]] = [
        {"model": member.describe(), "labels": point.labels}
        | score_columns(truth, point.predicted, groups, folds.classes)
        for point in points
    ]
    is_whole = list(built.detector.members) == [name]
    scope = "the detector's only member" if is_whole else "one quick model, and not for the whole detector"
    verdict = _verdict(points, truth, groups, folds.classes, rows[-1]["macro_f1_high"] - rows[-1]["macro_f1_low"])
    return Findings(table_of(rows, COLUMNS), [verdict, f"The curve is drawn for {scope}: {member.describe()}."])


def _best_quick_member(built: Built) -> tuple[str, Member]:
    members = {name: member for judged in built.judged.values() for name, member in judged.detector.members.items()}
    losses = {candidate["name"]: candidate["log_loss"] for candidate in built.candidates}
    name = min((name for name, member in members.items() if member.single_threaded), key=losses.__getitem__)
    return name, members[name]


def _smaller_fits(
    store: FeatureStore, member: Member, folds: Folds, held_out: list[np.ndarray]
) -> dict[int, np.ndarray]:
    """By the number of labels, the log-probabilities of the held-out rows, a fold after a fold."""
    study = store.study
    features = Shared(member.represent(store.features, np.arange(len(study.dataset.items))))
    common = {"learner": clone(member.learner), "features": features, "classes": folds.classes}
    # Each fold draws for itself, so that no one lucky sample shapes the curve.
    samples = [
        [np.flatnonzero(~held)[kept] for kept in nested_samples(folds.labels[~held], folds.groups[~held], seed)]
        for seed, held in enumerate(held_out, study.params.seeds[0])
    ]
    curve = {}
    for of_one_size in zip(*samples, strict=True):
        labels = round(float(np.mean([len(sample) for sample in of_one_size])))
        if labels < LEAST_LABELS:
            continue
        trainings = (
            {"rows": folds.rows[sample], "labels": folds.labels[sample], "groups": folds.groups[sample]}
            | {"held": folds.rows[held]}
            for sample, held in zip(of_one_size, held_out, strict=True)
        )
        units = [Unit(fit_fold, common | training) for training in trainings]
        fits = study.executor.run(units, "Learning curve", single_threaded=True)
        curve[labels] = np.concatenate([fit["held"] for fit in fits])
    return curve


def _decided(logs: np.ndarray, truth: np.ndarray, fake: int | None) -> np.ndarray:
    """Calibrated and cut as a detector is. Without that, a small sample's timidity would pass for a steep curve."""
    stack = fit_stack({"member": logs}, truth)
    probabilities = np.exp(stack.log_probabilities({"member": logs}))
    if fake is None:
        return Rule().decide(probabilities)
    return Rule(fake, choose_threshold(probabilities[:, fake], truth == fake, None, None)).decide(probabilities)


def _verdict(points: list[_Point], truth: np.ndarray, groups: np.ndarray, classes: int, interval_width: float) -> str:
    if len(points) < 2:
        return "There are too few labels to draw a curve, so more would probably help."
    half, full = points[-2:]
    gain = Claim(*paired_test("macro_f1", truth, full.predicted[None], half.predicted[None], groups, classes))
    if gain.is_real and gain.lead >= WORTHWHILE:
        answer = "More labels would probably help"
    elif not gain.is_real and (gain.lead >= WORTHWHILE or interval_width > WIDE):
        answer = "It is too early to tell whether more labels would help"
    elif gain.lead >= SLIGHT:
        answer = "More labels may help a little"
    else:
        answer = "More labels like these are unlikely to help much"
    change = f"{'raised' if gain.lead >= 0 else 'lowered'} macro-F1 by {100 * abs(gain.lead):.1f} points"
    return f"{answer}: going from {half.labels:,} to {full.labels:,} {change} ({gain.p_value})."
