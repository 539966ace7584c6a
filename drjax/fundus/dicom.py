"""Read the pixels of a DICOM file, and nothing that could name the patient."""

from pathlib import Path

import numpy as np
import pydicom
from jaxtyping import UInt8

from drjax.fundus.samples import UnreadableImage, as_rgb8, check_pixel_count


def read_dicom(path: Path) -> UInt8[np.ndarray, "h w 3"]:
    """The file's one frame. pydicom turns YBR into RGB."""
    header = pydicom.dcmread(path, stop_before_pixels=True)
    check_pixel_count(header.Columns, header.Rows)
    if int(header.get("NumberOfFrames") or 1) > 1:
        raise UnreadableImage(
            "multiple_frames", "The DICOM file holds several frames. Export each as its own file."
        )
    if not _has_decoder(header.file_meta.TransferSyntaxUID):
        raise UnreadableImage(
            "unsupported_format",
            "No decoder for this DICOM file's compression is installed. "
            "Run `pip install python-gdcm`, or export the file uncompressed.",
        )
    dataset = pydicom.dcmread(path)
    pixels = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return as_rgb8(pydicom.pixels.apply_color_lut(pixels, dataset))
    # 16 often names the container alone, so then the samples decide.
    image = as_rgb8(pixels, dataset.BitsStored if dataset.BitsStored < 16 else None)
    return 255 - image if dataset.PhotometricInterpretation == "MONOCHROME1" else image


def _has_decoder(syntax: pydicom.uid.UID) -> bool:
    try:
        return pydicom.pixels.get_decoder(syntax).is_available
    except NotImplementedError:
        return False
