from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cosine
from scipy.stats import chisquare
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline.device import Hardware
from pipeline.matrices import Ragged, RegionSet
from pipeline.mvir.aggregation import decide
from pipeline.mvir.diversity import overlap, unevenness
from pipeline.mvir.dropout import Dropout
from pipeline.mvir.fusion import CoAttention
from pipeline.mvir.model import MViR
from pipeline.mvir.pooling import weighted_sums
from pipeline.mvir.posts import Posts
from pipeline.mvir.representation import RegionScores
from pipeline.store.state import load_state, save_state

SMALL = {"width": 16, "heads": 2, "views": 3, "layers": 2, "dropout": 0.1, "learning_rate": 3e-3}
TRAINING = {"classes": 2, "deciding_class": 0, "standardise": True, "epochs": 1, "patience": 0, "batch_size": 32}


def small_mvir(**changes):
    return MViR(**SMALL | TRAINING | changes)


def make_posts(count, images=lambda item: 1):
    """A post is of class 0 if one region of an image is marked, or one of its tokens is."""
    random = np.random.default_rng(0)
    tokens = [random.normal(size=(random.integers(1, 12), 6)).astype(np.float16) for _ in range(count)]
    counts = [images(item) for item in range(count)]
    regions = [random.normal(size=(9, 5)).astype(np.float16) for _ in range(sum(counts))]
    owned = Ragged(np.arange(sum(counts)), np.cumsum([0, *counts]))
    labels = random.integers(2, size=count)
    for item in np.flatnonzero(labels == 0):
        if item % 2 and counts[item]:
            regions[owned[item][-1]][4, 0] = 9
        else:
            tokens[item][0, 0] = 9
    return Posts(Ragged.of(tokens), RegionSet(Ragged.of(regions), owned)), labels


@pytest.mark.parametrize("without", [None, "mvr", "mvff", "mva"])
def test_an_items_output_does_not_depend_on_its_batch_or_padding(without, tmp_path):
    posts, labels = make_posts(24, images=lambda item: item % 4)
    rows = np.arange(24)
    model = small_mvir(without=without).fit(posts, rows, labels)
    together = model.log_probabilities(posts, rows)
    alone = np.concatenate([model.log_probabilities(posts, rows[item : item + 1]) for item in rows])
    np.testing.assert_allclose(alone, together, atol=1e-5)
    save_state(tmp_path / "model", model.state())
    loaded = MViR.from_state(load_state(tmp_path / "model"))
    np.testing.assert_allclose(loaded.log_probabilities(posts, rows[::-1].copy()), together[::-1], atol=1e-5)


@pytest.mark.parametrize("hardware", [Hardware(), Hardware("cuda", "bfloat16")], ids=["cpu", "cuda"])
def test_it_learns_from_text_and_image_and_looks_at_the_marked_region(hardware):
    if hardware.device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    posts, labels = make_posts(400, images=lambda item: 1 if item % 10 else 0)
    train, valid, test = np.split(np.arange(400), [280, 320])
    model = small_mvir(epochs=14)
    model.fit(posts, train, labels[train], valid=(valid, labels[valid]), hardware=hardware)
    assert (model.log_probabilities(posts, test).argmax(axis=1) == labels[test]).mean() > 0.9
    assert model.epoch_ == 1 + np.argmin([point["valid_loss"] for point in model.curve_])
    marked = [model.attention(posts, item)[0][0] for item in test if item % 2 and labels[item] == 0]
    assert np.mean(marked, axis=0).argmax() == 4
    np.testing.assert_allclose(np.sum(marked, axis=1), 1, atol=1e-5)


def test_with_a_prior_it_starts_at_that_prior():
    posts, labels = make_posts(16)
    prior = np.log(np.random.default_rng(0).dirichlet([1, 1], 16))
    model = small_mvir(learning_rate=1e-6).fit(posts, np.arange(16), labels, prior=prior)
    np.testing.assert_allclose(model.log_probabilities(posts, np.arange(16), prior), prior, atol=0.03)


@pytest.mark.parametrize(
    ("name", "value"),
    [("without", "MVR"), ("deciding_class", 2), ("views", 0), ("width", 15), ("dropout", 1), ("patience", -1)],
)
def test_an_impossible_setting_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"{name} is {value!r}"):
        small_mvir(**{name: value})


def test_a_state_of_format_1_keeps_its_deciding_class():
    state = small_mvir().state()
    del state["settings"]["deciding_class"]
    state["settings"]["alarm"] = 1
    assert MViR.from_state(state).deciding_class == 1


