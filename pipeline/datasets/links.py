"""Which items are copies of each other, by their text or by an image."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from pipeline.datasets import copies
from pipeline.datasets.images import SIZE, open_image
from pipeline.errors import UserError
from pipeline.progress import progress
from pipeline.store.fingerprint import file_digest

# An image is a placeholder if this many different texts use it, and this share of the items.
PLACEHOLDER_TEXTS, PLACEHOLDER_SHARE = 10, 0.005


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass
class ImageFacts:
    digests: dict[Path, str]  # of the readable ones
    thumbnails: dict[str, np.ndarray]  # by digest
    problems: dict[Path, str]

    @classmethod
    def of(cls, paths: set[Path]) -> "ImageFacts":
        facts = cls({}, {}, {})
        with progress("Checking images", len(paths), "image") as bar:
            for path in sorted(paths):
                try:
                    # At the size that the backbones use, so that nothing passes here and fails there.
                    small = open_image(path).reduce(SIZE // copies.THUMBNAIL)
                except UserError as error:
                    facts.problems[path] = str(error)
                else:
                    facts.digests[path] = file_digest(path)
                    facts.thumbnails[facts.digests[path]] = np.asarray(small).ravel()
                bar.update()
        return facts


@dataclass
class Links:
    """Each kind of link gives every item a cluster number."""

    text_keys: list[str]  # the same for texts that differ only in case, spacing and punctuation
    kinds: dict[str, np.ndarray]
    placeholders: list[list[int]]  # the items that use each

    def joined(self, *extra: np.ndarray) -> np.ndarray:
        items = np.arange(len(self.text_keys))
        pairs = [copies.same_key(numbers, items) for numbers in self.kinds.values()]
        return copies.clusters(len(items), [*pairs, *extra])


def find_links(texts: list[str], images: list[list[str]], thumbnails: dict[str, np.ndarray]) -> Links:
    size = len(texts)
    plain = [
        joined or text
        for start in range(0, size, 5000)
        for text, joined in zip(
            texts[start : start + 5000],
            copies.words(pl.Series(texts[start : start + 5000])).list.join(" "),
            strict=True,
        )
    ]
    keys = [short_hash(text) if text else "" for text in plain]
    # Sorted, so that the order of the rows has no say in which pairs are compared.
    distinct = sorted({key: text for key, text in zip(keys, plain, strict=True) if key}.items())
    near_text = dict(zip(dict(distinct), copies.near_texts([text for _, text in distinct]), strict=True))
    with_text = np.flatnonzero([bool(key) for key in keys])

    digests = sorted(thumbnails)
    near_image = dict(zip(digests, copies.near_images(np.array([thumbnails[d] for d in digests])), strict=True))
    users = defaultdict(list)
    for item, own in enumerate(images):
        for cluster in {near_image[digest] for digest in own}:
            users[cluster].append(item)
    least = max(PLACEHOLDER_TEXTS, PLACEHOLDER_SHARE * size)
    placeholders = {
        cluster: items
        for cluster, items in users.items()
        if len({near_text.get(keys[item]) for item in items}) >= least
    }
    uses = [(item, d) for item, own in enumerate(images) for d in own if near_image[d] not in placeholders]
    with_image = np.array([item for item, _ in uses], dtype=np.int64)
    pairs = {
        "exact_text": copies.same_key([keys[item] for item in with_text], with_text),
        "near_text": copies.same_key([near_text[keys[item]] for item in with_text], with_text),
        "exact_image": copies.same_key([digest for _, digest in uses], with_image),
        "near_image": copies.same_key([near_image[digest] for _, digest in uses], with_image),
    }
    kinds = {kind: copies.clusters(size, [found]) for kind, found in pairs.items()}
    return Links(keys, kinds, list(placeholders.values()))
