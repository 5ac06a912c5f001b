import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from workspaces import FILLER, SMALL_TEXT_MODEL, tiny_pair_model

from pipeline.detector.features import MATCH, PAIRS, with_derived
from pipeline.errors import UserError
from pipeline.views.pretrained_images import Pairs
from pipeline.views.runners import DirectRunner


@pytest.fixture
def pictures(tmp_path):
    random, paths = np.random.default_rng(0), [tmp_path / f"{name}.png" for name in "ab"]
    for path in paths:
        Image.fromarray(random.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(path)
    return paths


def fitted(model, posts):
    view = Pairs(model=model)
    view.runner = DirectRunner("cpu", "float32")
    return view.fit(posts)


def test_the_match_is_the_networks_own_cosine(tmp_path, pictures):
    model, texts = tiny_pair_model(tmp_path / "clip"), [f"hoax {FILLER[0]}", "audit", " ".join(FILLER)]
    posts = [("HOAX " + FILLER[0], pictures[:1]), (texts[1], pictures), (texts[0], []), (texts[2], pictures[1:])]
    view = fitted(model, posts)
    rows = view.transform(posts)

    network, images = transformers.CLIPModel.from_pretrained(model), [Image.open(path) for path in pictures]
    tokeniser = transformers.AutoTokenizer.from_pretrained(model, pad_token="<end>")
    inputs = tokeniser(texts, padding=True, truncation=True, max_length=12, return_tensors="pt")
    pixels = transformers.CLIPImageProcessor.from_pretrained(model)(images, return_tensors="pt")
    with torch.no_grad():
        cosines = (network(**inputs, **pixels).logits_per_text / network.logit_scale.exp()).numpy()
    expected = [cosines[0, 0], cosines[1].mean(), 0, cosines[2, 1]]
    np.testing.assert_allclose(with_derived({PAIRS: rows})[MATCH].ravel(), expected, atol=1e-5)
    assert not rows[2].any() and view.cut_short(posts).tolist() == [False, False, False, True]
    assert not view.transform([("hoax", [])]).any()


def test_a_model_for_text_alone_is_refused(pictures):
    with pytest.raises(UserError, match="both texts and images"):
        fitted(SMALL_TEXT_MODEL, [("hoax", pictures)])
