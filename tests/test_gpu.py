"""Every GPU path, on a pretend card. Nothing here has shown that a real one is fast, or rounds as the CPU does."""

import io
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from pretend_card import pretend_card
from test_autoencoders import autoencoder, three_views
from test_mvir import make_posts, small_mvir
from test_tops import folder, images, resnet, siglip  # noqa: F401 - fixtures
from tiny_hub import forget_models, tiny_image_model
from tiny_models import tiny_text_model
from workspaces import CHECKOUT, FILLER, tiny_pair_model

from pipeline import worker
from pipeline.autoencoders import adam, training
from pipeline.autoencoders.table import AUTOENCODERS
from pipeline.detector.members.mvir import MvirLearner
from pipeline.detector.saving import load_detector
from pipeline.detector.tops import Top
from pipeline.device import Hardware, choose, hardware_in
from pipeline.errors import UserError
from pipeline.mvir.posts import Posts
from pipeline.store.fingerprint import fingerprint
from pipeline.store.units import call
from pipeline.tuning.batches import TokenRows
from pipeline.tuning.learner import TunedLayers
from pipeline.views import hub
from pipeline.views.image_backbone import ImageBackbone
from pipeline.views.large_models import storage_type
from pipeline.views.pair_backbone import PairBackbone
from pipeline.views.pretrained import Tokens
from pipeline.views.pretrained_images import Captions, Regions
from pipeline.views.runners import DirectRunner
from pipeline.views.text_backbone import TextBackbone

# The second of two, so that whatever goes to the default card is caught too.
CARD = Hardware("cuda:1")
TEXTS = ["hoax bank", "", " ".join(FILLER[:20])]


@pytest.fixture(autouse=True)
def no_network_outlives_its_card():
    yield
    forget_models()


@pytest.fixture
def cards():
    with pretend_card(count=2) as found:
        yield found
    assert found.operations


def test_the_choice_of_device_and_its_reason():
    with pretend_card(count=2, bfloat16=True):
        assert choose() == (Hardware("cuda", "bfloat16"), "cuda (Pretend Card) in bfloat16, as it is the first GPU")
        assert choose("cuda:1", "float32")[0] == CARD and torch.cuda.current_device() == 1
        assert choose("cpu", "float32") == (Hardware(), "the CPU in float32, as asked")
        for device, message in (("cuda:2", "the last GPU here is cuda:1"), ("gpu", "'gpu' is not a device")):
            with pytest.raises(UserError, match=message):
                choose(device)
    assert fingerprint(CARD) == fingerprint(Hardware("cuda")) != fingerprint(Hardware())


def test_an_old_card_or_driver_is_named(monkeypatch):
    with pretend_card(has_kernels=False):
        hardware, why = choose()
        assert hardware.device == "cpu" and "no kernel image" in why and "older cards" in why
        with pytest.raises(UserError, match=r"cuda cannot be used.*no kernel image"):
            choose("cuda")
    too_old = "CUDA initialization: The NVIDIA driver on your system is too old (found version 12040). Please update"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn(too_old, stacklevel=1))
    assert "too old (found version 12040)" in choose()[1]


def test_a_learners_unit_is_known_to_need_a_card():
    assert hardware_in({"rows": np.arange(3), "learner": MvirLearner(small_mvir(), None, CARD)}) == CARD
    assert hardware_in({"rows": np.arange(3), "model": small_mvir()}) is None


def test_the_workers_of_a_host_spread_over_its_cards(tmp_path, monkeypatch):
    monkeypatch.setattr(worker.tempfile, "tempdir", str(tmp_path))
    with pretend_card(count=2):
        taken = [worker.free_card.__wrapped__() for _ in range(4)]
        assert [card for card, _ in taken] == ["cuda:0", "cuda:1", "cuda:0", "cuda:1"]
        taken[1][1].release()
        assert worker.free_card.__wrapped__()[0] == "cuda:1"


@pytest.mark.parametrize("module", ["stages", "pipeline.worker"])
def test_no_compiler_is_needed(module):
    code = f"import {module}, os, sys; assert 'torch' not in sys.modules and os.environ['TORCH_DISABLE_NATIVE_JIT']"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TORCH")}
    subprocess.run([sys.executable, "-c", code], cwd=CHECKOUT, env=environment, check=True)


