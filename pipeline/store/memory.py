"""Keeps the C library from giving back memory that the next training step will ask for again.

glibc returns each large block to the kernel when it is freed, and mapping it anew took a quarter of a wide
autoencoder's time. Other C libraries are left as they are.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
USUAL_MMAP_MAX = 65_536

# Huge pages for torch's large tensors save another fifth. It reads this when it makes its first one.
if Path("/sys/kernel/mm/transparent_hugepage").exists():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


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
        GLIBC.mallopt(M_MMAP_MAX, USUAL_MMAP_MAX)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 2**27)
        GLIBC.malloc_trim(2**28)


def spare_memory() -> None:
    """Gives large blocks back for the rest of a unit. That is slower, but leaves no gaps between them."""
    if GLIBC is not None:
        GLIBC.mallopt(M_MMAP_MAX, USUAL_MMAP_MAX)
        GLIBC.mallopt(M_MMAP_THRESHOLD, 2**22)
        GLIBC.malloc_trim(0)
