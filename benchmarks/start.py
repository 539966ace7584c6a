"""From the command to its first step, with an empty compilation cache and with a full one."""

import os
import subprocess
import sys
import tempfile
import time

# The real command, ended as its first step begins.
_UP_TO_THE_FIRST_STEP = """
import os, sys
from drjax.cli.main import main
from drjax.runtime.devices import Pmapped
Pmapped._launch = lambda *_: os._exit(0)
sys.exit(main(sys.argv[1:]) or "no step was reached")
"""
_FLAGS = [
    "train",
    "--config=full",
    "--config.data.train=synthetic",
    "--config.data.validation=synthetic",
    "--config.data.test=",
    "--config.data.generated_images=160",
]


def measure() -> dict:
    from drjax.data.cache.store import prepare
    from drjax.data.sets.opening import generated_set
    from drjax.model.weights import load_backbone

    # Cropping and downloading are no part of the first start: they would flatter the ratio.
    prepare(generated_set("synthetic", 160, 128, 0).examples, 300)
    for backbone in ("b0", "b3"):
        load_backbone(backbone)
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        cache = {
            "JAX_COMPILATION_CACHE_DIR": f"{folder}/compiled",
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        for seed in (1, 2):
            command = [sys.executable, "-c", _UP_TO_THE_FIRST_STEP, *_FLAGS, f"--seed={seed}"]
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, env=os.environ | cache, check=True)
            seconds.append(round(time.perf_counter() - started, 1))
    return {
        "ratio": round(seconds[1] / seconds[0], 3),
        "first_s": seconds[0],
        "second_s": seconds[1],
    }
