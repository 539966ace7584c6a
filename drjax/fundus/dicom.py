"""Reads a DICOM file's pixels, and whose they are. Names and birth dates are never returned."""

import hashlib
import io
import re
import unicodedata
import warnings
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pydicom
from jaxtyping import UInt8
from PIL.JpegImagePlugin import JpegImageFile
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, convert_color_space

from drjax.fundus.jpeg import refuse_corrupt
from drjax.fundus.samples import UnreadableImage, as_rgb8, check_pixel_count, opencv_samples
from drjax.status import Status

_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_DOCUMENTS = ("SR", "DOC", "KO", "PR")  # the modalities of reports and notes on images
# By whether the types are implicit, and whether the bytes are little-endian.
_PLAIN_SYNTAXES: dict[tuple[bool | None, bool | None], uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}

_DATES = ("StudyDate", "AcquisitionDate", "AcquisitionDateTime", "ContentDate", "SeriesDate")
_NAMES = ("PatientName", "OtherPatientNames", "PatientBirthName", "PatientMotherBirthName")


class Tags(NamedTuple):
    """What a file says of its photograph. Each text is "" where it says nothing."""

    patient: str = ""  # the ID, which must not be shown if it is private
    eye: str = ""
    date: str = ""  # as 2024-01-31
    camera: str = ""
    patient_is_private: bool = False  # the ID may hold a name or a birth date
    digest: str = ""  # of the image's UID and file name, to stand in for such an ID
    # These tell two people apart, and mean nothing outside this process.
    name_digest: int | None = None
    birth_digest: int | None = None


def read_header(file: Path | BinaryIO) -> pydicom.Dataset:
    return pydicom.dcmread(file, stop_before_pixels=True, force=True)


def is_image(path: Path) -> bool:
    """False for a report, a PDF or the like. A damaged file may have been an image."""
    try:
        header = read_header(path)
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        if header.get("Modality") in _DOCUMENTS and "Rows" not in header:
            return False
        return "Rows" in header or not kind or "Image" in kind.name
    except Exception:  # pydicom raises all kinds
        return True


def read_tags(path: Path) -> Tags:
    """A file that is missing, damaged or no DICOM has empty tags. Its pixels will say why."""
    try:
        # pydicom quotes a malformed value, such as a birth date, in a warning and in its log.
        with pydicom.config.disable_value_validation(), warnings.catch_warnings(action="ignore"):
            return _tags(read_header(path), path) if path.is_file() else Tags()
    except Exception:  # pydicom raises all kinds
        return Tags()


def _tags(header: pydicom.Dataset, path: Path) -> Tags:
    def text(keyword: str) -> str:
        return str(header.get(keyword) or "").strip()

    names = re.findall(r"[^\W\d_]+", _bare(" ".join(map(text, _NAMES))))
    birth = re.sub(r"\D", "", text("PatientBirthDate"))[:8]
    year, month, day = birth[:4], birth[4:6], birth[6:]
    # Many national numbers begin with the birth date, in one of these orders.
    orders = [(y, month, day) for y in (year, year[2:])]
    orders += [(*rest, y) for y in (year, year[2:]) for rest in ((day, month), (month, day))]
    secrets = [name for name in names if len(name) > 1 or not name.isascii()]
    secrets += ["".join(order) for order in orders if day]

    patient = text("PatientID")
    joined = re.sub(r"[\W_]", "", _bare(patient))
    private = any(secret in joined for secret in secrets) or not re.search(r"\d", patient)
    taken = next(filter(None, (re.sub(r"\D", "", text(tag))[:8] for tag in _DATES)), "")
    maker, model = text("Manufacturer"), text("ManufacturerModelName")
    camera = model if _bare(model).startswith(_bare(maker)) else f"{maker} {model}".strip()
    side = (text("ImageLaterality") or text("Laterality")).upper()
    return Tags(
        patient=patient,
        eye={"L": "left", "R": "right"}.get(side, ""),
        date=f"{taken[:4]}-{taken[4:6]}-{taken[6:]}" if len(taken) == 8 and taken != birth else "",
        camera=camera if set(secrets).isdisjoint(re.findall(r"\w+", _bare(camera))) else "",
        patient_is_private=private,
        digest=hashlib.sha256(f"{text('SOPInstanceUID')} {path.name!a}".encode()).hexdigest()[:12],
        name_digest=hash(name) if (name := _bare(text("PatientName")).strip("^ ")) else None,
        birth_digest=hash(birth) if birth else None,
    )


