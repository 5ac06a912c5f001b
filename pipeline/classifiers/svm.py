"""A support vector machine with a Gaussian kernel."""

from itertools import combinations

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import strtri
from sklearn.svm import SVC

from pipeline.classifiers.classifier import Classifier
from pipeline.classifiers.linear import LinearProblem, one_hot, smooth_hinge
from pipeline.matrices import Stacked, dense

# The exact solver's time grows with the square of the rows or worse. Past this, Nystroem's method stands in.
EXACT_ROWS = 4000
LANDMARKS = 1024


def gaussian_kernel(left: Stacked, right: Stacked, gamma: float) -> np.ndarray:
    exponents = left.inner(right)
    exponents -= left.squared_norms()[:, None] / 2
    exponents -= right.squared_norms() / 2
    exponents *= np.float32(2 * gamma)
    return np.exp(np.clip(exponents, -60, 0, out=exponents), out=exponents)


class Svm(Classifier):
    def learn(self, features: Stacked, labels: np.ndarray) -> None:
        self.gamma_ = 1 / features.total_variance() if self.sized else 1.0
        self.pairwise_ = not self.sized or len(features) <= EXACT_ROWS
        rows = self._learn_exactly(features, labels) if self.pairwise_ else self._learn_on_landmarks(features, labels)
        self.basis_ = features[rows].blocks

    def _learn_exactly(self, features: Stacked, labels: np.ndarray) -> np.ndarray:
        if len(features) <= EXACT_ROWS:
            model = SVC(kernel="precomputed").fit(gaussian_kernel(features, features, self.gamma_), labels)
        else:
            model = SVC(gamma=self.gamma_, cache_size=1000).fit(features.merged(), labels)
        support_labels, duals = labels[model.support_], dense(model.dual_coef_)
        # libsvm packs each vector's weights against the other classes. Here each pair of classes has a column.
        columns = [
            np.where(support_labels == first, duals[second - 1], 0)
            + np.where(support_labels == second, duals[first], 0)
            for first, second in combinations(range(len(self.classes_)), 2)
        ]
        self.weights_ = np.stack(columns, axis=1).astype(np.float32)
        self.bias_ = model.intercept_.astype(np.float32)
        return model.support_

    def _learn_on_landmarks(self, features: Stacked, labels: np.ndarray) -> np.ndarray:
        rows = np.sort(np.random.default_rng(self.seed).choice(len(features), LANDMARKS, replace=False))
        landmarks = features[rows]
        among = gaussian_kernel(landmarks, landmarks, self.gamma_).astype(np.float64)
        root = cholesky(among + 1e-3 * np.eye(len(rows)), check_finite=False).astype(np.float32)
        whiten = strtri(root)[0]
        mapped = np.concatenate(
            [gaussian_kernel(chunk, landmarks, self.gamma_) @ whiten for chunk in features.chunks()]
        )
        problem = LinearProblem(Stacked([mapped]), one_hot(labels, len(self.classes_)), smooth_hinge, scale=1)
        weights, self.bias_ = problem.solve(inverse_penalty=1, tolerance=1e-4)
        self.weights_ = solve_triangular(root, weights)
        return rows

    def scores(self, features: Stacked) -> np.ndarray:
        margins = gaussian_kernel(features, Stacked(self.basis_), self.gamma_) @ self.weights_ + self.bias_
        if not self.pairwise_ or len(self.classes_) == 2:
            return margins
        sides = np.eye(len(self.classes_))[list(combinations(range(len(self.classes_)), 2))]
        votes = (margins > 0) @ sides[:, 0] + (margins <= 0) @ sides[:, 1]
        confidence = margins @ (sides[:, 0] - sides[:, 1])
        # Confidence breaks a tie, and never outweighs a vote.
        return votes + confidence / (3 * (np.abs(confidence) + 1))
