"""One autoencoder at every latent size, with every classifier."""

from pipeline.config import Params
from pipeline.studies.grid import run_grid
from pipeline.studies.results import skip
from pipeline.studies.study import Study
from stages.harness import run


def main(params: Params, name: str, autoencoder: str) -> None:
    if params.grid.enabled:
        run_grid(Study.open(params, name), autoencoder)
    else:
        skip(name, f"grid/{autoencoder}", "grid.enabled is false")


if __name__ == "__main__":
    run(main)
