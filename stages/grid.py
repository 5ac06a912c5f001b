"""One autoencoder at every latent size, with every classifier."""

from pipeline.config import Params
from pipeline.store.skips import skip
from stages.harness import run


def main(params: Params, name: str, autoencoder: str) -> None:
    if not params.grid.enabled:
        skip(name, f"grid/{autoencoder}", "grid.enabled is false")
        return
    from pipeline.studies.grid import run_grid
    from pipeline.studies.study import Study

    run_grid(Study.open(params, name), autoencoder)


if __name__ == "__main__":
    run(main)
