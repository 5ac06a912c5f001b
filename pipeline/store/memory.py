"""Keeps the C library from giving back memory that the next training step will ask for again.

glibc returns each large block to the kernel when it is freed, and mapping it anew took a quarter of a wide
autoencoder's time. Other C libraries are left as they are.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@contextmanager
def reusing_memory() -> Iterator[None]:
    if GLIBC is None:
        yield
        return
    GLIBC.mallopt(M_MMAP_MAX, 0)
    GLIBC.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        GLIBC.mallopt(M_MMAP_MAX, 65_536)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 2**27)
        GLIBC.malloc_trim(2**28)
