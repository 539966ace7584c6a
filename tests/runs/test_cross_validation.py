"""Cross-validations of a table of two sites. The runs train in this process, to save time."""

import dataclasses

import numpy as np
import pytest
import tiny
from browser import check_layout, opened
from eyes import eye, read_rows, save
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from drjax.cli.main import main
from drjax.data.predictions import read_predictions
from drjax.files import read_json
from drjax.grades import NOTICE
from drjax.runs import cross_validation
from drjax.workflows import study as workflow
from drjax.workflows.train import train

SITES = ("north", "south/west")
IMAGES = 80


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("sites"), ["image,label,patient,site"]
    for n in range(IMAGES):
        save(folder / f"{n}.png", eye(grade := n // 2 % 5, n))
        rows.append(f"{n}.png,{grade},p{n // 2},{SITES[2 * n // IMAGES]}")
    (folder / "all.csv").write_text("\n".join(rows))
    common = [f"--config={tiny.__file__}", "--config.epochs=1", f"--data={folder / 'all.csv'}"]

    def train_here(cell, sources):
        train(cell.config(), cell.seed, cell.folder.path, sources, cell.name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workflow, "train_apart", train_here)
        yield folder, lambda *flags: main(["study", *common, f"--workdir={folder}", *flags])


def test_sites_that_differ_in_columns_and_share_names_stay_apart_in_the_pool(tmp_path):
    tables = {
        "odir": "image,grade,label,patient,oedema,p_oedema\n1.jpg,0,0,7,0,0.1",
        "messidor2": "image,grade,label,patient,oedema,p_oedema,oedema_label\n1.jpg,2,3,7,1,0.8,1",
        "ours": "image,grade,label,oedema,p_oedema\n2.jpg,1,1,0,0.3",
    }
    tests = []
    for site, text in tables.items():
        (tmp_path / "table.csv").write_text(text)
        table = read_predictions(tmp_path / "table.csv")
        table = dataclasses.replace(table, site=np.array([site]), other={"run": np.array(["0"])})
        tests.append(cross_validation._Test(site, table, None, table))
    pooled = cross_validation._joined(tests)
    assert pooled.image.tolist() == ["odir/1.jpg", "messidor2/1.jpg", "ours/2.jpg"]
    assert pooled.patient.tolist() == ["odir/7", "messidor2/7", ""]
    assert pooled.tasks["oedema"].label.tolist() == [-1, 1, -1]
    np.testing.assert_allclose(pooled.tasks["oedema"].probability, [0.1, 0.8, 0.3])


def pooled_rows(output):
    rows = read_rows(output / "predictions" / "tiny_seed42.csv")
    assert sorted(row["image"] for row in rows) == sorted(f"{n}.png" for n in range(IMAGES))
    assert {row["notice"] for row in rows} == {NOTICE}
    return rows


def test_folds_score_each_image_once_by_a_run_that_never_saw_its_patient(study):
    folder, run = study
    assert run("--folds=2", "--cell=0") == 0
    assert run("--folds=2", "--tables_only") == 1  # half a cross-validation is not pooled
    assert run("--folds=2", f"--output={folder / 'folds'}") == 0

    rows = pooled_rows(folder / "folds")
    for fold in range(2):
        splits = read_rows(folder / "tiny" / f"seed42_fold{fold}of2" / "splits.csv")
        seen = {row["patient"] for row in splits if row["split"] != "test"}
        tested = {row["patient"] for row in rows if row["run"] == f"fold {fold}"}
        assert tested and not tested & seen
    table = {(r["site"], r["figure"]): r for r in read_rows(folder / "folds" / "sites.csv")}
    for site in (*SITES, "pooled"):
        kept = [row for row in rows if site in (row["site"], "pooled") and row["grade"]]
        labels, grades = ([int(row[column]) for row in kept] for column in ("label", "grade"))
        kappa = cohen_kappa_score(labels, grades, labels=range(5), weights="quadratic")
        auc = roc_auc_score([g >= 2 for g in labels], [float(r["p_referable"]) for r in kept])
        assert float(table[site, "qwk"]["value"]) == pytest.approx(kappa, abs=1e-6)
        assert float(table[site, "auc"]["value"]) == pytest.approx(auc, abs=1e-6)
        assert table[site, "qwk"]["role"] == "internal"


def test_each_site_is_external_to_the_run_that_left_it_out(study, capsys):
    folder, run = study
    assert run("--leave_one_site_out") == 0
    assert all(row["run"] == f"without {row['site']}" for row in pooled_rows(folder / "study"))
    assert {row["role"] for row in read_rows(folder / "study" / "sites.csv")} == {"external"}
    (pooled,) = read_json(folder / "study" / "study.json")["pooled"]["tiny"]
    assert pooled["metrics"]["sets"]["pooled"]["patient_leak"] == "none"
    with opened(folder / "study" / "report.html") as page:
        check_layout(page)
        assert page.locator("#answer tbody th").all_inner_texts()[:3] == [*SITES, "pooled"]

    assert run("--leave_one_site_out", "--patient_column=") == 1
    assert "its data differ" in capsys.readouterr().err
