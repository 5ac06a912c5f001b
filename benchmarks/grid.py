"""LIAR's grid from cached views, against the authors' recipe projected from its timed epochs and cells."""

from collections.abc import Iterator
from typing import Any

from scipy.interpolate import make_interp_spline

from benchmarks import autoencoders, classifiers
from benchmarks.processes import stage
from benchmarks.timing import Row, compared
from pipeline.config import Params

AUTHORS_EPOCHS = 100
LESS_WORK = "less work: fewer epochs and smaller classifiers; the peer is projected, for one target; ours has both"


def _projected(known: dict[int, float], latents: list[int]) -> float:
    """The seconds for all the latent sizes, on straight lines through those that were timed."""
    return float(make_interp_spline(list(known), list(known.values()), k=1)(latents).clip(min=0).sum())


def run(params: Params, results: dict[str, Any]) -> Iterator[Row]:
    """`results` holds the rows of the `autoencoders` and `classifiers` parts. The cache must be empty."""
    ours, latents = sum(stage("grid", "liar", name).seconds for name in params.autoencoders), params.grid.latents
    peer = {work: row["seconds"]["peer"] for work, row in results.items() if "seconds" in row}
    cells = _projected({size: peer[classifiers.work_name(size)] for size in classifiers.LATENTS}, latents)
    total = sum(
        cells
        + AUTHORS_EPOCHS
        * _projected({size: peer[autoencoders.work_name(name, size)] for size in autoencoders.TARGETS}, latents)
        for name in params.autoencoders
    )
    yield compared("The 294 cells on LIAR", ours, total, None, LESS_WORK)
