"""The one path from a file to a model's inputs, for training, evaluation and prediction."""

import dataclasses
from pathlib import Path

import numpy as np
from jaxtyping import Float

from drjax.fundus.augment import Augmentation, augment
from drjax.fundus.decode import read_photograph
from drjax.fundus.field import Crop, crop_field
from drjax.fundus.histogram import match_histogram
from drjax.fundus.samples import refuse_thumbnail
from drjax.fundus.views import VIEWS, View


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """All that a model needs done to a crop."""

    views: tuple[tuple[str, int], ...]  # a name in VIEWS and a size, for each branch
    reference: Float[np.ndarray, "3 256"] | None  # the cumulative histogram to match, if any

    @property
    def crop_size(self) -> int:
        return max(size for _, size in self.views)


def load_crop(path: Path, size: int) -> Crop:
    """A file's field crop. Raises `UnreadableImage`."""
    image = read_photograph(path, size)
    refuse_thumbnail(image, size)
    return crop_field(image, size)


def make_views(
    crop: Crop,
    preprocessing: Preprocessing,
    augmentation: Augmentation | None = None,
    rng: np.random.Generator | None = None,
) -> tuple[View, ...]:
    """Matches the histogram, augments once for all branches, and makes each branch's view."""
    if preprocessing.reference is not None:
        crop = match_histogram(crop, preprocessing.reference)
    if augmentation is not None:
        if rng is None:
            raise ValueError("Augmentation needs a random generator.")
        crop = augment(crop, augmentation, rng)
    return tuple(VIEWS[name](crop, size) for name, size in preprocessing.views)
