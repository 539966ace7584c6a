"""The step, the loop and checkpoints. Knows no data set by name."""
