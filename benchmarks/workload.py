"""The generated inputs that every contestant gets."""

import numpy as np

from drjax.data.examples import Example

BATCH = 16


def random_batch() -> dict:
    rng = np.random.default_rng(0)
    views = tuple(rng.integers(0, 256, (BATCH, size, size, 3), np.uint8) for size in (224, 300))
    return {"views": views, "label": rng.integers(0, 5, BATCH, np.int32)}


def photographs() -> tuple[Example, ...]:
    from drjax.data.sets.opening import generated_set  # slow to import, and most rows need none

    return generated_set("synthetic", count=160, size=384, site=0).examples
