import os
import pickle
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from drjax.fundus.decode import UnreadableImage, as_rgb8, is_photograph, read_photograph
from drjax.fundus.field import crop_field
from drjax.fundus.pipeline import load_crop

# How a camera stores the upright image under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def deepened(image, bits):
    return np.rint(image * ((2**bits - 1) / 255)).astype(np.uint16)


def with_alpha(image, opaque):
    return np.dstack([image, np.full(image.shape[:2], opaque, image.dtype)])


def write_png(path, image):
    order = [2, 1, 0, 3][: image.shape[2]]
    path.write_bytes(cv2.imencode(".png", image[..., order])[1].tobytes())


def write_tiff(path, image, **options):
    tifffile.imwrite(path, image, photometric="rgb", **options)


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def refusal(path):
    with pytest.raises(UnreadableImage) as caught:
        read_photograph(path, 64)
    return caught.value.status


LOSSLESS = {
    "png": write_png,
    "png, alpha": lambda p, a: write_png(p, with_alpha(a, 255)),
    "png, 16 bits": lambda p, a: write_png(p, deepened(a, 16)),
    "png, 12 bits": lambda p, a: write_png(p, deepened(a, 12)),
    "png, 12 bits and alpha": lambda p, a: write_png(p, with_alpha(deepened(a, 12), 65535)),
    "png, 8 bits in 16": lambda p, a: write_png(p, a.astype(np.uint16)),
    "bmp": lambda p, a: Image.fromarray(a).save(p, "BMP"),
    "tiff, LZW": lambda p, a: Image.fromarray(a).save(p, "TIFF", compression="tiff_lzw"),
    "tiff, alpha": lambda p, a: write_tiff(p, with_alpha(a, 255)),
    "tiff, 16 bits": lambda p, a: write_tiff(p, deepened(a, 16), compression="zlib"),
    "tiff, 12 bits, big-endian": lambda p, a: write_tiff(p, deepened(a, 12), byteorder=">"),
    "tiff, planes": lambda p, a: write_tiff(p, a.transpose(2, 0, 1), planarconfig="separate"),
    "bigtiff": lambda p, a: write_tiff(p, a, bigtiff=True),
}


@pytest.mark.parametrize("form", LOSSLESS)
def test_lossless_forms_give_the_very_pixels_under_any_name(form, retina, tmp_path):
    path = tmp_path / "œil.jpg"
    LOSSLESS[form](path, retina)
    np.testing.assert_array_equal(read_photograph(path, 64), retina)


@pytest.mark.parametrize(
    ("mode", "options"), [("RGB", {}), ("RGB", {"progressive": True}), ("CMYK", {})]
)
def test_jpeg_gives_nearly_the_same_crop(mode, options, retina, crop, tmp_path):
    Image.fromarray(retina).convert(mode).save(tmp_path / "eye", "JPEG", quality=95, **options)
    assert cv2.absdiff(load_crop(tmp_path / "eye", 224).image, crop.image).mean() < 2


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "deep PNG", "deep TIFF"])
def test_exif_orientation_is_undone(form, orientation, retina, tmp_path):
    upright, path = retina[::4, ::4], tmp_path / "eye"
    stored = np.ascontiguousarray(STORED[orientation](upright))
    exif = Image.Exif()
    exif[0x0112] = orientation
    if form == "deep TIFF":
        write_tiff(path, deepened(stored, 16), extratags=[(0x0112, "H", 1, orientation)])
    elif form == "deep PNG":
        write_png(path, deepened(stored, 16))
        png = path.read_bytes()
        path.write_bytes(png[:33] + png_chunk(b"eXIf", exif.tobytes()[6:]) + png[33:])
    else:
        options = {"quality": 100, "subsampling": 0} if form == "JPEG" else {}
        Image.fromarray(stored).save(path, form, exif=exif, **options)
    assert cv2.absdiff(read_photograph(path, 1000), upright.copy()).max() <= 4


def test_transparent_pixels_become_black(tmp_path):
    write_png(tmp_path / "a", np.array([[[200, 100, 50, a] for a in (0, 51, 255)]], np.uint8))
    assert read_photograph(tmp_path / "a", 1).tolist() == [
        [[0, 0, 0], [40, 20, 10], [200, 100, 50]]
    ]


