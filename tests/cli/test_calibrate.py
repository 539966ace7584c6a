"""A clinic whose model under-grades, because its logits were shifted by a known amount."""

import contextlib
import dataclasses
import io
import shutil

import numpy as np
import pytest
from eyes import MODEL, eye, read_rows, save
from sklearn.metrics import roc_auc_score

from drjax import base_config, load_model
from drjax.calibration.calibrated_model import calibrated_model, cases_of, head_of, with_features
from drjax.calibration.fitting import Outcome, Plan, fit_candidates
from drjax.cli.main import main
from drjax.data.examples import Example
from drjax.data.sets.opening import open_set
from drjax.files import read_json
from drjax.inference.robustness import SHOTS
from drjax.inference.saved_model import read_model, write_model
from drjax.runs.labelled_sample import open_sample
from drjax.runs.scoring import calibrate_run, check_calibration_sample

SHIFT = -3.0
GRADES = [0, 1, 2, 3, 4] * 10  # of each patient


def run(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as said, contextlib.redirect_stderr(said):
        status = main([*map(str, arguments), "--batch_size=4"])
    return status, " ".join(said.getvalue().split())


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    rows = []
    for patient, grade in enumerate(GRADES):
        for number, side in enumerate("LR"):
            save(folder / f"{patient}{side}.png", eye(grade, 2 * patient + number))
            rows.append(f"{patient}{side},{grade},{'yes' if grade > 1 else 'no'},p{patient},{side}")
    shutil.copy(min((MODEL / "photographs").glob("seen_*")), folder / "trained.png")
    header = "image,label,referable_label,patient,eye"
    more = ["trained,0,no,q,L", "gone,2,yes,r,L"]
    (folder / "sample.csv").write_text("\n".join([header, *rows[:70], *more]))
    (folder / "others.csv").write_text("\n".join([header, *rows[70:]]))

    saved = read_model(MODEL)
    saved.variables["params"]["head"]["out"]["bias"] = (
        saved.variables["params"]["head"]["out"]["bias"] + SHIFT
    )
    write_model(folder / "shifted", saved)
    return folder


def calibrate(clinic, output, *flags, model="shifted"):
    return run(
        "calibrate",
        clinic / "sample.csv",
        f"--model={clinic / model}",
        f"--output={output}",
        *flags,
    )


@pytest.fixture(scope="module")
def calibrated(clinic):
    original = {path: path.read_bytes() for path in (clinic / "shifted").iterdir()}
    status, said = calibrate(clinic, clinic / "calibrated")
    assert status == 0, said
    assert {path: path.read_bytes() for path in (clinic / "shifted").iterdir()} == original
    return read_json(clinic / "calibrated" / "calibration.json"), said


def test_it_mends_the_model_for_other_patients(clinic, calibrated):
    record, _ = calibrated
    assert record["after"]["qwk"]["value"] > record["before"]["qwk"]["value"] + 0.1
    rows = read_rows(clinic / "others.csv")
    paths, labels = [clinic / f"{r['image']}.png" for r in rows], [int(r["label"]) for r in rows]
    right, wrong, mended = (
        load_model(model, batch_size=4).predict(paths)
        for model in (MODEL, clinic / "shifted", clinic / "calibrated")
    )
    errors = [np.abs(found.grade - labels).mean() for found in (right, wrong, mended)]
    assert errors[2] <= errors[0] + 0.1 < errors[1]
    np.testing.assert_allclose(mended.p_grade.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(mended.p_grade[:, 2:].sum(axis=1), mended.p_referable, atol=1e-6)
    assert (mended.referable == (mended.p_referable >= record["calibration"]["threshold"])).all()
    assert mended.referable[mended.grade >= 2].all()


def test_what_it_cannot_use_is_counted(clinic, calibrated):
    record, said = calibrated
    assert (record["patients"], record["after"]["n"]) == (35, 70)
    assert "images of patients that the model trained on: 1, missing files: 1" in said
    assert len(read_rows(clinic / "calibrated" / "after.csv")) == 70


def test_evaluate_flags_the_sample_and_no_one_else(clinic, calibrated, tmp_path):
    found = {}
    for name, flags in (("sample", []), ("others", ["--steadiness=4"])):
        model, output = f"--model={clinic / 'calibrated'}", tmp_path / name
        _, said = run("evaluate", clinic / f"{name}.csv", model, f"--output={output}", *flags)
        figures = read_json(output / "metrics.json")["sets"][name]
        warned = "calibration are optimistic" in said
        found[name] = figures["role"], sum(figures["seen"].values()), warned
    assert found == {"sample": ("tuning", 71, True), "others": ("internal", 0, False)}
    assert (figures["steadiness"]["images"], list(figures["steadiness"]["shots"])) == (
        4,
        list(SHOTS),
    )
    assert "Referral lost" in said and "Referral lost" in (output / "report.html").read_text()


def test_yes_or_no_labels_serve_and_a_patients_threshold_is_recorded(clinic, tmp_path):
    flags = "--label_column=", "--unit=patient", "--specificity=70%", "--confidence=0.9"
    status, said = calibrate(clinic, tmp_path, *flags)
    assert status == 0, said
    record = read_json(tmp_path / "calibration.json")
    assert (record["after"]["n"], record["after"]["qwk"]) == (35, None)
    assert record["after"]["sensitivity"]["value"] > record["before"]["sensitivity"]["value"]
    assert read_model(tmp_path).calibration.offsets == (0, 0, 0, 0) and "were not checked" in said
    assert "specificity of at least 70.0% by patient with 90.0% confidence" in said


def test_a_model_whose_chances_are_true_is_told_so_and_keeps_its_answers(clinic, tmp_path):
    paths, rng = sorted(clinic.glob("*[LR].png")), np.random.default_rng(0)
    before = load_model(MODEL, batch_size=4).predict(paths)
    labels = (rng.random((len(paths), 1)) > before.p_grade.cumsum(axis=1)[:, :4]).sum(axis=1)
    table, output = tmp_path / "true.csv", tmp_path / "new"
    table.write_text("image,label\n" + "\n".join(map("{},{}".format, before.image, labels)))
    _, said = run(
        "calibrate", table, f"--images={clinic}", f"--model={MODEL}", f"--output={output}"
    )
    assert "No change was clearly better" in said and "known from the file names" in said
    after = load_model(output, batch_size=4).predict(paths)
    np.testing.assert_array_equal(after.p_grade, before.p_grade)
    np.testing.assert_array_equal(after.referable, before.referable)
    assert (output / "after.csv").read_bytes() == (output / "before.csv").read_bytes()


def test_a_refitted_head_is_saved_whole_and_never_calibrates_on_its_sample_again(clinic, tmp_path):
    model = load_model(clinic / "shifted", batch_size=4)
    examples = open_set(str(clinic / "sample.csv"), clinic).examples
    sample = open_sample("sample", examples, model.saved).read
    cases = with_features(cases_of(sample), model.infer_crops(sample.crops, features=True))
    top = fit_candidates(head_of(model.saved), cases, Plan(None))["head"].head
    write_model(
        tmp_path / "head",
        calibrated_model(model.saved, Outcome(top, "head", False, ""), None, sample),
    )
    risks = load_model(tmp_path / "head", batch_size=4).infer_crops(sample.crops).p_referable
    np.testing.assert_allclose(risks, top.decide(cases.features).p_referable, atol=1e-4)
    old_head = top._replace(params=head_of(model.saved).params)
    assert np.abs(risks - old_head.decide(cases.features).p_referable).max() > 0.01

    status, said = calibrate(clinic, tmp_path / "again", model=tmp_path / "head")
    assert status == 1 and "No image of sample can be used" in said
    assert "that the model trained on: 71" in said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sensitivity=0.95"], "needs 74 referable patients, and the sample has 21"),
        (["--specificity=0.9"], "needs 37 healthy or mild patients, and the sample has 14"),
        (["--unit=eye", "--eye_column="], "--unit=eye needs the column 'eye'"),
        (["--no_target", "--confidence=0.9"], "--no_target has none"),
        (["--specificity=0.4"], "would refer half of the healthy"),
    ],
)
def test_a_sample_that_cannot_answer_is_refused_and_nothing_is_written(
    clinic, tmp_path, flags, message
):
    status, said = calibrate(clinic, tmp_path / "new" / "model", *flags)
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert message in said


