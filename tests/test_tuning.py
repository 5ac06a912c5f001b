import shutil
from collections import namedtuple
from contextlib import chdir

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_public_layouts import liar
from tiny_models import tiny_text_model
from workspaces import PLAIN, Workspace, posts, write_csv

from pipeline.building.builder import Builder
from pipeline.building.materials import FeatureStore
from pipeline.detector.explaining import explain
from pipeline.detector.features import TUNED_LAYERS
from pipeline.detector.saving import load_detector
from pipeline.errors import UserError
from pipeline.items.items import Items
from pipeline.matrices import Ragged
from pipeline.studies.study import Study
from pipeline.tuning import network
from pipeline.tuning.batches import TokenRows, rounded, shuffled_batches
from pipeline.tuning.learner import TunedLayers
from pipeline.tuning.plan import layers_to_tune, tokens_to_tune
from pipeline.views.batching import BATCH_TOKENS, by_length
from pipeline.views.pretrained import Tokens
from pipeline.views.runners import DirectRunner
from pipeline.views.text_backbone import TextBackbone

TUNING = PLAIN | {
    "text_views": ["tfidf", "roberta"],
    "tuning.enabled": True,
    "tuning.layers": 2,
    "tuning.epochs": 4,
    "tuning.batch_size": 16,
    "tuning.learning_rate": 0.005,
    "compute.precision": "float32",
}


def in_order(count, seed=0):
    """Every post has both markers, and only which comes first tells its class."""
    rows = []
    for number, (text, label) in enumerate(posts(count, seed)):
        filler = [word for word in text.split() if word not in ("hoax", "audit")][: 5 + number % 4]
        first, last = ("hoax", "audit") if label == "fake" else ("audit", "hoax")
        rows.append((" ".join([first, *filler, last]), label))
    return rows


def items_of(rows):
    return Items([text for text, _ in rows], [[] for _ in rows])


def passes(monkeypatch):
    """The number of texts in each pass of a backbone from now on."""
    counts, encode = [], TextBackbone.encode_outputs
    monkeypatch.setattr(
        TextBackbone,
        "encode_outputs",
        lambda self, texts, hardware: counts.append(len(texts)) or encode(self, texts, hardware),
    )
    return counts


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_text_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory, model):
    """Its backbone is packed, and the original is gone."""
    folder = tmp_path_factory.mktemp("tuning")
    workspace = Workspace.new(folder / "ws")
    rows = in_order(300)
    workspace.add("news", write_csv(folder / "news.csv", rows + [(f"{text} hoax", label) for text, label in rows[:30]]))
    workspace.set(TUNING | {"view_settings.roberta.model": model, "detector.model": "tuned"})
    workspace.set({"detector.pack_backbones": True, "detector.refit_on_all": True})
    with pytest.MonkeyPatch.context() as patch:
        counts = passes(patch)
        workspace.features("news")
        workspace.stage("detector", "news")
    return workspace, counts


def test_filling_the_store_gives_the_tokens_too(trained):
    _, counts = trained
    assert counts[0] == 330 and max(counts[1:]) < 330


def test_the_saved_member_learns_explains_and_needs_only_its_own_folder(trained, model, tmp_path, monkeypatch):
    workspace, _ = trained
    folder = shutil.copytree(workspace.root / "models/news/label", tmp_path / "detector")
    shutil.move(model, tmp_path / "away")
    try:
        detector, rows = load_detector(folder), in_order(60, seed=5)
        together = detector.assess(items_of(rows)).probabilities
        alone = np.vstack([detector.assess(items_of([row])).probabilities for row in rows[:6]])
        explanation = explain(detector, items_of(rows[:1]))
    finally:
        shutil.move(tmp_path / "away", model)
    assert np.mean(np.array(detector.classes)[together.argmax(axis=1)] == [label for _, label in rows]) > 0.9
    np.testing.assert_allclose(alone, together[:6], atol=1e-5)
    assert explanation.shares == {TUNED_LAYERS: 1} and next(iter(explanation.words)) in ("hoax", "audit")
    names = detector.members["tuned"].learner.weights_
    assert {name.split(".")[4] for name in names if not name.startswith("head.")} == {"0", "1"}


