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


def run_grid(study: Study, name: str) -> None:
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