def test_a_stage_that_has_loaded_the_compiler_ends_with_its_own_message_alone():
    pytest.importorskip("triton")
    code = "import stages, sys, triton; sys.exit('The message.')"
    done = subprocess.run([sys.executable, "-c", code], cwd=CHECKOUT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "The message.\n")


def test_a_unit_that_fills_the_card_ends_in_a_message():
    with pretend_card(memory=10), pytest.raises(UserError, match="The GPU ran out of memory"):
        call(lambda: torch.ones(9, device="cuda"), 0, False)


@pytest.mark.parametrize("name", AUTOENCODERS)
def test_an_autoencoder_learns_on_a_card_what_it_does_on_the_host(name, monkeypatch):
    monkeypatch.setattr(adam, "LARGE", 100)
    views, valid = three_views(40)[0], three_views(20, seed=1)[0]
    model = autoencoder(name, epochs=2, batch_size=20)
    on_host = model.fit(views, valid=valid).transform(valid)
    with pretend_card(count=2) as cards:
        on_card = model.fit(views, valid=valid, hardware=CARD).transform(valid)
    assert cards.operations > 100
    np.testing.assert_allclose(on_card, on_host, atol=1e-5)


@pytest.mark.parametrize("name", AUTOENCODERS)
def test_a_deep_autoencoder_in_mixed_precision_with_its_batches_on_the_host(name, cards, monkeypatch):
    monkeypatch.setattr(training, "MIXED_FROM", 0)
    monkeypatch.setattr(Hardware, "holds", lambda *_: False)
    views = three_views(20)[0]
    model = autoencoder(name, epochs=1, start="random", hidden=[6])
    assert np.isfinite(model.fit(views, hardware=Hardware("cuda:1", "bfloat16")).transform(views)).all()


@pytest.mark.parametrize(
    ("settings", "precision", "held"),
    [
        ({"diversity": 0.1}, "float32", True),
        ({"diversity": 0.1}, "bfloat16", False),
        *(({"without": module}, "float32", True) for module in ("mvr", "mvff", "mva")),
        ({"deciding_class": None, "standardise": False}, "bfloat16", True),
    ],
)
def test_mvir_learns_on_a_card_what_it_does_on_the_host(settings, precision, held, monkeypatch):
    monkeypatch.setattr(Hardware, "holds", lambda hardware, size: held and hardware.kind == "cuda")
    (posts, labels), rows = make_posts(24, images=lambda item: item % 3), np.arange(24)

    def scores(hardware):
        model = small_mvir(**settings, dropout=0, batch_size=8)
        model.fit(posts, rows[:16], labels[:16], valid=(rows[16:], labels[16:]), hardware=hardware)
        return model.log_probabilities(posts, rows, None, hardware.device), model.attention(posts, 1)

    with pretend_card(count=2) as cards:
        on_card = scores(Hardware("cuda:1", precision))[0]
    assert cards.operations > 100
    np.testing.assert_allclose(on_card, scores(Hardware())[0], atol=1e-4 if precision == "float32" else 0.2)


def picture(shade):
    Image.linear_gradient("L").rotate(shade).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def text_backbone(path, **settings):
    return TextBackbone(path, "", max_tokens=12, **settings)


BACKBONES = {
    "pools": lambda path: (text_backbone(tiny_text_model(path), pooling=("mean", "max"), pooled_layers=2), TEXTS),
    "tokens": lambda path: (text_backbone(tiny_text_model(path, "roberta"), layer=2), TEXTS),
    "decoder": lambda path: (text_backbone(tiny_text_model(path, "llama"), pooling=("lasttoken",)), TEXTS),
    "regions": lambda path: (ImageBackbone(tiny_image_model(path), ""), [picture(0), picture(90)]),
    "captions": lambda path: (PairBackbone(tiny_pair_model(path), ""), TEXTS),
    "pictures": lambda path: (PairBackbone(tiny_pair_model(path), ""), [picture(0), picture(90)]),
}


