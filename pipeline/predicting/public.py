"""`pipeline.Detector`: a detector with the methods that the manual shows."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

from pipeline.detector import model
from pipeline.detector.familiarity import Drift
from pipeline.detector.saving import load_detector
from pipeline.errors import UserError
from pipeline.predicting.frames import count_unfamiliar, predict_frame


class Detector(model.Detector):
    @classmethod
    def load(cls, path: str | Path, device: str = "auto") -> Self:
        """Opens a folder such as models/demo/label, and checks that it still gives the answers it was saved with."""
        loaded = load_detector(Path(path), device)
        return cls(**{field.name: getattr(loaded, field.name) for field in fields(loaded)})

    def predict(
        self,
        data: Any,
        *,
        text: str | Sequence[str] | None = None,
        image: str | Sequence[str] | None = None,
        images: Sequence[str | Path] | str | Path = ".",
        explain: bool = False,
    ) -> Any:
        """Scores a frame, a list of texts or of dicts, or a dict of columns. pandas gives pandas, the others polars.

        `text` and `image` name columns, and default to those used in training. `images` is where the files are.
        """
        return predict_frame(self, data, text, image, images, explain)

    def drift(self, scored: Any) -> Drift:
        """Whether the rows that `predict` gave back are unlike the training data, taken together."""
        if not self.familiarity:
            raise UserError("This detector was made in format 1, which cannot tell drift. Train it again.")
        return self.familiarity.drift(*count_unfamiliar(scored))
