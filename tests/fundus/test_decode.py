import io
import os
import pickle
import struct
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from drjax.fundus.decode import frame_size, is_photograph, read_photograph
from drjax.fundus.field import crop_field
from drjax.fundus.pipeline import load_crop, load_photograph
from drjax.fundus.samples import UnreadableImage, as_rgb8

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
    "png, 10 bits": lambda p, a: write_png(p, deepened(a, 10)),
    "png, 14 bits": lambda p, a: write_png(p, deepened(a, 14)),
    "ppm": lambda p, a: Image.fromarray(a).save(p, "PPM"),
    "ppm, 10 bits": lambda p, a: p.write_bytes(
        b"P6 600 480 1023\n" + deepened(a, 10).astype(">u2").tobytes()
    ),
    "webp": lambda p, a: Image.fromarray(a).save(p, "WEBP", lossless=True, method=0),
    "jpeg 2000": lambda p, a: Image.fromarray(a).save(p, "JPEG2000"),
    "jpeg 2000, bare": lambda p, a: Image.fromarray(a).save(p, "JPEG2000", no_jp2=True),
    "jpeg 2000, 14 bits": lambda p, a: p.write_bytes(
        cv2.imencode(
            ".jp2", deepened(a, 14)[..., ::-1], [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000]
        )[1]
    ),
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
    assert frame_size(path) == retina.shape[:2]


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


@pytest.mark.parametrize("form", ["JPEG", "PNG", "BMP", "TIFF", "png, 16 bits", "ppm"])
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


@pytest.mark.parametrize("factor", [2, 4, 8, 32, 64, 128])
@pytest.mark.parametrize("dimming", [1, 3])
def test_multiplied_samples_give_the_very_pixels(factor, dimming, retina, tmp_path):
    image = retina // dimming
    if image.max() * np.uint16(factor) > 255:
        image_file = tmp_path / "eye"
        write_png(image_file, image * np.uint16(factor))
        np.testing.assert_array_equal(read_photograph(image_file, 64), image)
    else:  # no sample says that it is not an 8-bit image
        np.testing.assert_array_equal(as_rgb8(image * np.uint16(factor)), image * factor)


def test_samples_that_overshoot_255_are_not_taken_for_a_dim_10_bit_image(retina):
    assert load_photograph(retina.astype(int) + 5, 64).status == "too_dark"


@pytest.mark.parametrize("mode", ["LAB", "HSV", "YCbCr", "CMYK", "P", "RGBX"])
def test_a_pillow_image_of_any_mode_keeps_its_colours(mode, retina):
    image = Image.fromarray(retina)
    image = image.quantize() if mode == "P" else image.convert(mode)
    assert cv2.absdiff(read_photograph(image, 64), retina).mean() < 2


def test_a_deep_file_that_pillow_opened_keeps_its_low_bits(retina, tmp_path):
    write_png(tmp_path / "eye", deepened(retina, 14))
    with Image.open(tmp_path / "eye") as image:
        np.testing.assert_array_equal(read_photograph(image, 64), retina)


def write_pages(path, *pages):
    with tifffile.TiffWriter(path) as tiff:
        for page, kind in pages:
            tiff.write(page, subfiletype=kind)


@pytest.mark.parametrize("bits", [8, 12])
def test_a_tiffs_thumbnails_and_pyramid_are_no_frames(bits, retina, tmp_path):
    image = retina if bits == 8 else deepened(retina, bits)
    thumbnail, half = image[::3, ::3], image[::2, ::2]
    write_pages(tmp_path / "a", (thumbnail, 1), (image, 0), (half, 0), (retina[::5, ::5, 1], 0))
    np.testing.assert_array_equal(read_photograph(tmp_path / "a", 64), retina)
    assert frame_size(tmp_path / "a") == retina.shape[:2]


@pytest.mark.parametrize("step", [1, 2])
def test_a_tiff_with_another_eye_is_refused(step, retina, tmp_path):
    write_pages(tmp_path / "a", (retina, 0), (retina[::step, ::-step], 0))
    with Image.open(tmp_path / "a") as opened:
        assert refusal(tmp_path / "a") == refusal(opened) == "multiple_frames"


