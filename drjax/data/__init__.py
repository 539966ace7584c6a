"""Label tables, cached crops, splits and loaders. Knows nothing of models."""
