"""TF-IDF over runs of words, characters or shapes of the natural text. Word runs are the baseline's input."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count, pairwise
from typing import Literal, Self

import numpy as np
import regex
from pydantic import PositiveInt
from scipy import sparse

from pipeline.errors import UserError
from pipeline.matrices import Ragged
from pipeline.views.counts import inverse_frequency, tf_idf
from pipeline.views.runs import STOP, RunCounter, repeated_runs, word_symbols
from pipeline.views.view import View
from pipeline.views.words import FIRST_RULES, UNSPACED_LANGUAGES, has_word, telling_words

# Character runs are many, and a text's opening shows its style. So only the opening is read: this many
# characters in all the training texts together, within these bounds for each.
CHARACTERS, OPENING = 10_000_000, (200, 1000)
SHAPES = {"A": regex.compile(r"\p{Lu}+"), "a": regex.compile(r"[\p{Ll}\p{Lo}\p{M}]+"), "0": regex.compile(r"\d+")}
# These two are scikit-learn's, with which detectors of format 1 were fitted.
FIRST_RUN_WORD, SPACES = re.compile(r"\b\w\w+\b"), re.compile(r"\s\s+")
# Texts are counted this many characters at a time, so that the arrays stay in the processor's cache.
CHARACTERS_AT_ONCE = 50_000


@dataclass(kw_only=True, eq=False, repr=False)
class Ngrams(View):
    unit: Literal["word", "character", "shape"] = "word"
    max_words: PositiveInt = 100_000

    @property
    def _reads_words(self) -> bool:
        return self.unit == "word" and self.language not in UNSPACED_LANGUAGES

    @property
    def _lengths(self) -> range:
        characters = range(1, 4) if self.language in UNSPACED_LANGUAGES else range(2, 6)
        return {"word": range(1, 3), "character": characters, "shape": range(1, 6)}[self.unit]

    def _symbols(self, texts: Sequence[str], numbers: dict[str, int], learning: bool = False) -> Ragged:
        if self._reads_words:
            split = FIRST_RUN_WORD.findall if self.word_rules == FIRST_RULES else telling_words
            return word_symbols((split(text.lower()) for text in texts), numbers, learning)
        # Character runs keep case, which the word runs drop.
        read = [SPACES.sub(" ", text.lower() if self.unit == "word" else text[: self.opening_]) for text in texts]
        return _shape_symbols(read) if self.unit == "shape" else _character_symbols(read)

    def fit(self, inputs: Sequence[str], labels: object = None) -> Self:
        """Keeps the runs that the most texts have, and among equals the first in the alphabet."""
        self.opening_ = int(np.clip(CHARACTERS // len(inputs), *OPENING))
        numbers: dict[str, int] = {}
        texts = self._symbols(inputs, numbers, learning=True)
        found = [runs for runs in repeated_runs(texts, self._lengths[-1]) if runs.length in self._lengths]
        commonest = np.sort(np.concatenate([runs.frequencies for runs in found]))[-self.max_words :]
        if not len(commonest):
            raise UserError("No word occurs in two training texts. Check the text column.")
        words, frequencies = ["", *numbers], dict[str, int]()
        for runs in found:
            wanted = runs.frequencies >= commonest[0]
            symbols = texts.values[runs.starts[wanted, None] + np.arange(runs.length)]
            frequencies |= zip(self._spelled(symbols, words), runs.frequencies[wanted].tolist(), strict=True)
        self.words_ = sorted(sorted(sorted(frequencies), key=frequencies.__getitem__, reverse=True)[: self.max_words])
        self.idf_ = inverse_frequency(np.array([frequencies[run] for run in self.words_]), len(inputs))
        for cached in ("_counter", "_numbers", "_has_word"):
            self.__dict__.pop(cached, None)
        return self

    def _spelled(self, runs: np.ndarray, words: list[str]) -> Iterator[str]:
        """`runs` is (runs, length)."""
        if self._reads_words:
            return (" ".join(map(words.__getitem__, run)) for run in runs.tolist())
        text, length = _characters(runs.ravel() - 1), runs.shape[1]
        return (text[start : start + length] for start in range(0, len(text), length))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        words = " ".join(self.words_).split(" ") if self._reads_words else []
        return dict(zip(dict.fromkeys(words), count(STOP + 1)))

    @cached_property
    def _counter(self) -> RunCounter:
        if self._reads_words:
            return RunCounter(word_symbols((run.split(" ") for run in self.words_), self._numbers))
        return RunCounter(_character_symbols(self.words_))

    def transform(self, inputs: Sequence[str]) -> sparse.csr_matrix:
        batch_of_text = np.cumsum([len(text) for text in inputs]) // CHARACTERS_AT_ONCE
        edges = [0, *(np.diff(batch_of_text).nonzero()[0] + 1), len(inputs)]
        batches = (self._symbols(inputs[start:stop], self._numbers) for start, stop in pairwise(edges))
        parts = [tf_idf(self._counter.count(texts), self.idf_) for texts in batches]
        return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")

    def understood(self, texts: Sequence[str], features: sparse.csr_matrix) -> np.ndarray:
        """Shapes, spaces and punctuation are found in any text, so they do not count."""
        if self.unit == "shape":
            return np.zeros(len(texts), dtype=bool)
        return features @ self._has_word > 0

    @cached_property
    def _has_word(self) -> np.ndarray:
        return np.array(list(map(has_word, self.words_)), dtype=np.float32)

    def cut_short(self, inputs: Sequence[str]) -> np.ndarray:
        return np.array([self.unit != "word" and len(text) > self.opening_ for text in inputs], dtype=bool)


def _characters(code_points: np.ndarray) -> str:
    return code_points.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _character_symbols(texts: Sequence[str]) -> Ragged:
    """A character's symbol is its code point and 1, which keeps it apart from STOP."""
    symbols = np.frombuffer("\0".join([*texts, ""]).encode("utf-32-le", "surrogatepass"), "<i4") + 1
    offsets = np.cumsum([0, *(len(text) + 1 for text in texts)])
    symbols[offsets[1:] - 1] = STOP
    return Ragged(symbols, offsets)


@cache
def _marks(bits: int) -> np.ndarray:
    """For each symbol of this many bits, that of its mark in SHAPES, or 0."""
    marks = np.zeros(2**bits + 1, dtype=np.int32)
    characters = _characters(np.arange(min(2**bits, 0x110000)))
    for mark, pattern in SHAPES.items():
        for found in pattern.finditer(characters):
            marks[found.start() + 1 : found.end() + 1] = ord(mark) + 1
    return marks


def _shape_symbols(texts: Sequence[str]) -> Ragged:
    """`Won 25%!` becomes `^Aa 0%!$`: how a text is set out, whatever it is about."""
    symbols = _character_symbols([f"^{text}$" for text in texts]).values
    marks = _marks(int(symbols.max(initial=0)).bit_length()).take(symbols)
    is_new = marks == 0
    is_new[1:] |= marks[1:] != marks[:-1]
    symbols = np.where(marks, marks, symbols)[is_new]
    return Ragged(symbols, np.append(0, (symbols == STOP).nonzero()[0] + 1))
