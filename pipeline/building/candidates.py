"""Trains the members that are on offer inside folds, whatever their kind."""

from collections.abc import Iterator, Mapping

import numpy as np

from pipeline.detector.features import Features
from pipeline.detector.members.member import Materials, Member
from pipeline.detector.members.registry import MEMBERS, member_class
from pipeline.detector.stack import LogProbabilities
from pipeline.errors import UserError, choices
from pipeline.executor import Executor
from pipeline.fitted import State
from pipeline.store.fingerprint import Shared
from pipeline.store.units import Unit
from pipeline.studies.folds import Folds


def offered(materials: Materials) -> dict[str, Member]:
    """From the simplest to the costliest."""
    members = {name: member for kind in MEMBERS for name, member in member_class(kind).candidates(materials).items()}
    for name, member in members.items():
        for feature in member.inputs:
            if feature not in materials.features:
                known = choices(feature, materials.features)
                raise UserError(f"The member {name!r} reads {feature!r}, which is no view or feature. {known}")
    return members


class Candidates:
    def __init__(self, members: Mapping[str, Member], features: Features, items: int, executor: Executor) -> None:
        self.members, self.executor = dict(members), executor
        self._inputs = {name: Shared(member.represent(features, np.arange(items))) for name, member in members.items()}

    def _run(self, units: dict[str, list[Unit]], title: str) -> dict[str, Iterator]:
        """Each member's results. They must be read in the members' order."""
        results: dict[str, Iterator] = {}
        for single_threaded in (True, False):
            names = [name for name in units if self.members[name].single_threaded == single_threaded]
            stream = self.executor.run(
                [unit for name in names for unit in units[name]], title, single_threaded=single_threaded
            )
            results |= dict.fromkeys(names, stream)
        return results

    def _kept_folds(self, name: str, folds: Folds) -> tuple[Folds, Iterator[State]]:
        """For a member that averages its folds: those folds, and what each gave."""
        member = self.members[name]
        assert member.averaged_folds
        folds = folds.redrawn(member.averaged_folds)
        units = folds.units(member.learner, self._inputs[name], keep=True)
        return folds, self.executor.run(units, f"Folds of {name}", single_threaded=member.single_threaded)

    @property
    def _refitted(self) -> dict[str, Member]:
        return {name: member for name, member in self.members.items() if not member.averaged_folds}

    def tune(self, folds: Folds) -> None:
        """A penalty is chosen once: choosing it again in each fold takes four times as long."""
        members = self._refitted
        units = {name: [folds.tuning_unit(member.learner, self._inputs[name])] for name, member in members.items()}
        results = self._run(units, "Detector's penalties")
        for name, member in members.items():
            self.members[name] = member.with_learner(member.learner.from_state(next(results[name])))

    def out_of_fold(self, folds: Folds) -> LogProbabilities:
        units = {name: folds.units(member.learner, self._inputs[name]) for name, member in self._refitted.items()}
        results, logs = self._run(units, "Detector's folds"), {}
        for name in self.members:
            if name in results:
                logs[name] = folds.gather(results[name])
            else:
                redrawn, kept = self._kept_folds(name, folds)
                logs[name] = redrawn.gather(kept)
        return logs

    def fitted(self, name: str, folds: Folds) -> Member:
        """It has learned from all the rows of the folds."""
        member = self.members[name]
        if member.averaged_folds:
            return member.averaged([fold["learner"] for fold in self._kept_folds(name, folds)[1]])
        state = self.executor.one(folds.final_unit(member.learner, self._inputs[name]), "Refitting")
        return member.with_learner(member.learner.from_state(state))
