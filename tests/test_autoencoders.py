import math
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from torch.distributions import Normal, kl_divergence
from workspaces import CHECKOUT

from pipeline import config
from pipeline.autoencoders.adam import Adam
from pipeline.autoencoders.batches import SparseRows, make_batch
from pipeline.autoencoders.gaussians import Gaussian, product
from pipeline.autoencoders.layers import squared_error
from pipeline.autoencoders.overlap import pca_overlap
from pipeline.autoencoders.spectral import principal_axes
from pipeline.autoencoders.subsets import view_subsets
from pipeline.autoencoders.table import AUTOENCODERS, make_autoencoder
from pipeline.autoencoders.training import EarlyStopping, Step, Trainer
from pipeline.autoencoders.variational import Variational
from pipeline.device import Hardware
from pipeline.matrices import dense
from pipeline.store.state import load_state, save_state

DEFAULTS = config.load(CHECKOUT / "params.yaml").training.model_dump() | {"latent": 4, "seed": 0}
each_model = pytest.mark.parametrize("name", AUTOENCODERS)


def autoencoder(name, **settings):
    return make_autoencoder(name, **DEFAULTS | settings)


def three_views(items=210, seed=0, dtype=np.float32):
    """Three noisy views of the same three factors. The first is sparse."""
    random = np.random.default_rng(seed)
    factors = random.normal(size=(items, 3)) * [3, 2, 1]
    first, second, third = (
        (factors @ random.normal(size=(3, width)) / 6 + 0.05 * random.normal(size=(items, width))).astype(dtype)
        for width in (30, 8, 12)
    )
    return {"tfidf": sparse.csr_matrix(np.maximum(first, 0)), "b": second, "c": third}, factors


def merged(views):
    return np.hstack([dense(view) for view in views.values()])


def fixed_noise(like):
    return torch.randn(like.shape, generator=torch.Generator().manual_seed(1), dtype=like.dtype)


def plain_loss(name, network, views, alpha=0.5):
    """Each objective as its paper writes it: dense, with torch's own distributions and no shortcut."""
    views = {key: torch.tensor(dense(view)) for key, view in views.items()}

    def decode(key, latent):
        decoder = network.decoders[key]
        return decoder.hidden(latent * decoder.gain) @ decoder.weight.T + decoder.bias

    if name in ("jointAAE", "wAAE"):
        latent = torch.stack([network.encoders[key](view)[0] for key, view in views.items()]).mean(0)
        error = sum((decode(key, latent) - view).square().sum(1).mean() for key, view in views.items()) / len(views)
        judged = network.critic(latent)
        return error - (judged if name == "wAAE" else judged.sigmoid().log()).mean()

    outputs = {key: encoder(views[key]) for key, encoder in network.encoders.items()}
    experts = {key: Normal(mean, (log_variance / 2).exp()) for key, (mean, log_variance) in outputs.items()}
    prior = Normal(torch.zeros_like(experts["tfidf"].mean), 1)

    def times(*parts):
        precision = sum(1 / part.variance for part in parts)
        return Normal(sum(part.mean / part.variance for part in parts) / precision, precision**-0.5)

    def kl(posterior, other=prior):
        return kl_divergence(posterior, other).sum(1).mean()

    def nll(posterior, keys=views):
        latent = posterior.mean + posterior.stddev * fixed_noise(posterior.mean)
        scales = {key: (network.decoders[key].log_variance / 2).exp() for key in keys}
        return -sum(Normal(decode(key, latent), scales[key]).log_prob(views[key]).sum(1).mean() for key in keys)

    if name == "DVCCA":
        return nll(experts["tfidf"]) + kl(experts["tfidf"])
    if name == "mvtCAE":
        joint, count = times(*experts.values()), len(views)
        to_experts = sum(kl(joint, expert) for expert in experts.values())
        return (count - alpha) / count * nll(joint) + alpha / count * to_experts + (1 - alpha) * kl(joint)
    if name == "MoPoEVAE":
        parts = [times(*subset) for size in (1, 2, 3) for subset in combinations(experts.values(), size)]
        mean = torch.cat([part.mean.chunk(7)[turn] for turn, part in enumerate(parts)])
        scale = torch.cat([part.stddev.chunk(7)[turn] for turn, part in enumerate(parts)])
        return nll(Normal(mean, scale)) + sum(map(kl, parts)) / 7
    joint = times(prior, *experts.values())
    alone = {key: times(prior, expert) for key, expert in experts.items() if name == "me_mVAE"}
    return nll(joint) + kl(joint) + sum(nll(posterior, [key]) + kl(posterior) for key, posterior in alone.items())


