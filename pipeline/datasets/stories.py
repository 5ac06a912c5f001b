"""Which texts retell one story in other words.

A rumour is posted many times over. With its retellings on both sides of a split, a model that only remembers it
scores well, and says nothing about the next rumour.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pipeline.datasets.copies import term_sets
from pipeline.matrices import Ragged

# Two texts are linked from a cosine that chance seldom reaches in their dataset. It is the highest of: this floor,
LEAST_COSINE = 0.06
# this quantile of the cosine with the nearest text once all the words have been shuffled among the texts,
SHUFFLED_QUANTILE = 0.9
# and this multiple of the upper quartile of random pairs, which is high where texts are made of stock phrases.
QUARTILE_MULTIPLE = 5
LEAST_SHARED_TERMS = 3
# The weight of a term that only one text has. It sets that text apart, but is often a typo or a chance pair of words.
UNIQUE_WEIGHT = 0.5
# Stories are merged for this many more rounds, while their texts' mean cosine is this share of the threshold.
MERGES, COHESION = 3, 0.25
# Terms are compared from the rarest up, until they have paired each row with this many others: so time is linear.
PAIRS_A_ROW = 2000
SAMPLE, ROWS_AT_ONCE = 1000, 1000


@dataclass
class Links:
    """Pairs of rows, sorted by the first."""

    first: np.ndarray
    second: np.ndarray
    cosine: np.ndarray

    def __getitem__(self, kept: np.ndarray) -> Links:
        return Links(self.first[kept], self.second[kept], self.cosine[kept])


def find_stories(texts: Ragged, known: np.ndarray) -> np.ndarray:
    """For each text, the position of a text of its story.

    `known` gives that for the texts whose story is settled, and -1 for the others. Those may join a settled story,
    but two settled stories are never merged.
    """
    settled, stories = known >= 0, np.arange(len(texts))
    if settled.all() or len(texts) < 2:
        return np.where(settled, known, stories)
    vectors = _vectors(texts)
    threshold = _threshold(texts, vectors)
    stories = _gather(_links(vectors, ~settled, threshold, LEAST_SHARED_TERMS), settled)
    stories = np.where(settled[stories], known[stories], stories)
    for _ in range(MERGES):
        leaders, numbers, sizes = np.unique(stories, return_inverse=True, return_counts=True)
        means = sparse.csr_matrix(((1 / sizes[numbers]).astype(np.float32), (numbers, np.arange(len(texts))))) @ vectors
        # The unique terms have no column, so their share of each length is added back.
        unique = np.bincount(numbers, 1 - _squared_lengths(vectors)) / sizes**2
        lengths = np.sqrt(_squared_lengths(means) + unique).astype(np.float32)
        links = _links(sparse.diags(1 / lengths) @ means, (sizes > 1) & ~settled[leaders], threshold)
        # The means of large stories all look alike, though their texts do not.
        cohesive = links.cosine * lengths[links.first] * lengths[links.second] >= COHESION * threshold
        stories = leaders[_gather(links[cohesive], settled[leaders])][numbers]
    return stories


def _squared_lengths(rows: sparse.csr_matrix) -> np.ndarray:
    return np.asarray(rows.power(2).sum(axis=1)).ravel()


def _vectors(texts: Ragged) -> sparse.csr_matrix:
    """Each text's terms, weighted by rarity and scaled to length 1. Only those that two texts have get a column."""
    sets = term_sets(texts, bits=min(len(texts.values).bit_length() + 4, 27))
    uses = np.bincount(sets.indices, minlength=sets.shape[1]).astype(np.int32)
    counts = uses[sets.indices]
    weights = np.log(len(texts) / counts, dtype=np.float32) * np.where(counts > 1, 1, UNIQUE_WEIGHT).astype(np.float32)
    lengths = np.sqrt(np.add.reduceat(np.square(weights), sets.indptr[:-1]))
    weights *= np.repeat(1 / np.maximum(lengths, 1e-9), np.diff(sets.indptr)) * (counts > 1)
    columns = np.cumsum(uses > 1, dtype=np.int32)
    vectors = sparse.csr_matrix((weights, columns[sets.indices], sets.indptr), shape=(len(texts), columns[-1] + 1))
    vectors.eliminate_zeros()
    return vectors


def _threshold(texts: Ragged, vectors: sparse.csr_matrix) -> float:
    random = np.random.default_rng(0)
    shuffled = _vectors(Ragged(random.permutation(texts.values), texts.offsets))
    asked = random.permutation(len(texts)) < SAMPLE
    links, nearest = _links(shuffled, asked, LEAST_COSINE), np.zeros(len(texts))
    np.maximum.at(nearest, links.first, links.cosine)
    first = random.integers(len(texts), size=3 * SAMPLE)
    second = (first + random.integers(1, len(texts), size=len(first))) % len(texts)
    usual = np.quantile(np.asarray(vectors[first].multiply(vectors[second]).sum(axis=1)), 0.75)
    return float(max(LEAST_COSINE, np.quantile(nearest[asked], SHUFFLED_QUANTILE), QUARTILE_MULTIPLE * usual))


def _links(rows: sparse.csr_matrix, asked: np.ndarray, threshold: float, least_terms: int = 1) -> Links:
    """From each row that is asked about to the others that reach the threshold, leaving out the commonest terms."""
    uses = rows.getnnz(axis=0).astype(np.int64)
    terms = np.bincount(uses, minlength=2)
    pairs = np.cumsum(terms * np.arange(len(terms)) * (np.arange(len(terms)) - 1))
    most_uses = max(np.searchsorted(pairs, PAIRS_A_ROW * rows.shape[0], "right") - 1, 2)
    rare = sparse.csr_matrix(rows)[:, (uses > 1) & (uses <= most_uses)]
    columns, positions = rare.T.tocsr(), np.flatnonzero(asked)
    signs, found = columns.sign(), [(positions[:0], rare.indices[:0], rare.data[:0])]
    for start in range(0, len(positions), ROWS_AT_ONCE):
        chunk = positions[start : start + ROWS_AT_ONCE]
        cosines = rare[chunk] @ columns
        first = np.repeat(chunk, np.diff(cosines.indptr))
        kept = (cosines.data > threshold) & (cosines.indices != first)
        if least_terms > 1:
            # No weight is zero, so both products have the same entries in the same order.
            kept &= (rare[chunk].sign() @ signs).data >= least_terms
        found.append((first[kept], cosines.indices[kept], cosines.data[kept]))
    return Links(*map(np.concatenate, zip(*found, strict=True)))


def _gather(links: Links, settled: np.ndarray) -> np.ndarray:
    """Each row's leader: the nearest settled row that it is linked to, or else the most linked row of its own links.

    Following chains of links instead would join unrelated stories.
    """
    leaders = np.where(settled, np.arange(len(settled)), -1)
    to_settled = links[settled[links.second]]
    nearest_last = to_settled[np.argsort(to_settled.cosine, kind="stable")]
    leaders[nearest_last.first] = nearest_last.second
    edges = np.searchsorted(links.first, np.arange(len(settled) + 1))
    degrees = np.diff(edges)
    for row in np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)].tolist():
        if leaders[row] < 0:
            linked = links.second[edges[row] : edges[row + 1]]
            leaders[linked[leaders[linked] < 0]] = leaders[row] = row
    return np.where(leaders < 0, np.arange(len(settled)), leaders)
