"""The labelled items that a detector has seen, kept as hashes, and which of them a new item copies or retells.

An item is found in three ways: by its exact content; by its wording, whatever its case, punctuation, links and
mentions, and behind a few added words; or by a MinHash sketch of its words and word pairs.
"""

import hashlib
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import regex

from pipeline.detector.hashing import scrambled
from pipeline.fitted import State
from pipeline.items import words
from pipeline.items.items import Images, Items, image_bytes

# What a repost adds or changes: links, mentions, and the marks that style emoji.
NOISE = re.compile(r"(?:https?://|www\.|pic\.twitter\.com/)[!-~]+|@[a-z0-9_]+|[\ufe0f\u200d]")
# Not through polars, which compiles a pattern at every call: that would be most of the time of a service's request.
WORD, ASCII_WORD = regex.compile(words.WORD, regex.V1), re.compile(r"\w+", re.ASCII)
# The similarity from which an item is a retelling, and from which it is a copy.
RETELLING, COPY = 0.5, 0.75
# Short texts are alike by chance, so a retelling must share this many words more than RETELLING asks.
CHANCE_WORDS = 2
# An item is found behind at most this many added words, if it has enough words and is enough of the whole.
PREFIX_WORDS, LEAST_WORDS, LEAST_SHARE = 12, 3, 0.4
# A sketch keeps one byte of each of its hashes, which is too little to rebuild the words from. Four make a band.
HASHES = 64
FACTORS = scrambled(np.arange(HASHES)).astype(np.uint32) | 1
# Mixed into each band's key, so that all the bands can share one index.
BAND_SALTS = FACTORS[: HASHES // 4]
# A band made of common words is shared by many items. Only the first few are compared, so a look-up takes fixed time.
COMPARED_IN_BAND = 8
ITEMS_AT_ONCE, PRODUCTS_AT_ONCE = 2000, 100_000


class Seen(NamedTuple):
    id: str
    label: int  # the class's number
    similarity: float
    learned: bool  # whether the detector was fitted on it


class _Matches(NamedTuple):
    queries: np.ndarray
    items: np.ndarray
    similarities: np.ndarray


class _Texts:
    """A batch of items as hashed words. Text i owns words[starts[i]:ends[i]]."""

    def __init__(self, texts: Sequence[str], images: Sequence[Images]) -> None:
        lists = [(ASCII_WORD if text.isascii() else WORD).findall(NOISE.sub(" ", text.lower())) for text in texts]
        self.lengths = np.array(list(map(len, lists)), dtype=np.int64)
        self.ends = np.cumsum(self.lengths)
        self.starts = self.ends - self.lengths
        self.words = scrambled(np.fromiter(map(zlib.crc32, map(str.encode, chain.from_iterable(lists))), np.uint32))
        # An item without words is known by its images.
        self.contents = np.array(
            [
                _digest(text, [] if size else files)
                for text, files, size in zip(texts, images, self.lengths, strict=True)
            ],
            dtype=np.uint64,
        )

    def wordings(self, skipped: np.ndarray) -> np.ndarray:
        """(texts, skipped): a hash of each text without that many of its first words. It is 0 if none is left."""
        from_end = np.repeat(self.ends, self.lengths) - np.arange(len(self.words))
        sums = np.append(np.uint64(0), np.cumsum(scrambled(self.words + from_end.astype(np.uint64))))
        return sums[self.ends, None] - sums[np.minimum(self.starts[:, None] + skipped, self.ends[:, None])]

    def sketches(self) -> np.ndarray:
        """(texts, HASHES). Two sketches agree in about the share of words and word pairs that the texts share."""
        worded = self.lengths > 0
        pairs = scrambled(np.roll(self.words, 1)) + self.words
        pairs[self.starts[worded]] = self.words[self.starts[worded]]
        shingles = np.stack([self.words, pairs], axis=1).ravel().astype(np.uint32)
        least = np.zeros((HASHES, len(worded)), dtype=np.uint32)
        step = PRODUCTS_AT_ONCE // (len(shingles) + 1) + 1
        for first in range(0, HASHES, step):
            products = FACTORS[first : first + step, None] * shingles
            least[first : first + step, worded] = np.minimum.reduceat(products, 2 * self.starts[worded], axis=1)
        return np.ascontiguousarray(scrambled(least).T, dtype=np.uint8)


def _digest(text: str, images: Images) -> int:
    content = b"".join([text.encode(), *map(image_bytes, images)])
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())


def _batches(items: Items) -> Iterator[_Texts]:
    for start in range(0, len(items), ITEMS_AT_ONCE):
        yield _Texts(items.texts[start : start + ITEMS_AT_ONCE], items.images[start : start + ITEMS_AT_ONCE])


def _bands(sketches: np.ndarray) -> np.ndarray:
    """The keys of each sketch's bands, a sketch after a sketch."""
    return (sketches.view("<u4") ^ BAND_SALTS).ravel()


