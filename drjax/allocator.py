"""The allocator setting that a fast step on a CPU needs."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Stops glibc from handing a step's gigabytes of scratch back to the kernel after each step."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    libc.mallopt(_M_ARENA_MAX, 1)
    # One small block behind the scratch would force a second scratch. So small blocks get a hole
    # of their own, in front. Its pages cost nothing until they are used.
    libc.malloc.restype = ctypes.c_void_p
    hole = libc.malloc(ctypes.c_size_t(2**31))
    libc.malloc(ctypes.c_size_t(2**25))
    libc.free(ctypes.c_void_p(hole))
