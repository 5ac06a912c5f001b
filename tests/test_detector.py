import csv
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from test_public_layouts import gossipcop
from workspaces import (
    FILLER,
    PLAIN,
    SMALL_IMAGE_MODEL,
    SMALL_TEXT_MODEL,
    Workspace,
    posts,
    read_csv,
    tiny_pair_model,
    veriview,
    write_csv,
)

from pipeline import Detector, UserError
from pipeline.detector.explaining import explain, without_words
from pipeline.detector.features import REGIONS
from pipeline.items.items import Items
from pipeline.store.state import load_state
from pipeline.views.scaling import Scaler

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """A text detector whose workspace is gone, with the test rows and what the pipeline said of them."""
    folder = tmp_path_factory.mktemp("shipped")
    workspace = Workspace.new(folder / "ws")
    rows = [(item, text, int(label == "real")) for item, (text, label) in enumerate(posts(500, signal=0.9))]
    file = write_csv(folder / "all.csv", rows, ("id", "body", "verdict"))
    workspace.veriview("add", "mine", file, "--text", "body", "--label", "verdict", "--fake", "0", "--id", "id")
    workspace.set(PLAIN)
    workspace.train("mine")
    workspace.report("mine")
    kept = pl.read_parquet(workspace.root / "data/results/mine/detector/probabilities-label.parquet").filter(
        cell="detector"
    )
    write_csv(folder / "test.csv", [rows[int(item)] for item in kept["id"]], ("id", "body", "verdict"))
    summary = workspace.json("metrics/summary.json")["mine"]["label"]["detector"]
    (workspace.root / "models/mine/label").rename(folder / "model")
    shutil.rmtree(workspace.root)
    return folder, kept["probability_fake"].to_list(), summary


@pytest.fixture(scope="module")
def pictured(tmp_path_factory):
    """The demo with small backbones."""
    workspace = Workspace.new(tmp_path_factory.mktemp("pictured") / "ws")
    (workspace.root / "data/raw/demo/demo.json").write_text('{"seed": 0, "items": 130}')
    studies = {f"mvir_studies.{name}.enabled": False for name in ("layers", "views")}
    models = {
        "tokens.model": SMALL_TEXT_MODEL,
        "regions.model": SMALL_IMAGE_MODEL,
        "view_settings.mini.model": SMALL_TEXT_MODEL,
        "pairs.enabled": True,
        "pairs.model": tiny_pair_model(tmp_path_factory.mktemp("pairs")),
    }
    small = {"mvir.width": 16, "mvir.epochs": 3, "mvir.learning_rate": 0.003, "mvir.layers": 1, "views": 3}
    views = {"text_views": ["tfidf", "mini"], "compute.precision": "float32"}
    workspace.set(PLAIN | studies | models | small | views)
    workspace.train("demo")
    workspace.report("demo")
    return workspace


def test_predict_reproduces_the_pipelines_scores_after_the_workspace_is_gone(shipped, tmp_path, monkeypatch):
    folder, probabilities, summary = shipped
    monkeypatch.setattr("pipeline.cli.predict.CHUNK", 7)
    said = veriview("predict", folder / "model", folder / "test.csv", "-o", tmp_path / "out.csv")
    rows = read_csv(tmp_path / "out.csv")
    assert list(rows[0])[:7] == ["id", "body", "verdict", "prediction", "probability", "note", "error"]
    assert [float(row["probability"]) for row in rows] == pytest.approx(probabilities, abs=1e-5)
    assert summary["accuracy"] > 0.8 and all(f"{name} {value:.4f}" in said for name, value in summary.items())
    assert "checks no facts" in (folder / "model/MODEL_CARD.md").read_text()


def test_python_takes_polars_pandas_and_strings(shipped):
    folder, probabilities, _ = shipped
    detector, frame = Detector.load(folder / "model"), pl.read_csv(folder / "test.csv")
    indexed = pd.read_csv(folder / "test.csv").set_index("id")
    for data in (frame, indexed, frame["body"].to_list()):
        assert list(detector.predict(data)["probability"]) == pytest.approx(probabilities, abs=1e-5)
    assert detector.predict(indexed).index.equals(indexed.index)
    assert detector.predict([frame["body"][5]])["probability"].item() == pytest.approx(probabilities[5], abs=1e-5)
    assert detector.predict([None, "hoax"])["error"].to_list() == ["no text", None] and detector.predict([]).is_empty()
    with pytest.raises(UserError, match="body"):
        detector.predict(frame.drop("body"))


