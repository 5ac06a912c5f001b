"""A detector keeps its answers for a few fixed items, and is refused if it no longer gives them.

Backbones differ a little between processors and precisions, and a forest or a vote can turn that little into a
jump. So a backbone's output need only be close to the kept one, and all else is then run on the kept one, exactly.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pipeline.detector.model import Detector
from pipeline.errors import UserError
from pipeline.fitted import State
from pipeline.items.items import Images, Items
from pipeline.matrices import Ragged
from pipeline.views.backbone import Backbone, Runner

TEXT = "Officials said on Monday that 3 reports were FALSE, and running costs are rising! https://example.org/a"
LEAST_COSINE, TOLERANCE = 0.98, 1e-3


@dataclass
class _Tape:
    """Records a runner's outputs or, once it has some, compares with them and plays them back."""

    runner: Runner
    kept: list[np.ndarray] | None = None
    outputs: list[np.ndarray] = field(default_factory=list)

    def __call__(self, backbone: Backbone, inputs: Sequence[Any]) -> tuple[Ragged, np.ndarray]:
        rows, cut = self.runner(backbone, inputs)
        values = np.array(rows.values)
        if self.kept is not None:
            kept = self.kept[len(self.outputs)]
            now, then = (part.astype(np.float64).ravel() for part in (values, kept))
            if values.shape != kept.shape or now @ then < LEAST_COSINE * np.linalg.norm(now) * np.linalg.norm(then):
                raise UserError(f"{backbone.model} no longer gives the output that this detector was trained on.")
            values = kept
        self.outputs.append(values)
        return Ragged(values, rows.offsets), cut


def _items(detector: Detector, texts: list[str], images: Images = ()) -> Items:
    """The first has the images."""
    columns = {name: [text.split() for text in texts] for name in detector.columns}
    return Items(texts, [images, *(() for _ in texts[1:])], columns)


def _answers(detector: Detector, texts: list[str], pixels: np.ndarray, tape: _Tape) -> np.ndarray:
    """With no cascade, and with the fallbacks on their own, so that every backbone is run."""
    whole = replace(detector, cascades={}, load_costly=None)
    parts = [part for part in (replace(whole, fallbacks={}), whole.without_columns) if part.stacks]
    detector.use(tape)
    try:
        with tempfile.TemporaryDirectory() as folder:
            Image.fromarray(pixels).save(image := Path(folder, "image.png"))
            return np.concatenate([part.assess(_items(detector, texts, [image])).probabilities for part in parts])
    finally:
        detector.use(tape.runner)


def _cheap_answers(detector: Detector, texts: list[str]) -> np.ndarray:
    """From every stack that can answer without a backbone."""
    items, rows = detector.as_read(_items(detector, texts)), np.arange(len(texts))
    cheap = filter(detector.is_cheap, detector.every_stack)
    return np.exp([detector.log_probabilities(stack, detector.features(stack, items), rows) for stack in cheap])


def record(detector: Detector, runner: Runner) -> State:
    # Words of the detector's own vocabularies, so that its count views have something to count in any language.
    vocabularies = [words for view in detector.views.values() if (words := getattr(view, "words_", None))]
    texts = [TEXT, " ".join(word for words in vocabularies for word in words[:: len(words) // 8 + 1]) or TEXT[::-1]]
    pixels = (np.arange(32 * 32 * 3).reshape(32, 32, 3) ** 2 // 97 % 256).astype(np.uint8)
    tape = _Tape(runner)
    return {
        "texts": texts,
        "pixels": pixels,
        "answers": _answers(detector, texts, pixels, tape),
        "outputs": tape.outputs,
        "cheap_answers": _cheap_answers(detector, texts),
    }


def verify(detector: Detector, runner: Runner, kept: State, where: Path) -> None:
    answers = _answers(detector, kept["texts"], kept["pixels"], _Tape(runner, kept["outputs"]))
    _require_same(answers, kept["answers"], where)


def verify_cheap(detector: Detector, kept: State, where: Path) -> None:
    _require_same(_cheap_answers(detector, kept["texts"]), kept["cheap_answers"], where)


def _require_same(answers: np.ndarray, kept: np.ndarray, where: Path) -> None:
    if not np.allclose(answers, kept, rtol=0, atol=TOLERANCE):
        raise UserError(
            f"{where} no longer gives the answers that it was saved with: the code or a library has changed. "
            "Use the versions in its detector.json, or train it again."
        )
