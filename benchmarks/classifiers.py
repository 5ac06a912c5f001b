"""The seven classifiers, against scikit-learn with the authors' settings. Each fit has one thread."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from joblib import Parallel, delayed, parallel_config

from benchmarks.timing import Row, compared, timed
from pipeline.classifiers.table import CLASSIFIERS, make_classifier
from pipeline.studies.latents import new_model, training_unit
from pipeline.studies.study import Study


def _cell(name: str, recipe: str, latents: dict[str, np.ndarray], labels: dict[str, np.ndarray]) -> tuple[float, float]:
    model = make_classifier(name, recipe=recipe)
    return timed(
        lambda: (model.fit(latents["train"], labels["train"]).predict(latents["valid"]) == labels["valid"]).mean()
    )


def run(study: Study) -> Iterator[Row]:
    units = [training_unit(study, new_model(study, "jointAAE", size, 0), study.params.text_views) for size in (700, 70)]
    latents = [result["latents"] for result in study.executor.run(units, "Latents")]
    labels = {split: study.dataset.labels("label", split) for split in ("train", "valid")}
    cases = product(("authors", "sized"), latents, CLASSIFIERS)
    with parallel_config("loky", inner_max_num_threads=1):
        cells = Parallel(-1, batch_size=1)(delayed(_cell)(name, recipe, own, labels) for recipe, own, name in cases)
    (peer, theirs), (seconds, ours) = ((part[:, 0].sum(), part[:, 1].mean()) for part in np.split(np.array(cells), 2))
    note = f"mean validation accuracy {ours:.3f} against {theirs:.3f}"
    yield compared("Seven classifiers at latent 70 and 700", seconds, peer, 8, note, ours >= theirs)