@pytest.mark.parametrize("form", ["PNG", "WEBP", "MPO"])
def test_an_animation_or_a_stereo_pair_is_refused(form, retina, tmp_path):
    first, second = Image.fromarray(retina[::4, ::4]), Image.fromarray(retina[::4, ::-4])
    first.save(tmp_path / "a", form, save_all=True, append_images=[second])
    assert refusal(tmp_path / "a") == "multiple_frames"


def encoded(image, form, **options):
    buffer = io.BytesIO()
    Image.fromarray(image).convert(options.pop("mode", "RGB")).save(buffer, form, **options)
    return buffer.getvalue()


def test_a_jpegs_large_preview_is_no_frame(retina):
    preview = Image.fromarray(retina[::2, ::2])
    data = encoded(retina, "MPO", save_all=True, append_images=[preview])
    assert read_photograph(data, 1000).shape == retina.shape


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("JPEG", {"quality": 95}),
        ("JPEG", {"quality": 95, "progressive": True}),
        ("JPEG", {"quality": 95, "mode": "CMYK"}),
        ("JPEG", {"quality": 95, "restart_marker_rows": 1}),
        ("TIFF", {"quality": 95, "compression": "jpeg", "strip_size": 10**7}),
        ("PNG", {"compress_level": 0}),
    ],
)
@pytest.mark.parametrize("where", [0.3, 0.6])
def test_corrupt_data_are_refused(form, options, where, retina):
    data = bytearray(encoded(retina, form, **options))
    assert load_photograph(data, 64).status == "ok"
    start = round(where * len(data))
    data[start : start + 4096] = bytes(4096)
    assert refusal(data) == "unreadable"


def test_a_download_whose_end_stayed_zero_is_refused(retina):
    data = encoded(retina, "JPEG", quality=95)
    zeroed = data[: len(data) // 2].ljust(len(data), b"\0")
    assert {refusal(zeroed), refusal(zeroed + b"\xff\xd9")} <= {"truncated", "unreadable"}


HABITS = {
    "none": lambda data: data,
    "padding": lambda data: data[:-2] + bytes(500) + data[-2:],
    "trailer": lambda data: data + b"the camera's own notes",
    "stray bytes": lambda data: data.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
    "odd version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\2", 1),
    "zeroed scan header": lambda data: data.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0", 1),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_cameras_harmless_habit_neither_refuses_a_jpeg_nor_hides_corruption(habit, retina):
    data = encoded(retina, "JPEG", quality=95)
    with Image.open(io.BytesIO(data)) as image:
        np.testing.assert_array_equal(read_photograph(HABITS[habit](data), 1000), image)
    assert refusal(HABITS[habit](data[:20_000] + bytes(4096) + data[24_096:])) == "unreadable"


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_a_reduced_jpeg_has_pillows_pixels(subsampling, reduction, retina):
    data = encoded(retina[100:381, 130:421], "JPEG", subsampling=subsampling)
    with Image.open(io.BytesIO(data)) as image:
        side = 280 // reduction // 2
        image.draft(None, (2 * side, 2 * side))
        np.testing.assert_array_equal(read_photograph(data, side), image)


@pytest.mark.parametrize("name", ["photographs.zip", "photographs"])
def test_an_archive_is_to_be_unpacked(name, retina, tmp_path):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("eye.jpg", encoded(retina, "JPEG"))
    with pytest.raises(UnreadableImage, match="Unpack it"):
        read_photograph(tmp_path / name, 64)


def test_a_zeroed_sector_is_found_wherever_it_lies(retina):
    data = encoded(retina, "JPEG", quality=98, subsampling=1)  # the decoder alone misses some
    for start in range(1024, len(data) - 1024, 2048):
        assert refusal(data[:start] + bytes(512) + data[start + 512 :]) == "unreadable"


def test_zeros_that_code_a_black_border_are_no_damage(retina):
    data = encoded(np.pad(retina, ((900, 900), (0, 0), (0, 0))), "JPEG", quality=50, optimize=True)
    assert bytes(512) in data
    assert load_photograph(data, 64).status == "ok"
