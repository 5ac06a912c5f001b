"""Gives each autoencoder and multiviewae 1.1.5 the same weights, inputs and noise, and compares their losses.

Run it with `make peer-check`. Where the two differ by design, the peer's own terms are recombined as the model's
paper says; docs/models.md lists those places.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from typing import Any
from unittest.mock import patch

import multiviewae
import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from benchmarks.peer_recipe import RECIPE
from pipeline.autoencoders.batches import make_batch
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.table import AUTOENCODERS, make_autoencoder
from pipeline.autoencoders.training import Step

WIDTHS = (40, 40, 9, 9, 9, 16, 12)
# Two items for each of MoPoEVAE's 127 subsets, and an epoch inside mVAE's warm-up.
ITEMS, LATENT, EPOCH = 254, 6, 4
TOLERANCE = 1e-5


def noise(like: Tensor) -> Tensor:
    return torch.randn(like.shape, generator=torch.Generator().manual_seed(0))


def shared_weights(network: Network, peer: Any) -> Iterator[tuple[Tensor, Tensor]]:
    """A view of each of our weights, and the peer's weight that has its job."""

    def of_layer(layer: Any, weight: Tensor, bias: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [(weight, layer.weight), (bias, layer.bias)]

    for ours, theirs in zip(network.encoders.values(), peer.encoders, strict=True):
        mean = getattr(theirs, "enc_mean_layer", None) or theirs.encoder_layers[0]
        yield from of_layer(mean, ours.mean.weight.T, ours.mean.bias)
        if ours.log_variance is not None:
            yield from of_layer(theirs.enc_logvar_layer, ours.log_variance.weight.T, ours.log_variance.bias)
    for decoder, theirs in zip(network.decoders.values(), peer.decoders, strict=True):
        mean = getattr(theirs, "dec_mean_layer", None) or theirs.decoder_layers[0]
        yield from of_layer(mean, decoder.weight, decoder.bias)
        if decoder.log_variance is not None:
            yield decoder.log_variance[None], theirs.logvar_out
    if network.critic is not None:
        weight, bias = network.critic.parameters()
        yield from of_layer(peer.discriminator.linear_layers[0], weight.T, bias)


def copy_weights(network: Network, peer: Any) -> None:
    for decoder in network.decoders.values():
        if decoder.log_variance is not None:
            decoder.log_variance.data += noise(decoder.log_variance) / 2
    for ours, theirs in shared_weights(network, peer):
        theirs.data = ours.detach().clone()


def peer_losses(name: str, peer: Any, views: list[Tensor]) -> dict[str, Tensor]:
    if name in ("jointAAE", "wAAE"):
        # wAAE sets this after building its critic, which so keeps a sigmoid that a Wasserstein critic has not.
        peer.discriminator.is_wasserstein = peer.is_wasserstein
        # Its logistic generator loss carries a constant 1.
        generator = peer.generator_loss(peer.forward_gen(views)) - int(name == "jointAAE")
        reconstruction = peer.recon_loss(views, peer.forward_recon(views))
        return {"loss": reconstruction + generator, "critic": peer.discriminator_loss(peer.forward_discrim(views))}
    terms = peer.loss_function(views, peer.forward(views))
    if name == "mVAE":
        return {"loss": terms["loss"] * (len(views) + 1)}
    if name == "me_mVAE":
        kl, likelihood = terms["kl"], terms["ll"]
        for view, values in enumerate(views):
            alone = peer.encode_subset(views, [view])
            kl = kl + peer.calc_kl(alone)
            likelihood = likelihood + peer.decode_subset(alone, [view])[0][0].log_likelihood(values).mean(0).sum()
        return {"loss": peer.beta_vals[EPOCH] * kl - likelihood}
    return {"loss": terms["loss"]}


def main() -> None:
    random = np.random.default_rng(0)
    arrays = [
        (random.random((ITEMS, width)) * (random.random((ITEMS, width)) < 0.3)).astype(np.float32) for width in WIDTHS
    ]
    views = {f"view{view}": sparse.csr_matrix(array) if view < 2 else array for view, array in enumerate(arrays)}
    worst = 0.0
    print(f"{'model':10}{'term':8}{'Veriview':>14}{'multiviewae':>14}{'difference':>12}")
    for name in filter(lambda name: hasattr(multiviewae, name), AUTOENCODERS):
        model = make_autoencoder(name, latent=LATENT, **RECIPE)
        network, peer = model.started(views), getattr(multiviewae, name)(input_dim=list(WIDTHS), z_dim=LATENT)
        copy_weights(network, peer)
        peer._training = True
        epoch = 0 if name == "MoPoEVAE" else EPOCH
        ours = model.losses(network, make_batch(views), Step(noise, epoch))
        with (
            patch.object(torch.distributions.Normal, "rsample", lambda self: self.loc + self.scale * noise(self.loc)),
            patch.object(
                torch.distributions.Normal, "sample", lambda self, sample_shape: noise(torch.empty(sample_shape))
            ),
            patch.object(type(peer), "current_epoch", epoch),
        ):
            theirs = peer_losses(name, peer, [torch.tensor(array) for array in arrays])
        for term, value in theirs.items():
            difference = abs(ours[term].item() / value.item() - 1)
            worst = max(worst, difference)
            print(f"{name:10}{term:8}{ours[term].item():14.5f}{value.item():14.5f}{difference:12.1e}")
    sys.exit(0 if worst < TOLERANCE else f"The losses differ by up to {worst:.1e} of their size.")


if __name__ == "__main__":
    # The peer writes its configuration into the current folder.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()
