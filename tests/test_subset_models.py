from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from test_autoencoders import merged, three_views
from workspaces import CHECKOUT

from pipeline import config
from pipeline.executor import Executor
from pipeline.store.fingerprint import Shared
from pipeline.studies.study import Study
from pipeline.studies.subset_models import SubsetModels


@pytest.mark.parametrize(("autoencoder", "narrowed"), [("jointAAE", True), ("mVAE", False)])
def test_each_subset_finds_the_principal_axes_of_its_own_whole_views(autoencoder, narrowed, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.studies.subset_models.SPARE_AXES", 2)
    views = three_views(400)[0] | {"constant": np.zeros((400, 4), np.float32)}
    values = config.read_yaml(CHECKOUT / "params.yaml")
    values["subsets"].update(autoencoder=autoencoder, latent=2)
    params = config.parse(values).model_copy(update={"text_views": list(views)})
    study = Study(SimpleNamespace(name="demo"), params, Executor(work=tmp_path))
    study.views = Shared({"train": views, "valid": {name: view[:50] for name, view in views.items()}})
    models = SubsetModels(study)
    for subset in (("tfidf", "c"), ("b", "c"), ("b", "constant"), ("tfidf", "b", "c")):
        unit = models.unit(subset, 0)
        latent = study.executor.one(unit, "")["latents"]["train"]
        expected = PCA(2).fit_transform(merged({name: views[name] for name in subset}))
        assert subspace_angles(latent - latent.mean(axis=0), expected).max() < 0.05
        assert (unit.unwrapped()["views"]["train"]["tfidf"].shape[1] == 4) == narrowed
