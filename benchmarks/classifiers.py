"""The seven classifiers on jointAAE's latents, against scikit-learn with the authors' settings. One thread each.

Most of the ratio comes from smaller models, such as fewer trees, and not from quicker code.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm
from threadpoolctl import threadpool_limits

from benchmarks.timing import Row, compared, timed
from pipeline.classifiers.table import make_classifier
from pipeline.studies.latents import new_model, training_unit
from pipeline.studies.study import Study

LATENTS = (70, 700)


def work_name(latent: int) -> str:
    return f"Seven classifiers at latent {latent}"


def _authors() -> dict[str, Any]:
    """The authors' SVC also fits probabilities, which takes five times as long and is left out."""
    return {
        "logistic": linear_model.LogisticRegressionCV(l1_ratios=[1], solver="liblinear", random_state=0),
        "svm": svm.SVC(gamma=1),
        "random_forest": ensemble.RandomForestClassifier(1000, random_state=0),
        "naive_bayes": naive_bayes.BernoulliNB(),
        "mlp": neural_network.MLPClassifier([1000], max_iter=100, batch_size=2000, random_state=0),
        "extra_trees": ensemble.ExtraTreesClassifier(1000, random_state=0),
        "knn": neighbors.KNeighborsClassifier(5),
    }


def validation_accuracy(model: Any, latents: dict[str, np.ndarray], labels: dict[str, np.ndarray]) -> float:
    return (model.fit(latents["train"], labels["train"]).predict(latents["valid"]) == labels["valid"]).mean()


def _row(work: str, ours: np.ndarray, peer: np.ndarray, target: float | None) -> Row:
    """Each side has a row of (seconds, accuracy) for each cell."""
    accuracy, theirs = ours[:, 1].mean(), peer[:, 1].mean()
    note = f"less work: smaller models; mean validation accuracy {accuracy:.3f} against {theirs:.3f}"
    return compared(work, ours[:, 0].sum(), peer[:, 0].sum(), target, note, accuracy >= theirs)


def run(study: Study) -> Iterator[Row]:
    labels, sides = {split: study.dataset.labels("label", split) for split in ("train", "valid")}, []
    for latent in LATENTS:
        unit = training_unit(study, new_model(study, "jointAAE", latent, 0), study.params.text_views)
        cell = partial(validation_accuracy, latents=study.executor.one(unit, "Latents")["latents"], labels=labels)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            ours = np.array([timed(partial(cell, make_classifier(name))) for name in _authors()])
            peer = np.array([timed(partial(cell, model)) for model in _authors().values()])
        yield _row(work_name(latent), ours, peer, None)
        sides.append((ours, peer))
    ours, peer = np.concatenate(sides, axis=1)
    yield _row("Seven classifiers at latents 70 and 700", ours, peer, 8)
