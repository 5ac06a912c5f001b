"""A detector: fitted views, the members that read them, and how their answers are pooled."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.detector.cascade import Cascade
from pipeline.detector.decision import Rule
from pipeline.detector.familiarity import Familiarity
from pipeline.detector.features import Features, views_behind, with_derived
from pipeline.detector.members.member import Member
from pipeline.detector.memory import Memory
from pipeline.detector.stack import LogProbabilities, Stack
from pipeline.detector.style import without_style
from pipeline.items.classes import FAKE
from pipeline.items.columns import ABSENT
from pipeline.items.datelines import without_dateline
from pipeline.items.items import Items
from pipeline.views.backbone import Runner
from pipeline.views.columns import Columns
from pipeline.views.pretrained import Pretrained
from pipeline.views.view import View, features_of

WITH_IMAGES = ("images", "post")
# Something that is asked of a stack about the items at some positions.
Question = Callable[[Stack, np.ndarray], np.ndarray]


@dataclass
class Assessment:
    """What a detector made of some items."""

    probabilities: np.ndarray  # (items, classes)
    settled: np.ndarray  # whether a cascade's cheap members answered alone
    read_text: np.ndarray  # whether any view made something of the item's text
    read_image: np.ndarray
    cut_by: list[list[str]]  # the views that read only the start of the item
    unfamiliar: np.ndarray | None
    untaught: list[list[str]]  # the cells for which the item was scored without the columns


@dataclass
class Detector:
    """`stacks` has `text`, and `image` for items that have one if images were found to help.

    Either may have a cascade before it, under the same name. A detector that reads columns has `fallbacks` too: stacks
    that read none, for items whose cells would be a guess to it.
    """

    classes: list[str]
    views: dict[str, View]
    members: dict[str, Member]
    stacks: dict[str, Stack]
    threshold: float | None = None  # on the probability of fake
    reading: dict[str, Any] = field(default_factory=dict)  # how the training data was read
    card: dict[str, Any] = field(default_factory=dict)
    memory: Memory | None = None  # a detector of format 1 has none
    familiarity: Familiarity | None = None  # nor this
    cascades: dict[str, Cascade] = field(default_factory=dict)
    ignores_style: bool = False
    fallbacks: dict[str, Stack] = field(default_factory=dict)
    # Set while only the cheap members are loaded. It loads and checks the others.
    load_costly: Callable[[], None] | None = None

    @property
    def fake(self) -> int | None:
        return self.classes.index(FAKE) if FAKE in self.classes else None

    @property
    def rule(self) -> Rule:
        return Rule(self.fake, self.threshold)

    @property
    def backbones(self) -> list[Pretrained]:
        return [view for view in self.views.values() if isinstance(view, Pretrained)]

    @property
    def every_stack(self) -> list[Stack]:
        return [*(cascade.cheap for cascade in self.cascades.values()), *self.stacks.values(), *self.fallbacks.values()]

    @property
    def is_constant(self) -> bool:
        return not any(weight for stack in self.stacks.values() for weight in stack.weights.values())

    @property
    def reads_images(self) -> bool:
        return any(view.column in WITH_IMAGES for view in self.views.values())

    @property
    def columns(self) -> list[str]:
        """The metadata that it reads. `Items.columns` needs each of them, though any cell may be blank."""
        is_read = any(view.column == "columns" for view in self.views.values())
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

    def is_cheap(self, stack: Stack) -> bool:
        return stack.weights.keys() <= self.members.keys() and not needs_backbone(self.inputs(stack), self.views)

    def as_prepared(self, items: Items) -> Items:
        """New items, as `prepare` would have left them."""
        texts = list(map(without_dateline, items.texts)) if self.reading.get("without_dateline") else items.texts
        return Items(
            texts, items.images, {name: items.columns.get(name, [ABSENT] * len(items)) for name in self.columns}
        )

    @property
    def without_columns(self) -> Detector:
        return replace(self, stacks=self.fallbacks, fallbacks={}, cascades={})

    def untaught(self, items: Items) -> list[list[str]]:
        """For each item, the cells that send it to the fallbacks."""
        if not self.fallbacks:
            return [[] for _ in items.texts]
        (view,) = (view for view in self.views.values() if isinstance(view, Columns))
        return view.untaught(view.read(items))

    def as_read(self, items: Items) -> Items:
        return without_style(items) if self.ignores_style else items

    def routes(self, has_image: np.ndarray, among: np.ndarray | bool = True) -> list[tuple[str, np.ndarray]]:
        """The name of each stack that has items to score, with their positions."""
        to_image = has_image & ("image" in self.stacks)
        routes = (("text", np.flatnonzero(~to_image & among)), ("image", np.flatnonzero(to_image & among)))
        return [(name, rows) for name, rows in routes if len(rows)]

    def features(self, stack: Stack, items: Items) -> Features:
        """`items` are as `as_read` gives them."""
        if self.load_costly and not self.is_cheap(stack):
            self.load_costly()
            self.load_costly = None
        features = {name: features_of(view, name, view.read(items)) for name, view in self.views_of(stack).items()}
        return with_derived(features, self.inputs(stack))

    def views_of(self, stack: Stack) -> dict[str, View]:
        return {name: self.views[name] for name in views_behind(self.inputs(stack))}

    def answers(
        self, members: Iterable[str], features: Features, rows: np.ndarray, without: str | None = None
    ) -> LogProbabilities:
        """What each of these members says, before they are pooled."""
        asked = {name: self.members[name] for name in members}
        return {
            name: member.learner.log_probabilities(member.represent(features, rows, without), len(self.classes))
            for name, member in asked.items()
        }

    def log_probabilities(
        self, stack: Stack, features: Features, rows: np.ndarray, without: str | None = None
    ) -> np.ndarray:
        return stack.log_probabilities(self.answers(stack.weights, features, rows, without))

    def consult(
        self, has_image: np.ndarray, untaught: Sequence[Sequence[str]], ask: Question, understood: Question
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each item's probabilities, and whether the cheap members settled it. `ask` gives log-probabilities, and
        `understood` whether a stack that has just been asked made anything of each text."""
        probabilities, settled = np.empty((len(has_image), len(self.classes))), np.zeros(len(has_image), dtype=bool)
        falls_back = np.array(list(map(bool, untaught)), dtype=bool)
        for route, rows in self.without_columns.routes(has_image, falls_back):
            probabilities[rows] = np.exp(ask(self.fallbacks[route], rows))
        for route, rows in self.routes(has_image, ~falls_back):
            if cascade := self.cascades.get(route):
                probabilities[rows] = np.exp(ask(cascade.cheap, rows))
                settled[rows] = understood(cascade.cheap, rows) & ~cascade.is_unsure(probabilities[rows])
            if len(unsettled := rows[~settled[rows]]):
                probabilities[unsettled] = np.exp(ask(self.stacks[route], unsettled))
        return probabilities, settled

    def assess(self, items: Items) -> Assessment:
        items, has_image = self.as_read(items), items.has_image
        read_text, read_image = np.zeros_like(has_image), np.zeros_like(has_image)
        cut_by: list[list[str]] = [[] for _ in items.texts]

        def ask(stack: Stack, rows: np.ndarray) -> np.ndarray:
            asked = items.take(rows)
            features, views = self.features(stack, asked), self.views_of(stack)
            read_text[rows] = any_understood(views, asked.texts, features, read_text[rows])
            read_image[rows] = has_image[rows] & any(view.column in WITH_IMAGES for view in views.values())
            cut = {name: view.cut_short(view.read(asked)) for name, view in views.items()}
            for position, row in enumerate(rows):
                cut_by[row] = [name for name in views if cut[name][position]]
            return self.log_probabilities(stack, features, np.arange(len(rows)))

        untaught = self.untaught(items)
        probabilities, settled = self.consult(has_image, untaught, ask, lambda _, rows: read_text[rows])
        unfamiliar = self.familiarity.is_unfamiliar(items.texts) if self.familiarity else None
        return Assessment(probabilities, settled, read_text, read_image, cut_by, unfamiliar, untaught)

    def answering_stack(self, item: Items, settled: bool) -> Stack:
        """The one that gave this item's probabilities."""
        answering = self.without_columns if self.untaught(item)[0] else self
        ((route, _),) = answering.routes(item.has_image)
        return self.cascades[route].cheap if settled else answering.stacks[route]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Class numbers."""
        return self.rule.decide(probabilities)


def needs_backbone(inputs: Iterable[str], views: Mapping[str, View]) -> bool:
    return any(isinstance(views[name], Pretrained) for name in views_behind(inputs))


def any_understood(
    views: Mapping[str, View], texts: Sequence[str], features: Features, already: np.ndarray | bool = False
) -> np.ndarray:
    """For each text, whether any of the views made something of it."""
    understood = np.zeros(len(texts), dtype=bool) | already
    for name, view in views.items():
        if not understood.all():
            understood |= view.understood(texts, features[name])
    return understood
