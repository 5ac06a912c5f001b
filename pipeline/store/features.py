"""A view's folder in the feature store: NPY arrays, the fitted view, and a manifest."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.matrices import Matrix, Ragged, RegionSet
from pipeline.store.atomic import fresh_folder, write_json
from pipeline.store.manifests import MANIFEST, load_manifest

FITTED = "view.safetensors"


def save_features(folder: Path, features: Matrix | Ragged | RegionSet, facts: dict[str, Any]) -> None:
    if isinstance(features, RegionSet):
        form, arrays = (
            "regions",
            vars(features.regions)
            | {
                "images": features.images.values,
                "image_offsets": features.images.offsets,
            },
        )
    elif isinstance(features, Ragged):
        form, arrays = "ragged", vars(features)
    elif sparse.issparse(features):
        form, arrays = (
            "csr",
            {"values": features.data, "indices": features.indices, "indptr": features.indptr},
        )
    else:
        form, arrays = "dense", {"values": features}
    fresh_folder(folder)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    shape = getattr(features, "shape", arrays["values"].shape)
    write_json(folder / MANIFEST, facts | {"format": form, "shape": shape, "dtype": str(arrays["values"].dtype)})


def load_features(folder: Path) -> Any:
    def array(name: str) -> np.ndarray:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c"))

    manifest = load_manifest(folder)
    if manifest["format"] == "dense":
        return array("values")
    if manifest["format"] == "csr":
        return sparse.csr_matrix((array("values"), array("indices"), array("indptr")), tuple(manifest["shape"]))
    rows = Ragged(array("values"), array("offsets"))
    if manifest["format"] == "ragged":
        return rows
    return RegionSet(rows, Ragged(array("images"), array("image_offsets")))
