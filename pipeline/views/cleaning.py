"""The autoencoder paper's cleaning: no URLs, special characters or stop words, and lemmas for words."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache

import regex
import simplemma
import stopwordsiso
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

URL = re.compile(r"(?:https?://|www\.|pic\.twitter\.com/)[!-~]+", re.IGNORECASE)
# Combining marks are part of a word. Scripts without spaces, Chinese apart, fall back on single characters.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
WORD = regex.compile(rf"{_UNSPACED}\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]+", regex.V1)
UNSPACED = {"zh", "ja", "th"}


def is_known(language: str) -> bool:
    return stopwordsiso.has_lang(language) or _has_lemmas(language)


@cache
def _has_lemmas(language: str) -> bool:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return language in SUPPORTED_LANGUAGES


def split_words(text: str, language: str) -> list[str]:
    if language == "zh":
        import rjieba

        return [word for word in rjieba.cut(text) if word.isalnum()]
    return WORD.findall(text)


@cache
def _normaliser(language: str) -> Callable[[str], str]:
    """Gives a word's lemma, or nothing for a stop word."""
    # The ISO list for English has 1,300 entries, among them "million", "state" and "website".
    stop_words = ENGLISH_STOP_WORDS if language == "en" else stopwordsiso.stopwords(language)

    @lru_cache(maxsize=500_000)
    def normalise(word: str) -> str:
        if word in stop_words or (len(word) == 1 and language not in UNSPACED):
            return ""
        lemma = simplemma.lemmatize(word, language).lower() if _has_lemmas(language) else word
        return "" if lemma in stop_words else lemma

    return normalise


def clean(texts: Iterable[str], language: str) -> list[list[str]]:
    normalise = _normaliser(language)
    return [list(filter(None, map(normalise, split_words(URL.sub(" ", text).lower(), language)))) for text in texts]


def vocabulary(documents: Sequence[list[str]], limit: int | None = None) -> list[str]:
    """The words seen more than once, commonest first."""
    counts = Counter(word for document in documents for word in document)
    return sorted((word for word in counts if counts[word] > 1), key=lambda word: (-counts[word], word))[:limit]
