"""The rule on quality, and the gradability model that comes with drjax."""

import dataclasses
import math
from pathlib import Path

import cv2
import jax
import numpy as np
import pytest
import tiny
from eyes import MODEL, eye, read_rows, save
from random_models import random_model
from skimage import data

from drjax import UserError, load_model
from drjax.cli.main import main
from drjax.data.sets.opening import open_set
from drjax.files import read_json
from drjax.fundus.field import circle, crop_field, resize
from drjax.fundus.gradability import MIN_QUALITY, Judged, judge
from drjax.fundus.pipeline import load_photograph
from drjax.fundus.quality import quality_status
from drjax.inference.gradability import GRADABILITY, Judge
from drjax.inference.model import Model
from drjax.inference.saved_model import write_model
from drjax.model.architecture import Architecture
from drjax.runs.labelled_sample import open_sample
from drjax.runs.scoring import _cases, _judged, check_quality

RETINA = resize(data.retina(), 512, 512)
FIELD = RETINA[..., :1] > 15
Y, X = np.mgrid[-1:1:512j, -1:1:512j][..., None]


def in_a_circle(picture):
    return np.pad(resize(picture, 448, 448) * circle(448)[..., None], ((20, 20), (60, 60), (0, 0)))


PICTURES = {
    "as taken": (RETINA, "ok"),
    "dim": (RETINA * 0.5, "ok"),
    "greenish": (RETINA * [0.5, 1.3, 1.1], "ok"),
    "drawn": (eye(3, size=256), "ok"),
    "veiled": ((0.25 * RETINA + 0.75 * np.array([190, 130, 90])) * FIELD, "hazy"),
    "dark": (RETINA * 0.13, "too_dark"),
    "stray light": (FIELD * [28, 36, 35], "too_dark"),
    "soft": (cv2.GaussianBlur(RETINA, (0, 0), 3.5), "blurred"),
    "macula in shadow": (RETINA * (1 - 0.95 * np.exp(-((np.hypot(X, Y) / 0.45) ** 4))), "shadowed"),
    "half in shadow": (RETINA * np.where(X < 0, 0.1, 1), "shadowed"),
    "glare": (
        np.where(np.hypot(X - 0.2, Y) < 0.55, 0.1 * RETINA + [215, 200, 180], RETINA),
        "glare",
    ),
    "zoom": (data.retina()[500:900, 450:850], "cut_short"),
    "grainy": (RETINA + FIELD * np.random.default_rng(0).normal(0, 18, RETINA.shape), "noisy"),
    "160 px": (resize(RETINA, 160, 160), "too_small"),
    "no blue": (RETINA * [1, 1, 0], "not_colour"),
    "BGR": (RETINA[..., ::-1], "not_fundus"),
    "cat": (in_a_circle(data.cat()), "not_fundus"),
    "face": (in_a_circle(data.astronaut()[20:230, 120:330]), "not_fundus"),
    "tissue": (in_a_circle(data.immunohistochemistry()), "not_fundus"),
}


def picture(name):
    return PICTURES[name][0].clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("size", [224, 448])
@pytest.mark.parametrize("name", PICTURES)
def test_each_picture_has_its_status(name, size):
    ruled, crop, _, side = load_photograph(picture(name), size)
    judged = Judge(MIN_QUALITY)(crop, ruled, side)
    assert judged.status == PICTURES[name][1]
    assert (judged.quality >= MIN_QUALITY) == (judged.status == "ok")


def test_the_model_is_small_and_is_the_one_that_was_measured():
    assert sum(path.stat().st_size for path in GRADABILITY.iterdir()) < 3e6
    measured = read_json(Path(__file__).parents[2] / "results" / "gradability" / "measured.json")
    assert measured["models"][GRADABILITY.name] == read_json(GRADABILITY / "model.json")["sha256"]
    assert measured["min_quality"] == MIN_QUALITY


def test_the_network_overrules_an_odd_colour_but_never_swapped_channels():
    crop, sure = crop_field(RETINA, 224), {"not_fundus": 0.0, "hazy": 0.0}
    swapped = crop._replace(image=crop.image[..., ::-1])
    assert judge(crop, "not_fundus", 512, 0.0, sure) == ("ok", 1, False)
    assert judge(swapped, "not_fundus", 512, 0.0, sure) == ("not_fundus", 0, False)
    assert judge(crop, "ok", 512, 0.0, sure | {"not_fundus": 0.9}, 0) == ("not_fundus", 0, False)


def test_only_a_poor_photograph_is_saved_by_plain_disease_and_only_if_it_is_referred():
    poor = Judged("hazy", 0.01, poor=True)
    assert [poor.settled(p, True) for p in (0.73, 0.95, math.nan)] == ["hazy", "ok", "hazy"]
    assert poor.settled(0.95, False) == "hazy"  # under a threshold that was set higher still
    assert Judged("not_fundus", 0.0).settled(1.0, True) == "not_fundus"


def grader(bias):
    """It gives every photograph nearly the same answer."""
    saved = random_model(Architecture(("tiny",), "concat", "corn"), 224)
    head = saved.variables["params"]["head"]
    head = jax.tree.map(lambda x: 0.001 * x + (bias if x.ndim == 1 else 0), head)
    variables = saved.variables | {"params": saved.variables["params"] | {"head": head}}
    return dataclasses.replace(saved, variables=variables)


