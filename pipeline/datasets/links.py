"""Which items are copies of each other, by their text or by an image."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from pipeline.datasets import copies
from pipeline.datasets.rows import Row
from pipeline.errors import UserError
from pipeline.items.images import SIZE, open_image
from pipeline.matrices import Ragged
from pipeline.progress import progress
from pipeline.store.fingerprint import file_digest

# An image is much used if this many different texts use it, and this share of the items. Its users are no copies.
MUCH_USED_TEXTS, MUCH_USED_SHARE = 10, 0.005


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass
class ImageFacts:
    digests: dict[Path, str]  # of the readable ones
    thumbnails: dict[str, np.ndarray]  # by digest
    details: dict[str, np.ndarray]
    problems: dict[Path, str]

    @classmethod
    def of(cls, paths: set[Path]) -> ImageFacts:
        facts = cls({}, {}, {}, {})
        with progress("Checking images", len(paths), "image") as bar:
            for path in sorted(paths):
                try:
                    # At the size that the backbones use, so that nothing passes here and fails there.
                    image = open_image(path)
                except UserError as error:
                    facts.problems[path] = str(error)
                else:
                    facts.digests[path] = digest = file_digest(path)
                    facts.thumbnails[digest] = np.asarray(image.reduce(SIZE // copies.THUMBNAIL)).ravel()
                    facts.details[digest] = np.asarray(image.convert("L").reduce(SIZE // copies.DETAIL))
                bar.update()
        return facts

    def paths_of(self, row: Row) -> list[Path]:
        """The row's readable images."""
        return [path for path in dict.fromkeys(row.images.values()) if path in self.digests]

    def digests_of(self, row: Row) -> list[str]:
        return [self.digests[path] for path in row.images.values() if path in self.digests]


@dataclass
class Links:
    text_keys: list[str]  # the same for texts that differ only in case, spacing and punctuation
    kinds: dict[str, np.ndarray]  # for each kind of copy, every item's cluster
    much_used: list[list[int]]  # the items that use each such image
    texts: Ragged  # the word hashes of one text from each set of near copies
    text_numbers: np.ndarray  # each item's place in `texts`, or -1 if it has no text

    def joined(self) -> np.ndarray:
        return copies.joined(list(self.kinds.values()))


def _plain(texts: Sequence[str]) -> list[str]:
    parts = pl.DataFrame({"text": texts}).iter_slices(5000)
    joined = (words for part in parts for words in copies.words_and_links(part["text"]).list.join(" "))
    return [words or text for words, text in zip(joined, texts, strict=True)]


def find_links(texts: list[str], images: list[list[str]], facts: ImageFacts) -> Links:
    size, plain = len(texts), _plain(texts)
    keys = [short_hash(text) if text else "" for text in plain]
    # Sorted, so that the order of the rows has no say in which pairs are compared.
    distinct = dict(sorted({key: text for key, text in zip(keys, plain, strict=True) if key}.items()))
    words = copies.word_hashes(list(distinct.values()))
    _, firsts, numbers = np.unique(copies.near_texts(words), return_index=True, return_inverse=True)
    near_text = dict(zip(distinct, numbers.tolist(), strict=True))
    text_numbers = np.array([near_text.get(key, -1) for key in keys])
    with_text = np.flatnonzero(text_numbers >= 0)

    digests = sorted({digest for hashes in images for digest in hashes})
    pictures = (np.array([kind[digest] for digest in digests]) for kind in (facts.thumbnails, facts.details))
    near_image = dict(zip(digests, copies.near_images(*pictures), strict=True))
    users = defaultdict(list)
    for item, hashes in enumerate(images):
        for cluster in {near_image[digest] for digest in hashes}:
            users[cluster].append(item)
    least = max(MUCH_USED_TEXTS, MUCH_USED_SHARE * size)
    much_used = {cluster: items for cluster, items in users.items() if len(set(text_numbers[items])) >= least}
    uses = [
        (item, digest) for item, hashes in enumerate(images) for digest in hashes if near_image[digest] not in much_used
    ]
    with_image = np.array([item for item, _ in uses], dtype=np.int64)
    pairs = {
        "exact_text": copies.same_key([keys[item] for item in with_text], with_text),
        "near_text": copies.same_key(text_numbers[with_text], with_text),
        "exact_image": copies.same_key([digest for _, digest in uses], with_image),
        "near_image": copies.same_key([near_image[digest] for _, digest in uses], with_image),
    }
    kinds = {kind: copies.clusters(size, [found]) for kind, found in pairs.items()}
    return Links(keys, kinds, list(much_used.values()), words.take(firsts), text_numbers)