@each_model
@pytest.mark.parametrize(("latent", "hidden"), [(5, []), (60, []), (5, [9])], ids=["narrow", "wide", "deep"])
def test_fast_loss_equals_the_plain_form_in_value_and_gradient(name, latent, hidden):
    views, _ = three_views(42, dtype=np.float64)
    model = autoencoder(name, latent=latent, hidden=hidden, start="random", variance_floor=0)
    network = model.started(views).double()
    weights = [*network.encoding.parameters(), *network.decoding.parameters()]
    with torch.no_grad():
        for part in (*weights, *network.buffers()):
            part += 0.1 * torch.randn(part.shape, generator=torch.Generator().manual_seed(part.numel()))
    fast = model.losses(network, make_batch(views), Step(fixed_noise))["loss"]
    plain = plain_loss(name, network, views)
    torch.testing.assert_close(fast, plain)
    for ours, theirs in zip(torch.autograd.grad(fast, weights), torch.autograd.grad(plain, weights), strict=True):
        torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("name", ["jointAAE", "wAAE"])
def test_each_player_moves_only_its_own_weights(name):
    views, _ = three_views(40)
    model = autoencoder(name, latent=4, start="random")
    network = model.started(views)
    terms = model.losses(network, make_batch(views), Step(fixed_noise))
    critic, encoders = list(network.critic.parameters()), list(network.encoding.parameters())
    assert not any(gradient is not None for gradient in torch.autograd.grad(terms["loss"], critic, allow_unused=True))
    assert not any(
        gradient is not None for gradient in torch.autograd.grad(terms["critic"], encoders, allow_unused=True)
    )


def test_the_wasserstein_critic_is_clipped():
    model = autoencoder("wAAE", latent=4, start="random")
    network = model.started(three_views(40)[0])
    model.after_step(network)
    assert max(part.abs().max().item() for part in network.critic.parameters()) == pytest.approx(0.01)


def test_the_kl_warm_up_rises_over_ten_epochs():
    model = autoencoder("mVAE", start="random")
    weights = [model.kl_weight(Step(fixed_noise, epoch)) for epoch in range(12)]
    assert weights == pytest.approx([*np.linspace(0, 1, 10), 1, 1])


def test_an_empty_row_and_an_empty_column_count_in_the_error():
    target = sparse.csr_matrix(np.array([[0, 0, 0], [2, 0, 1]], dtype=np.float32))
    error = squared_error(torch.ones(2, 1), torch.ones(3, 1), torch.zeros(3), SparseRows.of(target), None)
    assert error.item() == 3 + 1 + 1 + 0


@each_model
def test_it_learns_the_factors_from_a_random_start(name):
    views, factors = three_views()
    model = autoencoder(name, latent=4, start="random", epochs=150, patience=0, batch_size=70, learning_rate=0.01).fit(
        views
    )
    latent = model.transform(views)
    assert model.curve_[-1]["train_loss"] < model.curve_[1]["train_loss"]
    assert LinearRegression().fit(latent, factors).score(latent, factors) > 0.9
    # Random projections of these views would carry the factors too, but not reconstruct them.
    start = model.losses(model.started(views), make_batch(views), Step(fixed_noise))
    assert model.curve_[-1]["train_loss"] < 0.3 * start.get("watched", start["loss"]).item()


