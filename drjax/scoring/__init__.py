"""Metrics of a predictions table, by image, eye, patient or group."""