def test_bad_rows_are_named_in_order_and_text_stays_text(shipped, tmp_path):
    file = tmp_path / "in.csv"
    file.write_text("n;Body;note\n-1;=HYPERLINK(1) hoax;@x\n2;;+y\n3;too;many;cells\n4;an audit;-z\n")
    for suffix in ("csv", "xlsx", "parquet", "jsonl"):
        veriview("predict", shipped[0] / "model", file, "-o", tmp_path / f"out.{suffix}")
    rows = read_csv(tmp_path / "out.csv")
    assert [(row["n"], row["note_input"], row["prediction"]) for row in rows] == [
        ("-1", "'@x", "fake"),
        ("2", "'+y", ""),
        ("3", "many", ""),
        ("4", "'-z", "real"),
    ]
    assert (
        rows[0]["Body"].startswith("'=")
        and [bool(row["error"]) != bool(row["probability"]) for row in rows] == [True] * 4
    )
    for frame in (
        pl.read_excel(tmp_path / "out.xlsx"),
        pl.read_parquet(tmp_path / "out.parquet"),
        pl.read_ndjson(tmp_path / "out.jsonl"),
    ):
        assert frame["Body"][0] == "=HYPERLINK(1) hoax" and frame["probability"][0] == float(rows[0]["probability"])
    for output, message in (
        (file, "is the input"),
        (tmp_path / "out.csv", "--overwrite"),
        (tmp_path / "out.doc", "no known format"),
    ):
        with pytest.raises(SystemExit, match=message):
            veriview("predict", shipped[0] / "model", file, "-o", output)


def test_a_plain_list_of_texts_loses_no_line(shipped, tmp_path):
    (tmp_path / "in.txt").write_text("a hoax, they say\nan audit\nmore\n")
    rows = list(csv.DictReader(veriview("predict", shipped[0] / "model", tmp_path / "in.txt").splitlines()))
    assert [row["1"] for row in rows] == ["a hoax, they say", "an audit", "more"]


def test_top_ranks_the_likeliest_fakes(shipped):
    folder, probabilities, _ = shipped
    rows = list(
        csv.DictReader(veriview("predict", folder / "model", folder / "test.csv", "--top", 3, "--explain").splitlines())
    )
    assert [float(row["probability"]) for row in rows] == pytest.approx(sorted(probabilities)[:-4:-1], abs=1e-5)
    assert all(row["words"].startswith("hoax +") for row in rows)


def test_explanations_are_faithful(shipped):
    detector, draw = Detector.load(shipped[0] / "model"), random.Random(0)
    moved = {"top": [], "random": []}
    long = " ".join(f"word{number}" for number in range(150))
    for text in [*(text for text, _ in posts(15, seed=5)), f"{long} hoax {' '.join(FILLER[:3])}"]:
        why = explain(detector, Items.of_texts([text]))
        assert sum(map(abs, why.shares.values())) == pytest.approx(1)
        for name, words in (("top", list(why.words)[:2]), ("random", draw.sample(text.split(), 2))):
            before, after = detector.predict([text, without_words(text, words)])["probability"]
            moved[name].append(abs(before - after))
    assert np.mean(moved["top"]) > 2 * np.mean(moved["random"]) and next(iter(why.words)) == "hoax"


def test_a_damaged_newer_or_drifted_detector_is_refused(shipped, tmp_path, monkeypatch):
    model = shutil.copytree(shipped[0] / "model", tmp_path / "models/mine")
    with pytest.raises(UserError, match=r"Did you mean .*mine"):
        Detector.load(model.parent)
    with monkeypatch.context() as drifted:
        drifted.setattr(Scaler, "transform", lambda self, view: view * 0)
        with pytest.raises(UserError, match="no longer gives the answers"):
            Detector.load(model)
    (model / "state.safetensors").write_bytes((model / "state.safetensors").read_bytes()[:-1] + b"\x07")
    with pytest.raises(UserError, match=r"state\.safetensors is damaged"):
        Detector.load(model)
    (model / "detector.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="format 99"):
        Detector.load(model)


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("format-*")), ids=lambda folder: folder.name)
def test_every_released_format_still_opens(folder):
    expected = json.loads((folder / "expected.json").read_text())
    frame = pl.DataFrame({"text": list(expected)}).with_columns(image=pl.lit("image.png"))
    scored = Detector.load(folder).predict(frame, text="text", images=folder)
    assert scored["probability"].to_list() == pytest.approx(list(expected.values()), abs=1e-4)


def test_any_number_of_classes_a_recall_goal_and_refitting(workspace, tmp_path):
    rows = [
        (f"{text} {topic}", topic)
        for item, (text, _) in enumerate(posts(150))
        for topic in [("sport", "war", "food")[item % 3]]
    ]
    workspace.add("topics", write_csv(tmp_path / "a.csv", rows))
    workspace.add("mine", write_csv(tmp_path / "b.csv", posts(400)))
    workspace.set(PLAIN | {"detector.min_recall": 0.97, "detector.refit_on_all": True, "detector.model": "autoencoder"})
    workspace.train("mine")
    card = (workspace.root / "models/mine/label/MODEL_CARD.md").read_text()
    assert "jointAAE-4 of tfidf, cv" in card and "refitted on every labelled row" in card
    assert workspace.json("data/results/mine/detector/label.json")["scores"]["detector"]["fake_recall"] > 0.9
    workspace.set({"detector.model": "auto"})
    workspace.train("topics")
    scored = Detector.load("models/topics/label").predict(["all about food"])
    assert scored["prediction"].item() == "food" and sum(scored.select("^probability_.*$").row(0)) == pytest.approx(
        1, abs=1e-5
    )
    workspace.set({"detector.model": "mvir"})
    with pytest.raises(UserError, match="no such model was trained"):
        workspace.stage("detector", "topics")


