import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from pipeline.building.stacking import choose_threshold, simplest_stack
from pipeline.detector.stack import Stack
from pipeline.errors import UserError
from pipeline.statistics.scores import all_scores, calibration_error
from pipeline.statistics.significance import holm, interval, paired_test


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40))
def test_scores_match_scikit_learn(pairs):
    truth, predicted = np.array(pairs).T
    ours = all_scores(truth, predicted, list("abcd"))
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert ours["macro_f1"] == pytest.approx(metrics.f1_score(truth, predicted, average="macro", zero_division=0))
    each = metrics.precision_recall_fscore_support(truth, predicted, labels=range(4), average=None, zero_division=0)
    for name, expected in zip(("precision", "recall", "f1"), each, strict=False):
        assert [ours[f"{name}_{label}"] for label in "abcd"] == pytest.approx(expected)


def test_the_interval_matches_the_binomial_and_copies_do_not_narrow_it():
    truth, predicted = np.zeros(400, dtype=int), (np.arange(400) >= 280).astype(int)
    expected = np.array(stats.binom.interval(0.95, 400, 0.7)) / 400
    assert interval("accuracy", truth, predicted[None], np.arange(400), 2) == pytest.approx(expected, abs=0.006)
    copied = interval("accuracy", truth.repeat(5), predicted.repeat(5)[None], np.arange(400).repeat(5), 2)
    assert copied == pytest.approx(expected, abs=0.006)


def test_the_paired_test_matches_mcnemars():
    truth, first, second = np.zeros((3, 300), dtype=int)
    first[:20], second[20:55] = 1, 1
    lead, p = paired_test("accuracy", truth, first[None], second[None], np.arange(300), 2)
    assert lead == pytest.approx(15 / 300) and p == pytest.approx(stats.binomtest(20, 55).pvalue, abs=0.012)
    assert paired_test("macro_f1", truth, first[None], np.stack([first, first]), np.arange(300), 2) == (0, 1)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def two_signals(size=6000):
    random = np.random.default_rng(0)
    first, second, noise = random.normal(size=(3, size))
    labels = (random.random(size) < 1 / (1 + np.exp(-first - second))).astype(int)
    odds = {"overconfident": 4 * first, "timid": second / 2, "noise": noise, "copy": 4 * first}
    return {name: np.stack([0 * own, own], axis=1) for name, own in odds.items()}, labels


def test_stacking_recovers_the_true_weights_and_drops_what_adds_nothing():
    logs, labels = two_signals()
    stack = simplest_stack(logs, labels, np.arange(len(labels)))
    assert stack.weights == pytest.approx({"overconfident": 0.25, "timid": 2}, rel=0.1)
    raw = np.exp(Stack({"overconfident": 1}, np.zeros(2)).log_probabilities(logs))
    assert (
        calibration_error(labels, np.exp(stack.log_probabilities(logs))) < 0.02 < 0.15 < calibration_error(labels, raw)
    )


def test_thresholds_meet_their_goals():
    random = np.random.default_rng(0)
    chances = random.beta(1, 5, 5000).round(2)
    is_fake = random.random(5000) < chances
    precision, recall, cuts = metrics.precision_recall_curve(is_fake, chances)
    assert choose_threshold(chances, is_fake, 0.9, None) == cuts[recall[:-1] >= 0.9].max()
    assert choose_threshold(chances, is_fake, None, 0.4) == cuts[precision[:-1] >= 0.4].min()
    best = max(metrics.f1_score(is_fake, chances >= cut, average="macro") for cut in cuts)
    chosen = choose_threshold(chances, is_fake, None, None)
    assert metrics.f1_score(is_fake, chances >= chosen, average="macro") > best - 0.005
    with pytest.raises(UserError, match="min_precision"):
        choose_threshold(np.array([0.9, 0.2]), np.array([False, True]), None, 0.9)


def test_the_threshold_stays_near_a_half_where_the_score_is_flat():
    for seed in range(8):
        random = np.random.default_rng(seed)
        chances = np.r_[np.full(2600, 0.001), np.full(380, 0.999), random.random(16)]
        assert 0.4 <= choose_threshold(chances, random.random(len(chances)) < chances, None, None) <= 0.6


def test_the_threshold_follows_the_labels_where_the_probabilities_are_clearly_off():
    chances = np.random.default_rng(0).random(2000)
    assert choose_threshold(chances, chances > 0.8, None, None) == pytest.approx(0.8, abs=0.02)


def test_a_perfect_score_still_has_an_interval():
    truth = np.arange(200) % 2
    exact = stats.binomtest(200, 200).proportion_ci()
    assert interval("accuracy", truth, truth[None], np.arange(200), 2) == pytest.approx([exact.low, exact.high])
