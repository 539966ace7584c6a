import io
import os
import traceback
from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame

from drjax.fundus.decode import frame_size, is_photograph, read_photograph
from drjax.fundus.samples import UnreadableImage

SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"


def dataset_of(pixels, colour_space="RGB", bits=8):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.OphthalmicPhotography8BitImageStorage
    dataset.PatientName = "Secret^Name"
    dataset.set_pixel_data(np.ascontiguousarray(pixels), colour_space, bits)
    return dataset


def encapsulated(image, syntax, colour_space, form, **options):
    frame = io.BytesIO()
    Image.fromarray(image).save(frame, form, **options)
    dataset = dataset_of(image)
    dataset.PhotometricInterpretation = colour_space
    dataset.PixelData = encapsulate([frame.getvalue()])
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def compressed(image, syntax):
    dataset = dataset_of(image)
    dataset.compress(syntax)
    return dataset


def deflated(image):
    dataset = dataset_of(image)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    return dataset


def deep(image, bits, stated):
    return dataset_of(np.rint(image * ((2**bits - 1) / 255)).astype(np.uint16), bits=stated)


def saved(dataset, folder):
    dataset.save_as(folder / "IM0001", enforce_file_format=True)
    return folder / "IM0001"


# Each form, and the mean error that its own coding brings.
FORMS = {
    "plain": (dataset_of, 0),
    "deflated": (deflated, 0),
    "12 bits": (lambda a: deep(a, 12, 12), 0),
    "12 bits called 16": (lambda a: deep(a, 12, 16), 0),
    "16 bits": (lambda a: deep(a, 16, 16), 0),
    "RLE": (lambda a: compressed(a, uid.RLELossless), 0),
    "JPEG-LS": (lambda a: compressed(a, uid.JPEGLSLossless), 0),
    "JPEG 2000": (
        lambda a: encapsulated(a, uid.JPEG2000Lossless, "YBR_RCT", "JPEG2000", no_jp2=True, mct=1),
        0,
    ),
    "YBR": (lambda a: dataset_of(np.array(Image.fromarray(a).convert("YCbCr")), "YBR_FULL"), 1),
    "JPEG": (
        lambda a: encapsulated(
            a, uid.JPEGBaseline8Bit, "YBR_FULL_422", "JPEG", quality=98, subsampling=1
        ),
        1.5,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_photograph(form, retina, tmp_path):
    make, error = FORMS[form]
    path = saved(make(retina), tmp_path)
    assert is_photograph(path)
    assert cv2.absdiff(read_photograph(path, 64), retina).mean() <= error


def test_lossless_jpeg_gives_what_its_rle_twin_does():
    twin = pydicom.dcmread(SAMPLES / "SC_rgb_rle.dcm").pixel_array
    np.testing.assert_array_equal(read_photograph(SAMPLES / "SC_rgb_jpeg_gdcm.dcm", 64), twin)


@pytest.mark.filterwarnings("ignore:End of file")
@pytest.mark.parametrize("form", ["plain", "JPEG"])
def test_half_a_file_is_refused(form, retina, tmp_path):
    path = saved(FORMS[form][0](retina), tmp_path)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(UnreadableImage, match="is incomplete"):
        read_photograph(path, 64)


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"Rows": 20_000, "Columns": 20_000}, "too_large"),
        ({"NumberOfFrames": 2}, "multiple_frames"),
        ({"PhotometricInterpretation": "SECRET"}, "unreadable"),
    ],
)
def test_refusals_quote_nothing_from_the_header(changes, status, retina, tmp_path):
    dataset = dataset_of(retina)
    dataset.update(changes)
    with pytest.raises(UnreadableImage) as caught:
        read_photograph(saved(dataset, tmp_path), 64)
    assert caught.value.status == status
    assert "secret" not in "".join(traceback.format_exception(caught.value)).lower()


def with_frame(dataset, change):
    dataset.PixelData = encapsulate([change(get_frame(dataset.PixelData, 0, number_of_frames=1))])
    return dataset


JFIF = b"\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0"
ADOBE_YCBCR = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\1"


@pytest.mark.parametrize("colour_space", ["YBR_FULL_422", "YBR_FULL", "RGB"])
@pytest.mark.parametrize("markers", [ADOBE_YCBCR, JFIF + ADOBE_YCBCR])
def test_adobes_marker_gives_the_bare_jpegs_colours(markers, colour_space, retina, tmp_path):
    dataset = encapsulated(retina, uid.JPEGBaseline8Bit, colour_space, "JPEG")
    bare = read_photograph(get_frame(dataset.PixelData, 0, number_of_frames=1), 1000)
    path = saved(with_frame(dataset, lambda frame: frame.replace(JFIF, markers)), tmp_path)
    np.testing.assert_array_equal(read_photograph(path, 64), bare)


@pytest.mark.parametrize("marker", [JFIF, ADOBE_YCBCR])
def test_lossless_jpeg_is_read_whatever_its_markers(marker, tmp_path):
    dataset = pydicom.dcmread(SAMPLES / "SC_rgb_jpeg_gdcm.dcm")
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    marked = frame[:2] + marker + frame[frame.index(b"\xff\xc3") :]
    path = saved(with_frame(dataset, lambda _: marked), tmp_path)
    twin = pydicom.dcmread(SAMPLES / "SC_rgb_rle.dcm").pixel_array
    np.testing.assert_array_equal(read_photograph(path, 64), twin)


def test_jpeg_2000_that_pillow_cannot_read_is_decoded():
    image = read_photograph(SAMPLES / "GDCMJ2K_TextGBR.dcm", 64)
    # It shows the words red, green and blue, from the top down, each in its colour.
    rows = [np.nonzero((image == 255 * colour).all(axis=2))[0].mean() for colour in np.eye(3)]
    assert rows == sorted(rows)


def test_corrupt_jpeg_data_are_refused(retina, tmp_path):
    dataset = with_frame(FORMS["JPEG"][0](retina), lambda f: f[:20_000] + bytes(4096) + f[24_096:])
    with pytest.raises(UnreadableImage, match="corrupt"):
        read_photograph(saved(dataset, tmp_path), 64)


@pytest.mark.parametrize("form", ["with its meta header", "implicit", "explicit"])
def test_a_file_without_a_preamble_or_an_extension_is_found_and_read(form, retina, tmp_path):
    dataset, path = dataset_of(retina), tmp_path / "IM0001"
    if form == "with its meta header":
        path.write_bytes(saved(dataset, tmp_path).read_bytes()[132:])
    else:
        del dataset.file_meta
        dataset.save_as(path, implicit_vr=form == "implicit", little_endian=True)
    assert is_photograph(path)
    assert frame_size(path) == retina.shape[:2]
    np.testing.assert_array_equal(read_photograph(path, 64), retina)


@pytest.mark.parametrize("name", ["test-SR.dcm", "reportsi.dcm", "rtplan.dcm", "waveform_ecg.dcm"])
def test_a_report_is_no_photograph(name):
    assert not is_photograph(SAMPLES / name)


def test_an_image_cut_off_within_its_header_is_still_a_photograph(retina, tmp_path):
    path = saved(dataset_of(retina), tmp_path)
    os.truncate(path, 350)
    assert is_photograph(path)
