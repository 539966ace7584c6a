"""Scores a predictions table."""

from drjax.scoring.score import score_difference, score_predictions

__all__ = ["score_difference", "score_predictions"]
