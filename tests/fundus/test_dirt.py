import cv2
import numpy as np
import pytest

from drjax.data.sets.synthetic import draw_fundus
from drjax.fundus import dirt
from drjax.fundus.dirt import dirt_picture, find_dirt, spot_map
from drjax.fundus.field import Crop, circle, masked

SIZE = 160


@pytest.fixture(scope="module")
def eyes():
    rng = np.random.default_rng(0)
    drawn = (draw_fundus(number % 5, rng, 170)[0][5:-5, 5:-5] for number in range(60))
    return [masked(np.ascontiguousarray(image), circle(SIZE)) for image in drawn]


@pytest.fixture(scope="module")
def clean(eyes):
    return list(map(spot_map, eyes))


def places(count, seed):
    """Random points of a coarse grid, away from the centre and the rim."""
    grid = np.mgrid[0.1:0.91:0.05, 0.1:0.91:0.05].reshape(2, -1).T
    distance = np.hypot(*(grid - 0.5).T)
    return np.random.default_rng(seed).permutation(grid[(distance > 0.1) & (distance < 0.42)])[
        :count
    ]


def through(spots, crops, passing=0.8):
    y, x = (np.indices((SIZE, SIZE)) + 0.5) / SIZE
    dark = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * 0.008**2)) for a, b in spots)
    glass = 1 - (1 - passing) * dark[..., None]
    return [Crop((crop.image * glass).astype(np.uint8), crop.mask) for crop in crops]


def distances(found, drawn):
    return np.linalg.norm(found[:, None] - drawn, axis=-1)


@pytest.mark.parametrize(("count", "passing"), [(1, 0.8), (3, 0.8), (30, 0.93), (120, 0.5)])
def test_drawn_dirt_is_found_where_it_was_drawn(eyes, count, passing):
    drawn = places(count, seed=count)
    (found,) = find_dirt(list(map(spot_map, through(drawn, eyes[:16], passing))))
    # The generated lesions are large, and hide the spots that fall on them.
    assert len(found.photographs) >= 12
    assert distances(found.spots, drawn).min(axis=1).max() < 0.01
    assert len(found.spots) >= 2 / 3 * count


@pytest.mark.parametrize("block", [512, 20])
def test_two_dirty_cameras_and_a_clean_one_are_told_apart(eyes, clean, monkeypatch, block):
    monkeypatch.setattr(dirt, "_BLOCK", block)
    dirty = through(places(20, 1), eyes[:26]) + through(places(30, 2), eyes[26:40])
    groups = find_dirt([*map(spot_map, dirty), *clean[40:]])
    assert [group.photographs.tolist() for group in groups] == [[*range(26)], [*range(26, 40)]]


def test_no_more_than_a_block_is_compared_at_once(clean, monkeypatch):
    sizes, correlations = [], dirt._correlations
    monkeypatch.setattr(dirt, "_BLOCK", 20)
    monkeypatch.setattr(dirt, "_correlations", lambda x: sizes.append(len(x)) or correlations(x))
    find_dirt(clean)
    assert max(sizes) == 20


@pytest.mark.parametrize("count", [0, 1, 8, 12, 60])
def test_clean_eyes_raise_no_alarm(clean, count):
    assert find_dirt(clean[:count]) == []


def test_one_spot_in_half_of_the_eyes_may_be_their_fovea(eyes, clean):
    assert find_dirt([*map(spot_map, through([(0.4, 0.5)], eyes[:30])), *clean[30:]]) == []


def test_blank_frames_raise_no_alarm():
    blank = Crop(np.zeros((SIZE, SIZE, 3), np.uint8), circle(SIZE))
    assert find_dirt([spot_map(blank)] * 12) == []


@pytest.mark.parametrize("shift", [0, 2])
def test_copies_of_one_eye_share_its_specks_and_raise_no_alarm(eyes, clean, shift):
    (speckled,), rng = through(places(30, 3), eyes[3:4]), np.random.default_rng(0)

    def copy():
        moved = np.roll(speckled.image, rng.integers(-shift, shift + 1, 2), axis=(0, 1))
        _, jpeg = cv2.imencode(".jpg", (moved * rng.uniform(0.6, 1)).astype(np.uint8))
        return spot_map(masked(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), speckled.mask))

    copies = [copy() for _ in range(20)]
    assert find_dirt(copies) == find_dirt([*copies, *clean[10:]]) == []


def test_the_picture_is_dark_at_the_dirt_and_nowhere_else(eyes):
    drawn = places(10, 4)
    picture = dirt_picture(through(drawn, eyes[:15]), drawn)
    dark = np.argwhere(picture.max(axis=-1) < 60)[:, ::-1] / len(picture)
    assert distances(dark, drawn).min(axis=0).max() < 0.01
    assert distances(dark, drawn).min(axis=1).max() < 0.02