@pytest.mark.parametrize(("bias", "veiled"), [(-6, "hazy"), (6, "ok")])
def test_every_method_follows_the_one_rule(bias, veiled):
    model, pictures = Model(grader(bias)), [*map(picture, ("as taken", "veiled", "cat"))]
    rows, expected = model.predict([*pictures, "absent.jpg"]), ["ok", veiled, "not_fundus"]
    assert rows.status.tolist() == [*expected, "missing"]
    assert rows.referable.tolist() == [bias > 0, True, True, True]
    assert rows.quality[0] > MIN_QUALITY > rows.quality[1] and np.isnan(rows.quality[3])
    assert model.embed(pictures).status.tolist() == expected
    assert [found.status for found in model.explain(pictures)] == expected
    with pytest.raises(UserError, match="2 of 3.*hazy" if bias < 0 else "1 of 3"):
        model.preprocess(pictures)

    lenient = Model(model.saved, min_quality=0)
    assert lenient.predict(pictures).status.tolist() == ["ok", "ok", "not_fundus"]
    assert lenient.predict(pictures[0]).p_referable == rows.p_referable[0]
    assert lenient.identity != model.identity
    assert lenient.with_saved(model.saved).min_quality == 0


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, names = (
        tmp_path_factory.mktemp("poor"),
        ("as taken", "greenish", "veiled", "160 px", "cat"),
    )
    for name in names:
        save(folder / "eyes" / f"{name}.png", picture(name))
    lines = ["image,label", *(f"{name}.png,{grade}" for grade, name in enumerate(names))]
    (folder / "eyes" / "labels.csv").write_text("\n".join(lines))
    return folder / "eyes" / "labels.csv"


def test_predict_and_evaluate_agree_and_say_what_to_do(table, tmp_path, capsys):
    write_model(tmp_path / "model", grader(-6))
    model = f"--model={tmp_path / 'model'}"
    assert main(["predict", str(table.parent), model, f"--output={tmp_path / 'a.csv'}"]) == 0
    assert "Clean the lens" in capsys.readouterr().out
    assert main(["evaluate", str(table), model, f"--output={tmp_path / 'b'}"]) == 0
    predicted, evaluated = (
        {row["image"]: (row["status"], row["quality"]) for row in read_rows(path)}
        for path in (tmp_path / "a.csv", *(tmp_path / "b" / "predictions").glob("*.csv"))
    )
    assert predicted == evaluated
    assert [status for status, _ in evaluated.values()] == [
        "ok",
        "ok",
        "hazy",
        "too_small",
        "not_fundus",
    ]

    flags = [str(table.parent), model, f"--output={tmp_path / 'c.csv'}", "--min_quality=0"]
    assert main(["predict", *flags]) == 0
    assert "Graded 4 of 5" in capsys.readouterr().out


def test_the_summary_counts_poor_photographs_with_plain_disease(table, tmp_path, capsys):
    write_model(tmp_path / "model", grader(6))
    outputs = [f"--output={tmp_path / 'a.csv'}", f"--report={tmp_path / 'a.html'}"]
    assert main(["predict", str(table.parent), f"--model={tmp_path / 'model'}", *outputs]) == 0
    assert "confident of disease in them: 2." in " ".join(capsys.readouterr().out.split())
    assert (tmp_path / "a.html").read_text(encoding="utf-8").count(
        "the model is confident of disease"
    ) == 2


def test_a_run_judges_as_predict_does_unless_it_checks_no_quality(table):
    config = tiny.get_config()
    images = open_sample("ours", open_set(str(table), table.parent).examples, grader(0)).images
    assert _cases(config, images).graded.tolist() == [True, True, False, False, False]
    check_quality(config, images)
    with pytest.raises(UserError, match=r"\(hazy, too_small\)"):
        check_quality(config, images.select([2, 3]))

    public = [dataclasses.replace(example, dataset="aptos2019") for example in images.examples]
    images = dataclasses.replace(images, examples=public, statuses=["ok"] * 5)
    assert set(_judged(config, images)) == {Judged("ok")}


@pytest.mark.parametrize("bad", [-0.1, 50, math.nan, True, "0.5"])
def test_a_threshold_is_a_number_from_0_to_1(bad):
    with pytest.raises(UserError, match="from 0 to 1"):
        load_model(min_quality=bad)


def test_a_model_with_a_small_crop_measures_no_quality_and_takes_no_threshold():
    assert load_model(MODEL).predict(eye(0)).quality is None
    with pytest.raises(UserError, match="at least 224 pixels"):
        load_model(MODEL, min_quality=0.5)


def test_an_odd_colour_hides_no_other_fault():
    half = (RETINA * [0.5, 1.3, 1.1]).clip(0, 255).astype(np.uint8)[:, :215]
    crop = crop_field(half, 448)
    assert quality_status(crop) == "not_fundus"
    sure = {"not_fundus": 0.0, "blurred": 0.0}  # as if the network saw a good fundus
    assert judge(crop, "not_fundus", 512, 0.0, sure) == Judged("cut_short", 0.0)
