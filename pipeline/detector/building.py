"""Makes a detector: chooses and calibrates on out-of-fold predictions, refits, and scores the test split once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.detector import members
from pipeline.detector.candidates import BASELINE, FUSED, MVIR, PROBE, Shelf
from pipeline.detector.members import Member, MvirModel, ViewModel
from pipeline.detector.model import Detector
from pipeline.detector.stacking import LogProbabilities, Stack, choose_threshold, simplest_stack
from pipeline.errors import UserError
from pipeline.store.fingerprint import Shared
from pipeline.store.state import load_state
from pipeline.store.units import Unit
from pipeline.studies import mvir
from pipeline.studies.folds import Folds
from pipeline.studies.results import Outcome, results_folder

# Fewer items with an image than this cannot show whether images help.
LEAST_WITH_IMAGE = 50


@dataclass
class Built:
    detector: Detector
    outcomes: list[Outcome]  # the detector's, and the baseline's on the same rows
    probabilities: dict[str, np.ndarray]  # of both, on the test split
    candidates: list[dict[str, Any]]


class Builder:
    def __init__(self, shelf: Shelf, target: str) -> None:
        self.shelf, self.target = shelf, target
        self.dataset, self.executor = shelf.study.dataset, shelf.study.executor
        self.settings, self.seed = shelf.study.params.detector, shelf.study.params.seeds[0]
        self.classes = self.dataset.targets[target]
        self.folds = self._folds(shelf.known)
        self.candidates: dict[str, Member] = {}
        self.logs: LogProbabilities = {}
        self.inputs: dict[str, Shared] = {}  # what each candidate's classifier reads

    def _folds(self, rows: np.ndarray) -> Folds:
        return Folds.of(self.dataset, self.target, rows, self.settings.folds, self.seed)

    def _enter(self, models: dict[str, ViewModel]) -> None:
        """Makes them candidates. A penalty is chosen once: choosing it again in each fold takes four times as long."""
        every_row = np.arange(len(self.dataset.items))
        self.inputs |= {name: Shared(model.represent(self.shelf.features, every_row)) for name, model in models.items()}
        units = [self.folds.tuning_unit(model.classifier, self.inputs[name]) for name, model in models.items()]
        states = self.executor.run(units, "Detector's penalties", light=True)
        for (name, model), state in zip(models.items(), states, strict=True):
            self.candidates[name] = replace(model, classifier=model.classifier.from_state(state))

    def _out_of_fold(self, names: list[str], folds: Folds) -> LogProbabilities:
        units = [unit for name in names for unit in folds.units(self._view_model(name).classifier, self.inputs[name])]
        results = self.executor.run(units, "Detector's folds", light=True)
        return {name: folds.gather(results) for name in names}

    def _view_model(self, name: str) -> ViewModel:
        model = self.candidates[name]
        assert isinstance(model, ViewModel)
        return model

    def _refitted(self, name: str, folds: Folds) -> ViewModel:
        model = self._view_model(name)
        state = self.executor.one(folds.final_unit(model.classifier, self.inputs[name]), "Refitting")
        return replace(model, classifier=model.classifier.from_state(state))

    def _member(self, name: str, folds: Folds) -> Member:
        if not isinstance(network := self.candidates[name], MvirModel):
            return self._refitted(name, folds)
        nothing = np.zeros(len(folds.rows), dtype=bool)
        result = self.executor.one(self._mvir_units(network, folds, [nothing])[0], "MViR")
        return MvirModel(network.model.from_state(result["model"]), network.probe and self._refitted(PROBE, folds))

    def _mvir_candidate(self, probe: ViewModel | None) -> MvirModel | None:
        """Untrained, and set to run for as many epochs as validation chose."""
        file = mvir.model_file(results_folder(self.dataset.name, "mvir"), self.target)
        if not file.exists():
            return None
        from pipeline.mvir.model import MViR

        state = load_state(file)
        model = MViR(**state["settings"] | {"epochs": state["learned"]["epoch_"]})
        return MvirModel(model, probe if self.shelf.study.params.mvir.residual else None)

    def _mvir_units(self, member: MvirModel, folds: Folds, held_out: list[np.ndarray]) -> list[Unit]:
        from pipeline.mvir.posts import Posts
        from pipeline.studies.mvir_fitting import fit_mvir

        prior = None
        if member.probe:
            prior = np.zeros((len(self.dataset.items), folds.classes))
            prior[folds.rows] = self._out_of_fold([PROBE], folds)[PROBE]
        posts = Shared(Posts(self.shelf.features[members.TOKENS], self.shelf.features[members.REGIONS]))
        common = {"model": member.model, "posts": posts, "prior": prior, "hardware": self.executor.hardware}
        parts = [
            {"rows": folds.rows[~held], "labels": folds.labels[~held], "held": folds.rows[held]} for held in held_out
        ]
        return [Unit(fit_mvir, common | part | {"valid": None}) for part in parts]

    def _try_candidates(self) -> list[str]:
        """Fills in the candidates and their out-of-fold predictions. Returns those that need no image."""
        text, image, wanted = (
            self.shelf.text_candidates(self.target),
            self.shelf.image_candidates(),
            self.settings.model,
        )
        network = self._mvir_candidate(image.get(PROBE)) if wanted != "autoencoder" else None
        if (wanted == "autoencoder" and FUSED not in text) or (wanted == MVIR and not network):
            raise UserError(
                f"detector.model is {wanted!r}, but no such model was trained on {self.dataset.name}: its stage "
                "was switched off, skipped or failed. Set detector.model to 'auto'."
            )
        if wanted != "auto":
            kept = [BASELINE] if wanted == MVIR else [BASELINE, FUSED]
            text = {name: text[name] for name in kept}
            image = {PROBE: network.probe} if network and network.probe else {}
        self._enter(text | image)
        self.logs = self._out_of_fold([*text, *image], self.folds)
        if network:
            results = self.executor.run(self._mvir_units(network, self.folds, self.folds.held_out()), "MViR's folds")
            self.candidates[MVIR] = network
            self.logs[MVIR] = self.folds.gather(result["log_probabilities"] for result in results)
        return list(text)

    def _stacks(self, text: list[str]) -> dict[str, Stack]:
        labels, groups, has_image = self.folds.labels, self.folds.groups, self.dataset.has_image[self.folds.rows]
        if self.settings.model != "auto":
            name = MVIR if self.settings.model == MVIR else FUSED
            return {"text": Stack.fit({name: self.logs[name]}, labels)}
        stacks = {"text": simplest_stack({name: self.logs[name] for name in text}, labels, groups)}
        enough = has_image.sum() >= LEAST_WITH_IMAGE and len(set(labels[has_image])) == len(self.classes)
        if enough and len(self.logs) > len(text):
            with_image = {name: logs[has_image] for name, logs in self.logs.items()}
            stack = simplest_stack(with_image, labels[has_image], groups[has_image])
            if not set(stack.weights) <= set(text):
                stacks["image"] = stack
        return stacks

    def _assembled(self, stacks: dict[str, Stack], folds: Folds) -> Detector:
        used = dict.fromkeys(name for stack in stacks.values() for name in stack.weights)
        fitted = {name: self._member(name, folds) for name in used}
        views = members.views_behind(name for member in fitted.values() for name in member.inputs)
        return Detector(self.classes, {name: self.shelf.views[name] for name in views}, fitted, stacks)

    def _judged(self, name: str, stacks: dict[str, Stack]) -> tuple[Detector, Outcome, np.ndarray]:
        """Sets the threshold out of fold, and only then looks at the test split."""
        detector, known, test = self._assembled(stacks, self.folds), self.folds.rows, self.dataset.rows["test"]
        unseen = np.empty((len(known), len(self.classes)))
        for stack, rows in detector.route(self.dataset.has_image[known]):
            unseen[rows] = np.exp(
                stack.log_probabilities({member: self.logs[member][rows] for member in stack.weights})
            )
        if detector.fake is not None:
            goals = (self.settings.min_recall, self.settings.min_precision) if name != BASELINE else (None, None)
            detector.threshold = choose_threshold(unseen[:, detector.fake], self.folds.labels == detector.fake, *goals)
        probabilities = np.empty((len(test), len(self.classes)))
        for stack, rows in detector.route(self.dataset.has_image[test]):
            probabilities[rows] = np.exp(detector.log_probabilities(stack, self.shelf.features, test[rows]))
        valid = unseen[np.isin(known, self.dataset.rows["valid"])]
        predicted = {"valid": detector.decide(valid), "test": detector.decide(probabilities)}
        return detector, Outcome(self.target, self.seed, name, predicted=predicted), probabilities

    def build(self) -> Built:
        stacks, labels = self._stacks(self._try_candidates()), self.folds.labels
        detector, outcome, probabilities = self._judged("detector", stacks)
        plain = {"text": Stack.fit({BASELINE: self.logs[BASELINE]}, labels)}
        _, reference, plain_probabilities = self._judged(BASELINE, plain)
        if self.settings.refit_on_all:
            everything = self._folds(np.arange(len(self.dataset.items)))
            detector = replace(self._assembled(stacks, everything), threshold=detector.threshold)
        table = [
            {
                "name": name,
                "model": self.candidates[name].describe(),
                "log_loss": float(Stack.fit({name: logs}, labels).losses({name: logs}, labels).mean()),
                "accuracy": float((logs.argmax(axis=1) == labels).mean()),
                "weights": {kind: stack.weights[name] for kind, stack in stacks.items() if name in stack.weights},
            }
            for name, logs in self.logs.items()
        ]
        return Built(detector, [outcome, reference], {"detector": probabilities, BASELINE: plain_probabilities}, table)
