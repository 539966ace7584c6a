import json
import shutil

import cv2
import numpy as np
import pydicom
import pytest
from eyes import MODEL, eye, read_rows, save
from PIL import Image

from drjax import UserError, load_model
from drjax.data.sets.opening import GENERATED_SITES, generated_set
from drjax.inference.photographs import Photograph


@pytest.fixture(scope="module")
def model():
    return load_model(MODEL, batch_size=4)


def test_format_1_still_gives_its_recorded_outputs(model):
    rows, expected = model.predict(MODEL / "photographs"), read_rows(MODEL / "expected.csv")
    assert rows.image.tolist() == [row["image"] for row in expected]
    assert rows.grade.tolist() == [int(row["grade"]) for row in expected]
    recorded = [[float(row[f"p_grade{grade}"]) for grade in range(5)] for row in expected]
    np.testing.assert_allclose(rows.p_grade, recorded, atol=0.02)  # OpenCV's builds round apart


def test_format_2_gives_its_recorded_outputs_and_refers_by_its_own_threshold():
    folder = MODEL.with_name("model_format2")  # the same weights, with flips and a calibration
    rows = load_model(folder, batch_size=4).predict(MODEL / "photographs")
    expected = read_rows(folder / "expected.csv")
    assert rows.grade.tolist() == [int(row["grade"]) for row in expected]
    recorded = [[float(row[f"p_grade{grade}"]) for grade in range(5)] for row in expected]
    np.testing.assert_allclose(rows.p_grade, recorded, atol=0.02)
    assert rows.referable.tolist() == [row["referable"] == "1" for row in expected]
    assert (rows.referable & (rows.grade < 2)).any() and not rows.referable.all()


def test_a_runs_test_images_get_its_saved_grades(tiny_run):
    name = "synthetic_other_site"
    saved = read_rows(tiny_run / "predictions" / f"{name}_test.csv")
    paths = {e.image: e.path for e in generated_set(name, 50, 128, GENERATED_SITES[name]).examples}
    rows = load_model(tiny_run, batch_size=8).predict(paths[row["image"]] for row in saved)
    assert rows.grade.tolist() == [int(row["grade"]) for row in saved]
    risks = [float(row["p_referable"]) for row in saved]
    np.testing.assert_allclose(rows.p_referable, risks, atol=1e-5)
    assert np.ptp(risks) > 1e-3


def test_paths_and_arrays_agree_one_or_many(model, tmp_path):
    images = [eye(grade) for grade in range(5)]
    paths = [save(tmp_path / f"{n}.png", image) for n, image in enumerate(images)]
    expected = model.predict(str(tmp_path)).p_grade
    for many in (paths, images, np.stack(images), [Image.fromarray(image) for image in images]):
        np.testing.assert_array_equal(model.predict(many).p_grade, expected)
    for one in (paths[3], images[3] / 255, Image.fromarray(images[3])):
        np.testing.assert_allclose(model.predict(one).p_grade, expected[3:4], atol=1e-5)


def test_a_refused_row_holds_no_number_that_could_pass_for_healthy(model):
    sources = [0 * eye(0), eye(4)[..., ::-1], np.zeros(3), "absent.jpg", eye(4, size=60)]
    rows = model.predict(sources)
    assert rows.status.tolist() == ["too_dark", "not_fundus", "unreadable", "missing", "too_small"]
    assert (rows.grade == -1).all() and rows.referable.all()
    assert np.isnan(rows.p_referable).all() and np.isnan(rows.p_grade).all()
    assert [found.evidence for found in model.explain(sources)] == [()] * 5


