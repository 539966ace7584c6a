"""Metrics and their intervals: arrays in, arrays out."""
