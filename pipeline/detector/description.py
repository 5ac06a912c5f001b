"""What a detector is made of, in sentences. They may hold names from the data, and are not escaped."""

from scipy.special import expit, logit

from pipeline.detector.cascade import Cascade
from pipeline.detector.model import Detector
from pipeline.detector.stack import Stack

ROUTES = {"text": "without an image", "image": "with an image"}
CONSTANT = "The detector found no pattern, and gives every item the same probability"


def describe(detector: Detector) -> list[str]:
    lines = [line for route in detector.stacks for line in _route(detector, route)]
    if not (detector.cascades or all(map(detector.is_cheap, detector.stacks.values()))):
        lines.append("It has no cascade: no item is spared a backbone that could read it")
    if whole := detector.card.get("without_cascade"):
        lines.append(_cost_of_cascade(detector.card["scores"]["detector"], whole))
    if detector.is_constant:
        lines.append(CONSTANT)
    lines += sorted({f"Backbone {view.model_}, revision {view.revision_}" for view in detector.backbones})
    if detector.columns:
        lines.append(f"It reads these columns too: {', '.join(detector.columns)}")
    if detector.fallbacks:
        lines += _fallbacks(detector)
    if detector.threshold:
        lines.append(threshold_sentence(detector.threshold))
    if detector.ignores_style:
        lines.append("It reads a text's words alone: their case, punctuation, spacing and links change nothing")
    if detector.familiarity:
        expected = detector.familiarity.expected
        lines.append(
            f"It flags texts unlike its training texts as unfamiliar, and by chance {expected:.1%} of the rest"
        )
    return lines


def threshold_sentence(threshold: float) -> str:
    return f"An item is called fake at a probability of {threshold:.3f} or more"


def _cost_of_cascade(scores: dict[str, float], whole: dict[str, float]) -> str:
    titles = {"macro_f1": "macro-F1", "average_precision": "average precision"}
    pairs = (f"{title} {whole[name]:.3f} against {scores[name]:.3f}" for name, title in titles.items() if name in whole)
    return f"With detector.cascade off, it would be slower, and on the test split have {', and '.join(pairs)}"


def _fallbacks(detector: Detector) -> list[str]:
    plain, score = detector.without_columns, detector.card["without_columns"]["macro_f1"]
    return [
        "An item is scored without the columns if it lacks one, or has a blank or a new value where training had few. "
        f"Scored that way, the test split has a macro-F1 of {score:.3f}",
        *(line for route in plain.stacks for line in _route(plain, route, "without the columns")),
    ]


def _route(detector: Detector, route: str, *conditions: str) -> list[str]:
    where = [*conditions, ROUTES[route]] if "image" in detector.stacks else [*conditions]
    if not (cascade := detector.cascades.get(route)):
        return _weights(detector, detector.stacks[route], where)
    summary = (
        "it has a cascade: the cheap models, which need no backbone, answer first. "
        f"The costly ones are asked {_band(cascade)}. Out of fold, that was {cascade.share:.1%} of the items"
    )
    return [
        _sentence([*where, summary]),
        *_weights(detector, cascade.cheap, [*where, "on the cheap path"]),
        *_weights(detector, detector.stacks[route], [*where, "on the costly path"]),
    ]


def _band(cascade: Cascade) -> str:
    fake, threshold = cascade.rule.fake, cascade.rule.threshold
    if not cascade.widths.any():
        return "only about texts of which the cheap ones know no word"
    if fake is None or threshold is None or len(cascade.widths) > 2:
        return "only where the cheap ones are unsure"
    low, high = (expit(logit(threshold) + shift) for shift in (-cascade.widths[1 - fake], cascade.widths[fake]))
    return f"only where the cheap ones put the probability of fake between {low:.3f} and {high:.3f}"


def _weights(detector: Detector, stack: Stack, where: list[str]) -> list[str]:
    return [
        f"{_sentence([*where, 'weight'])} {weight:.2f}: {detector.members[name].describe()}"
        for name, weight in stack.weights.items()
    ]


def _sentence(clauses: list[str]) -> str:
    text = ", ".join(clauses)
    return text[0].upper() + text[1:]
