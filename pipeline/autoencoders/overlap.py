"""How much of PCA a latent holds, whatever its rotation and scale."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from pipeline.autoencoders.spectral import Axes
from pipeline.matrices import Matrix, Stacked

# Added to each correlation matrix's diagonal, because a latent may be wider than its rank.
RIDGE = 1e-8


def pca_overlap(latent: np.ndarray, views: dict[str, Matrix], pca: Axes) -> float:
    """The mean squared canonical correlation of the latent with the same rows' principal components.

    It is 1 where every component is a linear function of the latent.
    """
    data, units, components = Stacked(list(views.values())), latent.shape[1], pca["axes"].shape[1]
    if not components:
        return 1.0
    correlation = _correlation(Stacked([latent, data @ pca["axes"]]))
    whitened = correlation[:units, units:]
    for side in (slice(None, units), slice(units, None)):
        factor = cholesky(correlation[side, side], lower=True, check_finite=False)
        whitened = solve_triangular(factor, whitened, lower=True, check_finite=False).T
    return float(np.square(whitened).sum() / components)


def _correlation(columns: Stacked) -> np.ndarray:
    """In double precision, a few rows at a time."""
    means, products = columns.means().astype(np.float64), np.zeros((columns.width, columns.width))
    for chunk in columns.chunks(4096):
        centred = chunk.merged() - means
        products += centred.T @ centred
    lengths = np.sqrt(products.diagonal())
    lengths[lengths == 0] = 1
    products /= lengths
    products /= lengths[:, None]
    products[np.diag_indices_from(products)] += RIDGE
    return products
