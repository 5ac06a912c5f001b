"""Why an item got its score, found by taking parts of it away and scoring it again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from pipeline.config import COLUMNS_VIEW
from pipeline.detector.features import AGREEMENT, MATCH, PAIRED_IMAGE, POOLED_IMAGE, REGIONS, TOKENS
from pipeline.detector.model import Detector
from pipeline.items.items import Items
from pipeline.views.words import WORD

# A long text's words are first removed in this many groups, and then singly within the weightiest groups.
TRIALS = 32
SHOWN_WORDS = 8
SHOWN_AS = {REGIONS: "MViR", POOLED_IMAGE: "image", PAIRED_IMAGE: "image", AGREEMENT: MATCH}


@dataclass
class Explanation:
    """Weights are changes in the log-odds of the predicted class. Above zero speaks for it."""

    shares: dict[str, float]  # by view and by column; their sizes add up to 1
    words: dict[str, float]  # the weightiest first

    def columns(self) -> dict[str, str]:
        return {
            "views": "; ".join(f"{name} {share:+z.0%}" for name, share in self.shares.items()),
            "words": "; ".join(f"{word} {weight:+z.2f}" for word, weight in self.words.items()),
        }


def without_words(text: str, words: Sequence[str]) -> str:
    gone = set(words)
    return "\n".join(
        " ".join(line.split())
        for line in WORD.sub(lambda found: "" if found[0].lower() in gone else found[0], text).split("\n")
    )


def explain(detector: Detector, item: Items) -> Explanation:
    """`item` holds one item. The members that gave its score are explained: in a cascade, often the cheap ones."""
    settled = bool(detector.cascades) and detector.assess(item).settled[0]
    stack = detector.answering_stack(item, settled)
    item, first = detector.as_read(item), np.arange(1)
    (text,) = item.texts
    features = detector.features(stack, item)
    logs = detector.log_probabilities(stack, features, first)
    called = detector.decide(np.exp(logs))[0]

    def odds(logs: np.ndarray) -> np.ndarray:
        return logs[:, called] - logsumexp(np.delete(logs, called, axis=1), axis=1)

    effects: dict[str, float] = defaultdict(float)
    for name in detector.inputs(stack):
        if name != TOKENS and not (name in detector.views and detector.views[name].column == "columns"):
            change = odds(logs) - odds(detector.log_probabilities(stack, features, first, without=name))
            effects[SHOWN_AS.get(name, name)] += float(change[0])
    for name in (name for name, (cell,) in item.columns.items() if cell and COLUMNS_VIEW in features):
        blanked = detector.features(stack, replace(item, columns={**item.columns, name: [[]]}))
        effects[f"column {name}"] = float((odds(logs) - odds(detector.log_probabilities(stack, blanked, first)))[0])
    total = sum(map(abs, effects.values())) or 1

    def weigh(groups: list[list[str]]) -> np.ndarray:
        texts = [without_words(text, group) for group in [[], *groups]]
        variants = detector.features(stack, replace(item.take([0] * len(texts)), texts=texts))
        scores = odds(detector.log_probabilities(stack, variants, np.arange(len(texts))))
        return scores[0] - scores[1:]

    words = list(dict.fromkeys(word.lower() for word in WORD.findall(text)))
    while len(words) > TRIALS:
        groups = [words[start::TRIALS] for start in range(TRIALS)]
        words = [word for group in np.argsort(-np.abs(weigh(groups)))[: TRIALS // 4] for word in groups[group]]
    weights = dict(zip(words, weigh([[word] for word in words]).tolist(), strict=True))
    return Explanation(
        {name: effect / total for name, effect in _largest(effects).items()}, _largest(weights, SHOWN_WORDS)
    )


def _largest(weights: dict[str, float], count: int | None = None) -> dict[str, float]:
    return {name: weights[name] for name in sorted(weights, key=lambda name: -abs(weights[name]))[:count]}
