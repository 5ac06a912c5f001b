"""The contract of every fitted part: scikit-learn's, plus a state made of plain data."""

from collections.abc import Container
from typing import Any, Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator

from pipeline.errors import UserError

State = dict[str, Any]


class Fitted(BaseEstimator):
    """Settings are dataclass fields. What is learned goes in attributes that end in an underscore.

    Both hold only JSON values, arrays and CSR matrices. Their names are part of the detector format.
    """

    def state(self) -> State:
        learned = {name: value for name, value in vars(self).items() if _is_learned(name)}
        return {"settings": self.get_params(deep=False), "learned": learned}

    @classmethod
    def from_state(cls, state: State) -> Self:
        part = cls(**state["settings"])
        part.__dict__.update(state["learned"])
        return part


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


class Rows(Protocol):
    """Items as a learner reads them."""

    def __getitem__(self, rows: np.ndarray) -> Rows: ...


class Learner(Protocol):
    """A fitted part that learns from labels, such as a classifier. `groups` numbers each row's story."""

    def tuned(self, features: Any, labels: np.ndarray, groups: np.ndarray) -> Self:
        """Still untrained, with what `fit` would choose by trial fixed as a setting."""

    def fit(self, features: Any, labels: np.ndarray, groups: np.ndarray) -> Self: ...

    def log_probabilities(self, features: Any, classes: int) -> np.ndarray: ...

    def state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State) -> Self: ...


def require_known(name: str, registry: Container[str]) -> str:
    if name not in registry:
        raise UserError(
            f"This detector uses {name!r}, which this copy of Veriview does not have. In the workspace "
            "that made it, run `python -m pipeline` in place of `veriview`."
        )
    return name
