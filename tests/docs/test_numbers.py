"""Every number in the README and the model card comes from results/, or is no result at all."""

import collections
import csv
import re
from pathlib import Path

import numpy as np
import pytest

from drjax.files import read_json
from drjax.inference.saved_model import SHIPPED
from drjax.report.paper import _FULL as PAPER

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results"
RUN = RESULTS / "screening" / "seed42"
METRICS, RECORD = read_json(RUN / "metrics.json"), read_json(RUN / "config.json")
MESSIDOR, IDRID = METRICS["sets"]["messidor2_test"], METRICS["sets"]["idrid_test"]
AIMED = read_json(RESULTS / "aims" / "two_sites.json")
NO_RESULTS = [
    r"\]\([^)]*\)|<img [^>]*>|https://\S+|runs/demo/seed42|results/screening/seed42",  # addresses
    r"Messidor-2|APTOS 2019|ImageNet-1k|EfficientNet-B0|efficientnet_b0\.ra_in1k|SHA-256",  # names
    r"arXiv [\d.]+|et al\., \d{4}|CC BY 4\.0|Python 3\.11 to 3\.13",
    r"[Gg]rade (of )?\d( or \d)?|from 0 to 4|95% interval",
]
AIMS = ["kappa 0.85, sensitivity 0.80 and specificity 0.95", "On IDRiD: kappa 0.80"]


def ranged(metric):
    return "{value:.3f} ({low:.3f}–{high:.3f})".format(**metric)


def row(*entries):
    return f"| {' | '.join(map(str, entries))} |"


def with_refusals(score):
    """By image, the headline leaves a refused photograph out. These pages count it as referred."""
    return score | {key: score["refused"][key] for key in ("sensitivity", "specificity")}


def among(score, labels, grades):
    counts = np.array(score["confusion"])[labels]
    return counts[:, grades].sum(), counts.sum()


def readme_claims():
    reproduced = read_json(RESULTS / "full/seed42/metrics.json")["sets"]["messidor2_test"]
    scores = PAPER["messidor2_test"], reproduced["by_image"], MESSIDOR, with_refusals(IDRID)
    for score in scores:
        rates = (f"{score[key]['value']:.3f}" for key in ("sensitivity", "specificity"))
        yield row(ranged(score["qwk"]), *rates)
    folder = read_json(RESULTS / "benchmarks_predict.json")["folder"]
    yield f"{folder['photographs']} full-size photographs in {folder['drjax_s']:.0f} seconds"
    yield f"takes {read_json(RESULTS / 'benchmarks.json')['train_step']['ratio']:.2f} times as long"


def card_claims():
    config, model = RECORD["config"], read_json(SHIPPED / "model.json")
    size = sum(path.stat().st_size for path in SHIPPED.iterdir())
    yield f"at {config['preprocessing']['sizes'][0]} pixels"
    yield f"over {config['model']['flips']} flips"
    yield f"seed {METRICS['seed']}. Epoch {METRICS['epoch']} of {config['epochs']}"
    yield f"{size / 1e6:.1f} MB, in model format {model['format']}"
    yield model["sha256"]

    columns = MESSIDOR, MESSIDOR["per_patient"], with_refusals(IDRID)
    yield row("Size", *(score["rows"] for score in columns))
    for key in ("qwk", "sensitivity", "specificity", "auc"):
        yield row(*(ranged(score[key]) for score in columns))
    yield row("Refused", *(score["refused"]["n"] for score in columns))
    severe, cleared, referred = slice(3, 5), slice(0, 2), slice(2, 5)
    yield row(*("{} of {}".format(*among(score, severe, cleared)) for score in columns))
    missed = [among(score, referred, cleared) for score in columns]
    missed[-1] = missed[-1][0], missed[-1][1] + IDRID["refused"]["n"]
    yield row(*("{} of {}".format(*counts) for counts in missed))
    yield f"is `{MESSIDOR['benchmark']['verdict']}`"

    yield "{} of the {} photographs of grade 0".format(*among(IDRID, [0], referred))
    yield "{} of the {} photographs of grade 1".format(*among(MESSIDOR, [1], [0]))
    yield "{} of {} proliferative".format(*among(MESSIDOR, [4], [4]))
    yield "{} of {} in IDRiD".format(*among(IDRID, [4], [4]))
    aptos = METRICS["sets"]["aptos2019_validation"]
    yield "cleared {} of the {} photographs".format(*among(aptos, severe, cleared))
    yield "{count} of the {of} in DeepDRiD".format(**AIMED["deepdrid"]["severe_cleared"])

    calibrated = METRICS["calibrated"]
    yield f"`p_referable` is {calibrated['threshold']} or more"
    yield "a sensitivity of {value:.0%} with {confidence:.0%}".format(**calibrated["target"])
    yield f"the {calibrated['images']:,} validation images"
    with (RUN / "splits.csv").open(newline="", encoding="utf-8") as file:
        rows = [line["dataset"] for line in csv.DictReader(file) if line["split"] == "train"]
    yield from (f"| {count:,} photographs" for count in collections.Counter(rows).values())
    yield from AIMS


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
