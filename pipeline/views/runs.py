"""Counts runs of symbols, be they characters or words, in all the texts at once.

A run is a path in a trie, so each length takes one step on whole arrays: a run's key is the number of the run before it
and its last symbol. Keys are exact, so no two runs are confused.
"""

from collections.abc import Iterable, Iterator
from itertools import count, filterfalse, repeat
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.matrices import Ragged

# The symbol that ends each text, and stands for an unknown word. No run holds it.
STOP = 0
# A hash table has this many slots for each key, so that few keys share one.
SLOTS_PER_KEY = 8


def _keys(before: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    return before.astype(np.int64) << 32 | symbols


def word_symbols(documents: Iterable[list[str]], numbers: dict[str, int], learning: bool = False) -> Ragged:
    """`numbers` has each word's symbol, from 1. When `learning`, new words are added to it."""
    symbols, offsets = list[int](), [0]
    for words in documents:
        if learning:
            numbers.update(zip(filterfalse(numbers.__contains__, words), count(len(numbers) + 1)))
        symbols += map(numbers.get, words, repeat(STOP))
        symbols.append(STOP)
        offsets.append(len(symbols))
    return Ragged(np.array(symbols, dtype=np.int32), np.array(offsets))


def text_numbers(texts: Ragged) -> np.ndarray:
    """For each symbol, the text that it is in."""
    return np.repeat(np.arange(len(texts), dtype=np.int32), texts.lengths)


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With their counts. It sorts `values` in place, which `np.unique` does not."""
    values.sort()
    is_edge = np.ones(len(values) + 1, dtype=bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    edges = np.flatnonzero(is_edge)
    return values.take(edges[:-1]), edges[1:] - edges[:-1]


def tally(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    """How often each cell is named. A column of -1 names none."""
    bits = shape[1].bit_length()
    # The narrower type sorts twice as fast.
    cell: type[np.signedinteger] = np.int32 if shape[0] << bits < 2**31 else np.int64
    cells = (rows.astype(cell, copy=False) << bits | columns).ravel()
    cells, counts = _distinct(cells[cells >= 0])
    starts = cells.searchsorted(np.arange(shape[0] + 1, dtype=cell) << bits).astype(cell)
    return sparse.csr_matrix((counts.astype(np.float32), cells & (1 << bits) - 1, starts), shape)


class _Numbering:
    """Numbers keys from 1 in their order, and any other key 0."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = np.append(-1, _distinct(keys.copy())[0])
        bits = (SLOTS_PER_KEY * len(self.keys)).bit_length()
        self._shift, self._table = np.uint64(64 - bits), np.zeros(2**bits, dtype=np.int32)
        self._table[self._slots(self.keys[1:])] = np.arange(1, len(self.keys))

    def _slots(self, keys: np.ndarray) -> np.ndarray:
        return (keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> self._shift).view(np.int64)

    def __call__(self, keys: np.ndarray) -> np.ndarray:
        numbers = self._table.take(self._slots(keys))
        # A binary search, which is many times slower, settles the keys whose slot holds another.
        displaced = ((self.keys.take(numbers) != keys) & (numbers > 0)).nonzero()[0]
        sought = keys[displaced]
        found = self.keys.searchsorted(sought)
        numbers[displaced] = found * (self.keys.take(found, mode="clip") == sought)
        return numbers


class RunCounter:
    """Has a column for each of `runs`. They and the texts each end in STOP."""

    def __init__(self, runs: Ragged) -> None:
        self.width = len(runs)
        self._levels: list[tuple[_Numbering, np.ndarray]] = []  # for each length: its paths, and their columns
        lengths, paths = runs.lengths - 1, np.zeros(len(runs), dtype=np.int32)
        for length in range(1, lengths.max() + 1):
            going = np.flatnonzero(lengths >= length)
            keys = _keys(paths[going], runs.values[runs.offsets[going] + length - 1])
            numbering = _Numbering(keys)
            paths[going] = numbering(keys)
            columns = np.full(len(numbering.keys), -1, dtype=np.int32)
            columns[paths[lengths == length]] = np.flatnonzero(lengths == length)
            self._levels.append((numbering, columns))

    def count(self, texts: Ragged) -> sparse.csr_matrix:
        size = len(texts.values)
        symbols = np.append(texts.values, np.full(len(self._levels), STOP, dtype=texts.values.dtype))
        paths, found = np.zeros(size, dtype=np.int32), np.empty((len(self._levels), size), dtype=np.int32)
        for step, (numbering, columns) in enumerate(self._levels):
            paths = numbering(_keys(paths, symbols[step : step + size]))
            columns.take(paths, out=found[step], mode="clip")
        return tally(text_numbers(texts), found, (len(texts), self.width))


class Repeated(NamedTuple):
    """The runs of one length that two texts or more have."""

    length: int
    starts: np.ndarray  # one place where each occurs
    frequencies: np.ndarray  # in how many texts


def repeated_runs(texts: Ragged, longest: int) -> Iterator[Repeated]:
    symbols, rows = texts.values, text_numbers(texts)
    starts, paths = np.arange(len(symbols)), np.zeros(len(symbols), dtype=np.int32)
    going = np.ones(len(symbols), dtype=bool)
    for length in range(1, longest + 1):
        last = symbols.take(starts + (length - 1))
        going &= last != STOP
        starts, keys = starts[going], _keys(paths[going], last[going])
        numbering = _Numbering(keys)
        paths, size = numbering(keys), len(numbering.keys)
        frequencies = np.bincount(_distinct(_keys(paths, rows.take(starts)))[0] >> 32, minlength=size)
        places = np.zeros(size, dtype=np.int64)
        places[paths] = starts
        repeated = frequencies > 1
        yield Repeated(length, places[repeated], frequencies[repeated])
        # A run that one text has can begin none that two have.
        going = repeated.take(paths)