def test_folded_attention_equals_torchs_in_value_and_gradient():
    torch.manual_seed(0)
    ours, plain = CoAttention(width=12, heads=3), nn.MultiheadAttention(12, 3, batch_first=True)
    plain.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight]).detach()
    plain.out_proj.load_state_dict(ours.output.state_dict())
    views, text = torch.randn(2, 4, 12, requires_grad=True), torch.randn(2, 7, 12, requires_grad=True)
    mask = torch.arange(7) < torch.tensor([[7], [3]])
    fast, slow = ours(views, text, mask)[0], plain(views, text, text, key_padding_mask=~mask)[0]
    torch.testing.assert_close(fast, slow)
    gradients = torch.autograd.grad(fast.square().sum(), [views, text, *list(ours.parameters())[:3]])
    expected = torch.autograd.grad(slow.square().sum(), [views, text, plain.in_proj_weight])
    torch.testing.assert_close([*gradients[:2], torch.cat(gradients[2:])], list(expected))


def test_the_pyramid_keeps_the_length_and_reaches_six_regions_each_way():
    scores, regions = RegionScores(width=4, views=2), torch.randn(1, 49, 4, requires_grad=True)
    assert scores.score.in_features == 1024 and scores(regions).shape == (1, 49, 2)
    (gradient,) = torch.autograd.grad(scores(regions)[0, 20].sum(), regions)
    assert (gradient[0].abs().sum(1).nonzero().ravel() - 20).tolist() == [-6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6]


def test_the_three_decision_rules():
    fake = torch.tensor([[0.1, 0.8, 0.3], [0.4, 0.2, 0.3]])
    logits = torch.stack([fake, 1 - fake], dim=-1).log()
    for deciding_class, expected in ((0, [0.8, 0.4]), (1, [0.1, 0.2]), (None, [0.4, 0.3])):
        assert decide(logits, deciding_class)[0][:, 0].exp().tolist() == pytest.approx(expected)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(views=st.integers(2, 6), regions=st.integers(2, 9), padding=st.integers(0, 4), seed=st.integers(0, 99))
def test_overlap_and_unevenness_equal_scipys_whatever_the_padding(views, regions, padding, seed):
    maps = np.random.default_rng(seed).dirichlet(np.ones(regions), views)
    padded = torch.tensor(np.pad(maps, ((0, 0), (0, padding))))[None]
    assert overlap(padded).item() == pytest.approx(np.mean([1 - cosine(*pair) for pair in combinations(maps, 2)]))
    assert unevenness(padded, torch.tensor([regions])).item() == pytest.approx(chisquare(maps.mean(axis=0)).statistic)


def test_the_views_start_apart():
    posts, labels = make_posts(32)
    model = small_mvir(learning_rate=1e-9).fit(posts, np.arange(32), labels)
    assert model.view_overlap(posts, np.arange(32)) < 0.9


@pytest.mark.parametrize("dropout", [0.1, 0.5])
def test_with_diversity_the_views_share_out_the_image(dropout):
    posts, labels = make_posts(160)
    train, held = np.split(np.arange(160), [128])
    model = small_mvir(epochs=8, diversity=1, dropout=dropout).fit(posts, train, labels[train])
    assert model.view_overlap(posts, held) < 0.2
    least_read = [model.view_maps(posts, item).mean(axis=0).min() for item in held]
    assert np.mean(least_read) > 0.5 / 9


def test_a_view_has_a_map_for_each_image_and_overlap_leaves_out_items_without_one():
    posts, labels = make_posts(12, images=lambda item: item % 3)
    model = small_mvir().fit(posts, np.arange(12), labels)
    maps = [model.view_maps(posts, item) for item in range(3)]
    assert [item.shape for item in maps] == [(3, 0, 9), (3, 1, 9), (3, 2, 9)]
    np.testing.assert_allclose(maps[2].sum(axis=(1, 2)), 1, atol=1e-5)
    cosines = [1 - cosine(*pair) for item in maps[1:] for pair in combinations(item.reshape(3, -1), 2)]
    assert model.view_overlap(posts, np.arange(3)) == pytest.approx(np.mean(cosines), abs=1e-5)
    assert model.view_overlap(posts, np.array([0, 3])) is None


@pytest.mark.parametrize("views", [1, 3])
def test_training_takes_no_batched_outer_product(views):
    inner_sizes = []

    class Products(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            if operator is torch.ops.aten.bmm.default:
                inner_sizes.append(arguments[0].shape[-1])
            return operator(*arguments, **keywords or {})

    posts, labels = make_posts(33)
    with Products():
        small_mvir(views=views).fit(posts, np.arange(33), labels)
    assert min(inner_sizes) > 1


@pytest.mark.parametrize(("pools", "count"), [(1, 5), (3, 1)])
def test_weighted_sums_equal_the_matrix_product(pools, count):
    weights, rows = torch.rand(2, pools, count), torch.randn(2, count, 4)
    torch.testing.assert_close(weighted_sums(weights, rows), weights @ rows)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9])
def test_dropout_drops_its_share_at_every_place_and_keeps_the_mean(share):
    torch.manual_seed(0)
    rows = torch.ones(20_001, 5)
    dropped = Dropout(share)(rows)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([share] * 5, abs=0.015)
    assert dropped.mean().item() == pytest.approx(1, abs=0.04) and Dropout(share).eval()(rows) is rows
