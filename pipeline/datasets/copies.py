"""Exact and near copies of texts and images, found in about linear time."""

import zlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pipeline.items.words import WORD
from pipeline.matrices import Ragged

# A link counts as one word: two on one site have most of their parts in common, and lead to different things.
LINK = r"(?:https?://|www\.)[!-~]+"
TEXT_OVERLAP = 0.75
# If each text has more words and pairs of its own than this, what they share is a template, however long it is.
OWN_TERMS = 10
IMAGE_CORRELATION = 0.99
THUMBNAIL, DETAIL = 16, 56
# Grey levels that resizing and compression stay within, and the share of an image's detail that may differ by more.
GREY_TOLERANCE, CHANGED_DETAIL = 12, 0.05
BANDS, HASHES = 12, 4
PAIRS_AT_ONCE = 2000


def words_and_links(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.extract_all(f"{LINK}|{WORD}")


def word_hashes(texts: Sequence[str]) -> Ragged:
    """A number for each word of each text. The words are separated by single spaces, and no text is empty."""
    values, lengths = [np.zeros(0, dtype=np.uint32)], [np.zeros(1, dtype=np.int64)]
    for part in pl.DataFrame({"text": texts}, {"text": pl.String}).iter_slices(10_000):
        lists = part["text"].str.split(" ")
        tokens = lists.explode()
        vocabulary = tokens.unique()
        hashes = [zlib.crc32(word.encode()) for word in vocabulary]
        values.append(tokens.replace_strict(vocabulary, hashes, return_dtype=pl.UInt32).to_numpy())
        lengths.append(lists.list.len().to_numpy())
    return Ragged(np.concatenate(values), np.cumsum(np.concatenate(lengths)))


def term_sets(texts: Ragged, bits: int) -> sparse.csr_matrix:
    """Which words and word pairs each text has, hashed into 2 ** bits columns."""
    previous = np.roll(texts.values, 1)
    pairs = previous * np.uint32(0x9E3779B1) + texts.values
    # A first word follows nothing, and stands for itself again.
    pairs[texts.offsets[:-1]] = texts.values[texts.offsets[:-1]]
    terms = np.stack([texts.values, pairs], axis=1).ravel() >> (32 - bits)
    sets = sparse.csr_matrix((np.ones(len(terms), dtype=bool), terms, 2 * texts.offsets), shape=(len(texts), 2**bits))
    sets.sum_duplicates()
    return sets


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


def joined(partitions: Sequence[np.ndarray]) -> np.ndarray:
    """The clusters of items that share a key in any of the partitions."""
    items = np.arange(len(partitions[0]))
    return clusters(len(items), [same_key(keys, items) for keys in partitions])


def _verified(
    signatures: Iterable[np.ndarray], size: int, alike: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Clusters from the pairs that share a signature and pass the exact comparison."""
    candidates = [same_key(signature, np.arange(size)) for signature in signatures]
    pairs = np.unique(np.concatenate(candidates, axis=1), axis=1)
    chunks = (pairs[:, start : start + PAIRS_AT_ONCE] for start in range(0, pairs.shape[1], PAIRS_AT_ONCE))
    return clusters(size, (chunk[:, alike(*chunk)] for chunk in chunks))


def near_texts(texts: Ragged) -> np.ndarray:
    """Clusters of texts that share most of their words and word pairs, by MinHash."""
    if not len(texts):
        return np.zeros(0, dtype=np.int64)
    sets = term_sets(texts, bits=30)
    sizes, values = np.diff(sets.indptr), sets.indices.astype(np.uint32)

    def signature(band: int) -> np.ndarray:
        combined = np.zeros(len(texts), dtype=np.uint64)
        for number in range(band * HASHES, (band + 1) * HASHES):
            mixed = values * np.uint32(zlib.crc32(b"%d" % number) | 1)
            combined = combined * np.uint64(0x100000001B3) + np.minimum.reduceat(mixed, sets.indptr[:-1])
        return combined

    def alike(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        shared = sets[left].multiply(sets[right]).getnnz(axis=1)
        overlapping = shared >= TEXT_OVERLAP * (sizes[left] + sizes[right] - shared)
        return overlapping & (np.minimum(sizes[left], sizes[right]) - shared <= OWN_TERMS)

    return _verified(map(signature, range(BANDS)), len(texts), alike)


def near_images(thumbnails: np.ndarray, details: np.ndarray) -> np.ndarray:
    """Clusters of images that look the same, by random hyperplanes.

    `thumbnails` is (images, pixels) in colour. All screenshots look alike that small, so `details`, which is
    (images, DETAIL, DETAIL) in grey, has to agree as well.
    """
    if not len(thumbnails):
        return np.zeros(0, dtype=np.int64)
    centred = thumbnails - thumbnails.mean(axis=1, keepdims=True, dtype=np.float32)
    # The added constant keeps flat images, which have no pattern to compare, from matching.
    unit = centred / np.sqrt(np.square(centred).sum(axis=1, keepdims=True) + thumbnails.shape[1] / 4)
    chunks = (details[start : start + PAIRS_AT_ONCE] for start in range(0, len(details), PAIRS_AT_ONCE))
    by_detail = [_signatures(_steps(chunk).reshape(len(chunk), -1), bits=20) for chunk in chunks]
    signatures = [*_signatures(unit, bits=32), *np.hstack(by_detail)]

    def alike(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        correlated = (unit[left] * unit[right]).sum(axis=1) >= IMAGE_CORRELATION
        return correlated & _same_details(details[left], details[right])

    return _verified(signatures, len(unit), alike)


def _signatures(vectors: np.ndarray, bits: int) -> np.ndarray:
    """(bands, vectors): on which side of each of a band's hyperplanes a vector lies."""
    planes = np.random.RandomState(0).randn(vectors.shape[1], 2 * BANDS * bits).astype(np.float32)
    return ((vectors @ planes > 0).reshape(len(vectors), -1, bits) @ (1 << np.arange(bits))).T


def _steps(images: np.ndarray) -> np.ndarray:
    """From each pixel to the next in its row."""
    return np.diff(images.astype(np.int16), axis=2)


def _same_details(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether the steps agree, but for as little as a watermark covers."""
    ours, theirs = _steps(first), _steps(second)
    larger = np.maximum(np.abs(ours), np.abs(theirs))
    # A copy that was blurred or brightened has the same steps, at another height.
    changed = np.abs(ours - theirs) > np.maximum(GREY_TOLERANCE, larger // 2)
    return changed.sum(axis=(1, 2)) <= CHANGED_DETAIL * (larger > GREY_TOLERANCE // 2).sum(axis=(1, 2))
