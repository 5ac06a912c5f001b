"""MViR's backbones, cut below their top layers."""

import shutil

import numpy as np
import polars as pl
import pytest
import timm
import torch
import transformers
from PIL import Image
from test_mvir import small_mvir
from timm.models._hub import save_for_hf
from tiny_models import tiny_text_model
from torchvision import models
from workspaces import PLAIN, posts, read_csv, write_csv

from pipeline.detector.tops import Top
from pipeline.device import Hardware
from pipeline.errors import UserError
from pipeline.items.images import decode
from pipeline.mvir.model import MViR
from pipeline.mvir.posts import Batcher, Posts
from pipeline.mvir.tops import Tops
from pipeline.store.manifests import load_manifest
from pipeline.views.pretrained import Tokens
from pipeline.views.pretrained_images import Captions, Regions
from pipeline.views.runners import DirectRunner

TEXTS = [" ".join(text.split()[: 1 + item % 7]) for item, (text, _) in enumerate(posts(12))]


def fitted(view, inputs):
    view.runner = DirectRunner("cpu", "float32")
    return view.fit(inputs)


def assert_close(found, expected):
    """As far as float16, in which the rows are stored twice over, allows."""
    expected = np.asarray(expected, np.float32)
    np.testing.assert_allclose(found, expected, atol=5e-3 * np.abs(expected).max())


def through_top(view, rows):
    return Top.above(view).encode([rows[item] for item in range(len(rows))], Hardware())[0].values


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def images(folder):
    pixels = np.random.default_rng(0).integers(256, size=(2, 8, 8, 3), dtype=np.uint8)
    for number, part in enumerate(pixels):
        Image.fromarray(part).save(folder / f"{number}.png")
    return [[folder / "0.png"], [], [folder / "1.png", folder / "0.png"]]


def saved_timm(folder, name, **shape):
    torch.manual_seed(0)
    save_for_hf(timm.create_model(name, **shape), str(folder / name), model_args=shape, safe_serialization=True)
    return str(folder / name)


@pytest.fixture(scope="module")
def resnet(folder):
    (folder / "resnet18").mkdir()
    return saved_timm(folder, "resnet18", channels=(4, 4, 8, 8), zero_init_last=False)


@pytest.fixture(scope="module")
def vgg(folder):
    with torch.device("meta"):
        features = models.vgg19().features
    for convolution in (part for part in features.to_empty(device="cpu") if isinstance(part, torch.nn.Conv2d)):
        torch.nn.init.kaiming_uniform_(convolution.weight)
        torch.nn.init.zeros_(convolution.bias)
    (folder / "vgg").mkdir()
    torch.save({f"features.{name}": part for name, part in features.state_dict().items()}, folder / "vgg/vgg19.pth")
    return str(folder / "vgg/vgg19.pth")


@pytest.fixture(scope="module")
def siglip(folder):
    path = tiny_text_model(folder / "siglip")
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    text = shape | {"vocab_size": 100, "max_position_embeddings": 8, "bos_token_id": 0, "eos_token_id": 2}
    settings = transformers.SiglipConfig(text_config=text, vision_config=shape | {"image_size": 56, "patch_size": 4})
    transformers.SiglipModel(settings).save_pretrained(path)
    transformers.SiglipImageProcessor(size={"height": 56, "width": 56}).save_pretrained(path)
    return path


@pytest.mark.parametrize(
    ("network", "above", "stored"), [("resnet", 1, 49), ("resnet", 3, 196), ("vgg", 2, 196), ("siglip", 2, 196)]
)
def test_an_image_networks_top_ends_where_the_whole_network_does(request, images, network, above, stored):
    model, items = request.getfixturevalue(network), images[:1] if network == "vgg" else images
    whole, cut = (fitted(Regions(model=model, layers_above=count), items) for count in (0, above))
    below = cut.transform(items).regions
    assert Top.above(whole) is None and set(below.lengths) == {stored}
    assert_close(through_top(cut, below), whole.transform(items).regions.values)