class _Index:
    """Finds the items that have a key, the earliest first."""

    def __init__(self, keys: np.ndarray) -> None:
        table = pl.DataFrame({"key": keys}).with_row_index().sort("key", maintain_order=True)
        self.keys, self.items = table["key"].to_numpy(), table["index"].to_numpy()

    def find(self, keys: np.ndarray, most: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Positions in `keys`, and the item found for each."""
        first = np.searchsorted(self.keys, keys)
        found = np.flatnonzero(self.keys.take(first, mode="clip") == keys)
        counts = np.searchsorted(self.keys, keys[found], side="right") - first[found]
        which, offsets = np.nonzero(np.arange(most) < counts[:, None])
        return found[which], self.items[first[found[which]] + offsets]


@dataclass(eq=False, repr=False)
class Memory:
    """One entry for each labelled item. Those that the detector learned from come first, and so win a tie."""

    learned: int  # how many those are
    id_bytes: np.ndarray
    id_offsets: np.ndarray
    labels: np.ndarray
    contents: np.ndarray
    wordings: np.ndarray
    sketches: np.ndarray

    @classmethod
    def of(cls, ids: Sequence[str], items: Items, labels: np.ndarray, learned: np.ndarray) -> Self:
        """`labels` are class numbers, and `learned` is true for the items that the detector was fitted on."""
        order = np.argsort(~learned, kind="stable")
        names = [ids[item].encode() for item in order]
        parts = ((part.contents, part.wordings(np.arange(1))[:, 0], part.sketches()) for part in _batches(items))
        return cls(
            int(learned.sum()),
            np.frombuffer(b"".join(names), dtype=np.uint8),
            np.cumsum([0, *map(len, names)]),
            labels[order].astype(np.uint16),
            *(np.concatenate(arrays)[order] for arrays in zip(*parts, strict=True)),
        )

    def state(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def recall(self, items: Items) -> list[Seen | None]:
        """For each item, the labelled one that is most like it, if any is like it enough."""
        return [seen for batch in _batches(items) for seen in self._recall(batch)]

    def _matches(self, batch: _Texts) -> _Matches:
        queries, items = self._by_content.find(batch.contents)
        ways = (_Matches(queries, items, np.ones(len(items))), self._worded_alike(batch), self._sketched_alike(batch))
        return _Matches(*map(np.concatenate, zip(*ways, strict=True)))

    def _recall(self, batch: _Texts) -> list[Seen | None]:
        queries, items, similarities = self._matches(batch)
        # The sort is stable, so among equals the surest way of finding wins.
        order = np.argsort(-similarities, kind="stable")
        seen: list[Seen | None] = [None] * len(batch.lengths)
        for best in order[np.unique(queries[order], return_index=True)[1]].tolist():
            seen[queries[best]] = self._seen(int(items[best]), float(similarities[best]))
        return seen

    def _seen(self, item: int, similarity: float) -> Seen:
        name = self.id_bytes[self.id_offsets[item] : self.id_offsets[item + 1]].tobytes().decode()
        return Seen(name, int(self.labels[item]), round(similarity, 2), item < self.learned)

    def _worded_alike(self, batch: _Texts) -> _Matches:
        skipped = np.arange(PREFIX_WORDS + 1)
        kept = batch.lengths[:, None] - skipped
        shares = kept / np.maximum(batch.lengths[:, None], 1)
        tried = (shares == 1) | ((kept >= LEAST_WORDS) & (shares >= LEAST_SHARE))
        found, items = self._by_wording.find(batch.wordings(skipped)[tried])
        return _Matches(np.nonzero(tried)[0][found], items, shares[tried][found])

    def _sketched_alike(self, batch: _Texts) -> _Matches:
        long_enough = np.flatnonzero(batch.lengths > LEAST_WORDS)
        sketches = batch.sketches()[long_enough]
        found, items = np.array(self._by_band.find(_bands(sketches), COMPARED_IN_BAND)) // len(BAND_SALTS)
        found, items = np.divmod(np.unique(found * len(self.labels) + items), len(self.labels))
        # A sketch cannot show that two texts are the same.
        similarities = np.minimum((sketches[found] == self.sketches[items]).mean(axis=1), 0.99)
        alike = similarities >= RETELLING + CHANCE_WORDS / batch.lengths[long_enough[found]]
        return _Matches(long_enough[found[alike]], items[alike], similarities[alike])

    @cached_property
    def _by_content(self) -> _Index:
        return _Index(self.contents)

    @cached_property
    def _by_wording(self) -> _Index:
        return _Index(self.wordings)

    @cached_property
    def _by_band(self) -> _Index:
        return _Index(_bands(self.sketches))


def first_copies(items: Items) -> np.ndarray:
    """For each item, the position of the first of its set of copies and retellings."""
    firsts = np.arange(len(items))
    if not len(items):
        return firsts
    memory = Memory.of([""] * len(items), items, np.zeros(len(items)), np.ones(len(items), dtype=bool))
    for number, batch in enumerate(_batches(items)):
        queries, found, _ = memory._matches(batch)
        queries = queries + number * ITEMS_AT_ONCE
        np.minimum.at(firsts, np.maximum(queries, found), np.minimum(queries, found))
    while (firsts[firsts] != firsts).any():
        firsts = firsts[firsts]
    return firsts
