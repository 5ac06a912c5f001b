"""What the views make of every script, what they say of it, and what a user's view may return."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from workspaces import SMALL_TEXT_MODEL

from pipeline.errors import UserError
from pipeline.matrices import dense
from pipeline.views.kinds import make_view
from pipeline.views.ngrams import Ngrams
from pipeline.views.pretrained import LanguageModel
from pipeline.views.view import View, features_of
from pipeline.views.words import FIRST_RULES, WORD

SPACED = ["दावा", "धोखा", "தமிழ்", "বাংলা", "كَتَبَ", "می\u200cروم", "tiếng", "물", "слово", "b2b"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.sampled_from([*SPACED, "🔥", "🇫🇷", "語", "ก้"]), min_size=1), st.sampled_from([" ", ", ", "। "]))
def test_words_stay_whole_in_every_script(words, between):
    text = between.join(words)
    assert WORD.findall(text) == words
    assert {run for run in Ngrams().fit([text, text]).words_ if " " not in run} == set(words)


def test_an_emoji_is_the_same_word_however_it_is_styled():
    assert WORD.findall("so❤️good❤ 👍🏽👍") == ["so", "❤", "good", "❤", "👍", "👍"]


@pytest.mark.parametrize("kind", ["counts", "ngrams", "word2vec"])
@pytest.mark.parametrize("texts", [["🔥🎉🚨", "🙏📢👀"], ["衝撃の秘密。", "政府が発表。"]])
def test_emoji_and_unspaced_text_are_read_with_no_language(kind, texts):
    training = [text[turn:] + text[:turn] for text in texts for turn in range(3)]
    first, second = dense(make_view("own", {"kind": kind}, "en").fit(training).transform(texts))
    assert first.any() and second.any() and not np.allclose(first, second)


@pytest.mark.parametrize("kind", ["counts", "ngrams"])
def test_the_first_rules_still_read_as_they_did(kind):
    view = make_view("own", {"kind": kind}, "en").set_params(word_rules=FIRST_RULES).fit(["hoax 🔥 語"] * 2)
    assert view.words_ == ["hoax"]


def test_views_say_what_they_understood_and_what_they_cut():
    training, texts = ["a hoax, they say... 🔥"] * 2, ["hoax", "...", "ข่าวปลอม", "слово", "🎉", "hoax " * 300]
    for view, cuts in (
        (Ngrams(), False),
        (Ngrams(unit="character"), True),
        (LanguageModel(model=SMALL_TEXT_MODEL, max_tokens=16), True),
    ):
        features = view.fit(training).transform(texts)
        assert view.understood(texts, features).tolist() == [True, False, False, False, False, True]
        assert view.cut_short(texts).tolist() == [False] * 5 + [cuts]
    assert not view.understood(["🔥"], None).any(), "the network has no token for it"


@dataclass(kw_only=True)
class Giving(View):
    given: object

    def transform(self, inputs):
        return self.given


@pytest.mark.parametrize(
    "given",
    [np.array([[1.0], [2.0]]), [1, 2], pd.DataFrame({"a": [1, 2]}), sparse.coo_array([[1], [2]])],
    ids=type,
)
def test_a_views_numbers_are_converted(given):
    features = features_of(Giving(given=given), "mine", ["a", "b"])
    assert features.dtype == np.float32 and dense(features[np.arange(2)]).tolist() == [[1], [2]]


@pytest.mark.parametrize("given", [None, ["a", "b"], [[1], [2, 3]], np.ones((3, 1)), np.ones((2, 1, 1)), [1, np.nan]])
def test_a_view_that_gives_something_else_is_named(given):
    with pytest.raises(UserError, match=r"view 'mine'.*Giving\.transform"):
        features_of(Giving(given=given), "mine", ["a", "b"])
