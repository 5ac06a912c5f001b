"""A cell is one representation with one classifier."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from pipeline.classifiers.table import make_classifier
from pipeline.matrices import Stacked
from pipeline.store.fingerprint import Shared
from pipeline.store.units import Failure, Unit
from pipeline.studies.fitting import fit_cell
from pipeline.studies.results import Outcome
from pipeline.studies.study import Study


@dataclass
class Representation:
    name: str
    seed: int
    settings: dict[str, Any]
    features: Shared[dict[str, Stacked]] | Failure  # by split
    curve: list[dict[str, Any]] = field(default_factory=list)


def classify(
    study: Study,
    representations: Sequence[Representation],
    title: str,
    classifiers: Sequence[str] | None = None,
    recipe: str | None = None,
    targets: Sequence[str] | None = None,
) -> list[Outcome]:
    """Every representation with every classifier, on each target. A failure is recorded and the rest go on."""
    classifiers, recipe = classifiers or study.params.grid.classifiers, recipe or study.params.grid.recipe
    labels = {target: Shared(study.dataset.labels(target, "train")) for target in targets or study.dataset.targets}
    groups = Shared(study.dataset.groups("train"))
    outcomes, waiting, units = [], [], []
    for one, target, name in product(representations, labels, classifiers):
        outcome = Outcome(target, one.seed, f"{one.name}/{name}", one.settings | {"classifier": name})
        outcomes.append(outcome)
        outcome.curve = one.curve if name == classifiers[0] else []
        if isinstance(one.features, Failure):
            outcome.error = one.features.reason
        else:
            classifier = make_classifier(name, recipe=recipe, seed=one.seed)
            data = {"features": one.features, "labels": labels[target], "groups": groups}
            units.append(Unit(fit_cell, {"classifier": classifier} | data))
            waiting.append(outcome)
    for outcome, result in zip(
        waiting, study.executor.run(units, title, single_threaded=True, tolerant=True), strict=True
    ):
        if isinstance(result, Failure):
            outcome.error = result.reason
        else:
            outcome.predicted = result
    return outcomes
