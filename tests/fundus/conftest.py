import cv2
import pytest
import skimage.data

from drjax.fundus.field import crop_field


@pytest.fixture(scope="session")
def retina():
    """A real healthy fundus, in a frame that is wider than tall so that a turn shows."""
    square = cv2.resize(skimage.data.retina(), (480, 480), interpolation=cv2.INTER_AREA)
    image = cv2.copyMakeBorder(square, 0, 0, 40, 80, cv2.BORDER_CONSTANT)
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def crop(retina):
    crop = crop_field(retina, 224)
    crop.image.flags.writeable = crop.mask.flags.writeable = False
    return crop
