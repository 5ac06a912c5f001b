"""The n-gram and count views give what scikit-learn's vectorisers do."""

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from workspaces import posts

from pipeline.errors import UserError
from pipeline.views import cleaning, ngrams
from pipeline.views.counts import count_words
from pipeline.views.ngrams import Ngrams
from pipeline.views.runs import tally
from pipeline.views.words import CURRENT_RULES, FIRST_RULES, WORD, all_words, has_word, is_lone_letter

pytestmark = pytest.mark.filterwarnings("ignore:Upper case characters")

PIECES = [*"aAb_7٣ .\n\t\0\x1c\u2003İßǅé語ก้^$🔥\ud83d\U0010ffff", "e\u0301", "hoax", "HOAX ", "  ", "🇫🇷", "ab " * 400]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES) | st.characters(), max_size=12).map("".join), min_size=1, max_size=6)


def shape(text):
    for mark, letters in (("A", r"\p{Lu}+"), ("a", r"[\p{Ll}\p{Lo}\p{M}]+"), ("0", r"\d+")):
        text = regex.sub(letters, mark, text)
    return f"^{text}$"


def options(unit, language, rules):
    if unit == "character":
        span = (1, 3) if language == "zh" else (2, 5)
        return {"analyzer": "char", "ngram_range": span, "preprocessor": lambda text: text[:1000]}
    if unit == "shape":
        return {"analyzer": "char", "ngram_range": (1, 5), "preprocessor": lambda text: shape(text[:1000])}
    if language == "zh" or rules == FIRST_RULES:
        return {"analyzer": "char" if language == "zh" else "word", "ngram_range": (1, 2)}

    def tokenizer(text):
        return [word for word in WORD.findall(text) if not is_lone_letter(word)]

    return {"tokenizer": tokenizer, "token_pattern": None, "ngram_range": (1, 2)}


def check(unit, language, rules, most, training, new):
    view, plain = Ngrams(unit=unit, language=language, word_rules=rules, max_words=most), options(unit, language, rules)
    counter = CountVectorizer(min_df=2, **plain)
    try:
        frequencies = counter.fit_transform(training).getnnz(axis=0)
    except ValueError:
        with pytest.raises(UserError, match="two training texts"):
            view.fit(training)
        return
    kept = counter.get_feature_names_out()[np.sort(np.argsort(-frequencies, kind="stable")[:most])].tolist()
    assert view.fit(training).words_ == kept
    expected = TfidfVectorizer(vocabulary=kept, sublinear_tf=True, **plain).fit(training).transform(new + training)
    assert abs(Ngrams.from_state(view.state()).transform(new + training) - expected).max() < 1e-6


@pytest.mark.parametrize("unit", ["word", "character", "shape"])
@given(st.sampled_from(["en", "zh"]), st.sampled_from([FIRST_RULES, CURRENT_RULES]), st.integers(1, 60), TEXTS, TEXTS)
def test_runs_are_scikit_learns(unit, language, rules, most, training, new):
    check(unit, language, rules, most, training + [text[1:] for text in training], new)


@pytest.mark.parametrize("unit", ["word", "character"])
def test_many_runs_in_many_batches(unit, monkeypatch):
    monkeypatch.setattr(ngrams, "CHARACTERS_AT_ONCE", 500)
    texts = [text for text, _ in posts(300)]
    check(unit, "en", CURRENT_RULES, 2000, texts[:200], texts[200:])


@given(st.lists(st.lists(st.sampled_from("abcd")), min_size=1))
def test_words_are_counted_as_by_scikit_learn(documents):
    words = {"c": 0, "a": 1, "b": 2}
    expected = CountVectorizer(analyzer=iter, vocabulary=words).transform(documents)
    assert (count_words(documents, words) != expected).nnz == 0


def test_a_matrix_with_more_cells_than_32_bits_can_number():
    counts = tally(np.array([69_999] * 3, np.int32), np.array([99_999, -1, 99_999], np.int32), (70_000, 100_000))
    assert counts.nnz == 1 and counts[69_999, 99_999] == 2


def test_the_shortcut_for_ascii_finds_the_same_words():
    for character in map(chr, range(128)):
        assert all_words(text := f"a{character}b {character}") == WORD.findall(text)
        assert has_word(character) == bool(WORD.search(character))


def test_lemmas_are_remembered_within_bounds(monkeypatch):
    monkeypatch.setattr(cleaning, "REMEMBERED_WORDS", 3)
    cleaning._lemmas.cache_clear()
    text = "mice ran the cities mice ran"
    assert cleaning.clean([text], "en", CURRENT_RULES) == [["mouse", "run", "city", "mouse", "run"]]
    assert list(cleaning._lemmas("en", CURRENT_RULES)) == ["cities", "mice", "ran"]
    assert cleaning.clean(["x" * 50], "en", CURRENT_RULES) == [["x" * 50]]
    assert "x" * 50 not in cleaning._lemmas("en", CURRENT_RULES)
