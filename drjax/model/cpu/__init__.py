"""The layers that are tuned for a CPU."""
