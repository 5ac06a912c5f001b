"""Hashes by plain arithmetic. A detector stores them, so they must not follow a library's version."""

import numpy as np


def scrambled(values: np.ndarray) -> np.ndarray:
    """64 bits for each whole number."""
    values = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ values >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return values ^ values >> np.uint64(32)
