"""Word counts and TF-IDF, kept sparse."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import PositiveInt
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from pipeline.views.cleaning import clean
from pipeline.views.view import View, require_vocabulary


def count_words(documents: Sequence[list[str]], words: dict[str, int]) -> sparse.csr_matrix:
    return CountVectorizer(analyzer=iter, vocabulary=words, dtype=np.float32).transform(documents)


def inverse_frequency(counts: sparse.csr_matrix) -> np.ndarray:
    return (np.log((1 + counts.shape[0]) / (1 + counts.getnnz(axis=0))) + 1).astype(np.float32)


def tf_idf(counts: sparse.csr_matrix, idf: np.ndarray) -> sparse.csr_matrix:
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return normalize(counts, copy=False)


@dataclass(kw_only=True, eq=False, repr=False)
class Counts(View):
    weighting: Literal["count", "tfidf"] = "count"
    max_words: PositiveInt = 10_000

    def fit(self, inputs: Sequence[str], labels: object = None) -> Self:
        documents = clean(inputs, self.language, self.word_rules)
        self.words_ = require_vocabulary(documents, self.max_words)
        self.__dict__.pop("_positions", None)
        self.idf_ = inverse_frequency(count_words(documents, self._positions))
        return self

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words_)}

    def transform(self, inputs: Sequence[str]) -> sparse.csr_matrix:
        counts = count_words(clean(inputs, self.language, self.word_rules), self._positions)
        return tf_idf(counts, self.idf_) if self.weighting == "tfidf" else counts
