"""How far does `p_referable` move when one photograph is saved in another form?

python experiments/forms.py data/idrid [--model=runs/full/seed42]
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pydicom
from jaxtyping import UInt8
from PIL import Image

from drjax import load_model, tune_process
from drjax.fundus.decode import is_photograph
from drjax.inference.saved_model import SHIPPED

LIMIT = 0.1


def write_forms(folder: Path, image: UInt8[np.ndarray, "h w 3"]) -> None:
    """One of each kind that `predict` reads. The lossless kinds differ only in their decoder."""
    picture = Image.fromarray(image)
    picture.save(folder / "lossless.bmp")
    picture.convert("RGBA").save(folder / "alpha.tif")
    cv2.imwrite(
        str(folder / "12 bits.tif"),
        image[..., ::-1].astype(np.uint16) * 16,
        [cv2.IMWRITE_TIFF_COMPRESSION, 1],
    )
    picture.save(folder / "quality 85.jpg", quality=85)
    picture.reduce(3).save(folder / "a third.png", compress_level=1)
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90, expand=True).save(folder / "turned.jpg", exif=exif, quality=95)

    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.OphthalmicPhotography8BitImageStorage
    dataset.set_pixel_data(np.array(picture.convert("YCbCr")), "YBR_FULL", 8)
    dataset.save_as(folder / "ybr.dcm", enforce_file_format=True)

    margin = len(image) // 20
    bordered = np.pad(image, ((margin, 4 * margin), (6 * margin, margin), (0, 0)))
    Image.fromarray(bordered).save(folder / "off centre.bmp")
    white = np.where(bordered.max(-1, keepdims=True) > 12, bordered, np.uint8(255))
    Image.fromarray(white).save(folder / "white.bmp")
    place, scale = (margin, 2 * margin), margin / 30
    cv2.putText(
        bordered, "OD 2024", place, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, margin // 15
    )
    Image.fromarray(bordered).save(folder / "text.bmp")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photographs", type=Path, help="a folder of full-size JPEG files")
    parser.add_argument("--model", type=Path, action="append", help="may be repeated")
    parser.add_argument("--eyes", type=int, default=20)
    flags = parser.parse_args()

    tune_process()
    models = {path: load_model(path) for path in flags.model or [SHIPPED]}
    paths = sorted(filter(is_photograph, flags.photographs.rglob("*")))
    moves: dict[Path, list[np.ndarray]] = {path: [] for path in models}
    for row in np.random.default_rng(0).permutation(len(paths))[: flags.eyes]:
        with tempfile.TemporaryDirectory() as folder:
            write_forms(Path(folder), np.array(Image.open(paths[row]).convert("RGB")))
            for path, model in models.items():
                rows = model.predict([paths[row], folder])
                moves[path].append(abs(rows.p_referable[1:] - rows.p_referable[0]))
    for path, found in moves.items():
        steady = np.sum(np.max(found, axis=1) <= LIMIT)  # a refused form is NaN, and so unsteady
        print(f"{path}: {steady} of {len(found)} eyes stay within {LIMIT} in every form.")
        for form, column in zip(rows.image[1:], np.transpose(found), strict=True):
            print(f"  {form:<16} largest {column.max():.3f}, over it {np.sum(~(column <= LIMIT))}")


if __name__ == "__main__":
    main()
