"""Word counts and TF-IDF, kept sparse."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Literal, Self

import numpy as np
from pydantic import PositiveInt
from scipy import sparse
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from pipeline.views.cleaning import clean
from pipeline.views.runs import tally
from pipeline.views.view import View, require_vocabulary


def count_words(documents: Sequence[list[str]], words: dict[str, int]) -> sparse.csr_matrix:
    rows = np.repeat(np.arange(len(documents)), [len(document) for document in documents])
    columns = np.fromiter(map(words.get, chain.from_iterable(documents), repeat(-1)), np.int32)
    return tally(rows, columns, (len(documents), len(words)))


def inverse_frequency(texts_with_word: np.ndarray, texts: int) -> np.ndarray:
    return (np.log((1 + texts) / (1 + texts_with_word)) + 1).astype(np.float32)


def tf_idf(counts: sparse.csr_matrix, idf: np.ndarray) -> sparse.csr_matrix:
    counts.data = (1 + np.log(counts.data)) * idf.take(counts.indices)
    inplace_csr_row_normalize_l2(counts)
    return counts


@dataclass(kw_only=True, eq=False, repr=False)
class Counts(View):
    weighting: Literal["count", "tfidf"] = "count"
    max_words: PositiveInt = 10_000

    def fit(self, inputs: Sequence[str], labels: object = None) -> Self:
        documents = clean(inputs, self.language, self.word_rules)
        self.words_ = require_vocabulary(documents, self.max_words)
        self.__dict__.pop("_positions", None)
        self.idf_ = inverse_frequency(count_words(documents, self._positions).getnnz(axis=0), len(documents))
        return self

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words_)}

    def transform(self, inputs: Sequence[str]) -> sparse.csr_matrix:
        counts = count_words(clean(inputs, self.language, self.word_rules), self._positions)
        return tf_idf(counts, self.idf_) if self.weighting == "tfidf" else counts
