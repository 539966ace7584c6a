"""Diabetic retinopathy grading in functional JAX and Flax. For research, no diagnosis."""

import importlib
from typing import Any

# Imported at first use, so that `import drjax` is quick.
_EXPORTS = {
    "drjax.config": ["base_config"],
    "drjax.errors": ["UserError"],
    "drjax.model.fusion": ["Fusion", "fuse", "gate", "init_gate"],
    "drjax.model.heads": [
        "Head",
        "grade_probabilities",
        "init_ordinal_head",
        "ordinal_grade",
        "ordinal_head",
        "ordinal_loss",
    ],
    "drjax.runtime.process": ["tune_process"],
    "drjax.stats.bootstrap": ["bootstrap"],
    "drjax.stats.metrics": ["quadratic_kappa"],
    "drjax.inference.model": ["load_model"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'drjax' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
