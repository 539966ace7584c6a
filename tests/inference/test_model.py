import dataclasses

import cv2
import jax
import numpy as np
import pydicom
import pytest
from eyes import MODEL, eye, read_rows, save
from PIL import Image
from random_models import random_model

from drjax import UserError, load_model
from drjax.data.sets.opening import GENERATED_SITES, generated_set
from drjax.inference.model import Model
from drjax.inference.photographs import Photograph, find_photographs
from drjax.model.architecture import Architecture
from drjax.stats.calibration import Calibration


@pytest.fixture(scope="module", params=["onnx", "jax"])
def model(request):
    return load_model(MODEL, batch_size=4, engine=request.param)


def test_a_runs_test_images_get_its_saved_grades(tiny_run):
    name = "synthetic_other_site"
    saved = read_rows(tiny_run / "predictions" / f"{name}_test.csv")
    paths = {e.image: e.path for e in generated_set(name, 50, 128, GENERATED_SITES[name]).examples}
    risks = np.float32([row["p_referable"] for row in saved])
    for engine, rounding in (("jax", 0), ("onnx", 1e-5)):
        model = load_model(tiny_run, batch_size=8, engine=engine)
        rows = model.predict(paths[row["image"]] for row in saved)
        assert rows.grade.tolist() == [int(row["grade"]) for row in saved]
        np.testing.assert_allclose(rows.p_referable, risks, 0, rounding)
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
def test_the_same_eye_keeps_its_risk_in_every_form(tmp_path, grade):
    model = load_model(MODEL)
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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": ""}, "`path` must name a model's folder, but it is ''"),
        ({"path": 3}, "`path` must name"),
        ({"allow_import": "no"}, "`allow_import` must be True or False, but it is 'no'"),
        ({"batch_size": 0}, "`batch_size` must be a whole number from 1, but it is 0"),
        ({"batch_size": 2.5}, "`batch_size` must be"),
        ({"batch_size": "4"}, "`batch_size` must be"),
        ({"batch_size": True}, "`batch_size` must be"),
        ({"engine": "gpu"}, "`engine` must be one of auto, onnx, jax, but it is 'gpu'"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(UserError, match=message):
        load_model(**{"path": MODEL} | arguments)


def test_every_source_gets_its_own_row(model, tmp_path):
    a, b = (save(tmp_path / f"{grade}.png", eye(grade)) for grade in (0, 4))
    rows = model.predict([a, a, b, b.read_bytes()])
    assert rows.referable.tolist() == [False, False, True, True]
    assert len(model.predict(b.read_bytes())) == 1
    for method in (model.predict, model.embed, model.explain, model.preprocess):
        for nothing in ("", [a, ""], []):
            with pytest.raises(UserError):
                method(nothing)


def test_evidence_comes_with_the_same_rows_and_the_crops_place(model):
    framed = np.pad(eye(3, size=200), ((0, 50), (200, 0), (0, 0)))
    sources = [framed, eye(1), "absent.jpg"]
    ((rows, evidence),) = model.stream_evidence(find_photographs(sources).photographs)
    rounding = {"onnx": 0, "jax": 1e-6}[model.engine]  # XLA fuses the two programs differently
    np.testing.assert_allclose(rows.p_grade, model.predict(sources).p_grade, 0, rounding)
    assert [cells.shape for cells in evidence.cells] == [(3, 48, 48), (3, 64, 64)]
    assert evidence.cells[0][0].max() > 0
    expected = [206 / 400, 6 / 250, 188 / 400, 188 / 250]  # a drawn field fills 94% of its frame
    np.testing.assert_allclose(evidence.box[[0, 2]], [expected, [0] * 4], atol=0.01)


def test_a_refused_photograph_has_no_features(model):
    image, status, features = model.embed([eye(3), 0 * eye(3), "absent.jpg"])
    assert (image[2], status.tolist()) == ("absent.jpg", ["ok", "too_dark", "missing"])
    assert features.dtype == np.float32
    assert np.isfinite(features[0]).all() and np.isnan(features[1:]).all()


@pytest.mark.parametrize("calibration", [None, Calibration(), Calibration(threshold=0.51)])
def test_a_softmax_model_refers_by_its_probability_and_not_its_likeliest_grade(calibration):
    saved = random_model(Architecture(("tiny",), "concat", "softmax"), 64, calibration)
    out = saved.variables["params"]["head"]["out"]
    out |= {"kernel": 0 * out["kernel"], "bias": np.log(np.float32([0.4, 0.05, 0.3, 0.15, 0.1]))}
    rows = Model(saved).predict(eye(2))
    assert rows.p_referable == pytest.approx(0.55)
    assert (rows.grade.tolist(), rows.referable.tolist()) == ([0], [True])


def test_a_yes_or_no_model_gives_a_referral_and_no_grade():
    rows = Model(random_model(Architecture(("tiny",), "concat", "binary"), 64)).predict(eye(2))
    assert (rows.status.tolist(), rows.grade.tolist(), rows.p_grade) == (["ok"], [-1], None)
    assert 0 < rows.p_referable[0] < 1 and rows.referable[0] == (rows.p_referable[0] >= 0.5)


def test_weights_that_are_not_finite_clear_nobody(model):
    variables = jax.tree.map(np.array, model.variables)
    variables["params"]["branch0"]["stem"][0] = np.nan
    with pytest.raises(UserError, match="not finite"):
        model.with_saved(dataclasses.replace(model.saved, variables=variables)).predict(eye(4))


def test_the_identity_follows_the_weights_the_calibration_and_the_engine(model):
    moved = jax.tree.map(lambda x: x + 1e-3, model.variables)
    changes = {"variables": moved}, {"calibration": Calibration(threshold=0.2)}
    others = [model.with_saved(dataclasses.replace(model.saved, **change)) for change in changes]
    others.append(Model(model.saved, 4, "jax" if model.engine == "onnx" else "onnx"))
    assert len({model.identity, *(other.identity for other in others)}) == 4
    assert load_model(MODEL, batch_size=4, engine=model.engine).identity == model.identity
