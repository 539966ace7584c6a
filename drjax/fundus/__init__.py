"""One photograph, from its file to the views that a model sees. No JAX, no labels."""
