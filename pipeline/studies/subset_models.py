"""The autoencoder for each subset of the views, with the work that they have in common done once.

A linear adversarial model that starts at PCA hardly leaves each view's own leading axes. So every view is narrowed
to those once, and one covariance matrix is sliced for every start. Other models train on the views as they are.
"""

from dataclasses import dataclass, field

import numpy as np

from pipeline.autoencoders.spectral import axes_of_covariance
from pipeline.matrices import Stacked
from pipeline.store.fingerprint import Shared
from pipeline.store.units import Unit
from pipeline.studies.latents import find_axes, new_model, training_unit
from pipeline.studies.study import SplitViews, Study

# A view keeps this many more axes than the latent has units.
SPARE_AXES = 30


class _Narrowed:
    def __init__(self, study: Study, width: int, seed: int) -> None:
        axes = {name: find_axes(study, [name], [(width, seed)])[0]["axes"] for name in study.view_names}
        self.views: Shared[SplitViews] = Shared(
            {split: {name: views[name] @ axes[name] for name in axes} for split, views in study.views.value.items()}
        )
        train = Stacked(list(self.views.value["train"].values()))
        self.covariance = np.cov(train.merged(), rowvar=False, bias=True, dtype=np.float32)
        self.columns = {name: np.arange(train.width)[span] for name, span in zip(axes, train.spans(), strict=True)}


@dataclass
class SubsetModels:
    study: Study
    _narrowed: dict[int, _Narrowed] = field(default_factory=dict)  # by seed

    def unit(self, subset: tuple[str, ...], seed: int) -> Unit:
        settings = self.study.params.subsets
        model = new_model(self.study, settings.autoencoder, settings.latent, seed)
        if model.variational or model.start != "spectral":
            return training_unit(self.study, model, list(subset))
        if seed not in self._narrowed:
            self._narrowed[seed] = _Narrowed(self.study, model.latent + SPARE_AXES, seed)
        narrowed = self._narrowed[seed]
        columns = np.concatenate([narrowed.columns[name] for name in subset])
        axes = axes_of_covariance(narrowed.covariance[np.ix_(columns, columns)], model.latent)
        return training_unit(self.study, model, list(subset), axes, views=narrowed.views)