def test_siglips_tokens_and_patches_are_the_networks_own(siglip, images):
    network, tokeniser = (
        transformers.AutoModel.from_pretrained(siglip),
        transformers.AutoTokenizer.from_pretrained(siglip),
    )
    ids = tokeniser(TEXTS, padding="max_length", max_length=8, truncation=True, return_tensors="pt")["input_ids"]
    image = Image.open(images[0][0]).resize((56, 56), Image.Resampling.BICUBIC)
    pixels = torch.tensor(np.asarray(image) / 127.5 - 1, dtype=torch.float32).permute(2, 0, 1)[None]
    with torch.no_grad():
        tokens, patches = network.text_model(ids)[0].flatten(0, 1), network.vision_model(pixels)[0]
    regions = patches.reshape(7, 2, 7, 2, 16).mean(dim=(1, 3)).reshape(49, 16)
    assert_close(fitted(Regions(model=siglip), images).transform(images[:1]).regions.values, regions)

    whole, cut = (fitted(Captions(model=siglip, layers_above=count), TEXTS) for count in (0, 1))
    assert_close(whole.transform(TEXTS).values, tokens)
    assert_close(through_top(cut, cut.transform(TEXTS)), tokens)
    assert cut.last_cut.tolist() == [len(text.split()) > 6 for text in TEXTS]
    assert whole.backbone.tokens("HOAX audit") == ["", "hoax", "audit", ""]
    assert whole.understood(["hoax", "unheard"], None).tolist() == [True, False]


def test_a_network_that_cannot_be_cut_there_is_named(workspace, folder, resnet, siglip, images):
    for model in (resnet, siglip):
        with pytest.raises(UserError, match=r"layers, and one must stay frozen"):
            fitted(Regions(model=model, layers_above=9), images)
    (folder / "test_efficientnet").mkdir()
    with pytest.raises(UserError, match=r"test_efficientnet' cannot be split"):
        fitted(Regions(model=saved_timm(folder, "test_efficientnet"), layers_above=1), images)
    for key, model in (("regions", folder / "test_efficientnet"), ("tokens", tiny_text_model(folder / "xl", "xlnet"))):
        workspace.set({"mvir.tuned_layers": 1, "regions.model": resnet, f"{key}.model": str(model)})
        with pytest.raises(UserError, match=f"{model}' cannot be split for MViR"):
            workspace.stage("configure")
    workspace.set({"mvir.tuned_layers": 4, "tokens.model": tiny_text_model(folder / "shallow", "bert")})
    with pytest.raises(UserError, match=r"has 4 layers, so mvir\.tuned_layers can be 3 at most"):
        workspace.stage("configure")


@pytest.fixture(scope="module")
def cut_and_whole(folder, resnet, images):
    """The same posts, from below the backbones' top layer and from above it."""
    model, owned = tiny_text_model(folder / "bert", "bert"), images * 4

    def read(above):
        tokens, regions = Tokens(model=model, layer=-above), Regions(model=resnet, layers_above=above)
        features = fitted(tokens, TEXTS).transform(TEXTS), fitted(regions, owned).transform(owned)
        return Posts(*features, Top.above(tokens), Top.above(regions))

    return read(1), read(0)


def test_a_batch_of_mixed_lengths_goes_through_the_tops_in_order(cut_and_whole):
    cut, whole = cut_and_whole
    items = np.random.default_rng(0).permutation(12)
    with torch.no_grad():
        found = Tops(cut.text_top, cut.image_top)(Batcher(cut, Hardware())(items))
    expected = Batcher(whole, Hardware())(items)
    assert_close(found.tokens, expected.tokens)
    assert_close(found.regions, expected.regions)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_both_tops_train_and_are_saved_and_the_backbones_stay_as_they_were(cut_and_whole, precision):
    cut, rows = cut_and_whole[0], np.arange(12)
    before = Tops(cut.text_top, cut.image_top).state_dict()
    model = small_mvir(epochs=2, batch_size=6).fit(cut, rows, rows % 2, hardware=Hardware("cpu", precision))
    changed = {name for name, part in before.items() if not np.array_equal(model.weights_[f"tops.{name}"], part)}
    assert {name.split(".")[0] for name in changed} == {"text", "image"}
    assert not any("running" in name for name in changed)
    torch.testing.assert_close(Tops(cut.text_top, cut.image_top).state_dict(), before, rtol=0, atol=0)

    together, loaded = model.log_probabilities(cut, rows), MViR.from_state(model.state())
    alone = np.concatenate([loaded.log_probabilities(cut, rows[item : item + 1]) for item in rows])
    np.testing.assert_allclose(alone, together, atol=1e-4)


