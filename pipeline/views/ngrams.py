"""TF-IDF over runs of words, characters or shapes of the natural text. Word runs are the baseline's input."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import regex
from pydantic import PositiveInt
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from pipeline.errors import UserError
from pipeline.views.counts import inverse_frequency, tf_idf
from pipeline.views.view import View
from pipeline.views.words import FIRST_RULES, UNSPACED_LANGUAGES, WORD, telling_words

# Character runs are many, and a text's opening shows its style. So only the opening is read: this many
# characters in all the training texts together, within these bounds for each.
CHARACTERS, OPENING = 10_000_000, (200, 1000)
SHAPES = {"A": regex.compile(r"\p{Lu}+"), "a": regex.compile(r"[\p{Ll}\p{Lo}\p{M}]+"), "0": regex.compile(r"\d+")}


@dataclass(kw_only=True, eq=False, repr=False)
class Ngrams(View):
    unit: Literal["word", "character", "shape"] = "word"
    max_words: PositiveInt = 100_000

    def _vectoriser(self, **options: object) -> CountVectorizer:
        if self.unit == "character":
            span = (1, 3) if self.language in UNSPACED_LANGUAGES else (2, 5)
            options |= {"analyzer": "char", "ngram_range": span, "preprocessor": self._opening}
        elif self.unit == "shape":
            options |= {"analyzer": "char", "ngram_range": (1, 5), "preprocessor": self._shape}
        elif self.language in UNSPACED_LANGUAGES:
            options |= {"analyzer": "char", "ngram_range": (1, 2)}
        elif self.word_rules == FIRST_RULES:
            options |= {"ngram_range": (1, 2)}
        else:
            options |= {"tokenizer": telling_words, "token_pattern": None, "ngram_range": (1, 2)}
        return CountVectorizer(dtype=np.float32, **options)

    def fit(self, inputs: Sequence[str], labels: object = None) -> Self:
        self.opening_ = int(np.clip(CHARACTERS // len(inputs), *OPENING))
        vectoriser = self._vectoriser(min_df=2)
        try:
            counts = vectoriser.fit_transform(inputs)
        except ValueError:
            raise UserError("No word occurs in two training texts. Check the text column.") from None
        kept = np.sort(np.argsort(-counts.getnnz(axis=0), kind="stable")[: self.max_words])
        self.words_ = vectoriser.get_feature_names_out()[kept].tolist()
        self.idf_ = inverse_frequency(counts)[kept]
        for cached in ("_counter", "_has_word"):
            self.__dict__.pop(cached, None)
        return self

    @cached_property
    def _counter(self) -> CountVectorizer:
        return self._vectoriser(vocabulary=self.words_)

    def transform(self, inputs: Sequence[str]) -> sparse.csr_matrix:
        return tf_idf(self._counter.transform(inputs), self.idf_)

    def understood(self, texts: Sequence[str], features: sparse.csr_matrix) -> np.ndarray:
        """Shapes, spaces and punctuation are found in any text, so they do not count."""
        if self.unit == "shape":
            return np.zeros(len(texts), dtype=bool)
        return features @ self._has_word > 0

    @cached_property
    def _has_word(self) -> np.ndarray:
        return np.array([bool(WORD.search(run)) for run in self.words_], dtype=np.float32)

    def cut_short(self, inputs: Sequence[str]) -> np.ndarray:
        return np.array([self.unit != "word" and len(text) > self.opening_ for text in inputs], dtype=bool)

    def _opening(self, text: str) -> str:
        """Keeps case, which the word runs drop."""
        return text[: self.opening_]

    def _shape(self, text: str) -> str:
        """`Won 25%!` becomes `^Aa 0%!$`: how a text is set out, whatever it is about."""
        text = self._opening(text)
        for mark, pattern in SHAPES.items():
            text = pattern.sub(mark, text)
        return f"^{text}$"
