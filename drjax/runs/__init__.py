"""A run's folder, config, data and results, and studies of several runs."""
