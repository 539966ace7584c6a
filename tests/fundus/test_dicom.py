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
from pydicom.encaps import encapsulate

from drjax.fundus.decode import UnreadableImage, is_photograph, read_photograph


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
    folder = Path(pydicom.__file__).parent / "data" / "test_files"
    twin = pydicom.dcmread(folder / "SC_rgb_rle.dcm").pixel_array
    np.testing.assert_array_equal(read_photograph(folder / "SC_rgb_jpeg_gdcm.dcm", 64), twin)


@pytest.mark.filterwarnings("ignore:End of file")
@pytest.mark.parametrize("form", ["plain", "JPEG"])
def test_half_a_file_is_refused(form, retina, tmp_path):
    path = saved(FORMS[form][0](retina), tmp_path)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(UnreadableImage, match="cut short"):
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
