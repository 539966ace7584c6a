"""Choosing and fitting a model's calibration on a labelled sample."""
