"""Whatever holds rows out holds whole stories out."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegressionCV
from sklearn.neural_network import MLPClassifier

from pipeline.building.stacking import simplest_stack
from pipeline.classifiers.groups import grouped_folds, without_repeats
from pipeline.classifiers.table import make_classifier
from pipeline.matrices import Stacked

CHOOSERS = [("logistic", "sized"), ("logistic", "authors"), ("knn", "sized"), ("mlp", "sized")]


def noisy_problem():
    features, labels = make_classification(300, 40, n_informative=4, flip_y=0.4, random_state=0)
    return features.astype(np.float32), labels


def coin_toss_stories(stories=150, tellings=4):
    """Tellings of a story lie close together and share a label that nothing predicts."""
    random, groups = np.random.default_rng(0), np.arange(stories).repeat(tellings)
    features = random.normal(size=(stories, 200))[groups] + 0.1 * random.normal(size=(len(groups), 200))
    return features.astype(np.float32), random.integers(2, size=stories)[groups], groups


@pytest.mark.parametrize(("name", "recipe"), CHOOSERS)
def test_repeating_every_row_changes_nothing_that_is_learned(name, recipe):
    features, labels = noisy_problem()
    rows = np.tile(np.arange(len(labels)), 4)
    once = make_classifier(name, recipe=recipe).fit(features, labels)
    repeated = make_classifier(name, recipe=recipe).fit(features[rows], labels[rows], rows)
    np.testing.assert_equal(repeated.state(), once.state())


def test_only_rows_with_the_same_group_label_and_features_are_repeats():
    features = Stacked([sparse.csr_matrix(np.eye(3, dtype=np.float32)[[0, 0, 0, 1, 0]])])
    kept = without_repeats(features, np.array([0, 0, 1, 0, 0]), np.array([7, 7, 7, 7, 8]))
    assert (kept[0].merged().indices.tolist(), *map(list, kept[1:])) == ([0, 0, 1, 0], [0, 1, 0, 0], [7, 7, 7, 8])


def test_remembering_stories_earns_no_weak_penalty_and_no_small_neighbourhood():
    features, labels, groups = coin_toss_stories()
    logistic, knn = make_classifier("logistic"), make_classifier("knn")
    assert logistic.fit(features, labels, groups).strength_ <= 1 < 100 < logistic.fit(features, labels).strength_
    assert logistic.tuned(Stacked([features]), labels, groups).strength <= 1
    assert knn.fit(features, labels, groups).count_ >= 75 and knn.fit(features, labels).count_ == 5


def test_the_authors_penalty_is_tried_on_stories_that_it_has_not_seen(monkeypatch):
    features, labels, groups = coin_toss_stories(40)
    splits, fit = [], LogisticRegressionCV.fit
    monkeypatch.setattr(LogisticRegressionCV, "fit", lambda self, *data: splits.extend(self.cv) or fit(self, *data))
    make_classifier("logistic", recipe="authors").fit(features, labels, groups)
    assert [set(groups[train]) & set(groups[held]) for train, held in splits] == [set()] * 5


def test_the_network_stops_on_stories_that_it_has_not_seen(monkeypatch):
    features, labels, groups = coin_toss_stories()
    seen, partial_fit = [], MLPClassifier.partial_fit

    def recorded(self, inputs, *rest, **more):
        seen.append(inputs)
        return partial_fit(self, inputs, *rest, **more)

    monkeypatch.setattr(MLPClassifier, "partial_fit", recorded)
    make_classifier("mlp").fit(features, labels, groups)
    rows = (seen[0] @ (features / np.linalg.norm(features, axis=1, keepdims=True)).T).argmax(axis=1)
    assert set(np.bincount(groups[rows])) == {0, 4} and len(seen) < 30


@pytest.mark.parametrize(("name", "recipe"), CHOOSERS)
@pytest.mark.parametrize("stories", [1, 2])
def test_too_few_stories_to_hold_one_out_still_give_a_model(name, recipe, stories):
    features, labels = make_classification(120, 5, class_sep=2, random_state=0)
    model = make_classifier(name, recipe=recipe).fit(features, labels, labels % stories)
    assert (model.predict(features) == labels).mean() > 0.8


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 25), st.sampled_from([1, 1, 2, 90])), min_size=1))
def test_groups_stay_whole_and_a_class_is_in_as_many_folds_as_its_groups_allow(parts):
    labels, groups, sizes = np.array(parts).T
    labels, groups = labels.repeat(sizes), groups.repeat(sizes)
    folds = grouped_folds(labels, groups, 5, 0)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))
    assert set(folds) == set(range(min(5, len(set(groups)))))
    assert all(len(set(folds[labels == label])) == min(5, len(set(groups[labels == label]))) for label in set(labels))


@pytest.mark.parametrize("seed", range(3))
def test_folds_are_even_in_size_and_mix_despite_large_stories(seed):
    sizes = np.array([500, 300, 200, *[40] * 10, *[1] * 2600])
    labels = np.array([0, 1, 0, *[0, 1] * 5, *[0] * 1000, *[1] * 1590, *[2] * 10]).repeat(sizes)
    folds = grouped_folds(labels, np.arange(len(sizes)).repeat(sizes), 5, seed)
    assert np.bincount(folds) == pytest.approx([800] * 5, abs=8)
    assert np.bincount(folds[labels == 2], minlength=5).min() >= 1
    alone = grouped_folds(labels, np.arange(len(labels)), 5, seed)
    assert all(np.ptp(np.bincount(alone[labels == label], minlength=5)) <= 2 for label in range(3))


def test_copies_do_not_make_a_lucky_member_look_useful():
    random, groups = np.random.default_rng(0), np.arange(200).repeat(100)
    labels = np.arange(200) % 2
    odds = {"useful": random.normal(size=200) + labels} | {f"noise {n}": random.normal(size=200) for n in range(6)}
    logs = {name: np.stack([0 * values, values], axis=1)[groups] for name, values in odds.items()}
    assert len(simplest_stack(logs, labels[groups], np.arange(len(groups))).weights) > 1
    assert list(simplest_stack(logs, labels[groups], groups).weights) == ["useful"]
