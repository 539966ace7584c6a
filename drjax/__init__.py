"""Diabetic retinopathy grading in functional JAX and Flax. For research, no diagnosis."""

import lazy_loader

# __init__.pyi lists the public names. Each is imported at first use, so `import drjax` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
