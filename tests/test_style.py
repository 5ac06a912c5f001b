"""The plain text that a detector with `ignore_style` reads."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.building.rewrites import REWRITES
from pipeline.detector.style import plain_text

WORD = st.text(st.characters(categories=["Ll", "Lu", "Lt", "Lo", "Nd"], max_codepoint=0x52F), min_size=1, max_size=6)
WORDS = st.lists(WORD | st.sampled_from(["can't", "U.S", "3.5", "假", "ข่าว", "🔥", "नहीं"]), min_size=1, max_size=6)
GAP = st.sampled_from([" ", "  ", "\n", ", ", "... ", " - ", "!? ", ' "', " (", "\u200b ", " https://t.co/A_b?c=1 "])


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("BREAKING: U.S. can\u2019t pay $3.5m...really?! http://t.co/x", "breaking us cant pay 35m really"),
        ("紧急\uff01 请转发http://t.cn/abc\uff0c谢谢 OK", "紧急请转发谢谢ok"),
        ("Straße🔥🔥 www.example.org", "strasse 🔥 🔥"),
        ("see httpstcoAb1", "see"),
        ("?!", ""),
    ],
)
def test_only_the_words_are_left(text, plain):
    assert plain_text(text) == plain == plain_text(plain)


@settings(max_examples=200)
@given(WORDS, st.sampled_from([str.lower, str.upper, str.title, str.swapcase]), st.data())
def test_case_marks_spaces_and_links_change_nothing(words, case, data):
    styled = "".join(data.draw(GAP) + case(word) for word in words) + data.draw(GAP)
    assert plain_text(styled) == plain_text(" ".join(words))


@given(WORDS, st.sampled_from([name for name in REWRITES if "prefix" not in name]), st.data())
def test_nor_do_the_rewrites_that_the_card_tries(words, rewrite, data):
    text = "".join(word + data.draw(GAP) for word in words)
    assert plain_text(REWRITES[rewrite](text)) == plain_text(text)
