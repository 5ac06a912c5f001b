"""Weighs the members and calibrates them in one step, on their out-of-fold predictions."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit

from pipeline.detector.stack import LogProbabilities, Stack
from pipeline.errors import UserError

# Keeps the weights finite where the classes can be told apart without error.
PENALTY = 0.5
THRESHOLDS = np.linspace(0.02, 0.98, 97)
# Items this near a threshold, in log-odds, count partly on both sides, so that no few items decide it.
SOFTNESS = 0.15
# In standard errors. The best of many thresholds often leads by one through luck alone.
NOISE = 2


def losses(stack: Stack, logs: LogProbabilities, labels: np.ndarray) -> np.ndarray:
    return -stack.log_probabilities(logs)[np.arange(len(labels)), labels]


def fit_stack(logs: LogProbabilities, labels: np.ndarray) -> Stack:
    members, inputs = len(logs), np.stack(list(logs.values()))
    targets = np.eye(inputs.shape[2])[labels]

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        pooled = log_softmax(np.tensordot(point[:members], inputs, 1) + point[members:], axis=1)
        residuals = np.exp(pooled) - targets
        gradient = np.concatenate([np.tensordot(inputs, residuals, 2), residuals.sum(axis=0)])
        return PENALTY * point @ point / 2 - (targets * pooled).sum(), gradient + PENALTY * point

    start = np.concatenate([np.full(members, 1 / members), np.zeros(targets.shape[1])])
    bounds = [(0, None)] * members + [(None, None)] * targets.shape[1]
    point = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Stack(dict(zip(logs, point[:members].tolist(), strict=True)), point[members:])


def _standard_error(values: np.ndarray, groups: np.ndarray) -> float:
    """Of the mean, where the rows of a group are not independent."""
    return float(np.linalg.norm(np.bincount(groups, values - values.mean())) / len(values))


def simplest_stack(logs: LogProbabilities, labels: np.ndarray, groups: np.ndarray) -> Stack:
    """`logs` runs from the simplest member to the costliest. From that end, each is dropped if the loss
    then stays within one standard error of the loss with all of them."""
    stack = fit_stack(logs, labels)
    full = losses(stack, logs, labels)
    for name in reversed(logs):
        if rest := {other: logs[other] for other in stack.weights if other != name}:
            trial = fit_stack(rest, labels)
            extra = losses(trial, rest, labels) - full
            if stack.weights[name] == 0 or extra.mean() <= _standard_error(extra, groups):
                stack = trial
    return stack


def choose_threshold(
    probabilities: np.ndarray, is_fake: np.ndarray, min_recall: float | None, min_precision: float | None
) -> float:
    """An item is called fake at this probability or above. By default it is set for macro-F1."""
    if min_recall or min_precision:
        order = np.argsort(-probabilities, kind="stable")
        ranked, found = probabilities[order], np.cumsum(is_fake[order])
        # Only the last of equal probabilities is a place where a threshold can fall.
        ends = np.append(ranked[1:] < ranked[:-1], True)
        if min_recall:
            return float(ranked[ends & (found >= min_recall * is_fake.sum())][0])
        precision = found / np.arange(1, len(found) + 1)
        if not (enough := ends & (precision >= min_precision)).any():
            raise UserError(
                f"No threshold reaches detector.min_precision {min_precision} on the out-of-fold predictions. "
                f"The most is {precision[ends].max():.3f}."
            )
        return float(ranked[enough][-1])
    return _threshold_for_macro_f1(probabilities, is_fake)


def _soft_macro_f1(called: np.ndarray, is_fake: np.ndarray) -> tuple[float, float, float]:
    """`called` is how far each item counts as called fake, from 0 to 1. Gives the score, what one more fake caught
    would add to it, and what one more false alarm would take away."""
    fake_total = called.sum() + is_fake.sum()
    real_total = 2 * len(called) - fake_total
    fake_half, real_half = called[is_fake].sum() / fake_total, (1 - called[~is_fake]).sum() / real_total
    gain = (1 - fake_half) / fake_total + real_half / real_total
    cost = fake_half / fake_total + (1 - real_half) / real_total
    return fake_half + real_half, gain, cost


def _threshold_for_macro_f1(probabilities: np.ndarray, is_fake: np.ndarray) -> float:
    """Where the score is flat, a few labels decide which threshold is best. So of those within noise of the best, this
    is the nearest to the probability at which an alarm breaks even: about 0.5, unless a class is rare and hard to find.
    """
    odds = logit(np.clip(probabilities, 1e-9, 1 - 1e-9))

    def called(threshold: float) -> np.ndarray:
        return expit((odds - logit(threshold)) / SOFTNESS)

    scores = {threshold: _soft_macro_f1(called(threshold), is_fake)[0] for threshold in THRESHOLDS.tolist()}
    at_best = called(max(scores, key=scores.__getitem__))
    best, gain, cost = _soft_macro_f1(at_best, is_fake)

    def is_within_noise(threshold: float) -> bool:
        standard_error = np.linalg.norm((called(threshold) - at_best) * np.where(is_fake, gain, cost))
        return bool(best - scores[threshold] <= NOISE * standard_error)

    break_even = cost / (gain + cost)
    nearest_first = sorted(scores, key=lambda threshold: abs(threshold - break_even))
    return round(next(threshold for threshold in nearest_first if is_within_noise(threshold)), 2)
