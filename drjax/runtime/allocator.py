"""The allocator setting that a fast step on a CPU needs."""

import ctypes
import functools
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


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
    hole = libc.malloc(2**31)
    libc.malloc(2**25)
    libc.free(hole)


def release_freed_memory() -> None:
    """Hands back, this once, the pages that `keep_freed_memory` has kept."""
    if libc := _glibc():
        libc.malloc_trim(0)
