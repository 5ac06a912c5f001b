"""Retellings and viral images stay in one split."""

import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from test_items import picture, prepared
from test_public_layouts import items_of
from workspaces import FILLER, PLAIN, posts, write_csv

from pipeline.datasets.copies import word_hashes
from pipeline.datasets.grouping import LEAST_GROUPS, join_stories
from pipeline.datasets.stories import find_stories


def retold(stories, tellings, seed=0):
    """(story, text): each telling has six of its story's ten words among some filler, so none is a near copy."""
    draw = random.Random(seed)
    return [
        (story, " ".join([*(f"s{story}w{word}" for word in draw.sample(range(10), 6)), *draw.sample(FILLER, 3)]))
        for story in range(stories)
        for _ in range(tellings)
    ]


def coin_tossed(stories, tellings, seed=0):
    labels = random.Random(1).choices(["fake", "real"], k=stories)
    return [(text, labels[story]) for story, text in retold(stories, tellings, seed)]


@pytest.mark.parametrize(("stories", "tellings"), [(10, 30), (40, 6), (300, 3)])
def test_retellings_are_found(stories, tellings):
    truth, texts = zip(*retold(stories, tellings), strict=True)
    assert adjusted_rand_score(truth, find_stories(word_hashes(texts), np.full(len(texts), -1))) > 0.9


def test_texts_that_share_words_by_chance_are_no_story():
    assert len(set(find_stories(word_hashes([text for text, _ in posts(400)]), np.full(400, -1)))) > 360


def test_settled_stories_take_new_retellings_and_are_never_merged():
    texts = [text for _, text in retold(30, 6) + retold(30, 1, seed=1)]
    # The first story was settled as two.
    known = np.array([0, 0, 0, 3, 3, 3, *np.repeat(np.arange(6, 180, 6), 6), *[-1] * 30])
    found = find_stories(word_hashes(texts), known)
    assert (found[:180] == known[:180]).all() and found[180] in (0, 3)
    assert (found[181:] == np.arange(6, 180, 6)).all()


@given(st.lists(st.tuples(st.integers(0, 59), st.integers(0, 12), st.sampled_from("ab")), min_size=1, max_size=120))
def test_joining_stories_keeps_groups_whole_and_every_class_splittable(items):
    groups, stories, strata = map(np.array, zip(*items, strict=True))
    merged = join_stories(groups, [stories], strata.tolist())
    assert all(len(set(merged[groups == group])) == 1 for group in groups)
    for name in set(strata):
        assert len(set(merged[strata == name])) >= min(LEAST_GROUPS, len(set(groups[strata == name])))


def test_remembering_stories_earns_nothing_on_test(workspace, tmp_path):
    """Each story's label is a coin toss, so the honest accuracy is a half."""
    workspace.add("mine", write_csv(tmp_path / "a.csv", coin_tossed(160, 5)))
    workspace.veriview("add", "mine", write_csv(tmp_path / "b.csv", coin_tossed(160, 2, seed=1)), "--append")
    workspace.set(PLAIN)
    workspace.train("mine")
    workspace.report("mine")
    scores = workspace.json("metrics/summary.json")["mine"]["label"]
    assert all(abs(scores[method]["accuracy"] - 0.5) < 0.15 for method in ("baseline", "grid", "detector"))
    assert workspace.json("data/results/mine/detector/label.json")["candidates"][0]["accuracy"] < 0.7


def test_a_given_test_split_marks_the_stories_that_training_has_seen(workspace, tmp_path):
    rows = coin_tossed(60, 6)
    seen, new = rows[:120:6], rows[240:]
    train = [row for row in rows[:240] if row not in seen]
    workspace.add("mine", write_csv(tmp_path / "a.csv", train), "--test", write_csv(tmp_path / "b.csv", seen + new))
    test = items_of(workspace, "mine").filter(split="test")
    assert test["retold"].to_list() == [True] * 20 + [False] * 120 and not test["leaked"].any()


def test_a_viral_image_ties_its_posts_and_a_placeholder_does_not(tmp_path):
    rows = posts(600)
    viral = [item for item, (_, label) in enumerate(rows) if label == "fake"][:150]
    names = dict.fromkeys(range(450, 600), "blank.png") | dict.fromkeys(viral, "viral.png")
    for seed, name in enumerate(("blank.png", "viral.png")):
        picture(tmp_path / "001/images" / name, seed)
    table = [(*row, names.get(item, "")) for item, row in enumerate(rows)]
    result = prepared(tmp_path, table, ("text", "label", "image"), image="image")
    assert result.items[viral]["split"].n_unique() == 1 and result.items[450:]["group"].n_unique() > 130
    assert (result.audit["viral_images"], result.audit["placeholders"]) == ([{"items": 150}], [{"items": 150}])
    assert result.items.group_by("split").agg(pl.col("label").n_unique())["label"].to_list() == [2] * 3