@pytest.mark.parametrize(("zoom", "border", "reduction"), [(8, 0, 8), (4, 0, 4), (2, 1200, 2)])
def test_a_large_jpeg_is_reduced_only_as_far_as_its_field_allows(
    zoom, border, reduction, retina, crop, tmp_path
):
    large = cv2.resize(retina, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    large = cv2.copyMakeBorder(large, border, 0, border, 0, cv2.BORDER_CONSTANT)
    Image.fromarray(large).save(tmp_path / "eye.jpg", quality=95)
    image = read_photograph(tmp_path / "eye.jpg", 224)
    assert len(image) == len(large) // reduction
    assert cv2.absdiff(crop_field(image, 224).image, crop.image).mean() < 2.5


@pytest.mark.parametrize("form", ["JPEG", "PNG", "BMP", "TIFF", "png, 16 bits"])
def test_half_a_file_is_refused(form, retina, tmp_path):
    path = tmp_path / "eye"
    if form in LOSSLESS:
        LOSSLESS[form](path, retina)
    else:
        Image.fromarray(retina).save(path, form)
    os.truncate(path, path.stat().st_size // 2)
    assert refusal(path) == "truncated"


@pytest.mark.parametrize("content", [b"", b"<html>", b"\xff\xd8\xff" + bytes(200), b"II*\0junk"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_what_is_no_image_is_unreadable(content, tmp_path):
    (tmp_path / "eye.jpg").write_bytes(content)
    assert refusal(tmp_path / "eye.jpg") == "unreadable"


def test_deep_planes_are_refused_and_not_scrambled(retina, tmp_path):
    write_tiff(tmp_path / "a", deepened(retina, 16).transpose(2, 0, 1), planarconfig="separate")
    assert refusal(tmp_path / "a") == "unreadable"


def test_a_missing_file_is_named_so(tmp_path):
    assert refusal(tmp_path / "absent.jpg") == "missing"


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize(("width", "status"), [(10_001, "too_large"), (100, "truncated")])
def test_the_pixel_limit_is_judged_from_the_header(depth, width, status, tmp_path):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, 10_000, depth, 2, 0, 0, 0))
    (tmp_path / "a").write_bytes(b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b"x"))
    assert refusal(tmp_path / "a") == status


def test_the_byte_limit(retina, tmp_path):
    write_png(tmp_path / "a", retina)
    os.truncate(tmp_path / "a", 500_000_001)  # sparse, so it takes no room
    assert refusal(tmp_path / "a") == "too_large"


def test_a_refusal_survives_a_trip_between_processes():
    error = pickle.loads(pickle.dumps(UnreadableImage("missing", "There is no such file.")))
    assert (error.status, str(error)) == ("missing", "There is no such file.")


def test_threads_read_the_same_crop(retina, crop, tmp_path):
    write_png(tmp_path / "a", retina)
    with ThreadPoolExecutor(4) as pool:
        for read in pool.map(load_crop, [tmp_path / "a"] * 8, [224] * 8):
            np.testing.assert_array_equal(read.image, crop.image)


def test_photographs_are_known_by_name_or_content(retina, tmp_path):
    for name in ("no_extension", "eye.001", "._eye.png"):
        write_png(tmp_path / name, retina[:8, :8])
    for name in ("broken.JPG", "phone.heic", "labels.csv"):
        (tmp_path / name).write_text("BMI,image,label,patient\n")
    (tmp_path / "folder.png").mkdir()
    found = {path.name for path in tmp_path.iterdir() if is_photograph(path)}
    assert found == {"no_extension", "eye.001", "broken.JPG", "phone.heic"}


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a / 255,
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.int64),
        lambda a: deepened(a, 12),
        lambda a: deepened(a, 16),
        lambda a: with_alpha(a / 255, 1),
        lambda a: with_alpha(a, 0),
        np.asfortranarray,
        Image.fromarray,
    ],
)
def test_arrays_are_normalised(convert, retina):
    image = as_rgb8(convert(retina))
    assert image.dtype == np.uint8 and image.flags.c_contiguous
    np.testing.assert_array_equal(image, retina)


def test_grey_is_repeated_in_each_channel():
    assert as_rgb8(np.array([[7, 9]], np.uint8)).tolist() == [[[7, 7, 7], [9, 9, 9]]]


@pytest.mark.parametrize(
    "array",
    [
        np.zeros((3, 64, 64)),
        np.zeros((2, 8, 8, 3)),
        np.zeros((0, 8, 3)),
        np.full((8, 8, 3), np.nan),
        np.full((8, 8, 3), -2.0),
        np.full((8, 8, 3), "a"),
    ],
)
def test_arrays_that_are_no_image_are_refused(array):
    with pytest.raises(UnreadableImage, match="must"):
        as_rgb8(array)