@pytest.fixture
def pictured(workspace, tmp_path, siglip):
    """Sixty posts, of which two in three have an image of their own."""
    rows, random = [], np.random.default_rng(0)
    for item, (text, label) in enumerate(posts(60)):
        Image.fromarray(random.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(tmp_path / f"{item}.png")
        rows.append((item, text, label, f"{item}.png" if item % 3 else ""))
    table = write_csv(tmp_path / "posts.csv", rows, ("id", "text", "label", "image"))
    workspace.add("mine", table, "--image", "image", "--id", "id")
    model = str(shutil.copytree(siglip, tmp_path / "siglip"))
    workspace.set(PLAIN | {f"{section}.model": model for section in ("tokens", "regions", "pairs")})
    workspace.set({"text_views": ["tfidf"], "tuning.enabled": False, "compute.precision": "float32"})
    return workspace


@pytest.mark.parametrize(("pairs", "computed"), [(True, "pairs"), (False, "regions")])
def test_without_mvir_only_one_image_input_is_computed(pictured, pairs, computed):
    pictured.set({"mvir.enabled": False, "pairs.enabled": pairs, "mvir.tuned_layers": 1})
    pictured.features("mine")
    found = {
        kind: load_manifest(pictured.root / "data/features/mine" / kind) for kind in ("tokens", "regions", "pairs")
    }
    assert [kind for kind, manifest in found.items() if "skipped" not in manifest] == [computed]
    assert pairs or found["regions"]["shape"] == [40 * 49, 16]


def test_a_tuned_detector_predicts_from_its_packed_backbones(pictured, tmp_path):
    small = {"mvir.width": 16, "mvir.epochs": 1, "mvir.layers": 1, "views": 2, "mvir_studies.views.values": [2]}
    pictured.set(small | {"mvir.tuned_layers": 1, "detector.model": "mvir", "detector.pack_backbones": True})
    pictured.features("mine")
    for stage, *words in (("probe",), ("mvir", "main"), ("mvir", "views"), ("detector",)):
        pictured.stage(stage, "mine", *words)
    results = pictured.root / "data/results/mine"
    rows = pl.concat(pl.read_parquet(results / stage / "scores.parquet") for stage in ("mvir", "mvir_views"))
    assert rows["tuned_layers"].to_list() == [1, 0] and rows["view_overlap"].is_between(0, 1).all()
    shown = pictured.json(results / "detector/label.json")["attention"][0]
    assert [Image.open(results / "detector" / name).size for name in shown["views"]] == [(112, 112)] * 2

    shutil.rmtree(tmp_path / "siglip")
    pictured.veriview("predict", "models/mine/label", tmp_path / "posts.csv", "-o", tmp_path / "out.csv")
    predicted = {row["id"]: float(row["probability"]) for row in read_csv(tmp_path / "out.csv")}
    kept = pl.read_parquet(results / "detector/probabilities-label.parquet").filter(cell="detector")
    assert [predicted[name] for name in kept["id"]] == pytest.approx(kept["probability_fake"].to_list(), abs=1e-3)


def test_a_decoded_image_gives_the_same_regions_without_being_opened_again(resnet, siglip, images, monkeypatch):
    decoded = [[decode(image) for image in owned] for owned in images]
    at_224, at_56 = (fitted(Regions(model=model), images) for model in (resnet, siglip))
    np.testing.assert_array_equal(at_56.transform(decoded).means(), at_56.transform(images).means())
    expected = at_224.transform(images).means()
    monkeypatch.delattr(Image, "open")
    np.testing.assert_array_equal(at_224.transform(decoded).means(), expected)
