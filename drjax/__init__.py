"""Diabetic retinopathy grading in functional JAX and Flax. For research, no diagnosis."""