def test_the_spectral_start_has_the_error_of_pca():
    views, _ = three_views()
    data, model = merged(views), autoencoder("jointAAE", latent=2)
    pca = PCA(2).fit(data)
    error = model.losses(model.started(views), make_batch(views), Step(fixed_noise))["watched"].item() * 3
    assert error == pytest.approx(np.square(data - pca.inverse_transform(pca.transform(data))).sum(1).mean(), rel=1e-3)


def test_the_variational_start_reaches_the_likelihood_of_probabilistic_pca():
    views, _ = three_views(4000)
    model = autoencoder("mVAE", latent=3, variance_floor=0)
    bound = model.losses(model.started(views), make_batch(views), Step(fixed_noise))["loss"].item()
    assert -bound == pytest.approx(PCA(3).fit(merged(views)).score(merged(views)), abs=0.15)


@pytest.mark.parametrize("items", [20, 400])
def test_principal_axes_match_scikit_learn(items):
    views, _ = three_views(items)
    found, pca = principal_axes(views, 3, seed=0), PCA(3).fit(merged(views))
    np.testing.assert_allclose(np.abs(pca.components_ @ found["axes"]), np.eye(3), atol=2e-3)
    np.testing.assert_allclose(found["variances"], pca.explained_variance_ * (items - 1) / items, rtol=1e-3)


@each_model
def test_contract(name, tmp_path):
    """A latent wider than the rank, a saved state, a missing view, a repeated fit and a scikit-learn pipeline."""
    views, factors = three_views(30)
    model = autoencoder(name, latent=64, epochs=2)
    labels = factors[:, 0] > 0
    assert make_pipeline(model, LogisticRegression()).fit(views, labels).score(views, labels) > 0.85
    latent = model.transform(views)
    assert latent.shape == (30, 64) and np.isfinite(latent).all()
    save_state(tmp_path / "model", model.state())
    np.testing.assert_array_equal(type(model).from_state(load_state(tmp_path / "model")).transform(views), latent)
    np.testing.assert_array_equal(model.fit(views).transform(views), latent)
    partial = model.transform({key: views[key] for key in ("tfidf", "c")})
    assert abs(np.corrcoef(partial[:, 0], latent[:, 0])[0, 1]) > 0.95


def test_training_stops_on_validation_and_keeps_the_best_epoch():
    views, other = three_views(20)[0], three_views(20, seed=1)[0]
    model = autoencoder("jointAAE", latent=8, start="random", epochs=50, learning_rate=0.05).fit(views, valid=other)
    losses = [point["valid_loss"] for point in model.curve_]
    assert len(losses) < 50 and 0 < model.epoch_ == np.argmin(losses)


@pytest.mark.parametrize(("batch_size", "epochs"), [(200, 5), (20, 2)])
def test_training_that_only_does_harm_gets_a_few_steps_and_is_undone(batch_size, epochs):
    views = three_views(200)[0]
    model = autoencoder("jointAAE", latent=2, patience=2, batch_size=batch_size, learning_rate=0.5)
    latent, expected = model.fit(views, valid=views).transform(views), PCA(2).fit_transform(merged(views))
    assert (model.epoch_, len(model.curve_) - 1) == (0, epochs)
    np.testing.assert_allclose(np.abs(latent), np.abs(expected), atol=1e-3)


def uneven_views():
    """Train and valid, with columns whose noise differs a hundredfold, as a rare word's and a dense column's do."""
    random = np.random.default_rng(0)
    noise = random.normal(size=(3000, 60)) * random.permutation(np.geomspace(0.002, 0.2, 60))
    data = (random.normal(size=(3000, 3)) @ random.normal(size=(3, 60)) / 10 + noise).astype(np.float32)
    return [{"tfidf": rows[:, :30], "b": rows[:, 30:]} for rows in (data[:2000], data[2000:])]


UNTIL_STALLED = {"epochs": 100, "patience": 2, "min_gain": 0.001, "batch_size": 200}


