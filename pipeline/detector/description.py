"""What a detector is made of, in sentences. They may hold names from the data, and are not escaped."""

from pipeline.detector.model import Detector


def describe(detector: Detector) -> list[str]:
    lines = _members(detector)
    lines += sorted({f"Backbone {view.model_}, revision {view.revision_}" for view in detector.backbones})
    if detector.threshold:
        lines.append(f"An item is called fake at a probability of {detector.threshold:.3f} or more")
    return lines


def _members(detector: Detector) -> list[str]:
    uses = {"text": "Without an image, weight", "image": "With an image, weight"} if "image" in detector.stacks else {}
    lines = [
        f"{uses.get(route, 'Weight')} {weight:.2f}: {detector.members[name].describe()}"
        for route, stack in detector.stacks.items()
        for name, weight in stack.weights.items()
    ]
    if not any(weight for stack in detector.stacks.values() for weight in stack.weights.values()):
        lines.append("It found no pattern, and gives every item the same probability")
    return lines
