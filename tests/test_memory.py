import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.detector.memory import Memory
from pipeline.items.items import Items
from pipeline.store.state import load_state, save_state

WORDS = [f"{first}{second}{third}" for first in "bcdfghklmnprstvz" for second in "aeiou" for third in "bdgklmnprstx"]


def texts(count, seed, lengths=(4, 40)):
    draw = random.Random(seed)
    return [" ".join(draw.sample(WORDS, draw.randint(*lengths))) for _ in range(count)]


def remember(known, images=None, learned=None):
    learned = np.array(learned or [True] * len(known))
    ids = [f"é{item}" for item in range(len(known))]
    return Memory.of(ids, Items(known, images or [[]] * len(known)), np.arange(len(known)) % 3, learned)


def recall(memory, new):
    return memory.recall(Items.of_texts(new))


def test_reposts_are_named_and_strangers_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.detector.memory.ITEMS_AT_ONCE", 70)
    known = texts(300, 0)
    save_state(tmp_path / "state", remember(known).state())
    memory = Memory(**load_state(tmp_path / "state"))
    found = recall(memory, [f"RT @desk: Must read! {text.upper()} https://t.co/x1" for text in known])
    assert [(seen.id, seen.label) for seen in found] == [(f"é{item}", item % 3) for item in range(300)]
    assert not any(recall(memory, texts(300, 1)))
    saved = (tmp_path / "state").read_bytes()
    assert "é299".encode() not in saved[: int.from_bytes(saved[:8], "little")]
    assert not any(text[:7].encode() in saved for text in known)


def test_a_retellings_similarity_is_the_share_of_words_and_pairs():
    def shingles(text):
        return {*text.split(), *zip(text.split(), text.split()[1:], strict=False)}

    known = texts(100, 2, (40, 40))
    retold = [" ".join(f"un{word}" if place % 15 == 7 else word for place, word in enumerate(t.split())) for t in known]
    shares = [
        len(shingles(a) & shingles(b)) / len(shingles(a) | shingles(b)) for a, b in zip(known, retold, strict=True)
    ]
    found = recall(remember(known), retold)
    assert [seen.id for seen in found] == [f"é{item}" for item in range(100)]
    assert np.mean([seen.similarity for seen in found]) == pytest.approx(np.mean(shares), abs=0.02)


def test_the_exact_item_wins_and_then_one_that_was_learned():
    memory = remember(["See www.a.org", "See www.b.org", "same", "same"], learned=[False, True, False, True])
    found = recall(memory, ["See www.a.org", "see www.c.org", "same"])
    assert [(seen.id, seen.learned) for seen in found] == [("é0", False), ("é1", True), ("é3", True)]


def test_an_item_without_words_matches_only_itself():
    memory = remember(["", "❤️🔥", "https://a.org/1"], [[b"one"], [], []])
    found = memory.recall(Items(["", "", "❤️🔥", "☺️", "https://a.org/2"], [[b"one"], [b"two"], [], [], []]))
    assert [seen and seen.id for seen in found] == ["é0", None, "é1", None, None]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text(max_size=30) | st.sampled_from(texts(5, 3)), min_size=1, max_size=6, unique=True))
def test_any_text_finds_itself_whatever_its_neighbours(known):
    memory = remember(known)
    assert [seen.id for seen in recall(memory, known)] == [f"é{item}" for item in range(len(known))]
    new = [f"so {text} now" for text in known]
    assert recall(memory, new) == [recall(memory, [text])[0] for text in new]
