"""veriview explain: one item's score, and what moved it."""

from argparse import Namespace
from itertools import count
from pathlib import Path

from pipeline.datasets.readers.values import as_values
from pipeline.datasets.rows import Row, join_text
from pipeline.detector.description import CONSTANT, threshold_sentence
from pipeline.detector.explaining import explain
from pipeline.detector.members.mvir import MvirMember
from pipeline.detector.model import Detector
from pipeline.detector.saving import load_detector
from pipeline.errors import UserError, choices
from pipeline.items.items import Items
from pipeline.predicting.columns import absent_columns
from pipeline.predicting.scoring import items_of, score_rows, usable_images


def run(arguments: Namespace) -> None:
    if arguments.image and not arguments.image.is_file():
        raise UserError(f"There is no file {arguments.image}. Check the path.")
    if arguments.output and (arguments.output.exists() or arguments.output.suffix.lower() != ".png"):
        raise UserError(f"{arguments.output} must be a new file whose name ends in .png.")
    detector = load_detector(arguments.model, arguments.device, lazily=True)
    images = {arguments.image.name: arguments.image} if arguments.image else {}
    row = Row("", join_text([arguments.text]), images=images, columns=_columns(detector, arguments.column))
    (scored,) = score_rows(detector, [row])
    result = scored.columns
    if result["error"]:
        raise UserError(f"The item cannot be scored: {result['error']}.")
    print("\n".join(f"{name}: {value}" for name, value in result.items() if value is not None))
    item = items_of(detector, [row], [usable_images(detector, row)[0]])
    why = explain(detector, item)
    for line in absent_columns(detector, row.columns):
        print(f"\n{line}")
    if detector.threshold:
        print(f"\n{threshold_sentence(detector.threshold)}.")
    if detector.is_constant:
        print(f"\n{CONSTANT}.")
    if scored.settled:
        print("\nThe cheap members were sure enough, so no backbone was asked.")
    print(f"\nEach view's share in the decision (+ speaks for {result['prediction']!r}, - against):")
    print("\n".join(f"  {share:+5.0%}  {name}" for name, share in why.shares.items()))
    if why.shares and max(why.shares.values()) <= 0:
        print("No view speaks for it: the detector leans this way before it reads an item, and was not moved enough.")
    print("\nThe words that weighed most, as the change in log-odds:")
    print("\n".join(f"  {weight:+5.2f}  {word}" for word, weight in why.words.items()))
    if arguments.image and not detector.reads_images:
        print("\nThis detector reads no images.")
    elif arguments.image:
        _show_attention(detector, detector.as_read(item), scored.settled, arguments.output)


def _columns(detector: Detector, flags: list[str]) -> dict[str, list[str]]:
    """Each value is read as a table's cell is."""
    given: dict[str, list[str]] = {}
    for flag in flags:
        name, equals, value = flag.partition("=")
        if not equals:
            raise UserError(f"--column is {flag!r}. Write it as NAME=VALUE.")
        if name not in detector.columns:
            advice = choices(name, detector.columns) if detector.columns else "It reads none."
            raise UserError(f"This detector does not read a column {name!r}. {advice}")
        given.setdefault(name, []).append(value)
    return {name: as_values(values) for name, values in given.items()}


def _show_attention(detector: Detector, item: Items, settled: bool, output: Path | None) -> None:
    stack = detector.answering_stack(item, settled)
    members = (detector.members[name] for name in stack.weights)
    network = next((member for member in members if isinstance(member, MvirMember)), None)
    if not network or not item.images[0]:
        print("\nMViR had no part in this score, so there is no picture of its attention.")
        return
    from pipeline.detector.attention import attention

    seen = attention(network.learner.model, detector.views, detector.features(stack, item), 0, item)
    output = output or next(path for number in count(1) if not (path := Path(f"attention-{number}.png")).exists())
    seen.picture.save(output)
    print(f"\nMViR's deciding view looked at the bright regions of {output}.")
    print(f"The brightest has {seen.contrast:.1f} times the mean weight. Its tokens:")
    print("\n".join(f"  {weight:5.0%}  {token}" for token, weight in seen.tokens.items()))
