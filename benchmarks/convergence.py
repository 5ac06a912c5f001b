"""How near the variational models' default training comes to the validation objective that 100 epochs reach.

In a workspace whose views are built, with the checkout on PYTHONPATH: python -m benchmarks.convergence liar 21 350
"""

import sys

from benchmarks.recipe_ladder import with_values
from pipeline import config
from pipeline.autoencoders.table import autoencoder_class
from pipeline.studies.grid import representations
from pipeline.studies.study import Study

LONG = {"training.epochs": 100, "training.patience": 0}


def main(name: str, *latents: str) -> None:
    params = with_values(config.load(), {"grid.latents": list(map(int, latents))})
    studies = [Study.open(params, name), Study.open(with_values(params, LONG), name)]
    print("| Model | Latent | Epochs | Gain over the start | Short of 100 epochs | Overlap with PCA |")
    print("|---|---|---|---|---|---|")
    for model in (model for model in params.autoencoders if autoencoder_class(model).variational):
        for stopped, whole in zip(*(representations(study, model, params.seeds[0]) for study in studies), strict=True):
            reached, best = (min(point["valid_loss"] for point in one.curve) for one in (stopped, whole))
            facts = stopped.settings
            shares = f"{facts['objective_gain']:.1%} | {(reached - best) / abs(best):.2%} | {facts['pca_overlap']:.3f}"
            print(f"| {model} | {facts['latent']} | {facts['epochs']} | {shares} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