def write_forms(folder, image):
    picture, bgr = Image.fromarray(image), image[..., ::-1]
    for name in ("png", "bmp", "tif"):
        picture.save(folder / f"plain.{name}")
    picture.save(folder / "jpeg without extension", "JPEG", quality=92)
    picture.resize((2048, 2048), Image.BICUBIC).save(folder / "large.jpg", quality=92)
    picture.convert("RGBA").save(folder / "alpha.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90).save(folder / "turned.jpg", exif=exif, quality=92)
    cv2.imwrite(str(folder / "12 bits.png"), bgr.astype(np.uint16) * 16)
    cv2.imwrite(str(folder / "16 bits.tif"), bgr.astype(np.uint16) * 257)

    bordered = np.pad(image, ((30, 170), (260, 40), (0, 0)))
    save(folder / "off centre.png", bordered)
    save(folder / "white.png", np.where(bordered.any(-1, keepdims=True), bordered, np.uint8(255)))
    cv2.putText(bordered, "OD 2024", (8, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    save(folder / "text.png", bordered)

    for space, pixels in (("RGB", image), ("YBR_FULL", np.array(picture.convert("YCbCr")))):
        dataset = pydicom.Dataset()
        dataset.SOPClassUID = pydicom.uid.OphthalmicPhotography8BitImageStorage
        dataset.set_pixel_data(pixels, space, 8)
        if space == "RGB":
            dataset.compress(pydicom.uid.JPEGLSLossless)
        dataset.save_as(folder / f"{space}.dcm", enforce_file_format=True)


@pytest.mark.parametrize("grade", range(5))
def test_the_same_eye_keeps_its_risk_in_every_form(model, tmp_path, grade):
    image = eye(grade, size=384)
    write_forms(tmp_path, image)
    rows = model.predict([image, tmp_path])
    assert rows.status.tolist() == ["ok"] * 15
    np.testing.assert_allclose(rows.p_referable, rows.p_referable[0], atol=0.1)
    assert rows.referable.tolist() == [grade >= 2] * 15


def test_reading_stays_a_few_batches_ahead(model):
    read = []

    class Counted:
        def __array__(self, dtype=None, copy=None):
            read.append(self)
            return np.zeros(3)

    batches = model.stream_predictions([Photograph(str(n), Counted()) for n in range(1000)])
    assert next(batches).image.tolist() == ["0", "1", "2", "3"]
    assert 4 <= len(set(read)) <= 12


def test_a_row_is_the_same_whatever_its_company_and_its_place(model):
    images = [eye(grade % 5, grade) for grade in range(7)]
    together = model.embed(images).features
    np.testing.assert_array_equal(model.embed(images[::-1]).features[::-1], together)
    np.testing.assert_array_equal(model.embed([0 * images[0], *images]).features[1:], together)
    np.testing.assert_array_equal(model.embed(images[5]).features, together[5:6])


def described(**changes):
    return lambda old: json.dumps(json.loads(old) | changes).encode()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("arrays.safetensors", lambda old: old[:-9], "is damaged"),
        ("arrays.safetensors", lambda old: old[:-1] + bytes([old[-1] ^ 1]), "is damaged"),
        ("model.json", lambda old: old[:50], "is damaged"),
        ("model.json", described(views=[["graham", 48]]), "is damaged"),
        ("model.json", described(origin={}), "is damaged"),
        ("model.json", described(format=4), "has format 4.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(tmp_path, file, change, message):
    folder = shutil.copytree(MODEL, tmp_path / "mine")
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    with pytest.raises(UserError, match=f"mine {message}"):
        load_model(folder)


def test_a_models_own_code_runs_only_when_allowed(tmp_path, monkeypatch):
    folder = shutil.copytree(MODEL, tmp_path / "mine")
    description = folder / "model.json"
    description.write_text(description.read_text().replace('"ordinal"', '"a_head_of_mine:head"'))
    code = "from drjax.model.heads import HEADS\nhead = HEADS['ordinal']"
    (tmp_path / "a_head_of_mine.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match="`allow_import`"):
        load_model(folder)
    assert load_model(folder, allow_import=True).saved.architecture.head == "a_head_of_mine:head"
