"""Every number in the README and the model card comes from results/, or is no result at all."""

import collections
import csv
import re
from pathlib import Path

import aims_table
import numpy as np
import pytest
from aims_table import ranged, row, with_refusals

from drjax.files import read_json
from drjax.inference.saved_model import SHIPPED, read_model
from drjax.report.paper import _FULL as PAPER

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results"
RUN = RESULTS / "screening" / "seed42"
METRICS, RECORD = read_json(RUN / "metrics.json"), read_json(RUN / "config.json")
MESSIDOR = METRICS["sets"]["messidor2_test"]
AIMED = read_json(RESULTS / "aims" / "screening.json")
NO_RESULTS = [
    r"\]\([^)]*\)|<img [^>]*>|https://\S+|(runs|results)/\w+/seed42",  # addresses
    r"Messidor-2|APTOS 2019|ODIR-5K|ImageNet-1k|EfficientNet(V2)?-B0|SHA-256",  # names
    r"tf_efficientnetv2_b0\.in1k|drjax 0\.1\.0 and 0\.2\.0",
    r"arXiv [\d.]+|et al\., \d{4}|CC BY 4\.0|Python 3\.11 to 3\.13",
    r"[Gg]rade (of )?\d( or \d)?|from 0 to 4|95% interval",
    r"APTOS at 224 pixels, EyePACS at about 1,024, and the other three at 512",  # the copies' sizes
]


def among(score, labels, grades):
    counts = np.array(score["confusion"])[labels]
    return counts[:, grades].sum(), counts.sum()


def readme_claims():
    reproduced = read_json(RESULTS / "full/seed42/metrics.json")["sets"]["messidor2_test"]
    shipped = (with_refusals(AIMED[site]["image"]) for site in ("messidor2", "eyepacs"))
    for score in PAPER["messidor2_test"], reproduced["by_image"], *shipped:
        rates = (f"{score[key]['value']:.3f}" for key in ("sensitivity", "specificity"))
        yield row(ranged(score["qwk"]), *rates)
    yield "{count} of {of} photographs were refused".format(**AIMED["eyepacs"]["refused"])
    folder = read_json(RESULTS / "benchmarks_predict.json")["folder"]
    yield f"{folder['photographs']} full-size photographs in {folder['drjax_s']:.0f} seconds"
    yield f"takes {read_json(RESULTS / 'benchmarks.json')['train_step']['ratio']:.2f} times as long"


def card_claims():
    config, model = RECORD["config"], read_json(SHIPPED / "model.json")
    yield f"at {config['preprocessing']['sizes'][0]} pixels"
    yield f"over {config['model']['flips']} flips"
    yield f"seed {METRICS['seed']}. Epoch {METRICS['epoch']} of {config['epochs']}"
    yield f"in model format {model['format']}"
    yield model["sha256"]
    yield from (line.replace("**", "") for line in aims_table.rows())

    eyepacs = AIMED["eyepacs"]["image"]
    missed, sensitivity = eyepacs["referral"]["false_negative"], eyepacs["refused"]["sensitivity"]
    yield f"not refer {missed} of the {missed / (1 - sensitivity['value']):.0f} referable"
    yield "{} of the {} photographs of grade 1".format(*among(MESSIDOR, [1], [0]))
    for name in ("idrid_validation", "messidor2_test"):
        oedema = METRICS["sets"][name]["tasks"]["oedema"]
        yield row(*(ranged(oedema[key]) for key in ("auc", "sensitivity", "specificity")))

    calibrated = METRICS["calibrated"]
    yield f"`p_referable` is {calibrated['threshold']:.3f} or more"
    yield "a sensitivity of {value:.0%} with {confidence:.0%}".format(**calibrated["target"])
    yield f"the {calibrated['images']:,} validation images"
    yield "reaches {}, {}, {} and {}".format(*calibrated["cutpoints"])
    with (RUN / "splits.csv").open(newline="", encoding="utf-8") as file:
        rows = [line["dataset"] for line in csv.DictReader(file) if line["split"] == "train"]
    yield from (f"| {count:,} photographs" for count in collections.Counter(rows).values())


@pytest.mark.parametrize(
    ("page", "claims"), [("README.md", readme_claims), ("docs/model_card.md", card_claims)]
)
def test_every_number_is_accounted_for(page, claims):
    text = " ".join((ROOT / page).read_text(encoding="utf-8").replace("**", "").split())
    assert [claim for claim in claims() if claim not in text] == []
    for claim in claims():
        text = text.replace(claim, claim[-1:].strip("0123456789"))
    text = re.sub("|".join(NO_RESULTS), "", text)
    assert re.findall(r".{,30}\d.{,30}", text) == []


def test_the_card_says_whether_the_probabilities_were_recalibrated():
    card = (ROOT / "docs" / "model_card.md").read_text(encoding="utf-8")
    unchanged = METRICS["calibrated"]["change"] == "unchanged"
    assert unchanged == ("the probabilities are the network's own" in card)


def test_the_aims_were_measured_on_the_shipped_model():
    assert AIMED["network"] == read_model(SHIPPED).network_digest
