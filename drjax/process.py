"""Settings that hold for a whole process. Entry points call these; importing never does."""

import ctypes
import platform

import cv2
import jax

from drjax.files import cache_dir

HOST_TIMEOUT_SECONDS = 60

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def tune_process() -> None:
    """Makes this process fast at running models. Call it before any other work."""
    keep_freed_memory()
    cv2.setNumThreads(1)  # images are spread over threads instead
    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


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


def join_hosts(coordinator: str | None, hosts: int | None, host: int | None) -> None:
    """Joins the other processes of one run. What is None is read from Slurm."""
    loopback = coordinator is not None and coordinator.startswith(("localhost:", "127."))
    explicit = None not in (coordinator, hosts, host)
    jax.distributed.initialize(
        coordinator,
        hosts,
        host,
        cluster_detection_method="deactivate" if explicit else "slurm",
        coordinator_bind_address=coordinator if loopback else None,
        heartbeat_timeout_seconds=HOST_TIMEOUT_SECONDS,
    )
