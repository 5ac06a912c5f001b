"""The autoencoder part of the subset study, against a separate run for each subset. One thread each."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.classifiers import validation_accuracy
from benchmarks.timing import Row, compared, timed
from pipeline.classifiers.table import make_classifier
from pipeline.store.units import Unit
from pipeline.studies.latents import new_model, training_unit
from pipeline.studies.study import Study
from pipeline.studies.subset_models import SubsetModels
from pipeline.studies.subsets import all_subsets


def run(study: Study) -> Iterator[Row]:
    """`study` must have an empty cache."""
    subsets, settings = all_subsets(study), study.params.subsets
    labels = {split: study.dataset.labels("label", split) for split in ("train", "valid")}

    def latents(units: list[Unit]) -> list[dict[str, np.ndarray]]:
        return [result["latents"] for _, result in study.executor.compute(units, single_threaded=True)]

    def shared() -> list[dict[str, np.ndarray]]:
        models = SubsetModels(study)
        return latents([models.unit(subset, 0) for subset in subsets])

    model = new_model(study, settings.autoencoder, settings.latent, 0)
    separate = [training_unit(study, model, list(subset)) for subset in subsets]
    latents(separate[:1])
    with threadpool_limits(1):
        sides = [timed(shared), timed(lambda: latents(separate))]
        ours, theirs = (
            np.mean([validation_accuracy(make_classifier("logistic"), latent, labels) for latent in found])
            for _, found in sides
        )
    note = f"less work: the subsets share their start; mean validation accuracy {ours:.3f} against {theirs:.3f}"
    yield compared(f"Autoencoders of {len(subsets)} subsets", sides[0][0], sides[1][0], 3, note)
