"""Which texts are unlike the training data, and which batches have drifted."""

import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from workspaces import SHARED, posts

from pipeline.detector.familiarity import Drift, Familiarity

LATIN = [text for text, _ in posts(3000)]
SCRIPTS = {"latin": "abcdefghijklmnop", "cyrillic": "бвгджзиклмнпфцчш", "chinese": "的一是不了人我在有他这中大来上国"}


def written_in(letters, count, seed):
    words = ["".join(random.Random(word).choices(letters, k=2 + word % 4)) for word in range(3000)]
    draw, weights = random.Random(seed), list(np.cumsum(1 / np.arange(1, 3001)))
    return [" ".join(draw.choices(words, cum_weights=weights, k=draw.randint(5, 15))) for _ in range(count)]


@pytest.fixture(scope="module")
def familiarity():
    return Familiarity.of(LATIN, np.arange(len(LATIN)))


@pytest.mark.parametrize("script", SCRIPTS)
def test_new_texts_of_the_same_source_are_flagged_as_seldom_as_stated_and_other_scripts_always(script):
    fitted = Familiarity.of(written_in(SCRIPTS[script], 1500, 0), np.arange(1500))
    for other, letters in SCRIPTS.items():
        share = fitted.is_unfamiliar(written_in(letters, 1500, 1)).mean()
        assert 0.008 < share < 0.035 if other == script else share > 0.95
    assert fitted.expected == pytest.approx(0.02, abs=0.003)


def test_a_story_that_is_told_many_times_does_not_make_new_stories_unfamiliar():
    texts, new = (written_in(SCRIPTS["latin"], 600, seed) for seed in (0, 1))
    assert Familiarity.of(texts * 5, np.arange(3000) % 600).is_unfamiliar(new).mean() < 0.04
    assert Familiarity.of(texts * 5, np.arange(3000)).is_unfamiliar(new).mean() > 0.04


@given(st.lists(st.text(max_size=400) | st.sampled_from(LATIN[:50]), max_size=6))
def test_a_flag_does_not_depend_on_the_other_texts(familiarity, texts):
    assert familiarity.is_unfamiliar(texts).tolist() == [familiarity.is_unfamiliar([text])[0] for text in texts]


@pytest.mark.parametrize(("unfamiliar", "items"), [(0, 0), (0, 9), (1, 1), (3, 3), (50, 1000), (84, 1000), (90, 1000)])
def test_drift_needs_a_share_that_is_both_large_and_beyond_chance(unfamiliar, items):
    drift = Drift(unfamiliar, items, 0.02)
    assert drift.has_drifted == (binom.sf(unfamiliar - 1, items, 0.06) < 0.001) == ("have drifted" in str(drift))


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the real datasets")
def test_liar_finds_text_messages_and_gossip_unfamiliar():
    def column(name, number):
        return [line.split("\t")[number] for line in (SHARED / name).read_text().splitlines()]

    train = column("liar/train.tsv", 2)
    fitted = Familiarity.of(train, np.arange(len(train)))
    titles = pl.read_csv(SHARED / "fakenewsnet/gossipcop_titles.csv", n_rows=2000)["title"].to_list()
    assert fitted.is_unfamiliar(column("liar/test.tsv", 2)).mean() <= 0.03
    assert all(fitted.is_unfamiliar(texts).mean() >= 0.8 for texts in (column("sms_spam/SMSSpamCollection", 1), titles))
