import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from drjax.fundus.field import crop_field, place_crop, resize
from drjax.fundus.rim import find_field

ORANGE = (180, 90, 40)


def ellipse_image(width, height, centre, radii, background=0, colour=ORANGE):
    y, x = np.indices((height, width)) + 0.5
    inside = np.hypot((x - centre[0]) / radii[0], (y - centre[1]) / radii[1]) <= 1
    return np.where(inside[..., None], colour, background).astype(np.uint8)


def padded(image, top, bottom, left, right, level=0):
    sides = top, bottom, left, right
    return cv2.copyMakeBorder(image, *sides, cv2.BORDER_CONSTANT, value=(level,) * 3)


def captioned(image, level):
    image = image.copy()
    for place in ((2, 18), (2, len(image) - 4)):
        cv2.putText(
            image, "OD 45 1961-03-02", place, cv2.FONT_HERSHEY_SIMPLEX, 0.6, (level,) * 3, 2
        )
    return image


def on_white(image):
    return np.where(image[..., :1] < 40, 255, image).astype(np.uint8)


@given(
    radius=st.integers(80, 240),
    squash=st.floats(0.6, 1.5),
    margins=st.tuples(*[st.floats(0, 1.2)] * 2, *[st.floats(-0.3, 0.6)] * 2),
    background=st.sampled_from([0, 12, 128, 255]),
    brightness=st.floats(0.35, 1.3),
)
def test_the_rim_is_found_wherever_it_lies(radius, squash, margins, background, brightness):
    radii = np.array([radius * squash, radius])
    left, right, top, bottom = (1 + np.array(margins)) * radii.repeat(2)
    image = ellipse_image(
        round(left + right),
        round(top + bottom),
        (left, top),
        radii,
        background,
        np.multiply(ORANGE, brightness),
    )
    expected = np.add([left, top, left, top], [*-radii, *radii])
    np.testing.assert_allclose(find_field(image).rim, expected, atol=0.025 * radii.max())


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40), st.just(3))),
    st.integers(1, 9),
)
def test_any_image_gives_a_crop(pattern, zoom):
    image, mask = crop_field(pattern.repeat(zoom, axis=0).repeat(zoom, axis=1), 64)
    assert image.shape == (64, 64, 3) and image.dtype == np.uint8
    assert mask.any() and not image[~mask].any()


def test_a_thin_strip_gives_a_crop():
    assert crop_field(np.full((2, 200_000, 3), 90, np.uint8), 64).image.max() == 90


@pytest.mark.parametrize("bars", [0, 45])
def test_a_cut_circle_stays_round_and_its_missing_caps_are_masked(bars):
    cut = ellipse_image(500, 300, (250, 150), (200, 200))
    image, mask = crop_field(padded(cut, bars, bars, 0, 0), 100)
    assert mask[50].all()
    assert mask[:, 50].sum() == pytest.approx(75, abs=1)
    assert np.abs(image[mask].astype(int) - ORANGE).max() <= 12


@pytest.mark.parametrize(
    "save",
    [
        lambda a: a[:, 40:520],
        lambda a: padded(a, 30, 500, 900, 10),
        lambda a: padded(a, 60, 200, 100, 30, 255),
        lambda a: padded(padded(a, 9, 9, 9, 9), 1, 1, 1, 1, 255),
        lambda a: captioned(a, 255),
        lambda a: captioned(on_white(padded(a, 20, 20, 0, 0)), 0),
        lambda a: cv2.resize(a, (300, 360), interpolation=cv2.INTER_AREA),
        lambda a: cv2.resize(a, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC),
    ],
    ids=[
        "cropped",
        "wide border",
        "white margin",
        "outlined",
        "text",
        "white",
        "squashed",
        "large",
    ],
)
def test_the_same_eye_gives_the_same_crop(save, retina, crop):
    image, mask = crop_field(save(retina), 224)
    assert np.mean(mask != crop.mask) < 0.015
    assert cv2.absdiff(image, crop.image)[mask & crop.mask].mean() < 2


def test_a_deep_shadow_is_kept_inside_the_field():
    image = ellipse_image(400, 400, (200, 200), (180, 180))
    shaded = (image * np.linspace(-0.3, 1.2, 400).clip(0, 1)[None, :, None]).astype(np.uint8)
    rim, frame = find_field(shaded)
    np.testing.assert_allclose(rim, (20, 20, 380, 380), atol=4)
    assert frame.left <= 20


def test_a_frame_with_no_rim_is_kept_whole_inside_the_circle(retina):
    rim, frame = find_field(retina[120:360, 120:440])
    assert frame == (0, 0, 320, 240)
    assert rim == (-40, -80, 360, 320)


@pytest.mark.parametrize("height", [50, 400])
def test_fine_stripes_average_out_even_while_the_other_axis_grows(height):
    stripes = np.zeros((100, 1000, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.abs(resize(stripes, 97, height).astype(int) - 100).max() <= 10


def test_a_placed_crop_maps_back_onto_the_original():
    image = ellipse_image(900, 500, (380, 240), (330, 280))
    image[146:154, 496:504, 2] = 255
    crop, original, crop_to_original = place_crop(image, 200, 450)
    np.testing.assert_array_equal(crop.image, crop_field(image, 200).image)
    assert original.shape == (250, 450, 3)
    spot = cv2.moments(np.maximum(crop.image[..., 2].astype(np.float32) - ORANGE[2], 0))
    in_crop = np.array([spot["m10"], spot["m01"], spot["m00"]]) / spot["m00"]
    np.testing.assert_allclose(crop_to_original @ in_crop, (249.5, 74.5), atol=0.1)


@pytest.mark.parametrize("border", [150, 350])
def test_a_border_leaves_the_rim_where_it_was(border):
    image = ellipse_image(1300, 1300, (650, 650), (600, 600))
    alone = find_field(image).rim
    bordered = find_field(padded(image, *[border] * 4)).rim
    np.testing.assert_allclose(np.subtract(bordered, border), alone, atol=0.5)