def test_folds_keep_stories_whole_and_resume_and_predicting_takes_one_pass(trained, monkeypatch):
    workspace, _ = trained
    with chdir(workspace.root):
        study = Study.open(workspace.params, "news")
        builder = Builder(store := FeatureStore(study), "label")
        candidates, folds = builder.candidates, builder.folds
        expected = candidates.out_of_fold(folds)["tuned"]
        redrawn = folds.redrawn(3)
        units = redrawn.units(candidates.members["tuned"].learner, candidates._inputs["tuned"], keep=True)
        kept = [study.executor.cache.get(unit) for unit in units]
        study.executor.cache.path(units[1]).unlink()
        learned, fit = [], TunedLayers.fit
        monkeypatch.setattr(
            TunedLayers, "fit", lambda self, rows, *rest: learned.append(rows.rows) or fit(self, rows, *rest)
        )
        np.testing.assert_array_equal(candidates.out_of_fold(folds)["tuned"], expected)
        final = candidates.fitted("tuned", folds).learner
    (rows,), stories = learned, study.dataset.items["group"].to_numpy()
    assert len(set(stories)) < len(stories)
    assert not set(stories[rows]) & set(stories[[*folds.rows[redrawn.numbers == 1], *study.dataset.rows["test"]]])
    for name, weight in final.weights_.items():
        mean = sum(fold["learner"]["learned"]["weights_"][name].astype(float) for fold in kept) / 3
        np.testing.assert_allclose(weight, mean, atol=1e-3)

    pooled, tokens, runner = store.views["roberta"], store.views[TUNED_LAYERS], DirectRunner("cpu", "float32")
    detector = load_detector(workspace.root / "models/news/label")
    detector.views = {"roberta": pooled, TUNED_LAYERS: tokens}
    detector.use(runner)
    counts, texts = passes(monkeypatch), study.dataset.contents.texts[:9]
    pooled.transform(texts)
    np.testing.assert_allclose(
        tokens.transform(texts).values, store.features[TUNED_LAYERS].take(range(9)).values, atol=4e-3
    )
    assert counts == [9]


def test_targets_share_the_tokens_of_the_texts_as_the_detector_reads_them(workspace, model, tmp_path, monkeypatch):
    train = liar(tmp_path / "liar") / "train.tsv"
    # One class is left with two items to learn from, fewer than there are folds.
    for file in (train, train.with_name("valid.tsv")):
        file.write_text(file.read_text().replace("pants-fire", "false"))
    train.write_text(train.read_text().replace("\tfalse\t", "\tpants-fire\t", 2))
    workspace.veriview("add", "liar", train.parent)
    workspace.set(TUNING | {"view_settings.roberta.model": model, "tuning.epochs": 1, "detector.ignore_style": True})
    workspace.features("liar")
    counts, store = passes(monkeypatch), FeatureStore(Study.open(workspace.params, "liar"))
    for target, classes in (("label", 2), ("label6", 6)):
        builder = Builder(store, target)
        member = builder.candidates.fitted("tuned", builder.folds)
        logs = member.learner.log_probabilities(member.represent(store.features, np.arange(180)), classes)
        assert logs.shape == (180, classes) and np.allclose(np.exp(logs).sum(axis=1), 1)
    assert np.bincount(builder.folds.labels).min() == 2 and counts == [180]


