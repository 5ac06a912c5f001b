"""Makes a detector: chooses and calibrates on out-of-fold predictions, refits, and scores the test split once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.building.candidates import Candidates, offered
from pipeline.building.materials import FeatureStore, TargetMaterials
from pipeline.building.stacking import choose_threshold, fit_stack, losses, simplest_stack
from pipeline.detector.features import BASELINE, needs_image, views_behind
from pipeline.detector.members.member import Member
from pipeline.detector.model import Detector
from pipeline.detector.stack import LogProbabilities, Stack
from pipeline.errors import UserError, choices
from pipeline.studies.folds import Folds
from pipeline.studies.results import Outcome

# Fewer items with an image than this cannot show whether images help.
LEAST_WITH_IMAGE = 50


@dataclass
class Judged:
    detector: Detector
    outcome: Outcome
    # For every item: out of fold for those of train and valid, and from the refitted detector for those of test.
    probabilities: np.ndarray


@dataclass
class Built:
    detector: Detector  # the one to save
    judged: dict[str, Judged]  # `detector`, and `baseline` on the same rows
    folds: Folds
    out_of_fold: LogProbabilities  # each candidate's, for the rows of the folds
    candidates: list[dict[str, Any]]


class Builder:
    def __init__(self, store: FeatureStore, target: str) -> None:
        self.store, self.target, self.dataset = store, target, store.study.dataset
        self.settings, self.seed = store.study.params.detector, store.study.params.seeds[0]
        self.classes = self.dataset.targets[target]
        self.folds = self._folds(self.dataset.learned_rows)
        members = self._wanted(offered(TargetMaterials(store, target)))
        self.candidates = Candidates(members, store.features, len(self.dataset.items), store.study.executor)

    def _folds(self, rows: np.ndarray) -> Folds:
        return Folds.of(self.dataset, self.target, rows, self.settings.folds, self.seed)

    def _wanted(self, members: dict[str, Member]) -> dict[str, Member]:
        """Those that need no image come first."""
        wanted = self.settings.model
        if wanted == "auto":
            return dict(sorted(members.items(), key=lambda pair: needs_image(pair[1].inputs)))
        if wanted not in members:
            raise UserError(
                f"detector.model is {wanted!r}, but no such model was trained on {self.dataset.name}: its stage may "
                f"have been switched off, skipped or failed. {choices(wanted, ['auto', *members])}"
            )
        return {name: members[name] for name in (BASELINE, wanted)}

    def _stacks(self, logs: LogProbabilities) -> dict[str, Stack]:
        labels, groups, has_image = self.folds.labels, self.folds.groups, self.dataset.has_image[self.folds.rows]
        if (name := self.settings.model) != "auto":
            return {"text": fit_stack({name: logs[name]}, labels)}
        text = {name: logs[name] for name, member in self.candidates.members.items() if not needs_image(member.inputs)}
        stacks = {"text": simplest_stack(text, labels, groups)}
        enough = has_image.sum() >= LEAST_WITH_IMAGE and len(set(labels[has_image])) == len(self.classes)
        if enough and len(logs) > len(text):
            with_image = {name: own[has_image] for name, own in logs.items()}
            stack = simplest_stack(with_image, labels[has_image], groups[has_image])
            if not set(stack.weights) <= set(text):
                stacks["image"] = stack
        return stacks

    def _assembled(self, stacks: dict[str, Stack], folds: Folds) -> Detector:
        used = dict.fromkeys(name for stack in stacks.values() for name in stack.weights)
        fitted = {name: self.candidates.fitted(name, folds) for name in used}
        views = views_behind(name for member in fitted.values() for name in member.inputs)
        return Detector(self.classes, {name: self.store.views[name] for name in views}, fitted, stacks)

    def _judged(self, cell: str, stacks: dict[str, Stack], logs: LogProbabilities) -> Judged:
        """Sets the threshold out of fold, and only then looks at the test split."""
        detector, known, test = self._assembled(stacks, self.folds), self.folds.rows, self.dataset.rows["test"]
        probabilities = np.empty((len(self.dataset.items), len(self.classes)))
        for stack, rows in detector.route(self.dataset.has_image[known]):
            own = {name: logs[name][rows] for name in stack.weights}
            probabilities[known[rows]] = np.exp(stack.log_probabilities(own))
        if detector.fake is not None:
            goals = (self.settings.min_recall, self.settings.min_precision) if cell != BASELINE else (None, None)
            is_fake = self.folds.labels == detector.fake
            detector.threshold = choose_threshold(probabilities[known, detector.fake], is_fake, *goals)
        for stack, rows in detector.route(self.dataset.has_image[test]):
            probabilities[test[rows]] = np.exp(detector.log_probabilities(stack, self.store.features, test[rows]))
        predicted = {split: detector.decide(probabilities[self.dataset.rows[split]]) for split in ("valid", "test")}
        return Judged(detector, Outcome(self.target, self.seed, cell, predicted=predicted), probabilities)

    def _table(self, stacks: dict[str, Stack], logs: LogProbabilities) -> list[dict[str, Any]]:
        labels = self.folds.labels
        return [
            {
                "name": name,
                "model": self.candidates.members[name].describe(),
                "log_loss": float(losses(fit_stack({name: own}, labels), {name: own}, labels).mean()),
                "accuracy": float((own.argmax(axis=1) == labels).mean()),
                "weights": {kind: stack.weights[name] for kind, stack in stacks.items() if name in stack.weights},
            }
            for name, own in logs.items()
        ]

    def build(self) -> Built:
        self.candidates.tune(self.folds)
        logs = self.candidates.out_of_fold(self.folds)
        stacks, plain = self._stacks(logs), {"text": fit_stack({BASELINE: logs[BASELINE]}, self.folds.labels)}
        judged = {cell: self._judged(cell, own, logs) for cell, own in (("detector", stacks), (BASELINE, plain))}
        detector = judged["detector"].detector
        if self.settings.refit_on_all:
            everything = self._folds(np.arange(len(self.dataset.items)))
            detector = replace(self._assembled(stacks, everything), threshold=detector.threshold)
        return Built(detector, judged, self.folds, logs, self._table(stacks, logs))
