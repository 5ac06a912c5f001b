"""What an autoencoder has to beat: no model, a plain one, one view, all views unfused, and PCA."""

from itertools import product

import numpy as np

from pipeline.matrices import Stacked
from pipeline.store.fingerprint import Shared
from pipeline.studies.cells import Representation, classify
from pipeline.studies.latents import find_axes
from pipeline.studies.results import Outcome
from pipeline.studies.study import Study, side_by_side
from pipeline.views.ngrams import Ngrams


def baselines(study: Study) -> list[Outcome]:
    dataset, seeds = study.dataset, study.params.seeds
    majority = []
    for target, seed in product(dataset.targets, seeds):
        commonest = np.bincount(dataset.labels(target, "train")).argmax()
        predicted = {split: np.full(len(dataset.rows[split]), commonest) for split in ("valid", "test")}
        majority.append(Outcome(target, seed, "majority", predicted=predicted))
    texts = {split: dataset.items["text"].gather(rows).to_list() for split, rows in dataset.rows.items()}
    view = Ngrams(language=dataset.source.language).fit(texts["train"])
    features = Shared({split: Stacked([view.transform(part)]) for split, part in texts.items()})
    plain = [Representation("baseline", seed, {}, features) for seed in seeds]
    return majority + classify(study, plain, "Baseline", ["logistic"], "sized")


def single_views(study: Study) -> list[Outcome]:
    features = {name: Shared(side_by_side(study.views.value, [name])) for name in study.view_names}
    views = [
        Representation(name, seed, {"view": name}, features[name])
        for name, seed in product(features, study.params.seeds)
    ]
    return classify(study, views, "Single views")


def unfused(study: Study) -> list[Outcome]:
    stacked = side_by_side(study.views.value)
    shared, means, outcomes = Shared(stacked), stacked["train"].means(), []
    for seed in study.params.seeds:
        found = [Representation("side_by_side", seed, {"reference": "side_by_side", "columns": len(means)}, shared)]
        sizes = [(latent, seed) for latent in sorted(study.params.grid.latents)]
        for (latent, _), pca in zip(sizes, find_axes(study, study.view_names, sizes), strict=True):
            scores = {split: Stacked([rows @ pca["axes"] - means @ pca["axes"]]) for split, rows in stacked.items()}
            settings = {"reference": "pca", "latent": latent, "columns": pca["axes"].shape[1]}
            found.append(Representation(f"pca-{latent}", seed, settings, Shared(scores)))
        outcomes += classify(study, found, "References")
    return outcomes
