"""GloVe (Pennington et al. 2014): weighted least squares on the logarithms of co-occurrence counts."""

import warnings

import numpy as np
from scipy import sparse

from pipeline.progress import progress
from pipeline.views.word_vectors import WordVectors

X_MAX, ALPHA = 100, 0.75
STEPS, LEARNING_RATE = 60, 0.05


def cooccurrences(documents: list[list[str]], words: list[str], window: int) -> sparse.csr_matrix:
    """Two words that stand d apart in one document count 1/d, in both directions."""
    positions = {word: position for position, word in enumerate(words)}
    tokens = np.fromiter((positions[word] for document in documents for word in document), dtype=np.int32)
    owners = np.repeat(np.arange(len(documents)), [len(document) for document in documents])
    counts = sparse.csr_matrix((len(words), len(words)), dtype=np.float32)
    for distance in range(1, window + 1):
        together = owners[distance:] == owners[:-distance]
        pairs = tokens[:-distance][together], tokens[distance:][together]
        counts += sparse.csr_matrix((np.full(len(pairs[0]), 1 / distance, np.float32), pairs), counts.shape)
    return (counts + counts.T).tocsr().sorted_indices()


def factorise(counts: sparse.csr_matrix, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Word and context vectors whose dot products approach the log counts. Two last columns hold the biases."""
    import torch

    random = np.random.default_rng(seed)
    word, context = random.normal(0, 0.1 / np.sqrt(size), (2, counts.shape[0], size + 2)).astype(np.float32)
    word[:, -1] = context[:, -2] = 1
    weights = np.minimum(counts.data / X_MAX, 1) ** ALPHA
    # Each bias starts at half its word's mean log count, which leaves the steps to the vectors.
    owners = np.repeat(np.arange(len(word)), np.diff(counts.indptr))
    logs, mass = (np.bincount(owners, part, len(word)) for part in (weights * np.log(counts.data), weights))
    word[:, -2] = context[:, -1] = logs / np.maximum(2 * mass, 1e-9)
    sides = [torch.from_numpy(word), torch.from_numpy(context)]
    optimiser = torch.optim.Adam(sides, lr=LEARNING_RATE, fused=True)
    with warnings.catch_warnings(action="ignore"), progress("GloVe", STEPS) as bar:
        targets = torch.sparse_csr_tensor(counts.indptr, counts.indices, np.log(counts.data), counts.shape)
        for step in range(STEPS):
            # Every pair at once: the products are taken only where a count exists.
            errors = torch.sparse.sampled_addmm(targets, sides[0], sides[1].T, beta=-1).values().numpy()
            slopes = sparse.csr_matrix((weights * errors, counts.indices, counts.indptr), counts.shape)
            gradients = slopes @ context, slopes.T @ word
            gradients[0][:, -1] = gradients[1][:, -2] = 0
            sides[0].grad, sides[1].grad = map(torch.from_numpy, gradients)
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - step / STEPS))
            optimiser.step()
            bar.update()
    return word, context


class GloVe(WordVectors):
    def learn(self, documents: list[list[str]], words: list[str]) -> np.ndarray:
        word, context = factorise(cooccurrences(documents, words, self.window), self.size, self.seed)
        return (word + context)[:, :-2]