@pytest.mark.parametrize("column", ["referable_label", "label"])
def test_swapped_answers_and_reversed_grades_are_refused(clinic, tmp_path, column):
    swapped = {"yes": "no", "no": "yes"} | {str(grade): 4 - grade for grade in range(5)}
    rows = [f"{r['image']},{swapped[r[column]]}" for r in read_rows(clinic / "sample.csv")]
    (table := tmp_path / "swapped.csv").write_text("\n".join([f"image,{column}", *rows]))
    flags = f"--images={clinic}", f"--model={MODEL}", f"--output={tmp_path / 'new'}"
    status, said = run("calibrate", table, *flags, "--confidence=0.8")
    assert status == 1 and "yes and no swapped" in said
    assert list(tmp_path.iterdir()) == [table]


@pytest.mark.parametrize("by_site", [False, True])
def test_a_run_calibrates_on_its_validation_images(clinic, tmp_path, by_site):
    model, config = load_model(clinic / "shifted", batch_size=4), base_config()
    config.calibration.update(fit=True, sensitivity=0.8, confidence=0.9, by_site=by_site)
    examples = [
        Example("ours", path.name, path, GRADES[n], f"p{n}", site="AB"[n // 25])
        for n in range(len(GRADES))
        for path in clinic.glob(f"{n}[LR].png")
    ]
    images = open_sample("ours", examples, model.saved).images
    images = dataclasses.replace(images, splits=["validation"] * len(images))
    check_calibration_sample(config, images)
    write_model(tmp_path / "model", calibrate_run(config, model, images))

    calibrated = load_model(tmp_path, batch_size=4)
    how = calibrated.saved.origin["calibrated"]
    assert how["target_proved"] and how["sites"] == ["A", "B"]
    assert (how["change"], len(how["cutpoints"])) == (
        ("unchanged", 4) if by_site else ("boundaries", 0)
    )
    before, after = (one.infer_crops(images.crops) for one in (model, calibrated))
    assert abs(after.grade - images.labels).mean() < abs(before.grade - images.labels).mean()
    assert after.referable[images.labels >= 2].mean() > 0.8 > after.referable.mean()


def test_it_never_writes_over_a_model(clinic):
    status, said = calibrate(clinic, clinic / "shifted")
    assert status == 1 and "is not empty" in said


@pytest.mark.parametrize("head", ["ordinal", "binary"])
def test_further_tasks_pass_through_untouched_and_a_yes_or_no_model_serves(clinic, tmp_path, head):
    saved = read_model(clinic / "shifted")
    params, out = saved.variables["params"], saved.variables["params"]["head"]["out"]
    yes_or_no = params["head"] | {"out": {name: x[..., 1:2] for name, x in out.items()}}
    params = (
        params
        | {"tasks": {"oedema": yes_or_no}}
        | ({"head": yes_or_no} if head == "binary" else {})
    )
    architecture = dataclasses.replace(saved.architecture, head=head, tasks=(("oedema", "binary"),))
    variables = saved.variables | {"params": params}
    write_model(
        tmp_path / "two", dataclasses.replace(saved, architecture=architecture, variables=variables)
    )
    rows = [
        f"{r['image']},{r['label']},{int(r['label']) // 3}"
        for r in read_rows(clinic / "sample.csv")
    ]
    (table := tmp_path / "tasks.csv").write_text("\n".join(["image,label,oedema", *rows[:70]]))

    for command, model, output in (("calibrate", "two", "new"), ("evaluate", "new", "scored")):
        flags = f"--images={clinic}", f"--model={tmp_path / model}", f"--output={tmp_path / output}"
        status, said = run(command, table, *flags)
        assert status == 0 and "Maculopathy" not in said, said
    before = read_rows(tmp_path / "new" / "before.csv")
    after = read_rows(tmp_path / "scored" / "predictions" / "tasks.csv")
    assert [row["p_oedema"] for row in after] == [row["p_oedema"] for row in before]
    assert sum(int(r["referable"]) for r in after) > sum(int(r["referable"]) for r in before)
    found = read_json(tmp_path / "scored" / "metrics.json")["sets"]["tasks"]
    auc = roc_auc_score(*([float(row[c]) for row in after] for c in ("oedema_label", "p_oedema")))
    assert found["tasks"]["oedema"]["auc"]["value"] == pytest.approx(auc, abs=1e-6)
    assert (found["qwk"] is None) == (head == "binary")
