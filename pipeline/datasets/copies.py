"""Exact and near copies of texts and images, found in about linear time."""

import zlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# A Chinese or Japanese character counts as a word.
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+"
COMPARED_WORDS = 300
TEXT_OVERLAP = 0.75
IMAGE_CORRELATION = 0.99
THUMBNAIL = 16
BANDS, HASHES = 12, 4


def words(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.extract_all(WORD)


def clusters(size: int, pairs: Iterable[np.ndarray]) -> np.ndarray:
    """A number for each item, shared by those that a chain of (2, n) pairs joins."""
    left, right = np.concatenate([np.zeros((2, 0), dtype=np.int64), *pairs], axis=1)
    links = sparse.coo_matrix((np.ones(len(left), dtype=bool), (left, right)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def same_key(keys: Sequence | np.ndarray, items: np.ndarray) -> np.ndarray:
    """Pairs each item with the first one that has its key."""
    _, first, inverse = np.unique(np.asarray(keys), return_index=True, return_inverse=True)
    pairs = np.stack([items[first[inverse]], items])
    return pairs[:, pairs[0] != pairs[1]]


def _verified(
    signatures: Iterable[np.ndarray], size: int, alike: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Clusters from the pairs that share a signature and pass the exact comparison."""
    candidates = [same_key(signature, np.arange(size)) for signature in signatures]
    pairs = np.unique(np.concatenate(candidates, axis=1), axis=1)
    chunks = (pairs[:, start : start + 20_000] for start in range(0, pairs.shape[1], 20_000))
    return clusters(size, (chunk[:, alike(*chunk)] for chunk in chunks))


def near_texts(texts: Sequence[str]) -> np.ndarray:
    """Clusters of texts that share most of their words and word pairs, by MinHash. None may be empty."""
    if not texts:
        return np.zeros(0, dtype=np.int64)
    lists = pl.Series(texts).str.slice(0, 20 * COMPARED_WORDS).str.split(" ").list.head(COMPARED_WORDS)
    tokens, lengths = lists.explode(), lists.list.len().to_numpy()
    vocabulary = tokens.unique()
    hashes = [zlib.crc32(word.encode()) for word in vocabulary]
    single = tokens.replace_strict(vocabulary, hashes, return_dtype=pl.UInt32).to_numpy()
    starts = np.cumsum(lengths, dtype=np.int64) - lengths
    previous = np.roll(single, 1)
    previous[starts] = 0
    shingles = np.stack([single, previous * np.uint32(0x9E3779B1) + single], axis=1).ravel()
    sets = sparse.csr_matrix(
        (np.ones(len(shingles), dtype=bool), shingles >> 2, np.append(2 * starts, len(shingles))),
        shape=(len(texts), 2**30),
    )
    sets.sum_duplicates()
    sizes, values = np.diff(sets.indptr), sets.indices.astype(np.uint32)

    def signature(band: int) -> np.ndarray:
        combined = np.zeros(len(texts), dtype=np.uint64)
        for number in range(band * HASHES, (band + 1) * HASHES):
            mixed = values * np.uint32(zlib.crc32(b"%d" % number) | 1)
            combined = combined * np.uint64(0x100000001B3) + np.minimum.reduceat(mixed, sets.indptr[:-1])
        return combined

    def alike(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        shared = sets[left].multiply(sets[right]).getnnz(axis=1)
        return shared >= TEXT_OVERLAP * (sizes[left] + sizes[right] - shared)

    return _verified(map(signature, range(BANDS)), len(texts), alike)


def near_images(thumbnails: np.ndarray) -> np.ndarray:
    """Clusters of images that look the same in small, by random hyperplanes. Shape: (images, pixels)."""
    if not len(thumbnails):
        return np.zeros(0, dtype=np.int64)
    centred = thumbnails - thumbnails.mean(axis=1, keepdims=True, dtype=np.float32)
    # The added constant keeps flat images, which have no pattern to compare, from matching.
    unit = centred / np.sqrt(np.square(centred).sum(axis=1, keepdims=True) + thumbnails.shape[1] / 4)
    planes = np.random.RandomState(0).randn(2 * BANDS, unit.shape[1], 32).astype(np.float32)
    signatures = (np.packbits(unit @ band > 0, axis=1).view(np.uint32).ravel() for band in planes)
    return _verified(signatures, len(unit), lambda a, b: (unit[a] * unit[b]).sum(axis=1) >= IMAGE_CORRELATION)