def _bare(text: str) -> str:
    """Without letter case or accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def read_dicom(data: bytes) -> UInt8[np.ndarray, "h w 3"]:
    """The file's one frame."""
    header = read_header(io.BytesIO(data))
    if "Rows" not in header:
        raise UnreadableImage(Status.UNREADABLE, "The DICOM file holds no image.")
    check_pixel_count(header.Columns, header.Rows)
    if int(header.get("NumberOfFrames") or 1) > 1:
        raise UnreadableImage(Status.MULTIPLE_FRAMES)
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    if "PixelData" not in dataset:
        raise UnreadableImage(Status.TRUNCATED)
    if "TransferSyntaxUID" not in dataset.file_meta:  # a file without a preamble may lack it
        dataset.file_meta.TransferSyntaxUID = _PLAIN_SYNTAXES[dataset.original_encoding]
    try:
        pixels = _pixels(dataset)
    except RuntimeError:
        raise UnreadableImage(
            Status.UNREADABLE,
            "The DICOM file is damaged, or compressed in a way that cannot be read. "
            "Export it uncompressed.",
        ) from None
    if pixels.shape[:2] != (dataset.Rows, dataset.Columns):  # frames that the header does not count
        raise UnreadableImage(Status.MULTIPLE_FRAMES)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return as_rgb8(apply_color_lut(pixels, dataset))
    # 16 often names the container alone, so then the samples decide.
    image = as_rgb8(pixels, dataset.BitsStored if dataset.BitsStored < 16 else None)
    return 255 - image if dataset.PhotometricInterpretation == "MONOCHROME1" else image


def _pixels(dataset: pydicom.Dataset) -> np.ndarray:
    """The samples, with YBR turned into RGB exactly once."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.JPEG2000TransferSyntaxes:
        try:
            return dataset.pixel_array
        except RuntimeError:  # Pillow takes neither deep colour nor some encoders' tiles
            return _as_rgb(opencv_samples(_frame(dataset)), dataset)
    if syntax not in _LOSSY_JPEG + _LOSSLESS_JPEG or dataset.BitsStored != 8:
        return dataset.pixel_array
    frame = _frame(dataset)
    with JpegImageFile(io.BytesIO(frame)) as jpeg:
        check_pixel_count(*jpeg.size)
        if syntax in _LOSSLESS_JPEG:  # Pillow reads it, but pydicom does not ask it to
            if "jfif" in jpeg.info or jpeg.info.get("adobe_transform"):
                jpeg.draft("YCbCr", None)  # the samples as stored, whatever the marker claims
            return _as_rgb(np.array(jpeg), dataset)
        refuse_corrupt(frame)
        # Given Adobe's marker Pillow converts to RGB, and pydicom would convert that again.
        transform = jpeg.info.get("adobe_transform")
        if transform or (transform == 0 and "jfif" in jpeg.info):
            return np.array(jpeg)
    return dataset.pixel_array


def _frame(dataset: pydicom.Dataset) -> bytes:
    first, *others = generate_frames(dataset.PixelData, number_of_frames=1)
    if others:
        raise UnreadableImage(Status.MULTIPLE_FRAMES)
    return first


def _as_rgb(samples: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    is_ybr = dataset.PhotometricInterpretation.startswith("YBR_FULL")
    return convert_color_space(samples, "YBR_FULL", "RGB") if is_ybr else samples