@pytest.mark.parametrize("name", BACKBONES)
def test_a_backbone_gives_on_a_card_what_it_does_on_the_host(name, tmp_path):
    backbone, inputs = BACKBONES[name](tmp_path / "model")
    on_host = backbone.encode(inputs, Hardware())[0].values.astype(np.float32)
    for precision, share in (("float32", 2e-3), ("bfloat16", 0.1)):
        with pretend_card(count=2) as cards:
            on_card = backbone.encode(inputs, Hardware("cuda:1", precision))[0].values
        assert cards.operations
        np.testing.assert_allclose(on_card, on_host, atol=share * np.abs(on_host).max())


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_tuning_learns_on_a_card_what_it_does_on_the_host(precision, tmp_path):
    backbone, rows = text_backbone(tiny_text_model(tmp_path), layer=2), np.arange(len(TEXTS))
    features = TokenRows(backbone.encode(TEXTS, Hardware())[0], rows)

    def scores(hardware):
        settings = {"layers": 2, "classes": 2, "epochs": 3, "batch_size": 3, "learning_rate": 0.01, "seed": 0}
        learner = TunedLayers(**settings, backbone=backbone, hardware=hardware)
        return learner.fit(features, rows % 2, rows).log_probabilities(features, 2)

    with pretend_card(count=2) as cards:
        on_card = scores(Hardware("cuda:1", precision))
    assert cards.operations > 100
    np.testing.assert_allclose(on_card, scores(Hardware()), atol=1e-3 if precision == "float32" else 0.2)


@pytest.mark.parametrize("network", ["resnet", "siglip"])
def test_mvir_tunes_its_backbones_on_a_card(network, request, tmp_path, images):  # noqa: F811
    model, rows = request.getfixturevalue(network), np.arange(len(TEXTS))
    tokens = (
        Captions(model=model, layers_above=1)
        if network == "siglip"
        else Tokens(model=tiny_text_model(tmp_path), layer=-1)
    )
    views = {tokens: TEXTS, Regions(model=model, layers_above=1): images}

    def scores(hardware):
        for view in views:
            view.runner = DirectRunner(hardware.device, hardware.precision)
        features = [view.fit(inputs).transform(inputs) for view, inputs in views.items()]
        posts = Posts(*features, *map(Top.above, views))
        frozen = posts.text_top.encode([posts.tokens[0]], hardware)[0].values
        fitted = small_mvir(dropout=0).fit(posts, rows, rows % 2, hardware=hardware)
        return np.append(fitted.log_probabilities(posts, rows, None, hardware.device), frozen)

    with pretend_card(count=2) as cards:
        on_card = scores(CARD)
    assert cards.operations > 100
    np.testing.assert_allclose(on_card, scores(Hardware()), atol=0.02)


def test_falcon_7b_is_held_in_16_bits_on_a_card_of_16_gb():
    config = transformers.FalconConfig(dtype="bfloat16")  # its defaults are Falcon-7B's
    for free, expected in ((15.5e9, torch.bfloat16), (40e9, torch.float32)):
        with pretend_card(memory=free):
            assert storage_type("falcon", config, Hardware("cuda")) == expected
    with pretend_card(memory=12e9), pytest.raises(UserError, match=r"needs 14\.5 GB, and 12\.0 GB is free"):
        storage_type("falcon", config, Hardware("cuda"))


def test_a_network_held_in_16_bits_gives_float32s_output_in_less_memory(tmp_path):
    falcon, earlier = (tiny_text_model(tmp_path / name) for name in ("falcon", "earlier"))
    shape = {"vocab_size": 100, "hidden_size": 64, "num_attention_heads": 2, "num_hidden_layers": 10}
    transformers.FalconModel(transformers.FalconConfig(**shape)).bfloat16().save_pretrained(falcon)
    backbone, texts = text_backbone(falcon, pooling=("mean",), pooled_layers=4), TEXTS[2:] * 8
    on_host = backbone.encode(texts, Hardware())[0].values
    in_float32 = 4 * backbone.network(Hardware()).num_parameters()
    with pretend_card(memory=0.65 * in_float32):
        # What a worker ran before has to make way, and the batch has to be halved.
        hub.load_network(earlier, "", Hardware("cuda")).ballast = torch.zeros(in_float32 // 16, device="cuda")
        on_card = backbone.encode(texts, Hardware("cuda"))[0].values
    np.testing.assert_allclose(on_card, on_host, atol=1e-5)


def test_running_out_of_memory_while_loading_ends_in_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(Hardware, "free_memory", lambda _: 10**9)
    for backbone, inputs in (BACKBONES[name](tmp_path / name) for name in ("pools", "regions")):
        with pretend_card(memory=1000), pytest.raises(UserError, match="does not fit in the GPU's memory"):
            backbone.encode(inputs, Hardware("cuda"))


def test_a_device_is_checked_even_for_a_detector_with_no_backbone():
    with pytest.raises(UserError, match="'gpu' is not a device"):
        load_detector(CHECKOUT / "tests/released/format-1", "gpu")
