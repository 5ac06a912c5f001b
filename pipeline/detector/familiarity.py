"""Whether a text is written like those that the detector learned from, and whether a batch has drifted from them.

A text is read as UTF-8, where a run of five bytes is a part of a word in any script. It has three signals: how many of
the training stories share its runs, its opening, and its ending. Each is turned into the share of the training texts
that do as badly, and the logarithms of the three shares are added, as in Fisher's method.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrc

from pipeline.detector.hashing import scrambled

# The share of new items from the training data's own source that is flagged.
FLAGGED = 0.02
RUN_BYTES, OPENING_BYTES, ENDING_BYTES = 5, 4, 2
# Runs are taken from this many bytes at a text's start, and from a sample of this many texts.
READ_BYTES, MOST_TEXTS = 300, 50_000
MOST_BUCKETS, KEPT_QUANTILES = 2**21, 2000
# A batch has drifted if its share is above this multiple of FLAGGED, and chance explains that less often than this.
DRIFT_MULTIPLE, DRIFT_CHANCE = 3, 0.001
# No text has this byte, so it can mark a text's ends.
EDGE = b"\xff"


class Drift(NamedTuple):
    """What `unfamiliar` came to over some items."""

    unfamiliar: int
    items: int
    expected: float  # the share among items like those of training

    @property
    def share(self) -> float:
        return self.unfamiliar / max(self.items, 1)

    @property
    def has_drifted(self) -> bool:
        return bool(bdtrc(self.unfamiliar - 1, self.items, DRIFT_MULTIPLE * FLAGGED) < DRIFT_CHANCE)

    def __str__(self) -> str:
        shares = f"Unlike the training data: {self.share:.1%} of the items, where {self.expected:.1%} is expected."
        warning = " These items have drifted, so the detector's test scores do not hold for them."
        return shares + warning if self.has_drifted else shares


class _Pieces(NamedTuple):
    """The runs, openings and endings of some texts."""

    hashes: np.ndarray
    texts: np.ndarray  # the position of each one's text
    signals: np.ndarray  # 0 for a run, 1 for an opening and 2 for an ending

    @classmethod
    def of(cls, texts: Sequence[str]) -> _Pieces:
        starts = [text[:READ_BYTES].encode(errors="replace")[:READ_BYTES] for text in texts]
        ends = [text[-ENDING_BYTES:].encode(errors="replace")[-ENDING_BYTES:] for text in texts]
        padded = [EDGE * (RUN_BYTES - 1) + start + EDGE for start in starts]
        data = np.frombuffer(b"".join(padded), dtype=np.uint8).astype(np.uint64)
        owners = np.repeat(np.arange(len(texts)), list(map(len, padded)))
        count = len(data) - RUN_BYTES + 1
        runs = np.zeros(count, dtype=np.uint64)
        for place in range(RUN_BYTES):
            runs = runs << np.uint64(8) | data[place : place + count]
        is_in_one_text = owners[:count] == owners[-count:]
        edges = [start[:OPENING_BYTES] for start in starts] + ends
        values = np.append(runs[is_in_one_text], np.array(list(map(int.from_bytes, edges)), dtype=np.uint64))
        signals = np.repeat([0, 1, 2], [len(values) - len(edges), len(texts), len(texts)])
        positions = np.append(owners[:count][is_in_one_text], np.arange(len(edges)) % len(texts))
        return cls(scrambled(values * np.uint64(3) + signals.astype(np.uint64)), positions, signals)

    def means(self, stories: np.ndarray) -> np.ndarray:
        """(signals, texts): the mean logarithm of one more than the stories that have a piece."""
        cells = self.texts * 3 + self.signals
        return (np.bincount(cells, np.log1p(stories, dtype=np.float64)) / np.bincount(cells)).reshape(-1, 3).T


@dataclass(eq=False, repr=False)
class Familiarity:
    stories: np.ndarray  # for each bucket of hashes, how many training stories have a piece in it
    quantiles: np.ndarray  # (signals, quantiles) of the training texts, each judged without its own story
    limit: float
    expected: float  # the share of the training texts above the limit

    @classmethod
    def of(cls, texts: Sequence[str], groups: np.ndarray) -> Self:
        """`groups` numbers each text's story."""
        sample = np.sort(np.random.default_rng(0).permutation(len(texts))[:MOST_TEXTS])
        pieces = _Pieces.of([texts[item] for item in sample.tolist()])
        size = min(4 * len(pieces.hashes), MOST_BUCKETS)
        buckets = (pieces.hashes % np.uint64(size)).astype(np.int64)
        pairs = np.sort(groups[sample].astype(np.int64)[pieces.texts] * size + buckets)
        stories = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % size, minlength=size).astype(np.uint16)
        # A story counts once, so taking one away holds the text's whole story out.
        signals = pieces.means(stories[buckets] - 1)
        quantiles = np.sort(signals, axis=1)[:, :: len(sample) // KEPT_QUANTILES + 1].copy()
        rarities = _rarities(quantiles, signals)
        limit = float(np.quantile(rarities, 1 - FLAGGED, method="higher"))
        return cls(stories, quantiles, limit, float(np.mean(rarities > limit)))

    def is_unfamiliar(self, texts: Sequence[str]) -> np.ndarray:
        if not texts:
            return np.zeros(0, dtype=bool)
        pieces = _Pieces.of(texts)
        signals = pieces.means(self.stories[pieces.hashes % np.uint64(len(self.stories))])
        return _rarities(self.quantiles, signals) > self.limit

    def drift(self, unfamiliar: int, items: int) -> Drift:
        return Drift(unfamiliar, items, self.expected)


def _rarities(quantiles: np.ndarray, signals: np.ndarray) -> np.ndarray:
    as_low = [np.searchsorted(known, values, side="right") for known, values in zip(quantiles, signals, strict=True)]
    return -np.log((np.array(as_low) + 1) / (quantiles.shape[1] + 1)).sum(axis=0)
