"""Settings that hold for a whole process. Entry points call these; importing never does."""

import signal

import cv2
import jax

from drjax.files import cache_dir
from drjax.runtime.allocator import keep_freed_memory

HOST_TIMEOUT_SECONDS = 30


def tune_process() -> None:
    """Makes this process fast at running models. Call it before any other work."""
    keep_freed_memory()
    cv2.setNumThreads(1)  # images are spread over threads instead
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def join_hosts(coordinator: str | None, hosts: int | None, host: int | None) -> None:
    """Joins the other processes of one run. What is None is read from Slurm."""
    loopback = coordinator is not None and coordinator.startswith(("localhost:", "127."))
    explicit = None not in (coordinator, hosts, host)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    jax.distributed.initialize(
        coordinator,
        hosts,
        host,
        cluster_detection_method="deactivate" if explicit else "slurm",
        coordinator_bind_address=coordinator if loopback else None,
        heartbeat_timeout_seconds=HOST_TIMEOUT_SECONDS,
    )
    signal.signal(signal.SIGTERM, on_sigterm)  # JAX's preemption service would swallow it
