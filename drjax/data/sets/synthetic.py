"""Generated fundus-like images whose lesions follow the grade, for the demo and for tests."""

import csv
import math
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from drjax.data.examples import OEDEMA
from drjax.files import atomic_write
from drjax.grades import NUM_GRADES

# Each site is a camera: its gain for red, green and blue, and the rim's radius in frame heights.
_CAMERAS = (((1.0, 1.0, 1.0), 0.47), ((0.9, 1.08, 1.3), 0.58))
_RETINA = np.array([190, 95, 45], np.float32)
_DISC = (250, 205, 130)
_VESSEL = (165, 58, 32)
_HAEMORRHAGE = (140, 18, 12)
_EXUDATE = (240, 215, 110)
# By grade. Lesions are far larger than real ones, so that they show in a 64 px view.
_HAEMORRHAGES = (0, 3, 6, 11, 17)
_EXUDATES = (0, 0, 4, 9, 15)
_MACULA_RADIUS = 0.3  # in rim radii. An exudate within it makes the label of oedema 1
_SUBPIXEL_BITS = 4


def draw_fundus(
    grade: int, rng: np.random.Generator, size: int, site: int = 0
) -> tuple[UInt8[np.ndarray, "size w 3"], Bool[np.ndarray, "size w"]]:
    """An RGB image, and where its lesions are.

    Site 0's frame is square. Site 1 has another tint, and a wider frame that cuts the rim at top
    and bottom.
    """
    image, lesions, _ = _draw_eye(grade, rng, size, site)
    return image, lesions


def _draw_eye(
    grade: int, rng: np.random.Generator, size: int, site: int
) -> tuple[UInt8[np.ndarray, "size w 3"], Bool[np.ndarray, "size w"], bool]:
    """The image, its lesions, and whether it has macular oedema."""
    gains, radius = _CAMERAS[site]
    width = max(size, round(2.1 * radius * size))
    radius *= size
    centre = np.array([width - 1, size - 1]) / 2
    x = (np.arange(width, dtype=np.float32)[None, :] - np.float32(centre[0])) / radius
    y = (np.arange(size, dtype=np.float32)[:, None] - np.float32(centre[1])) / radius

    image = np.empty((size, width, 3), np.uint8)
    image[:] = _RETINA
    disc = np.array([rng.choice([-1, 1]) * rng.uniform(0.45, 0.6), rng.uniform(-0.12, 0.12)])
    _draw_spot(image, centre + radius * disc, radius * 0.12, _DISC)
    for vessel in _vessels(disc, rng):
        points = np.rint((centre + radius * vessel) * 2**_SUBPIXEL_BITS).astype(np.int32)
        thickness = max(1, round(radius / 70))
        cv2.polylines(image, [points], False, _VESSEL, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    lesions = np.zeros((size, width), np.uint8)
    colours = [_HAEMORRHAGE] * _HAEMORRHAGES[grade] + [_EXUDATE] * _EXUDATES[grade]
    macula, oedema = centre + radius * np.array([_macula_x(disc), 0]), False
    for colour in colours:
        angle, distance = rng.uniform(0, 2 * np.pi), 0.75 * np.sqrt(rng.random())
        place = centre + radius * distance * np.array([np.cos(angle), np.sin(angle)])
        extent = radius * rng.uniform(0.055, 0.08)
        _draw_spot(image, place, extent, colour)
        _draw_spot(lesions, place, extent, (255,))
        oedema |= colour == _EXUDATE and math.dist(place, macula) < _MACULA_RADIUS * radius

    tint = (np.array(gains) * rng.uniform(0.75, 1) * rng.uniform(0.95, 1.05, 3)).astype(np.float32)
    lit = image * _lighting(x, y, disc, rng)[..., None] * tint
    lit += 1.5 * rng.standard_normal((size, width, 1), np.float32)
    lit *= np.clip(radius * (1 - np.hypot(x, y)) + 0.5, 0, 1)[..., None]
    return np.rint(np.clip(lit, 0, 255)).astype(np.uint8), lesions > 127, bool(oedema)


def write_synthetic_set(folder: Path, count: int, size: int, seed: int, site: int = 0) -> None:
    """Writes `folder/images/*.png` and `folder/labels.csv`, replacing the folder.

    A patient has two eyes of one grade, and the grades take turns. An eye has oedema if an
    exudate lies on its macula.
    """
    with atomic_write(folder) as draft:
        (draft / "images").mkdir(parents=True)
        with (draft / "labels.csv").open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["image", "label", "patient", OEDEMA])
            for index in range(count):
                number, eye = divmod(index, 2)
                grade = number % NUM_GRADES
                patient = f"site{site}_{number:05d}"
                name = f"{patient}_{('left', 'right')[eye]}.png"
                image, _, oedema = _draw_eye(
                    grade, np.random.default_rng([seed, site, index]), size, site
                )
                _, png = cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
                (draft / "images" / name).write_bytes(png.tobytes())
                table.writerow([name, grade, patient, int(oedema)])


def _vessels(
    disc: Float[np.ndarray, " 2"], rng: np.random.Generator
) -> Float[np.ndarray, "vessel point 2"]:
    """Paths that leave the disc in all directions and wander, in units of the rim's radius."""
    start = np.linspace(0, 2 * np.pi, 8, endpoint=False) + rng.uniform(0, 0.8, 8)
    heading = start[:, None] + np.cumsum(rng.normal(0, 0.22, (8, 14)), axis=1)
    steps = 0.09 * np.stack([np.cos(heading), np.sin(heading)], axis=-1)
    return disc + np.cumsum(steps, axis=1) - steps


def _lighting(
    x: Float[np.ndarray, "1 w"],
    y: Float[np.ndarray, "h 1"],
    disc: Float[np.ndarray, " 2"],
    rng: np.random.Generator,
) -> Float[np.ndarray, "h w"]:
    """Light that falls off to the rim and to one side, and the macula's shade."""
    tilt_x, tilt_y = rng.uniform(-0.08, 0.08, 2).tolist()
    macula = np.exp(-((x - _macula_x(disc)) ** 2 + y**2) / 0.04)
    return 1 - 0.3 * (x**2 + y**2) + tilt_x * x + tilt_y * y - 0.2 * macula


def _macula_x(disc: Float[np.ndarray, " 2"]) -> float:
    return -0.2 * float(disc[0])


def _draw_spot(
    canvas: np.ndarray, centre: Float[np.ndarray, " 2"], radius: float, colour: tuple[int, ...]
) -> None:
    x, y, r = (round(value * 2**_SUBPIXEL_BITS) for value in (*centre, radius))
    cv2.circle(canvas, (x, y), r, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
