"""A text as the mean of its words' vectors, trained on the training split or read from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import PositiveInt
from sklearn.preprocessing import normalize

from pipeline.errors import UserError
from pipeline.views.cleaning import clean
from pipeline.views.counts import count_words
from pipeline.views.vector_files import look_up
from pipeline.views.view import View, require_vocabulary

# Small corpora need many passes and large ones few, so passes are sized to about this many words.
TRAINED_WORDS = 2_000_000


@dataclass(kw_only=True, eq=False, repr=False)
class WordVectors(View):
    pretrained: str | None = None
    size: PositiveInt = 100
    window: PositiveInt = 5
    max_words: PositiveInt = 30_000
    seed: int = 0

    @property
    def needs_gensim(self) -> bool:
        return bool(self.pretrained) or isinstance(self, Word2Vec | FastText)

    def learn(self, documents: list[list[str]], words: list[str]) -> np.ndarray:
        raise NotImplementedError

    def fit(self, inputs: Sequence[str], labels: object = None) -> Self:
        documents = clean(inputs, self.language, self.word_rules)
        words = require_vocabulary(documents, self.max_words)
        if self.pretrained:
            words, vectors = look_up(self.pretrained, words)
            if not words:
                raise UserError(f"{self.pretrained} has none of the training words. Is it for another language?")
        else:
            known = set(words)
            vectors = self.learn([[word for word in document if word in known] for document in documents], words)
        self.words_, self.vectors_ = words, vectors.astype(np.float32)
        self.__dict__.pop("_positions", None)
        return self

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words_)}

    def transform(self, inputs: Sequence[str]) -> np.ndarray:
        return (
            normalize(count_words(clean(inputs, self.language, self.word_rules), self._positions), "l1") @ self.vectors_
        )

    def facts(self) -> dict[str, Any]:
        return {"model": self.pretrained or "trained on the training split"}

    def _skip_gram(self, model: Any, documents: list[list[str]], words: list[str], **options: int) -> np.ndarray:
        epochs = int(np.clip(TRAINED_WORDS // sum(map(len, documents)), 2, 30))
        # One worker, because several make the result vary from run to run.
        options |= {"sg": 1, "min_count": 1, "workers": 1, "epochs": epochs, "seed": self.seed}
        return model(documents, vector_size=self.size, window=self.window, **options).wv[words]


class Word2Vec(WordVectors):
    def learn(self, documents: list[list[str]], words: list[str]) -> np.ndarray:
        from gensim import models

        return self._skip_gram(models.Word2Vec, documents, words)


class FastText(WordVectors):
    def learn(self, documents: list[list[str]], words: list[str]) -> np.ndarray:
        from gensim import models

        return self._skip_gram(models.FastText, documents, words, bucket=10 * len(words), min_n=3, max_n=5)
