"""What every study starts from: a dataset, the parameters, an executor, and the scaled views."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pipeline import layout
from pipeline.config import Params
from pipeline.executor import Executor
from pipeline.items.dataset import Dataset
from pipeline.matrices import Matrix, Stacked
from pipeline.store.features import load_features
from pipeline.store.fingerprint import Shared
from pipeline.views.columns import Columns
from pipeline.views.filling import load_view
from pipeline.views.scaling import Scaler
from pipeline.views.view import View

# By split, and then by view.
SplitViews = dict[str, dict[str, Matrix]]


@dataclass
class Study:
    dataset: Dataset
    params: Params
    executor: Executor

    @classmethod
    def open(cls, params: Params, name: str) -> Self:
        return cls(Dataset.load(name), params, Executor(params.compute))

    @property
    def view_names(self) -> list[str]:
        return self.params.views_of(self.dataset.name)

    @cached_property
    def _columns(self) -> Columns:
        """It is fitted in less time than a stage takes to start, so the store does not hold it."""
        view = Columns()
        return view.fit(view.read(self.dataset.contents.take(self.dataset.rows["train"])))

    def fitted(self, view: str) -> View:
        """One of `view_names`."""
        if view not in self.params.text_views:
            return self._columns
        return load_view(layout.view_folder(self.dataset.name, view))

    def stored(self, view: str) -> Matrix:
        """Its features, for every item."""
        if view not in self.params.text_views:
            return self._columns.transform(self._columns.read(self.dataset.contents))
        return load_features(layout.view_folder(self.dataset.name, view))

    def split(self, features: dict[str, Matrix], scaling: str) -> SplitViews:
        """Each split's rows, scaled as the training rows say."""
        parts: SplitViews = {split: {} for split in self.dataset.rows}
        for name, matrix in features.items():
            scaler = Scaler(method=scaling).fit(matrix[self.dataset.rows["train"]])
            for split, rows in self.dataset.rows.items():
                parts[split][name] = scaler.transform(matrix[rows])
        return parts

    @cached_property
    def views(self) -> Shared[SplitViews]:
        return Shared(self.split({name: self.stored(name) for name in self.view_names}, self.params.scaling))


def side_by_side(views: SplitViews, names: list[str] | None = None) -> dict[str, Stacked]:
    return {split: Stacked([by_name[name] for name in names or by_name]) for split, by_name in views.items()}
