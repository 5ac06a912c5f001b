"""The contract of every fitted part: scikit-learn's, plus a state made of plain data."""

from typing import Any, Self

from sklearn.base import BaseEstimator

State = dict[str, Any]


class Fitted(BaseEstimator):
    """Settings are dataclass fields. What is learned goes in attributes that end in an underscore.

    Both hold only JSON values, arrays and CSR matrices. Their names are part of the detector format.
    """

    def state(self) -> State:
        learned = {name: value for name, value in vars(self).items() if name[-1] == "_" != name[0]}
        return {"settings": self.get_params(deep=False), "learned": learned}

    @classmethod
    def from_state(cls, state: State) -> Self:
        part = cls(**state["settings"])
        part.__dict__.update(state["learned"])
        return part
