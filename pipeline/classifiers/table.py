"""The classifiers by name. They are imported on use, so one more here changes no other's cached cells."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.classifiers.classifier import Classifier

CLASSIFIERS = {
    "logistic": "logistic:Logistic",
    "svm": "svm:Svm",
    "random_forest": "forests:RandomForest",
    "naive_bayes": "naive_bayes:NaiveBayes",
    "mlp": "mlp:Mlp",
    "extra_trees": "forests:ExtraTrees",
    "knn": "knn:Knn",
}


def classifier_class(name: str) -> type[Classifier]:
    return resolve_name(f"pipeline.classifiers.{CLASSIFIERS[name]}")


def make_classifier(name: str, **settings: Any) -> Classifier:
    return classifier_class(name)(**settings)
