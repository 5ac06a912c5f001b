"""The unit that trains MViR."""

from typing import TypedDict

import numpy as np
from sklearn.base import clone

from pipeline.device import Hardware
from pipeline.fitted import State
from pipeline.mvir.model import MViR
from pipeline.mvir.posts import Posts
from pipeline.progress import progress


class Trained(TypedDict):
    model: State
    log_probabilities: np.ndarray | None
    view_overlap: float | None  # on the validation rows


def fit_mvir(
    model: MViR,
    posts: Posts,
    rows: np.ndarray,
    labels: np.ndarray,
    held: np.ndarray,
    valid: tuple[np.ndarray, np.ndarray] | None,
    prior: np.ndarray | None,
    hardware: Hardware,
) -> Trained:
    """The model that learned from `rows`, and its log-probabilities for the `held` rows."""
    model = clone(model)
    with progress("MViR", model.epochs, "epoch") as bar:
        model.fit(posts, rows, labels, valid=valid, prior=prior, hardware=hardware, on_epoch=bar.update)
    log_probabilities = model.log_probabilities(posts, held, prior, hardware.device) if len(held) else None
    view_overlap = model.view_overlap(posts, valid[0], hardware.device) if valid else None
    return {"model": model.state(), "log_probabilities": log_probabilities, "view_overlap": view_overlap}
