"""The autoencoder paper's cleaning: no URLs, special characters or stop words, and lemmas for words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

import simplemma
import stopwordsiso
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from pipeline.views.words import FIRST_RULES, FIRST_WORD, UNSPACED_LANGUAGES, WORD, all_words, is_lone_letter

URL = re.compile(r"(?:https?://|www\.|pic\.twitter\.com/)[!-~]+", re.IGNORECASE)
REMEMBERED_WORDS, LONGEST_REMEMBERED = 50_000, 40


def is_known(language: str) -> bool:
    return stopwordsiso.has_lang(language) or _has_lemmas(language)


@cache
def _has_lemmas(language: str) -> bool:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return language in SUPPORTED_LANGUAGES


def split_words(text: str, language: str, rules: int) -> list[str]:
    if language == "zh":
        import rjieba

        return list(filter(str.isalnum if rules == FIRST_RULES else WORD.match, rjieba.cut(text)))
    return FIRST_WORD.findall(text) if rules == FIRST_RULES else all_words(text)


class _Lemmas(dict[str, str]):
    """Each word's lemma, or nothing for a stop word. It is bounded, since a service meets new words without end."""

    def __init__(self, language: str, rules: int) -> None:
        self.language, self.rules = language, rules
        # The ISO list for English has 1,300 entries, among them "million", "state" and "website".
        self.stop_words = ENGLISH_STOP_WORDS if language == "en" else stopwordsiso.stopwords(language)
        self.lemmatiser = simplemma.Lemmatizer(cache_max_size=0)

    def _lemma(self, word: str) -> str:
        too_short = len(word) == 1 if self.rules == FIRST_RULES else is_lone_letter(word)
        if word in self.stop_words or (too_short and self.language not in UNSPACED_LANGUAGES):
            return ""
        lemma = self.lemmatiser.lemmatize(word, self.language).lower() if _has_lemmas(self.language) else word
        return "" if lemma in self.stop_words else lemma

    def __missing__(self, word: str) -> str:
        if len(self) >= REMEMBERED_WORDS:
            self.clear()
        lemma = self._lemma(word)
        if len(word) <= LONGEST_REMEMBERED:
            self[word] = lemma
        return lemma


_lemmas = cache(_Lemmas)


def clean(texts: Iterable[str], language: str, rules: int = FIRST_RULES) -> list[list[str]]:
    """Give a view's `word_rules`. Users' views in saved detectors give none, and must keep their answers."""
    lemmas = _lemmas(language, rules)
    documents = (split_words(URL.sub(" ", text).lower(), language, rules) for text in texts)
    return [list(filter(None, map(lemmas.__getitem__, words))) for words in documents]


def vocabulary(documents: Sequence[list[str]], limit: int | None = None) -> list[str]:
    """The words seen more than once, commonest first."""
    counts = Counter(word for document in documents for word in document)
    return sorted((word for word in counts if counts[word] > 1), key=lambda word: (-counts[word], word))[:limit]