def test_training_goes_from_probabilistic_pca_to_the_likelihood_of_factor_analysis():
    train, valid = uneven_views()
    model = autoencoder("mVAE", latent=3, variance_floor=0, **UNTIL_STALLED).fit(train, valid=valid)
    start, optimum = (kind(3).fit(merged(train)).score(merged(valid)) for kind in (PCA, FactorAnalysis))
    reached = -model.curve_[model.epoch_]["valid_loss"]
    assert len(model.curve_) < 100 and reached - start > 0.9 * (optimum - start) > 10


def wide_views():
    """Three factors in 600 columns, scaled as `balanced` scales them. A random axis holds almost none of them."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(1500, 3))
    data = ((factors @ random.normal(size=(3, 600)) + 3 * random.normal(size=(1500, 600))) / 60).astype(np.float32)
    return [{"tfidf": rows[:, :300], "b": rows[:, 300:]} for rows in (data[:1000], data[1000:])], factors[1000:]


@each_model
def test_from_random_axes_the_default_training_finds_the_factors(name):
    (train, valid), factors = wide_views()
    model = autoencoder(name, latent=3, start="random_axes", batch_size=100)

    def explained(latent):
        return LinearRegression().fit(latent, factors).score(latent, factors)

    assert explained(model.fuse(model.started(train), make_batch(valid)).detach().numpy()) < 0.4
    assert explained(model.fit(train, valid=valid).transform(valid)) > 0.9
    assert len(model.curve_) < 100


@pytest.mark.parametrize("name", ["me_mVAE", "MoPoEVAE"])
def test_an_expert_that_is_decoded_alone_starts_within_the_priors_variance(name):
    views = three_views()[0]
    views["twin"] = views["b"] + 0.01 * views["c"][:, :8]
    model = autoencoder(name, latent=20)
    experts = model.experts(model.started(views), make_batch(views))
    assert max(expert.mean.std(0, correction=0).max().item() for expert in experts.values()) == pytest.approx(1, 1e-3)


@pytest.mark.parametrize(
    ("losses", "min_gain", "stalled"),
    [
        ([-1100, -1150, -1160], 0.2, [0, 0, 1]),
        ([-1000.4, -1000.8, -1001.2, -1001.3], 0, [1, 2, 0, 1]),
        ([-900, -950, -1010], 0, [1, 2, 0]),
    ],
    ids=["a share of the gain", "small gains add up", "the start must be beaten"],
)
def test_what_counts_as_progress(losses, min_gain, stalled):
    stopping = EarlyStopping(-1000, min_gain)
    for loss, expected in zip(losses, stalled, strict=True):
        assert stopping.improved(loss) == (loss < -1000) and stopping.stalled == expected
    assert not stopping.improved(losses[-1] + 1)


@pytest.mark.parametrize(("start", "distinct"), [("random", 6), ("spectral", 2)])
def test_batches_are_drawn_again_from_a_random_start(start, distinct):
    views, seen = {"b": np.arange(40, dtype=np.float32)[:, None]}, set()
    model = autoencoder("jointAAE", latent=1, start=start, epochs=3, batch_size=20)
    trainer = Trainer(model, model.started(views), views, Hardware())
    trainer.run(
        None, lambda epoch: None, lambda: seen.update(batch["b"].numpy().tobytes() for batch in trainer.batches)
    )
    assert len(seen) == distinct


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(0, 3))
def test_overlap_is_the_mean_squared_cosine_of_the_principal_angles(seed, units, repeated):
    views, random = three_views(80, seed)[0], np.random.default_rng(seed)
    pca = principal_axes(views, units, seed)
    scores = merged(views) @ pca["axes"]
    latent = (merged(views) @ random.normal(size=(50, units)) + 3).astype(np.float32)
    expected = np.square(np.cos(subspace_angles(latent - latent.mean(0), scores - scores.mean(0)))).mean()
    padded = np.hstack([latent, latent[:, :repeated], np.zeros((80, 1), np.float32)])
    assert pca_overlap(padded, views, pca) == pytest.approx(expected, abs=1e-3)
    assert pca_overlap(scores[:, ::-1] * 7, views, pca) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("jointAAE", {"start": "pca"}, "start is 'pca'. It must be 'spectral' or 'random_axes' or 'random'"),
        ("jointAAE", {"hidden": [8]}, "'random' where there are hidden layers"),
        ("wAAE", {"latent": 0}, "WAAE's latent is 0"),
        ("wAAE", {"min_gain": 1}, "min_gain is 1"),
        ("me_mVAE", {"kl_warmup": -1}, "kl_warmup is -1"),
        ("DVCCA", {"variance_floor": -1}, "variance_floor is -1"),
        ("MoPoEVAE", {"max_subsets": 0}, "max_subsets is 0"),
        ("mvtCAE", {"alpha": 2}, "alpha is 2"),
    ],
)
def test_a_setting_out_of_range_is_refused_by_name(name, settings, message):
    with pytest.raises(ValueError, match=message):
        autoencoder(name, **settings)


def test_a_users_variational_model_may_call_the_likelihood_by_its_released_name():
    class PlainVAE(Variational):
        def losses(self, network, batch, step):
            joint = product(self.experts(network, batch).values(), prior=False)
            return {"loss": self.surprise(network, joint, batch, step) + joint.divergence()}

    views, plain = three_views(40)[0], autoencoder("mvtCAE", alpha=0, epochs=2)
    settings = {key: value for key, value in plain.get_params().items() if key != "alpha"}
    np.testing.assert_allclose(PlainVAE(**settings).fit_transform(views), plain.fit_transform(views), atol=1e-5)


def test_a_product_of_gaussians_matches_the_closed_form():
    first = Gaussian(torch.tensor([[1.0]]), torch.tensor([[math.log(2)]]))
    joint = product([first, Gaussian(torch.tensor([[4.0]]), torch.tensor([[math.log(0.5)]]))], prior=True)
    assert (joint.mean.item(), joint.log_variance.exp().item()) == pytest.approx((8.5 / 3.5, 1 / 3.5))


def test_subsets_are_complete_or_sampled():
    assert len(set(view_subsets(7, smallest=2, limit=120))) == 120
    sample = view_subsets(12, smallest=2, limit=120)
    assert len(set(sample)) == 120 and sample[-1] == tuple(range(12)) and len(sample[0]) >= 2


@each_model
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_mixed_precision_trains_the_weights_nearly_alike(name, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    views, _ = three_views(300)
    model = autoencoder(name, latent=256, epochs=3, learning_rate=0.003, start="random")
    start = {key: value.numpy() for key, value in model.started(views).encoding.state_dict().items()}

    def movement(precision):
        trained = model.fit(views, hardware=Hardware(device, precision)).weights_
        return np.concatenate([(trained[key] - start[key]).ravel() for key in start])

    exact, mixed = movement("float32"), movement("bfloat16")
    assert 0 < np.linalg.norm(mixed - exact) < 0.3 * np.linalg.norm(exact)


@each_model
def test_stepping_weights_during_the_backward_pass_equals_torchs_adam(name, monkeypatch):
    monkeypatch.setattr("pipeline.autoencoders.adam.LARGE", 60)
    views, model = three_views(60)[0], autoencoder(name, latent=5, start="random")
    ours, theirs = model.started(views), model.started(views)
    rates = {weight: 0.01 * (1 + position % 3) for position, weight in enumerate(ours.parameters())}
    groups = [
        {"params": [weight], "lr": rate} for weight, rate in zip(theirs.parameters(), rates.values(), strict=True)
    ]
    for network, optimiser in ((ours, Adam(ours, rates)), (theirs, torch.optim.Adam(groups))):
        for _ in range(4):
            theirs.zero_grad()
            terms = model.losses(network, make_batch(views), Step(fixed_noise))
            (terms["loss"] + terms.get("critic", 0)).backward()
            optimiser.step()
    torch.testing.assert_close(list(ours.parameters()), list(theirs.parameters()))