def fitted_on(model, labels, **settings):
    texts = [text for text, _ in in_order(len(labels))]
    view = Tokens(model=model, layer=2).fit(texts)
    rows = TokenRows(view.transform(texts), np.arange(len(texts)))
    defaults = {"layers": 1, "classes": 3, "epochs": 2, "batch_size": 8, "learning_rate": 1e-3, "seed": 0}
    return (
        TunedLayers(**defaults | settings, backbone=view.backbone).fit(rows, labels, labels).log_probabilities(rows, 3)
    )


def test_the_seed_decides_and_a_batch_in_parts_is_the_same_batch(model, monkeypatch):
    labels = np.arange(24) % 2
    whole = fitted_on(model, labels)
    assert np.abs(fitted_on(model, labels, seed=1) - whole).max() > 1e-3
    # No item has the third class, as when a rare one is missing from a fold.
    assert (whole.argmin(axis=1) == 2).all()
    monkeypatch.setitem(network.TRAINING_TOKENS, "cpu", 36)
    np.testing.assert_allclose(fitted_on(model, labels), whole, atol=1e-3)
    with pytest.raises(UserError, match=r"Lower tuning\.learning_rate"):
        fitted_on(model, labels, learning_rate=1e9)


@given(st.lists(st.integers(1, 600), min_size=1, max_size=80), st.integers(1, 40))
def test_batches_hold_every_item_once_with_little_padding(lengths, batch_size):
    tokens = Ragged.of([np.full((length, 1), item + 1) for item, length in enumerate(lengths)])
    items, sizes = TokenRows(tokens, np.arange(len(lengths))), rounded(np.array(lengths))
    assert all(length <= size <= max(length + 3, 1.25 * length) for length, size in zip(lengths, sizes, strict=True))
    shuffled = shuffled_batches(sizes, batch_size, np.random.default_rng(0))
    assert sorted(np.concatenate(shuffled)) == list(range(len(lengths))) and max(map(len, shuffled)) <= batch_size
    equal = []
    assert by_length(lambda batch: equal.append(batch) or batch, sizes, "cpu") == list(range(len(lengths)))
    assert sorted(np.concatenate(equal)) == list(range(len(lengths)))
    assert all(len(set(sizes[batch])) == 1 and sizes[batch].sum() <= BATCH_TOKENS["cpu"] for batch in equal)
    padded, mask = items[shuffled[0]].padded()
    assert padded.sum(axis=(1, 2)).tolist() == [(item + 1) * lengths[item] for item in shuffled[0]]
    np.testing.assert_array_equal(mask, padded[..., 0] > 0)


def test_what_cannot_be_tuned_is_named_before_any_work(workspace, model, tmp_path):
    workspace.set(TUNING | {"view_settings.roberta.model": model})
    assert tokens_to_tune(workspace.params, "en").layer == 1
    assert list(layers_to_tune(workspace.params.tuning.model_copy(update={"layers": None}), model)) == [3]
    for changes, message in (
        ({"tuning.from_layer": 3}, "has 4 layers, so 2 cannot be tuned above layer 3"),
        ({"view_settings.roberta.model": tiny_text_model(tmp_path / "xl", "xlnet")}, "layers of .*xl' cannot be split"),
        ({"tuning.view": "tfidf"}, "not a language model"),
        ({"tuning.view": "robert"}, "not known.*roberta"),
    ):
        workspace.set(changes)
        with pytest.raises(UserError, match=message):
            workspace.stage("configure")


def test_a_disk_too_small_for_the_tokens_is_found_before_they_are_computed(workspace, model, tmp_path, monkeypatch):
    workspace.add("news", write_csv(tmp_path / "news.csv", posts(100)))
    workspace.set(TUNING | {"view_settings.roberta.model": model})
    workspace.stage("prepare", "news")
    counts = passes(monkeypatch)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(100_000))
    # Twice over: 100 items of 12 tokens of 16 two-byte numbers, and of 4 pools of 16 four-byte ones.
    with pytest.raises(UserError, match=r"needs 128kB .* has 100kB free"):
        workspace.stage("view", "news", "roberta")
    assert not counts
