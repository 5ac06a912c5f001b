"""Trains the members that are on offer inside folds, whatever their kind."""

from collections.abc import Iterator, Mapping

import numpy as np

from pipeline.detector.features import Features
from pipeline.detector.members.member import Materials, Member
from pipeline.detector.members.registry import MEMBERS, member_class
from pipeline.detector.stack import LogProbabilities
from pipeline.executor import Executor
from pipeline.store.fingerprint import Shared
from pipeline.store.units import Unit
from pipeline.studies.folds import Folds


def offered(materials: Materials) -> dict[str, Member]:
    """From the simplest to the costliest."""
    return {name: member for kind in MEMBERS for name, member in member_class(kind).candidates(materials).items()}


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

    def tune(self, folds: Folds) -> None:
        """A penalty is chosen once: choosing it again in each fold takes four times as long."""
        units = {name: [folds.tuning_unit(member.learner, self._inputs[name])] for name, member in self.members.items()}
        results = self._run(units, "Detector's penalties")
        for name, member in self.members.items():
            self.members[name] = member.with_learner(member.learner.from_state(next(results[name])))

    def out_of_fold(self, folds: Folds) -> LogProbabilities:
        units = {name: folds.units(member.learner, self._inputs[name]) for name, member in self.members.items()}
        results = self._run(units, "Detector's folds")
        return {name: folds.gather(results[name]) for name in units}

    def fitted(self, name: str, folds: Folds) -> Member:
        """Fitted on all the rows of the folds."""
        member = self.members[name]
        state = self.executor.one(folds.final_unit(member.learner, self._inputs[name]), "Refitting")
        return member.with_learner(member.learner.from_state(state))
