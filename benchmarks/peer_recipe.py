"""The settings at which Veriview's autoencoders do the work that multiviewae's do by default."""

import torch

from pipeline.autoencoders.autoencoder import Autoencoder, Views
from pipeline.autoencoders.batches import make_batch, moved
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.training import Step, seeded_noise

RECIPE = {
    "hidden": [],
    "start": "random",
    "epochs": 100,
    "patience": 0,
    "min_gain": 0,
    "batch_size": 2000,
    "learning_rate": 0.001,
    "kl_warmup": 10,
    "variance_floor": 0,
    "weigh_latent": False,
    "source_view": "tfidf",
    "alpha": 0.5,
    "max_subsets": 127,
    "seed": 0,
}


@torch.no_grad()
def validation_objective(model: Autoencoder, network: Network, valid: Views) -> float:
    """One judge for both sides' weights: what early stopping follows, with the same noise each time."""
    device = str(next(network.parameters()).device)
    terms = model.losses(network, moved(make_batch(valid), device), Step(seeded_noise(0, device)))
    return float(terms.get("watched", terms["loss"]))
