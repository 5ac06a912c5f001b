"""The view and the member that the manual works through, added to a workspace's own code."""

import sys

import numpy as np
import pytest
from polars import read_parquet
from ruamel.yaml import YAML
from workspaces import CHECKOUT, PLAIN, Workspace, code_blocks, posts, read_csv, write_csv

from pipeline.store.features import load_features

TRAIN = "from pathlib import Path; from workspaces import Workspace; Workspace(Path()).train('mine')"


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    made = Workspace.new(tmp_path_factory.mktemp("extended") / "ws")
    rows = [(text + "!" * (row % 3), label) for row, (text, label) in enumerate(posts(200, signal=1))]
    made.add("mine", write_csv(made.root.parent / "posts.csv", rows))
    view, view_line, member, member_line = code_blocks("docs/extending.md", "python")[2:]
    made.extend("views/marks.py", view, "views/kinds.py", "KINDS", view_line)
    made.extend("detector/members/bayes.py", member, "detector/members/registry.py", "MEMBERS", member_line)
    settings = YAML().load(code_blocks("docs/extending.md", "yaml")[1])
    listed = {"text_views": settings["text_views"], "view_settings.marks": settings["view_settings"]["marks"]}
    made.set(PLAIN | listed | {"detector.model": "bayes"})
    made.run(sys.executable, "-c", TRAIN, PYTHONPATH=str(CHECKOUT / "tests"))
    return made


def test_the_manuals_view_is_stored_and_studied(extended):
    texts = read_parquet(extended.root / "data/prepared/mine/items.parquet")["text"]
    expected = [[text.count(mark) / len(text) for mark in " !"] for text in texts]
    np.testing.assert_allclose(load_features(extended.root / "data/features/mine/views/marks"), expected, rtol=1e-6)
    assert "marks" in read_parquet(extended.root / "data/results/mine/single_views/scores.parquet")["view"]


def test_the_manuals_member_is_trained_saved_and_predicts(extended):
    new = posts(30, seed=1, signal=1)
    write_csv(extended.root / "new.csv", [(text,) for text, _ in new], ("text",))
    extended.run(sys.executable, "-m", "pipeline", "predict", "models/mine/label", "new.csv", "-o", "scored.csv")
    assert [row["prediction"] for row in read_csv(extended.root / "scored.csv")] == [label for _, label in new]
    assert "naive Bayes on word runs" in (extended.root / "models/mine/label/MODEL_CARD.md").read_text()


def test_a_member_that_reads_an_unknown_view_is_named(extended):
    file = extended.root / "pipeline/detector/members/bayes.py"
    file.write_text(file.read_text().replace("(WORDS,)", '("mark",)'))
    done = extended.run(sys.executable, "-m", "stages.detector", "mine", check=False)
    assert "'bayes' reads 'mark'" in done.stdout and "Did you mean 'marks'" in done.stdout
