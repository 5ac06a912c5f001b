"""The paper's first experiment, for one autoencoder: every latent size with every classifier."""

from pathlib import Path

import numpy as np

from pipeline.store.state import save_state
from pipeline.store.units import Unit
from pipeline.studies.cells import classify
from pipeline.studies.latents import find_axes, new_model, representation, training_unit
from pipeline.studies.results import choose, save_results
from pipeline.studies.study import Study


def model_file(folder: Path, latent: int) -> Path:
    return folder / f"model-{latent}.safetensors"


def _units(study: Study, name: str, seed: int) -> dict[int, Unit]:
    names, latents = study.params.text_views, sorted(study.params.grid.latents)
    models = [new_model(study, name, latent, seed) for latent in latents]
    if study.params.training.start == "random":
        return {model.latent: training_unit(study, model, names, keep=True) for model in models}
    found = find_axes(study, models[0].encoded(names), [(latent, seed) for latent in latents])
    return {
        model.latent: training_unit(study, model, names, axes, keep=True)
        for model, axes in zip(models, found, strict=True)
    }


def _train_ahead(study: Study, name: str) -> None:
    """DVC runs one stage at a time, and one autoencoder's few units would leave a cluster idle. So the later
    autoencoders are trained now as well, the widest first, and their stages find them in the cache."""
    names = study.params.autoencoders[study.params.autoencoders.index(name) :]
    units = [pair for own in names for seed in study.params.seeds for pair in _units(study, own, seed).items()]
    study.executor.fill([unit for _, unit in sorted(units, key=lambda pair: -pair[0])], "Autoencoders", tolerant=True)


def run_grid(study: Study, name: str) -> None:
    if study.executor.cluster:
        _train_ahead(study, name)
    outcomes, first = [], None
    for seed in study.params.seeds:
        units = _units(study, name, seed)
        first = first or units
        trained = study.executor.run(list(units.values()), name, tolerant=True)
        latents = [
            representation(f"{name}-{latent}", seed, {"autoencoder": name, "latent": latent}, result)
            for latent, result in zip(units, trained, strict=True)
        ]
        outcomes += classify(study, latents, f"{name} cells")
        del latents
    results = save_results(study.dataset, f"grid/{name}", outcomes)
    # The widest models run to gigabytes, so only the sizes that validation chose are kept, for the first seed.
    chosen = (choose(results.cells(target), study.params.choose_by) for target in study.dataset.targets)
    for latent in {cell["latent"] for cell in chosen if cell}:
        assert first is not None
        result = study.executor.one(first[latent], name)
        save_state(model_file(results.folders[0], latent), result["model"])
        values = np.empty((len(study.dataset.items), latent), dtype=np.float32)
        for split, rows in study.dataset.rows.items():
            values[rows] = result["latents"][split]
        np.save(results.folders[0] / f"latents-{latent}.npy", values)
