"""The allocator setting that a fast step on a CPU needs, and the limit on what it wastes."""

import ctypes
import functools
import platform

import psutil

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
_HOLE = 2**31
_LEAST_WASTE = 2**28  # bytes. Less is not worth the page faults that follow a release


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    libc = ctypes.CDLL(None)
    libc.malloc.argtypes, libc.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
    libc.free.argtypes = [ctypes.c_void_p]
    return libc


def keep_freed_memory() -> None:
    """Stops glibc from handing a step's gigabytes of scratch back to the kernel after each step."""
    if not (libc := _glibc()):
        return
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    libc.mallopt(_M_ARENA_MAX, 1)
    # One small block behind the scratch would force a second scratch. So small blocks get a hole
    # of their own, in front. Its pages cost nothing until they are used.
    hole = libc.malloc(_HOLE)
    libc.malloc(2**25)
    libc.free(hole)


class ScratchWatch:
    """Hands back the pages that a call's scratch has left behind. Make it before the first call.

    glibc reuses the offcuts of an aligned block for small ones. Now and then those hem the freed
    scratch in, so that it no longer fits and moves. Unwatched, each move keeps another copy of it.
    """

    def __init__(self, scratch: int) -> None:
        self._allowed = scratch + max(scratch // 2, _LEAST_WASTE)
        # A scratch too large for the hole often moves at the second call, so it is released first.
        self._limit = 0 if scratch > _HOLE else _resident() + self._allowed

    def after_call(self) -> None:
        if (libc := _glibc()) and _resident() > self._limit:
            libc.malloc_trim(0)
            self._limit = _resident() + self._allowed


def _resident() -> int:
    return psutil.Process().memory_info().rss
