"""Say why a crop cannot be graded."""

from drjax.fundus.field import Crop


def quality_status(crop: Crop) -> str:
    return "too_dark" if crop.image.max() < 10 else "ok"
