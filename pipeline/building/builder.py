"""Makes a detector: chooses and calibrates on out-of-fold predictions, refits, and scores the test split once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.building.candidates import Candidates, offered
from pipeline.building.cascading import Answers, fit_cascade
from pipeline.building.materials import FeatureStore, TargetMaterials
from pipeline.building.stacking import choose_threshold, fit_stack, losses, simplest_stack
from pipeline.config import COLUMNS_VIEW
from pipeline.detector.cascade import Cascade
from pipeline.detector.familiarity import Familiarity
from pipeline.detector.features import BASELINE, needs_image, views_behind
from pipeline.detector.members.member import Member
from pipeline.detector.model import Detector, any_understood, needs_backbone
from pipeline.detector.stack import LogProbabilities, Stack
from pipeline.errors import UserError, choices
from pipeline.studies.folds import Folds
from pipeline.studies.results import Outcome

# Fewer items with an image than this cannot show whether images help.
LEAST_WITH_IMAGE = 50
# Nor can fewer than this show how wide a cascade's band must be.
LEAST_FOR_BAND = 200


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
    without_cascade: Judged | None  # None if the detector has none
    without_columns: np.ndarray | None  # the fallbacks' probabilities for the test split, if it has any
    folds: Folds
    out_of_fold: LogProbabilities  # each candidate's, for the rows of the folds
    candidates: list[dict[str, Any]]


class Builder:
    def __init__(self, store: FeatureStore, target: str) -> None:
        self.store, self.target, self.dataset = store, target, store.study.dataset
        self.settings, self.seed = store.study.params.detector, store.study.params.seeds[0]
        self.goals = self.settings.min_recall, self.settings.min_precision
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
        if (name := self.settings.model) in logs:
            return {"text": fit_stack({name: logs[name]}, labels)}
        text = {name: logs[name] for name in logs if not needs_image(self.candidates.members[name].inputs)}
        stacks = {"text": simplest_stack(text, labels, groups)}
        enough = has_image.sum() >= LEAST_WITH_IMAGE and len(set(labels[has_image])) == len(self.classes)
        if enough and len(logs) > len(text):
            with_image = {name: logs[name][has_image] for name in logs}
            stack = simplest_stack(with_image, labels[has_image], groups[has_image])
            if not set(stack.weights) <= set(text):
                stacks["image"] = stack
        return stacks

    def _cascades(self, stacks: dict[str, Stack], logs: LogProbabilities) -> dict[str, Cascade]:
        """One for each stack that needs a backbone, where it spares enough items the cost."""
        views, members = self.store.views, self.candidates.members
        whole = self._chosen(stacks)
        self._out_of_fold(whole, logs, *self.goals)
        cheap = [name for name in logs if not needs_backbone(members[name].inputs, views)]
        cascades = {}
        for route, rows in whole.routes(self.dataset.has_image[self.folds.rows]):
            labels, routed = self.folds.labels[rows], {name: logs[name][rows] for name in logs}
            if whole.is_cheap(stacks[route]) or len(rows) < LEAST_FOR_BAND:
                continue
            stack = simplest_stack({name: routed[name] for name in cheap}, labels, self.folds.groups[rows])
            answers = Answers(
                cheap=np.exp(stack.log_probabilities(routed)),
                whole=np.exp(stacks[route].log_probabilities(routed)),
                is_unread=~self._understood(whole, stack, self.folds.rows[rows]),
                labels=labels,
            )
            if cascade := fit_cascade(stack, whole.rule, answers):
                cascades[route] = cascade
        return cascades

    def _understood(self, detector: Detector, stack: Stack, rows: np.ndarray) -> np.ndarray:
        return any_understood(detector.views_of(stack), self.store.items.texts, self.store.features)[rows]

    def _fallbacks(self, chosen: Detector, logs: LogProbabilities) -> dict[str, Stack]:
        """Where a column tells much, the members that read it learn little from the text, and lean to one class
        when it is missing."""
        plain = {name: logs[name] for name in logs if COLUMNS_VIEW not in chosen.members[name].inputs}
        return {} if all(stack.weights.keys() <= plain.keys() for stack in chosen.every_stack) else self._stacks(plain)

    def _chosen(self, stacks: dict[str, Stack]) -> Detector:
        """It holds every candidate, untrained."""
        views, members = self.store.views, self.candidates.members
        return Detector(self.classes, views, members, stacks, ignores_style=self.settings.ignore_style)

    def _assembled(self, chosen: Detector, folds: Folds) -> Detector:
        used = dict.fromkeys(name for stack in chosen.every_stack for name in stack.weights)
        fitted = {name: self.candidates.fitted(name, folds) for name in used}
        read = views_behind(name for member in fitted.values() for name in member.inputs)
        return replace(chosen, views={name: self.store.views[name] for name in read}, members=fitted)

    def _consulted(self, detector: Detector, rows: np.ndarray, logs: LogProbabilities) -> np.ndarray:
        """The probabilities of these rows of the item table, by the paths that they would take in `predict`. `logs`
        has the members' answers for them."""

        def ask(stack: Stack, positions: np.ndarray) -> np.ndarray:
            return stack.log_probabilities(logs)[positions]

        def understood(stack: Stack, positions: np.ndarray) -> np.ndarray:
            return self._understood(detector, stack, rows[positions])

        untaught = detector.untaught(self.store.items.take(rows))
        return detector.consult(self.dataset.has_image[rows], untaught, ask, understood)[0]

    def _out_of_fold(
        self, detector: Detector, logs: LogProbabilities, min_recall: float | None, min_precision: float | None
    ) -> np.ndarray:
        """Its probabilities for the rows of the folds, on which this sets its threshold."""
        probabilities = self._consulted(detector, self.folds.rows, logs)
        if detector.fake is not None:
            is_fake = self.folds.labels == detector.fake
            detector.threshold = choose_threshold(probabilities[:, detector.fake], is_fake, min_recall, min_precision)
        return probabilities

    def _test_answers(self, detector: Detector) -> LogProbabilities:
        return detector.answers(detector.members, self.store.features, self.dataset.rows["test"])

    def _judged(self, cell: str, detector: Detector, logs: LogProbabilities, on_test: LogProbabilities) -> Judged:
        """Sets the threshold out of fold, and only then looks at the test split."""
        test, goals = self.dataset.rows["test"], (None, None) if cell == BASELINE else self.goals
        probabilities = np.empty((len(self.dataset.items), len(self.classes)))
        probabilities[self.folds.rows] = self._out_of_fold(detector, logs, *goals)
        probabilities[test] = self._consulted(detector, test, on_test)
        predicted = {split: detector.decide(probabilities[self.dataset.rows[split]]) for split in ("valid", "test")}
        return Judged(detector, Outcome(self.target, self.seed, cell, predicted=predicted), probabilities)

    def _table(self, detector: Detector, logs: LogProbabilities) -> list[dict[str, Any]]:
        labels = self.folds.labels
        stacks = detector.stacks | {f"{route}, cheap": cascade.cheap for route, cascade in detector.cascades.items()}
        stacks |= {f"{route}, without columns": stack for route, stack in detector.fallbacks.items()}
        return [
            {
                "name": name,
                "model": self.candidates.members[name].describe(),
                "log_loss": float(losses(fit_stack({name: logs[name]}, labels), logs, labels).mean()),
                "accuracy": float((logs[name].argmax(axis=1) == labels).mean()),
                "weights": {kind: stack.weights[name] for kind, stack in stacks.items() if name in stack.weights},
            }
            for name in logs
        ]

    def build(self) -> Built:
        self.candidates.tune(self.folds)
        logs = self.candidates.out_of_fold(self.folds)
        stacks, plain = self._stacks(logs), {"text": fit_stack({BASELINE: logs[BASELINE]}, self.folds.labels)}
        chosen = self._chosen(stacks)
        if self.settings.cascade and self.settings.model == "auto":
            chosen.cascades = self._cascades(stacks, logs)
        chosen.fallbacks = self._fallbacks(chosen, logs)
        detector, baseline = (self._assembled(one, self.folds) for one in (chosen, self._chosen(plain)))
        on_test = self._test_answers(baseline) | self._test_answers(detector)
        judged = {
            "detector": self._judged("detector", detector, logs, on_test),
            BASELINE: self._judged(BASELINE, baseline, logs, on_test),
        }
        whole, test = replace(detector, cascades={}), self.dataset.rows["test"]
        without_cascade = self._judged("detector", whole, logs, on_test) if chosen.cascades else None
        without_columns = self._consulted(detector.without_columns, test, on_test) if chosen.fallbacks else None
        learned = self.folds
        if self.settings.refit_on_all:
            learned = self._folds(np.arange(len(self.dataset.items)))
            detector = replace(self._assembled(chosen, learned), threshold=detector.threshold)
        detector.familiarity = Familiarity.of([self.store.items.texts[row] for row in learned.rows], learned.groups)
        return Built(detector, judged, without_cascade, without_columns, self.folds, logs, self._table(detector, logs))
