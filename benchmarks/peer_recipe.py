"""The settings at which Veriview's autoencoders do the work that multiviewae's do by default."""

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
