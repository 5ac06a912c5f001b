"""The cascade, on posts whose class a backbone can always read, and n-grams only sometimes."""

import random
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.special import softmax
from sklearn.metrics import average_precision_score, f1_score
from tiny_models import tiny_text_model
from tokenizers import Tokenizer
from workspaces import FILLER, PLAIN, Workspace, read_csv, tiny_pair_model, veriview, write_csv

from pipeline import Detector, UserError
from pipeline.building.cascading import Answers, fit_cascade
from pipeline.detector.decision import Rule
from pipeline.detector.explaining import explain
from pipeline.detector.stack import Stack
from pipeline.items.items import Items
from pipeline.statistics.scores import calibration_error
from pipeline.views.text_backbone import TextBackbone

DRAW = random.Random(0)
# Each is used once, so n-grams learn nothing from it. The even ones mark fakes.
RARE = ["".join(DRAW.choices("cehjqsvwy", k=9)) for _ in range(700)]
SURE, UNSURE = "hoax " + " ".join(FILLER[:4]), [f"{word} {' '.join(FILLER[:4])}" for word in RARE[-2:]]


def knowing_model(folder):
    """A tiny RoBERTa in which the rare words are other spellings of `hoax` and `audit`."""
    tiny_text_model(folder)
    tokeniser = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokeniser.add_tokens(RARE)
    tokeniser.save(str(folder / "tokenizer.json"))
    network = transformers.AutoModel.from_pretrained(folder)
    weights = network.resize_token_embeddings(tokeniser.get_vocab_size(), mean_resizing=False).weight
    with torch.no_grad():
        weights[-len(RARE) :] = weights[4:6].repeat(len(RARE) // 2, 1)
        weights[6 : -len(RARE)] = weights[3]
    network.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("cascade"), random.Random(1)
    rows = [
        (" ".join([rare if item % 10 < 2 else ("hoax", "audit")[item % 2], *draw.sample(FILLER, 4)]), label)
        for item, (rare, label) in enumerate(zip(RARE[:600], ["fake", "real"] * 300, strict=True))
    ]
    workspace = Workspace.new(folder / "ws")
    workspace.add("mine", write_csv(folder / "posts.csv", rows))
    views = {"text_views": ["tfidf", "tiny"], "view_settings.tiny.model": knowing_model(folder / "model")}
    workspace.set(PLAIN | views | {"compute.precision": "float32"})
    workspace.train("mine")
    return workspace


@pytest.fixture(scope="module")
def model(trained):
    return trained.root / "models/mine/label"


@pytest.fixture
def read(monkeypatch):
    """The texts that reach the backbone."""
    texts, encode = [], TextBackbone.encode_outputs

    def noting(self, inputs, hardware):
        texts.extend(inputs)
        return encode(self, inputs, hardware)

    monkeypatch.setattr(TextBackbone, "encode_outputs", noting)
    return texts


def test_the_backbone_reads_only_the_unsure_items_and_the_test_scores_are_predicts(trained, model, read):
    detector = Detector.load(model)
    test = pl.read_parquet(trained.root / "data/prepared/mine/items.parquet").filter(split="test")
    kept = pl.read_parquet(trained.root / "data/results/mine/detector/probabilities-label.parquet")
    read.clear()
    scored = detector.predict(test["text"].to_list())
    assert 0.1 < len(read) / len(test) < 0.35
    assert (scored["prediction"] == test["label"]).mean() > 0.98
    assert scored["probability"].to_list() == pytest.approx(kept.filter(cell="detector")["probability_fake"], abs=1e-5)
    alone = [detector.predict([text])["probability"].item() for text in test["text"][:12]]
    assert alone == pytest.approx(scored["probability"][:12].to_list(), abs=1e-5)
    card = (model / "MODEL_CARD.md").read_text()
    assert "It has a cascade" in card and "The costly ones are asked only where" in card


def test_the_card_gives_the_scores_that_the_detector_has_with_no_cascade(trained, model, tmp_path):
    copy = Workspace(shutil.copytree(trained.root, tmp_path / "ws"))
    copy.set({"detector.cascade": False})
    copy.stage("detector", "mine")
    whole, cascaded = (Detector.load(root / "models/mine/label").card for root in (copy.root, trained.root))
    assert cascaded["without_cascade"] == pytest.approx(whole["scores"]["detector"]) != cascaded["scores"]["detector"]
    assert f"macro-F1 {whole['scores']['detector']['macro_f1']:.3f} against" in (model / "MODEL_CARD.md").read_text()
    assert "It has no cascade" in (copy.root / "models/mine/label/MODEL_CARD.md").read_text()


def test_an_explanation_is_of_the_path_that_answered(model, read):
    detector = Detector.load(model)
    read.clear()
    assert "tiny" not in explain(detector, Items.of_texts([SURE])).shares and not read
    assert "tiny" in explain(detector, Items.of_texts(UNSURE[:1])).shares
    assert "no backbone was asked" in veriview("explain", model, SURE)


def test_explain_says_why_a_verdict_goes_against_every_view(model, tmp_path, monkeypatch):
    Image.new("RGB", (8, 8)).save(image := tmp_path / "image.png")
    said = veriview("explain", model, SURE, image)
    assert "prediction: fake" in said and "reads no images" in said and "No view speaks" not in said
    strict = replace(Detector.load(model), threshold=1)
    monkeypatch.setattr("pipeline.cli.explain.load_detector", lambda *_, **__: strict)
    said = veriview("explain", model, SURE)
    assert "prediction: real" in said and "fake at a probability of 1.000" in said and "No view speaks" in said


def test_a_run_that_needs_no_backbone_does_not_import_torch(model, tmp_path):
    file = write_csv(tmp_path / "in.csv", [[SURE]], ["text"])
    script = "import sys; from pipeline.cli.main import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    command = [sys.executable, "-c", script, "predict", model, file, "-o", tmp_path / "out.csv"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "settled 1 of them" in said and said.endswith("False\n")


def test_a_changed_backbone_is_refused_before_it_scores_an_item(model, tmp_path, monkeypatch):
    encode = TextBackbone.encode_outputs

    def changed(self, inputs, hardware):
        outputs = encode(self, inputs, hardware)
        outputs[0][0].values[:] *= -1
        return outputs

    monkeypatch.setattr(TextBackbone, "encode_outputs", changed)
    file = write_csv(tmp_path / "in.csv", [[SURE], UNSURE[:1]], ["text"])
    with pytest.raises(SystemExit, match="no longer gives the output"):
        veriview("predict", model, file, "-o", tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()
    with pytest.raises(UserError, match="no longer gives the output"):
        Detector.load(model)


@pytest.mark.parametrize("member", ["auto", "autoencoder"])
def test_style_cannot_move_a_detector_that_ignores_it(trained, tmp_path, read, member):
    copy = Workspace(shutil.copytree(trained.root, tmp_path / "ws"))
    copy.set({"detector.ignore_style": True, "detector.cascade": False, "detector.model": member})
    copy.stage("detector", "mine")
    texts = [UNSURE[0], f"{UNSURE[0].upper()}!!! https://t.co/Ab1", UNSURE[0].title().replace(" ", " ,  "), UNSURE[1]]
    file = write_csv(tmp_path / "in.csv", [[text] for text in texts], ["text"])
    veriview("predict", copy.root / "models/mine/label", file, "-o", tmp_path / "out.csv")
    *styled, other = (row["probability"] for row in read_csv(tmp_path / "out.csv"))
    assert len(set(styled)) == 1 and other != styled[0] and read[-4:] == [*UNSURE[:1] * 3, UNSURE[1]]


def test_an_image_is_read_only_where_the_text_leaves_doubt(workspace, tmp_path):
    draw, rows = np.random.default_rng(0), []
    for item in range(320):
        pixels = draw.integers(100, size=(8, 8, 3)) + 150 * np.eye(3)[item % 2]
        Image.fromarray(pixels.astype(np.uint8)).resize((64, 64)).save(tmp_path / f"{item}.png")
        words = [*draw.choice(FILLER, 6), "" if item % 10 < 3 else ("hoax", "audit")[item % 2]]
        rows.append((" ".join(words), ("fake", "real")[item % 2], f"{item}.png"))
    workspace.add("mine", write_csv(tmp_path / "posts.csv", rows, ("text", "label", "image")), "--image", "image")
    pairs = {"pairs.enabled": True, "pairs.model": tiny_pair_model(tmp_path / "pairs"), "mvir.enabled": False}
    workspace.set(PLAIN | pairs | {"references.enabled": False, "compute.precision": "float32"})
    workspace.train("mine")
    test = pl.read_parquet("data/prepared/mine/items.parquet").filter(split="test")
    kept = pl.read_parquet("data/results/mine/detector/probabilities-label.parquet").filter(cell="detector")
    scored = Detector.load("models/mine/label").predict(test.select("text", image=pl.col("images").list.first()))
    assert scored["probability"].to_list() == pytest.approx(kept["probability_fake"], abs=1e-4)
    assert (scored["prediction"] == test["label"]).mean() > 0.95
    assert 0.5 < scored["note"].str.contains("the text settled it").sum() / len(test) < 0.85


def simulated(classes, seed, added=1.2, count=8000):
    """Two exactly calibrated sets of probabilities, the second from more evidence than the first."""
    draw = np.random.default_rng(seed)
    labels = draw.integers(classes, size=count)
    first, second = (
        strength * (strength * np.eye(classes)[labels] + draw.standard_normal((count, classes)))
        for strength in (2, added)
    )
    return Answers(softmax(first, axis=1), softmax(first + second, axis=1), np.zeros(count, dtype=bool), labels)


@pytest.mark.parametrize(("classes", "rule"), [(2, Rule(0, 0.4)), (4, Rule()), (3, Rule(1, 0.3))])
def test_the_band_is_narrow_and_costs_little_on_new_items(classes, rule):
    cascade, new = fit_cascade(Stack({}, np.zeros(classes)), rule, simulated(classes, 0)), simulated(classes, 1)
    asked = cascade.is_unsure(new.cheap)
    mixed = np.where(asked[:, None], new.whole, new.cheap)
    cheap, both, whole = (
        f1_score(new.labels, rule.decide(probabilities), average="macro")
        for probabilities in (new.cheap, mixed, new.whole)
    )
    assert whole - cheap > 0.02 and whole - both < 0.003
    assert asked.mean() == pytest.approx(cascade.share, abs=0.02) and cascade.share < 0.7
    assert all(calibration_error(new.labels[path], mixed[path]) < 0.025 for path in (asked, ~asked))
    if rule.fake is not None:
        both, whole = (
            average_precision_score(new.labels == rule.fake, part[:, rule.fake]) for part in (mixed, new.whole)
        )
        assert whole - both < 0.008


def test_there_is_no_cascade_where_the_cheap_members_know_nothing():
    answers = simulated(2, 0, count=1000)
    answers.cheap = softmax(np.random.default_rng(0).standard_normal((1000, 2)) / 10, axis=1)
    assert fit_cascade(Stack({}, np.zeros(2)), Rule(0, 0.5), answers) is None


@given(st.lists(st.floats(-4, 4), min_size=2, max_size=5), st.none() | st.floats(0.1, 0.9), st.data())
def test_no_shift_smaller_than_the_margin_changes_a_decision(scores, threshold, data):
    rule, scores = Rule(0, threshold), np.array([scores])
    margin = rule.margins(softmax(scores, axis=1))[0]
    shift = np.eye(scores.shape[1])[data.draw(st.integers(0, scores.shape[1] - 1))] * data.draw(st.floats(-0.99, 0.99))
    before, after = (rule.decide(softmax(part, axis=1)) for part in (scores, scores + margin * shift))
    assert margin < 1e-6 or before == after
