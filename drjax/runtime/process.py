"""Settings that hold for a whole process. Entry points call these; importing never does.

Importing this does not import JAX, which a command that only grades may never need.
"""

import contextlib
import os
import re
import signal
import sys
import warnings
import zlib
from pathlib import Path
from typing import Any

import cv2

from drjax.files import cache_dir
from drjax.runtime.allocator import keep_freed_memory

HOST_TIMEOUT_SECONDS = 30
_UNREADABLE_ENTRY = r"Error reading persistent compilation cache entry for '(.+?)'"


def tune_process() -> None:
    """Changes process-wide settings so that models run faster. Call it before any other work.

    It tells the memory allocator to keep freed memory for reuse, limits OpenCV to one thread, and
    turns on JAX's compilation cache in drjax's cache folder, unless JAX already has such a folder.
    The commands do this for themselves. Importing drjax does not.

    Example:
        >>> import drjax
        >>> drjax.tune_process()
    """
    keep_freed_memory()
    cv2.setNumThreads(1)  # images are spread over threads instead
    ours = str(cache_dir() / "compiled")
    if jax := sys.modules.get("jax"):
        if not (folder := jax.config.jax_compilation_cache_dir):
            jax.config.update("jax_compilation_cache_dir", folder := ours)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    elif not (folder := os.environ.get("JAX_COMPILATION_CACHE_DIR")):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder = ours  # JAX reads these when imported
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    _heal_compilation_cache(Path(folder))


def _heal_compilation_cache(folder: Path) -> None:
    """Deletes an entry when JAX warns that it cannot read it. JAX then compiles and writes it anew.

    JAX never overwrites an entry, so one that a kill cut short would otherwise stay for ever.
    """
    show = warnings.showwarning

    def heal_or_show(message: Warning | str, *where: Any, **more: Any) -> None:
        if unreadable := re.match(_UNREADABLE_ENTRY, str(message)):
            # The warning names the function, whose entries for other shapes may be sound.
            entries = list(folder.glob(f"{unreadable[1]}-*-cache"))
            with contextlib.suppress(OSError):
                for entry in list(filter(_is_damaged, entries)) or entries:
                    entry.unlink()
                return
        show(message, *where, **more)

    warnings.filterwarnings("always", _UNREADABLE_ENTRY)
    warnings.showwarning = heal_or_show  # type: ignore[assignment]


def _is_damaged(entry: Path) -> bool:
    try:
        zlib.decompress(entry.read_bytes())
    except zlib.error:
        return True
    return False


def join_hosts(coordinator: str | None, hosts: int | None, host: int | None) -> None:
    """Joins the other processes of one run. What is None is read from Slurm."""
    import jax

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
    if jax.default_backend() == "cpu":
        # Only host 0 would find its program in the cache, and on JAX 0.12.1 it then waits for ever
        # on the others' freshly compiled ones. They have to compile anyway, so no time is lost.
        jax.config.update("jax_enable_compilation_cache", False)
