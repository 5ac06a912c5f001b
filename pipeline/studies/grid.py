"""The paper's first experiment, for one autoencoder: every latent size with every classifier."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pipeline.autoencoders.overlap import pca_overlap
from pipeline.store.fingerprint import Shared
from pipeline.store.state import save_state
from pipeline.store.units import Failure, Unit
from pipeline.studies.cells import Representation, classify
from pipeline.studies.latents import find_axes, new_model, representation, training_unit
from pipeline.studies.results import Results, choose, save_results
from pipeline.studies.study import Study

if TYPE_CHECKING:
    from pipeline.studies.encoding import Trained

# Few models are chosen, so a wide one is kept only if training it again would be slow: from these rows times epochs.
WIDE, SLOW = 500, 20_000
# About when training stops early.
USUAL_EPOCHS = 10


def model_file(folder: Path, latent: int) -> Path:
    return folder / f"model-{latent}.safetensors"


def _units(study: Study, name: str, seed: int, latents: list[int], chosen: bool = False) -> dict[int, Unit]:
    names, training = study.view_names, study.params.training
    models = [new_model(study, name, latent, seed) for latent in sorted(latents)]
    sizes, encoded = [(model.latent, seed) for model in models], models[0].encoded(names)
    found = find_axes(study, encoded, sizes) if training.start == "spectral" else [None] * len(models)
    epochs = min(training.epochs, USUAL_EPOCHS) if training.patience else training.epochs
    slow = len(study.dataset.rows["train"]) * epochs >= SLOW
    return {
        model.latent: training_unit(study, model, names, axes, keep=chosen or slow or model.latent < WIDE)
        for model, axes in zip(models, found, strict=True)
    }


def _train_ahead(study: Study, name: str) -> None:
    """DVC runs one stage at a time, and one autoencoder's few units would leave a cluster idle. So the later
    autoencoders are trained now as well, the widest first, and their stages find them in the cache."""
    params = study.params
    units = [
        pair
        for later in params.autoencoders[params.autoencoders.index(name) :]
        for seed in params.seeds
        for pair in _units(study, later, seed, params.grid.latents).items()
    ]
    study.executor.fill([unit for _, unit in sorted(units, key=lambda pair: -pair[0])], "Autoencoders", tolerant=True)


def _save_chosen(study: Study, name: str, results: Results) -> None:
    """The widest models run to gigabytes, so only the sizes that validation chose are saved, for the first seed."""
    cells = (choose(results.cells(target), study.params.choose_by) for target in study.dataset.targets)
    for latent in {cell["latent"] for cell in cells if cell}:
        result = study.executor.one(_units(study, name, study.params.seeds[0], [latent], chosen=True)[latent], name)
        save_state(model_file(results.folders[0], latent), result["model"])
        values = np.empty((len(study.dataset.items), latent), dtype=np.float32)
        for split, rows in study.dataset.rows.items():
            values[rows] = result["latents"][split]
        np.save(results.folders[0] / f"latents-{latent}.npy", values)


def _representation(study: Study, name: str, latent: int, seed: int, result: Trained | Failure) -> Representation:
    """With what its training changed."""
    changed: dict[str, float | None] = dict.fromkeys(("epochs", "objective_gain", "pca_overlap"))
    if not isinstance(result, Failure):
        curve = result["curve"]
        start, kept = curve[0]["valid_loss"], curve[result["epoch"]]["valid_loss"]
        changed["epochs"] = len(curve) - 1
        if start and kept is not None:
            changed["objective_gain"] = (start - kept) / abs(start)
        (pca,) = find_axes(study, study.view_names, [(latent, seed)])
        inputs = {"latent": result["latents"]["train"], "views": study.views.value["train"], "pca": pca}
        overlap = Unit(pca_overlap, {key: Shared(value) for key, value in inputs.items()})
        changed["pca_overlap"] = study.executor.one(overlap, "Overlap with PCA")
    return representation(f"{name}-{latent}", seed, {"autoencoder": name, "latent": latent} | changed, result)


def representations(study: Study, name: str, seed: int) -> list[Representation]:
    """The trained autoencoder's latents, at each size."""
    units = _units(study, name, seed, study.params.grid.latents)
    if study.executor.cluster and study.executor.missing(list(units.values())):
        _train_ahead(study, name)
    trained = study.executor.run(list(units.values()), name, tolerant=True)
    return [_representation(study, name, latent, seed, result) for latent, result in zip(units, trained, strict=True)]


def run_grid(study: Study, name: str) -> None:
    outcomes = []
    for seed in study.params.seeds:
        outcomes += classify(study, representations(study, name, seed), f"{name} cells")
    _save_chosen(study, name, save_results(study.dataset, f"grid/{name}", outcomes))
