"""Translates a JAX function into ONNX, by way of its jaxpr. It knows nothing of any one network.

`translate` walks the jaxpr, and `elementwise`, `shapes` and `contractions` have a rule for each
primitive. The rules build a `graph` out of `tensors`, and `fusions` tidies it.
"""


class Untranslatable(Exception):
    """The function does something that no rule covers. JAX can still run it."""
