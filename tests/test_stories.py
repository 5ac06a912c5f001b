import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from workspaces import FILLER, PLAIN, write_csv

from pipeline.detector.stories import find_stories


def retold(stories, tellings):
    """(story, text): each telling has six of its story's ten words among some filler, so none is a near copy."""
    draw = random.Random(0)
    return [
        (story, " ".join([*(f"s{story}w{word}" for word in draw.sample(range(10), 6)), *draw.sample(FILLER, 3)]))
        for story in range(stories)
        for _ in range(tellings)
    ]


def test_retellings_are_found():
    truth, texts = zip(*retold(40, 6), strict=True)
    found = find_stories(TfidfVectorizer().fit_transform(texts), np.arange(len(texts)), 100)
    assert adjusted_rand_score(truth, found) > 0.9


@given(st.lists(st.integers(0, 30), min_size=1, max_size=60), st.integers(0, 6), st.integers(0, 99))
def test_a_group_stays_whole_and_no_story_passes_its_limit(groups, largest, seed):
    groups = np.array(groups)
    found = find_stories(sparse.random(len(groups), 8, 0.3, "csr", random_state=seed), groups, largest)
    assert all(len(set(found[groups == group])) == 1 for group in groups)
    assert all(len(set(groups[found == story])) <= max(largest, 1) for story in found)


def test_remembering_stories_does_not_make_the_detector_sure_of_new_ones(workspace, tmp_path):
    """Each story's label is a coin toss, so the honest out-of-fold accuracy is a half."""
    labels = random.Random(1).choices(["fake", "real"], k=80)
    workspace.add("mine", write_csv(tmp_path / "a.csv", [(text, labels[story]) for story, text in retold(80, 8)]))
    workspace.set(PLAIN)
    workspace.train("mine")
    assert workspace.json("data/results/mine/detector/label.json")["candidates"][0]["accuracy"] < 0.75
