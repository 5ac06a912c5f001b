import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification, make_moons
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from pipeline.classifiers import forests, svm
from pipeline.classifiers.linear import LinearProblem, log_loss, one_hot
from pipeline.classifiers.table import CLASSIFIERS, make_classifier
from pipeline.matrices import Stacked
from pipeline.store.state import load_state, save_state


def problem(classes):
    features, labels = make_classification(
        400, 12, n_informative=6, n_classes=classes, n_clusters_per_class=1, class_sep=1.5, random_state=0
    )
    return (features / 4).astype(np.float32), labels


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(forests, "AUTHORS_TREES", 20)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("recipe", ["sized", "authors"])
@pytest.mark.parametrize("classes", [2, 4])
def test_it_learns_from_mixed_views_and_survives_saving(name, recipe, classes, tmp_path):
    features, labels = problem(classes)
    data = Stacked([features[:, :9], sparse.csr_matrix(np.maximum(features[:, 9:], 0))])
    model = make_classifier(name, recipe=recipe).fit(data[:300], labels[:300])
    assert (model.predict(data[300:]) == labels[300:]).mean() > 1 / classes + 0.3
    save_state(tmp_path / "model", model.state())
    loaded = type(model).from_state(load_state(tmp_path / "model"))
    np.testing.assert_allclose(loaded.predict_proba(data), model.predict_proba(data), atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("svm", SVC(gamma=1, break_ties=True)),
        ("random_forest", RandomForestClassifier(20, random_state=0)),
        ("extra_trees", ExtraTreesClassifier(20, random_state=0)),
        ("naive_bayes", BernoulliNB()),
        ("knn", KNeighborsClassifier(5)),
        ("mlp", MLPClassifier([1000], max_iter=100, batch_size=300, random_state=0)),
    ],
)
def test_the_authors_recipe_predicts_as_scikit_learn_does(name, reference, classes):
    features, labels = problem(classes)
    ours = make_classifier(name, recipe="authors").fit(features[:300], labels[:300]).predict(features[300:])
    np.testing.assert_array_equal(ours, reference.fit(features[:300], labels[:300]).predict(features[300:]))


@pytest.mark.parametrize("classes", [2, 4])
def test_the_linear_solver_finds_scikit_learns_optimum(classes):
    features, labels = problem(classes)
    data = Stacked([features[:, :5] + 3, sparse.csr_matrix(features[:, 5:])])
    weights, _ = LinearProblem(data, one_hot(labels, classes), log_loss, 1).solve(2, tolerance=1e-9)
    expected = LogisticRegression(alpha=0.5, tol=1e-8, max_iter=1000).fit(features, labels).coef_.T
    np.testing.assert_allclose(weights, expected, atol=0.02)


def test_the_penalty_follows_the_noise():
    features, labels = problem(2)
    shuffled = np.random.default_rng(0).permutation(labels)
    clean, noisy = (make_classifier("logistic").fit(features, own).strength_ for own in (labels, shuffled))
    assert clean >= 10 * noisy


def test_the_approximate_svm_agrees_with_the_exact_one(monkeypatch):
    features, labels = make_moons(900, noise=0.25, random_state=0)
    exact = make_classifier("svm").fit(features[:600], labels[:600])
    monkeypatch.setattr(svm, "EXACT_ROWS", 100)
    monkeypatch.setattr(svm, "LANDMARKS", 64)
    approximate = make_classifier("svm").fit(features[:600], labels[:600])
    assert len(approximate.basis_[0]) == 64
    assert (approximate.predict(features[600:]) == exact.predict(features[600:])).mean() > 0.97


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_few_rows_constant_features_and_an_absent_class(name):
    features = Stacked([np.ones((6, 3), dtype=np.float32)])
    logs = make_classifier(name).fit(features, np.array([0, 2, 0, 2, 2, 2])).log_probabilities(features, 3)
    np.testing.assert_allclose(np.exp(logs).sum(axis=1), 1)
    assert np.exp(logs[:, 1]).max() < 1e-9


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_an_unknown_recipe_is_refused(name):
    with pytest.raises(ValueError, match=r"'size'\. Use 'sized' or 'authors'"):
        make_classifier(name, recipe="size")
