"""Autoencoder units for a study, and their results as representations."""

from typing import TYPE_CHECKING, Any

from pipeline.autoencoders.spectral import Axes, principal_axes
from pipeline.autoencoders.table import make_autoencoder
from pipeline.matrices import Stacked
from pipeline.store.fingerprint import Shared
from pipeline.store.units import Failure, Unit
from pipeline.studies.cells import Representation
from pipeline.studies.study import SplitViews, Study

if TYPE_CHECKING:
    from pipeline.autoencoders.autoencoder import Autoencoder
    from pipeline.studies.encoding import Trained


def find_axes(study: Study, names: list[str], sizes: list[tuple[int, int]]) -> list[Axes]:
    """For each (latent, seed). They are units of their own, so that all the autoencoders and PCA share them."""
    train = Shared({name: study.views.value["train"][name] for name in names})
    units = [Unit(principal_axes, {"views": train, "count": latent, "seed": seed}) for latent, seed in sizes]
    return list(study.executor.run(units, "Principal axes"))


def new_model(study: Study, name: str, latent: int, seed: int) -> Autoencoder:
    return make_autoencoder(name, latent=latent, seed=seed, **study.params.training.model_dump())


def training_unit(
    study: Study,
    model: Autoencoder,
    names: list[str],
    axes: Axes | None = None,
    keep: bool = False,
    views: Shared[SplitViews] | None = None,
) -> Unit:
    # Imported here, so that a stage that is switched off does not wait for torch.
    from pipeline.studies.encoding import fit_autoencoder

    inputs = {"views": views or study.views, "names": names, "axes": axes and Shared(axes)}
    return Unit(fit_autoencoder, {"model": model, **inputs, "hardware": study.executor.hardware, "keep": keep})


def representation(name: str, seed: int, settings: dict[str, Any], result: Trained | Failure) -> Representation:
    if isinstance(result, Failure):
        return Representation(name, seed, settings, result)
    features = Shared({split: Stacked([latent]) for split, latent in result["latents"].items()})
    return Representation(name, seed, settings, features, result["curve"])
