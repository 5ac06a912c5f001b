"""A detector: fitted views, the members that read them, and how their answers are pooled."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.detector.features import Features, views_behind, with_derived
from pipeline.detector.members.member import Member
from pipeline.detector.memory import Memory
from pipeline.detector.stack import Stack
from pipeline.items.classes import FAKE
from pipeline.items.items import Items
from pipeline.views.backbone import Runner
from pipeline.views.pretrained import Pretrained
from pipeline.views.view import View, features_of

WITH_IMAGES = ("images", "post")


@dataclass
class Assessment:
    """What a detector made of some items."""

    probabilities: np.ndarray  # (items, classes)
    read_text: np.ndarray  # whether any view made something of the item's text
    read_image: np.ndarray
    cut_by: list[list[str]]  # the views that read only the start of the item


@dataclass
class Detector:
    """`stacks` has `text`, and `image` for items that have one if images were found to help."""

    classes: list[str]
    views: dict[str, View]
    members: dict[str, Member]
    stacks: dict[str, Stack]
    threshold: float | None = None  # on the probability of fake
    reading: dict[str, Any] = field(default_factory=dict)  # how the training data was read
    card: dict[str, Any] = field(default_factory=dict)
    memory: Memory | None = None  # a detector of format 1 has none

    @property
    def fake(self) -> int | None:
        return self.classes.index(FAKE) if FAKE in self.classes else None

    @property
    def backbones(self) -> list[Pretrained]:
        return [view for view in self.views.values() if isinstance(view, Pretrained)]

    @property
    def reads_images(self) -> bool:
        return any(view.column in WITH_IMAGES for view in self.views.values())

    @property
    def columns(self) -> list[str]:
        """The metadata that it reads. `Items.columns` needs each of them, though any cell may be blank."""
        is_read = any(view.column not in ("text", *WITH_IMAGES) for view in self.views.values())
        return self.reading["source"]["column"] if is_read else []

    @cached_property
    def alphabet(self) -> frozenset[str]:
        """The characters of the training texts, in lower case, as far as the views kept them."""
        kept = (getattr(view, name, None) for view in self.views.values() for name in ("words_", "alphabet_"))
        return frozenset("".join(str(part) for parts in kept if parts is not None for part in parts).lower())

    def use(self, runner: Runner) -> None:
        for view in self.backbones:
            view.runner = runner
            view.share_pass(self.backbones)

    def inputs(self, stack: Stack) -> list[str]:
        return list(dict.fromkeys(name for member in stack.weights for name in self.members[member].inputs))

    def route(self, has_image: np.ndarray) -> Iterable[tuple[Stack, np.ndarray]]:
        """Each stack that has items to score, with their positions."""
        to_image = has_image & ("image" in self.stacks)
        routes = (("text", np.flatnonzero(~to_image)), ("image", np.flatnonzero(to_image)))
        return [(self.stacks[name], rows) for name, rows in routes if len(rows)]

    def features(self, stack: Stack, items: Items) -> Features:
        features = {name: features_of(view, name, view.read(items)) for name, view in self._views(stack).items()}
        return with_derived(features, self.inputs(stack))

    def _views(self, stack: Stack) -> dict[str, View]:
        return {name: self.views[name] for name in views_behind(self.inputs(stack))}

    def log_probabilities(
        self, stack: Stack, features: Features, rows: np.ndarray, without: str | None = None
    ) -> np.ndarray:
        members = {name: self.members[name] for name in stack.weights}
        logs = {
            name: member.learner.log_probabilities(member.represent(features, rows, without), len(self.classes))
            for name, member in members.items()
        }
        return stack.log_probabilities(logs)

    def assess(self, items: Items) -> Assessment:
        has_image = items.has_image
        probabilities = np.empty((len(items), len(self.classes)))
        found = Assessment(probabilities, np.zeros_like(has_image), np.zeros_like(has_image), [[] for _ in items.texts])
        for stack, rows in self.route(has_image):
            routed = items.take(rows)
            features = self.features(stack, routed)
            probabilities[rows] = np.exp(self.log_probabilities(stack, features, np.arange(len(rows))))
            for name, view in self._views(stack).items():
                if not found.read_text[rows].all():
                    found.read_text[rows] |= view.understood(routed.texts, features[name])
                if view.column in WITH_IMAGES:
                    found.read_image[rows] = has_image[rows]
                for row in rows[view.cut_short(view.read(routed))]:
                    found.cut_by[row].append(name)
        return found

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Class numbers."""
        if self.fake is None or self.threshold is None:
            return probabilities.argmax(axis=1)
        others = np.where(np.arange(len(self.classes)) == self.fake, -1, probabilities)
        return np.where(probabilities[:, self.fake] >= self.threshold, self.fake, others.argmax(axis=1))
