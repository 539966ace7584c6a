"""The screening config on a tiny model: every choice that the paper's configs leave off."""

import dataclasses
import functools

import jax
import numpy as np
import pytest
import tiny
from eyes import MODEL, eye, read_rows

from drjax import UserError, load_model
from drjax.config import PACKAGED, load_config, overridden
from drjax.data.sets.opening import GENERATED_SITES, generated_set
from drjax.files import read_json
from drjax.fundus.field import crop_field
from drjax.fundus.pipeline import make_views
from drjax.inference.forward import infer
from drjax.inference.robustness import SHOTS
from drjax.inference.saved_model import read_model
from drjax.model.architecture import Compute
from drjax.model.saliency import apply_explained
from drjax.runs.data import assemble, open_sets
from drjax.runs.scoring import check_calibration_sample
from drjax.workflows.train import Sources, train

SITE = "synthetic_other_site"
CHOICES = {
    "data.generated_images": 160,
    "data.validation_share": 0.45,
    "calibration.sensitivity": 0.8,
    "runtime.steadiness_images": 8,
}


def screening(**changes):
    config = load_config(PACKAGED / "screening.py")
    config.data.train = config.data.validation = ("aptos2019", "messidor2")
    config.data.test, config.data.site_shares = ("messidor2",), ()
    return overridden(tiny.shrink(config), CHOICES | changes)


def metrics_of(folder, changes):
    return train(screening(**changes), 1, folder, Sources(), "screening").to_json()


def test_the_test_set_is_scored_only_when_asked_and_by_the_frozen_model(tmp_path):
    tuned = metrics_of(tmp_path, {"runtime.score_test": False})
    assert sorted(tuned["sets"]) == [f"{SITE}_validation", "synthetic_validation"]
    assert sorted(path.stem for path in tmp_path.glob("predictions/*")) == sorted(tuned["sets"])
    assert list(tuned["sets"][f"{SITE}_validation"]["steadiness"]["shots"]) == list(SHOTS)
    assert tuned["calibrated"]["images"] == sum(figures["n"] for figures in tuned["sets"].values())
    frozen = read_json(tmp_path / "model" / "model.json")

    scored = metrics_of(tmp_path, {"runtime.steadiness_images": 0})
    assert read_json(tmp_path / "model" / "model.json") == frozen
    assert scored["sets"]["synthetic_validation"] == tuned["sets"]["synthetic_validation"]
    assert (scored["sets"][f"{SITE}_test"]["role"], scored["sets"][f"{SITE}_test"]["leaks"]) == (
        "internal",
        {},
    )

    assert metrics_of(tmp_path, {"runtime.score_test": False}) == scored

    saved = read_rows(tmp_path / "predictions" / f"{SITE}_test.csv")
    paths = {e.image: e.path for e in generated_set(SITE, 160, 128, GENERATED_SITES[SITE]).examples}
    rows = load_model(tmp_path, batch_size=8).predict(paths[row["image"]] for row in saved)
    np.testing.assert_allclose(
        rows.p_referable, [float(r["p_referable"]) for r in saved], atol=1e-5
    )
    assert rows.referable.tolist() == [row["referable"] == "1" for row in saved]
    assert (
        rows.referable.tolist() == (rows.p_referable >= scored["calibrated"]["threshold"]).tolist()
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"calibration.sensitivity": 0.99}, "needs 299 referable patients"),
        ({"calibration.fit": False}, "needs `config.calibration.fit`"),
        ({"model.flips": 3}, "Use one of 1, 2, 4"),
    ],
)
def test_what_would_fail_at_the_end_is_refused_before_training(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        metrics_of(tmp_path, change)
    assert not (tmp_path / "checkpoints").exists()


def test_averaging_flips_gives_a_mirrored_view_the_same_answer_and_a_mirrored_map():
    saved = read_model(MODEL)
    views = make_views(crop_field(eye(2), saved.preprocessing.crop_size), saved.preprocessing)
    flipped = [np.stack([v, v[:, ::-1], v[::-1], v[::-1, ::-1]]) for v in views]

    @functools.partial(jax.jit, static_argnums=0)
    def run(flips):
        architecture = dataclasses.replace(saved.architecture, flips=flips)
        inputs = architecture, Compute("stock"), saved.variables, flipped
        explained = apply_explained(architecture, saved.variables, flipped, Compute("stock"))
        return infer(*inputs).features, explained.evidence[0]

    (singly, _), (together, maps) = run(1), run(4)
    assert np.ptp(singly, axis=0).max() > 1e-2 > 1e-5 > np.ptp(together, axis=0).max()
    np.testing.assert_allclose(
        together[0], singly.mean(axis=0), atol=0.01
    )  # the gate is not linear
    assert maps[0].max() > 0
    np.testing.assert_allclose(maps[1][:, ::-1], maps[0], atol=1e-4 * maps[0].max())


def test_a_site_whose_validation_images_all_leak_does_not_drop_out_unnoticed():
    config = screening(**{"calibration.sensitivity": 0.0})
    images = assemble(config, open_sets(config, Sources()))
    leaks = ["a copy" if example.dataset == SITE else "" for example in images.examples]
    with pytest.raises(UserError, match=f"cannot weigh the site {SITE}"):
        check_calibration_sample(config, dataclasses.replace(images, leaks=leaks))