def demo_test_rows(workspace):
    items = pl.read_parquet(workspace.root / "data/prepared/demo/items.parquet").filter(split="test")
    kept = pl.read_parquet(workspace.root / "data/results/demo/detector/probabilities-label.parquet").filter(
        cell="detector"
    )
    return items.select("text", image=pl.col("images").list.first()), kept["probability_fake"].to_list()


def test_images_are_read_and_a_missing_one_means_text_alone(pictured):
    detector, (frame, probabilities) = Detector.load(pictured.root / "models/demo/label"), demo_test_rows(pictured)
    assert "image" in detector.stacks
    assert detector.predict(frame, images=pictured.root)["probability"].to_list() == pytest.approx(
        probabilities, abs=1e-3
    )
    lacking = detector.predict(
        pl.DataFrame({"text": [frame["text"][0]] * 3, "image": ["gone.png", "params.yaml", ""]}), images=pictured.root
    )
    assert lacking["probability"].n_unique() == 1 and lacking["note"].str.ends_with("scored from the text alone").all()
    assert "not found" in lacking["note"][0] and "not a readable image" in lacking["note"][1]
    assert "synthetic" in (pictured.root / "metrics/report.html").read_text()
    assert len(pl.read_csv(pictured.root / "metrics/demo/mvir.csv").filter(study="ablations")) == 6


@pytest.mark.parametrize("residual", [False, True])
def test_mvir_alone_packed_for_offline_use_shows_its_attention(pictured, tmp_path, monkeypatch, residual):
    copy = Workspace(shutil.copytree(pictured.root, tmp_path / "ws"))
    copy.set({"detector.model": "mvir", "detector.pack_backbones": not residual, "mvir.residual": residual})
    copy.stage("mvir", "demo", "main")
    copy.stage("detector", "demo")
    frame, probabilities = demo_test_rows(copy)
    monkeypatch.chdir(copy.root)
    detector = Detector.load("models/demo/label")
    assert [bool(view.packed) for view in detector.backbones] == [not residual] * 2
    assert detector.predict(frame)["probability"].to_list() == pytest.approx(probabilities, abs=1e-3)
    said = veriview("explain", "models/demo/label", *frame.row(0))
    assert "attention-1.png" in said and (copy.root / "attention-1.png").exists()
    if not residual:
        # The shares of the items that it learned from are measured from their own mean.
        learned = pl.read_parquet("data/prepared/demo/items.parquet").filter(pl.col("split") != "test")
        stack, rows = detector.stacks["text"], np.arange(len(learned))
        features = detector.features(stack, Items(learned["text"].to_list(), learned["images"].to_list()))
        read, blanked = (detector.answers(["mvir"], features, rows, without)["mvir"] for without in (None, REGIONS))
        assert blanked[0] == pytest.approx(read.mean(axis=0), abs=0.05)


def test_the_pooled_image_can_be_one_more_view(pictured, tmp_path, monkeypatch):
    copy = Workspace(shutil.copytree(pictured.root, tmp_path / "ws"))
    copy.set(
        {
            "text_views": ["tfidf", "image"],
            "view_settings.image.model": SMALL_IMAGE_MODEL,
            "detector.model": "autoencoder",
        }
    )
    copy.train("demo")
    state = load_state(copy.root / "data/results/demo/grid/jointAAE/model-4.safetensors")
    assert state["learned"]["columns_"]["image"] == 512
    monkeypatch.chdir(copy.root)
    frame, probabilities = demo_test_rows(copy)
    assert Detector.load("models/demo/label").predict(frame)["probability"].to_list() == pytest.approx(
        probabilities, abs=1e-3
    )


def test_mvir_trains_on_the_gossipcop_layout_with_half_its_images(workspace, tmp_path):
    workspace.veriview("add", "gossipcop", gossipcop(tmp_path / "gossip"))
    models = {"tokens.model": SMALL_TEXT_MODEL, "regions.model": SMALL_IMAGE_MODEL}
    workspace.set(PLAIN | models | {"mvir.width": 16, "mvir.epochs": 1})
    workspace.features("gossipcop")
    workspace.stage("mvir", "gossipcop", "main")
    assert len(pl.read_parquet("data/results/gossipcop/mvir/predictions.parquet")) == 60
