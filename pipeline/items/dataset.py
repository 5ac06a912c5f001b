"""A prepared dataset, as every later stage sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from pipeline import layout
from pipeline.config import Source
from pipeline.items.items import Items
from pipeline.store.atomic import read_json

SPLITS = ("train", "valid", "test")
# Before a column's or slice's name in the item table, so that it can be called anything.
METADATA = "metadata:"


def class_numbers(labels: pl.Series, classes: list[str]) -> np.ndarray:
    return labels.cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int64)


@dataclass
class Dataset:
    name: str
    items: pl.DataFrame
    facts: dict[str, Any]

    @classmethod
    def load(cls, name: str) -> Self:
        folder = layout.PREPARED / name
        return cls(name, pl.read_parquet(folder / "items.parquet"), read_json(folder / "dataset.json"))

    @property
    def targets(self) -> dict[str, list[str]]:
        """Each target's classes, in the order that their numbers follow."""
        return self.facts["targets"]

    @cached_property
    def source(self) -> Source:
        return Source(**self.facts["source"])

    @cached_property
    def rows(self) -> dict[str, np.ndarray]:
        return {split: np.flatnonzero(self.items["split"] == split) for split in SPLITS}

    @property
    def learned_rows(self) -> np.ndarray:
        """Those that a detector learns from."""
        return np.union1d(self.rows["train"], self.rows["valid"])

    @cached_property
    def contents(self) -> Items:
        """What a detector may read."""
        columns = {name: self.slices[name].to_list() for name in self.source.column}
        return Items(self.items["text"].to_list(), self.items["images"].to_list(), columns)

    @cached_property
    def slices(self) -> dict[str, pl.Series]:
        """Every column and slice. A cell is a list of values, which is empty if it is blank."""
        return {name: self.items[METADATA + name] for name in dict.fromkeys([*self.source.column, *self.source.slice])}

    @cached_property
    def has_image(self) -> np.ndarray:
        return (self.items["images"].list.len() > 0).to_numpy()

    def labels(self, target: str, split: str | None = None) -> np.ndarray:
        return self._numbers[target][self.rows[split]] if split else self._numbers[target]

    @cached_property
    def _numbers(self) -> dict[str, np.ndarray]:
        return {target: class_numbers(self.items[target], classes) for target, classes in self.targets.items()}

    def group_numbers(self, rows: np.ndarray) -> np.ndarray:
        """The groups of these rows, numbered from 1 among themselves."""
        return self.items["group"].gather(rows).rank("dense").to_numpy()

    def groups(self, split: str) -> np.ndarray:
        return self.group_numbers(self.rows[split])
