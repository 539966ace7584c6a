"""Read the pixels of a DICOM file, and nothing that could name the patient."""

import io
from pathlib import Path

import numpy as np
import pydicom
from jaxtyping import UInt8
from PIL.JpegImagePlugin import JpegImageFile
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, convert_color_space
from pydicom.uid import JPEGLossless, JPEGLosslessSV1

from drjax.fundus.samples import UnreadableImage, as_rgb8, check_pixel_count
from drjax.status import Status


def read_dicom(path: Path) -> UInt8[np.ndarray, "h w 3"]:
    """The file's one frame."""
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise UnreadableImage(Status.UNREADABLE, "The DICOM file holds no image.")
    check_pixel_count(header.Columns, header.Rows)
    if int(header.get("NumberOfFrames") or 1) > 1:
        raise UnreadableImage(
            Status.MULTIPLE_FRAMES,
            "The DICOM file holds several frames. Export each as its own file.",
        )
    dataset = pydicom.dcmread(path)
    if "PixelData" not in dataset:
        raise EOFError("truncated")
    try:
        pixels = _pixels(dataset)
    except RuntimeError:
        raise UnreadableImage(
            Status.UNREADABLE,
            "The DICOM file is damaged, or compressed in a way that cannot be read. "
            "Export it uncompressed.",
        ) from None
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return as_rgb8(apply_color_lut(pixels, dataset))
    # 16 often names the container alone, so then the samples decide.
    image = as_rgb8(pixels, dataset.BitsStored if dataset.BitsStored < 16 else None)
    return 255 - image if dataset.PhotometricInterpretation == "MONOCHROME1" else image


def _pixels(dataset: pydicom.Dataset) -> np.ndarray:
    """The samples, with YBR turned into RGB."""
    lossless_jpeg = dataset.file_meta.TransferSyntaxUID in (JPEGLossless, JPEGLosslessSV1)
    if not (lossless_jpeg and dataset.BitsStored == 8):
        return dataset.pixel_array
    # Pillow reads lossless JPEG, but pydicom does not ask it to.
    with JpegImageFile(io.BytesIO(get_frame(dataset.PixelData, 0, number_of_frames=1))) as jpeg:
        check_pixel_count(*jpeg.size)
        pixels = np.array(jpeg)
    is_ybr = dataset.PhotometricInterpretation.startswith("YBR")
    return convert_color_space(pixels, "YBR_FULL", "RGB") if is_ybr else pixels
