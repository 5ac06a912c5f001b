"""Metadata as a view: alone, in the studies and in a saved detector."""

import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import OneHotEncoder
from test_dataset_life import untracked  # noqa: F401
from workspaces import FILLER, PLAIN, posts, veriview, write_csv

from pipeline import Detector
from pipeline.predicting.scoring import score_rows
from pipeline.serving.schema import Item
from pipeline.store.state import load_state, save_state
from pipeline.views.columns import Columns
from pipeline.views.kinds import view_from_state, view_state


def features(trained, cells):
    view = Columns().fit([{"it": [value]} for value in trained])
    return view.transform([{"it": cell} for cell in cells]).toarray()


def test_categories_are_one_hot_and_rare_or_unseen_ones_share_a_place():
    values = ["a"] * 4 + ["b"] * 3 + ["c"] * 2
    expected = OneHotEncoder(sparse_output=False).fit_transform([[value] for value in values])
    found = features([*values, "once"], [*([value.upper()] for value in values), ["once"], ["new"], []])
    assert np.array_equal(found[:9, 1:], expected)
    assert found[9:].tolist() == [[1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]


def test_a_number_lies_between_two_quantiles_whatever_its_size():
    found = features(map(str, range(0, 801, 10)), [["125"], ["800"], ["1e30"], ["many"], []])
    assert found[:3, 1:] @ np.arange(0, 801, 100) == pytest.approx([125, 800, 800])
    assert found[3:].sum(axis=1).tolist() == [1, 0]


CELLS = st.lists(st.text() | st.sampled_from(FILLER[:3]) | st.floats().map(str), max_size=2)
DRAW = random.Random(0)
TRAINING = [
    {
        "site": [f"https://{DRAW.choice(FILLER[:3])}.org/{item}"],
        "tags": DRAW.sample(FILLER[:5], 2),
        "shares": [str(item**2)],
        "where": [" ".join(DRAW.sample(FILLER[:9], 4))],
        "blank": [],
    }
    for item in range(50)
]


@pytest.fixture(scope="module")
def fitted_and_loaded(tmp_path_factory):
    view, file = Columns().fit(TRAINING), tmp_path_factory.mktemp("view") / "view.safetensors"
    save_state(file, view_state(view))
    return view, view_from_state(load_state(file))


@given(st.lists(st.dictionaries(st.sampled_from([*TRAINING[0], "other"]), CELLS), min_size=1, max_size=4))
def test_any_record_has_the_same_features_alone_and_after_saving(fitted_and_loaded, records):
    view, loaded = fitted_and_loaded
    together = view.transform([*records, TRAINING[0]]).toarray()
    alone = [loaded.transform([record]).toarray()[0] for record in [*records, TRAINING[0]]]
    assert np.isfinite(together).all() and np.array_equal(together, alone)


@pytest.mark.usefixtures("untracked")
def test_columns_serve_the_studies_and_the_detector(workspace, tmp_path):
    """The texts say nothing, and the site says everything."""
    rows = [
        (text, label, f"https://{'tabloid' if label == 'fake' else 'gazette'}{item % 3}.org/{item}", "secret desk")
        for item, (text, label) in enumerate(posts(200, signal=0.5))
    ]
    file = write_csv(tmp_path / "a.csv", rows, ("text", "label", "site", "desk"))
    workspace.add("mine", file, "--column", "site", "--slice", "desk")
    small = {"text_views": ["tfidf"], "grid.classifiers": ["logistic"], "subsets.enabled": True, "subsets.latent": 4}
    workspace.set(PLAIN | small)
    workspace.train("mine")
    workspace.report("mine")

    def accuracy(table, name):
        return dict(pl.read_csv(f"metrics/mine/{table}.csv").select(name, "test_accuracy").rows())

    single = accuracy("single_views", "view")
    assert single["columns"] == 1 and single["tfidf"] < 0.7
    assert accuracy("subsets", "views")["tfidf+columns"] > 0.9 and accuracy("grid", "latent")[4] > 0.9
    search = ("git", "grep", "--untracked", "--files-with-matches", "-e", "tabloid", "-e", "secret", "metrics")
    assert not workspace.run(*search, check=False).stdout

    text, detector = rows[0][0], Detector.load("models/mine/label")
    records = [(text, "http://www.TABLOID1.org"), (text, "gazette2.org"), (text, "unseen.org"), ("", "tabloid1.org")]
    called = detector.predict([{"text": text, "site": site} for text, site in records])["prediction"].to_list()
    assert called[:2] == ["fake", "real"] and called[2] and called[3] is None
    assert detector.predict([{"text": "???", "site": "tabloid1.org"}])["prediction"][0] is None
    with pytest.warns(UserWarning, match="site"):
        assert detector.predict([text])["prediction"][0]


@pytest.mark.usefixtures("untracked")
def test_a_word_where_a_number_belongs_is_noted(workspace, tmp_path):
    rows = [(text, label, item + 1000 * (label == "fake")) for item, (text, label) in enumerate(posts(120, signal=0.5))]
    workspace.add("mine", write_csv(tmp_path / "a.csv", rows, ("text", "label", "shares")), "--column", "shares")
    workspace.set(PLAIN | {"text_views": ["tfidf"], "detector.model": "columns"})
    workspace.train("mine")
    records = [{"text": rows[0][0], "shares": shares} for shares in ("1100", "1.1K", "", "lots")]
    scored = Detector.load("models/mine/label").predict(records)
    assert scored["probability"][0] == scored["probability"][1] > scored["probability"][2]
    gaps = [f"column shares {gap}: scored without the columns" for gap in ("is blank", "is not a number")]
    assert scored["note"].to_list() == [None, None, *gaps]


def test_only_a_gap_that_training_seldom_had_is_untaught():
    trained = [{"job": [] if item % 2 else ["clerk"], "name": [f"n{item}"]} for item in range(60)]
    records = [{"job": [], "name": ["new"]}, {"job": ["new"], "name": []}, {"job": ["Clerk"], "name": ["n3"]}]
    assert Columns().fit(trained).untaught(records) == [[], ["job has a new value", "name is blank"], []]


@pytest.mark.usefixtures("untracked")
def test_without_the_column_that_it_leans_on_the_detector_answers_as_one_that_never_had_it(workspace, tmp_path):
    """Fakes have six desks and real posts one, so a row of zeros would look fake."""
    splits = ["train"] * 3 + ["valid", "test"]
    rows = [
        (text, label, FILLER[item % 6] if label == "fake" else "news", splits[item % 5])
        for item, (text, label) in enumerate(posts(400))
    ]
    file = write_csv(tmp_path / "a.csv", rows, ("text", "label", "desk", "split"))
    workspace.add("mine", file, "--split", "split", "--column", "desk")
    workspace.add("plain", file, "--split", "split")
    workspace.set(
        PLAIN
        | {"text_views": ["tfidf"], "grid.enabled": False, "single_views.enabled": False, "references.enabled": False}
    )
    for name in ("mine", "plain"):
        workspace.train(name)
    texts, labels = zip(*posts(100, seed=1, signal=1), strict=True)
    detector, plain = (Detector.load(f"models/{name}/label") for name in ("mine", "plain"))
    expected = plain.predict(list(texts))["probability"].to_list()
    for desk in ("", "sport"):
        scored = detector.predict({"text": texts, "desk": [desk] * 100})
        assert scored["probability"].to_list() == pytest.approx(expected, abs=0.001)
        assert (scored["prediction"] == pl.Series(labels)).mean() > 0.9
    assert set(detector.predict({"text": texts, "desk": ["news"] * 100})["prediction"]) == {"real"}
    assert "scored without the columns" in veriview("explain", "models/mine/label", texts[0])
    assert detector.card["without_columns"]["accuracy"] == pytest.approx(
        plain.card["scores"]["detector"]["accuracy"], abs=0.05
    )


@pytest.mark.usefixtures("untracked")
def test_where_a_blank_means_real_an_absent_column_does_not(workspace, tmp_path):
    rows = [(text, label, FILLER[item % 6] if label == "fake" else "") for item, (text, label) in enumerate(posts(300))]
    said = workspace.add("mine", write_csv(tmp_path / "a.csv", rows, ("text", "label", "desk")), "--column", "desk")
    assert "It is '(blank)' in" in said
    workspace.set(PLAIN | {"text_views": ["tfidf"], "grid.enabled": False})
    workspace.train("mine")
    detector, text = Detector.load("models/mine/label"), "hoax hoax hoax"
    assert detector.predict({"text": [text], "desk": [""]}).select("prediction", "note").row(0) == ("real", None)
    with pytest.warns(UserWarning, match="desk"):
        absent = detector.predict([text]).select("prediction", "note").row(0)
    assert absent == ("fake", "column desk is absent: scored without the columns")
    requested = [Item(text=text, columns=columns).row(["desk"]) for columns in ({"desk": None}, {})]
    assert [result.columns["prediction"] for result in score_rows(detector, requested)] == ["real", "fake"]
