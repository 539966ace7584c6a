"""The one path from a file to a model's inputs, for training, evaluation and prediction."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from drjax.fundus.augment import Augmentation, augment
from drjax.fundus.decode import Source, read_photograph
from drjax.fundus.field import Crop, PlacedCrop, crop_field, place_crop
from drjax.fundus.histogram import match_histogram
from drjax.fundus.montage import shows_several_fields
from drjax.fundus.quality import quality_status
from drjax.fundus.samples import UnreadableImage, refuse_thumbnail
from drjax.fundus.views import VIEWS, View
from drjax.status import Status


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """All that a model needs done to a crop."""

    views: tuple[tuple[str, int], ...]  # a name in VIEWS and a size, for each branch
    reference: Float[np.ndarray, "3 256"] | None  # the cumulative histogram to match, if any

    @property
    def crop_size(self) -> int:
        return max(size for _, size in self.views)


class Loaded(NamedTuple):
    status: Status
    crop: Crop | None = None  # None if the photograph could not be read
    placed: PlacedCrop | None = None  # the same crop in its photograph, if asked for
    shorter_side: int = 0  # in pixels, as decoded. Only a large JPEG is decoded smaller


def load_photograph(source: Source, size: int, shown_side: int | None = None) -> Loaded:
    """Reads a photograph, crops its field and applies the rules on quality. A bad one never raises.

    Args:
        source: A file's path, a file's bytes, a Pillow image or an RGB array.
        size: The crop's side in pixels.
        shown_side: If given, `placed` holds the photograph, reduced to at most this side.

    Returns:
        The status, and the crop of any photograph that could be read, gradable or not.

    Example:
        >>> crop = load_photograph("left.jpg", 448).crop
    """
    try:
        image = _read(source, size)
    except UnreadableImage as error:
        return Loaded(error.status)
    placed = place_crop(image, size, shown_side) if shown_side else None
    crop = placed.crop if placed else crop_field(image, size)
    return Loaded(quality_status(crop), crop, placed, min(image.shape[:2]))


def load_crop(source: Source, size: int) -> Crop:
    """`load_photograph`'s crop alone, unjudged. Raises `UnreadableImage` where there is none."""
    return crop_field(_read(source, size), size)


def _read(source: Source, size: int) -> UInt8[np.ndarray, "h w 3"]:
    image = read_photograph(source, size)
    refuse_thumbnail(image, size)
    if shows_several_fields(image):
        raise UnreadableImage(Status.MULTIPLE_FIELDS)
    return image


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
