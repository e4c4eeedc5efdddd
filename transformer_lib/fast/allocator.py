"""Reusing freed memory for the next step, on Linux."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's numbers for its settings
_MEGABYTE = 2**20
_active = ContextVar("active", default=False)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc's malloc returns a step's activations to the system, and the next step faults them in.

    That can take a fifth of the time, so here it keeps them. Afterwards, both of its thresholds
    are the highest that it would have raised them to by itself.
    """
    if _active.get() or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt, token = ctypes.CDLL(None).mallopt, _active.set(True)
    mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)
    mallopt(_TRIM_THRESHOLD, 1024 * _MEGABYTE)
    try:
        yield
    finally:
        _active.reset(token)
        mallopt(_TRIM_THRESHOLD, 64 * _MEGABYTE)
