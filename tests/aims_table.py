"""The model card's table of aims, made from results/. It decides what is met and what is missed."""

import operator
from pathlib import Path

from drjax.files import read_json

RESULTS = Path(__file__).parents[1] / "results"
AT_LEAST, AT_MOST = ("at least", operator.ge, "low"), ("at most", operator.le, "high")
NAMES = {"qwk": "kappa", "auc": "AUC"}
# For each set: its name on the card, and the aims of its metrics, of which None has no aim.
SITES = {
    "eyepacs": ("EyePACS", {"qwk": 0.70, "auc": 0.90, "sensitivity": None, "specificity": None}),
    "idrid": ("IDRiD", {"qwk": 0.87, "auc": None, "sensitivity": 0.90, "specificity": 0.90}),
    "messidor2": (
        "Messidor-2",
        {"qwk": 0.87, "auc": 0.98, "sensitivity": None, "specificity": None},
    ),
    "deepdrid": ("DeepDRiD", {"qwk": 0.85, "auc": None, "sensitivity": None, "specificity": None}),
}
COUNTS = {
    "severe_cleared": "grade 3 or 4, not referred",
    "proliferative_named": "grade 4, given grade 4",
    "refused": "refused",
}
COUNT_AIMS = {
    ("eyepacs", "refused"): ("15%", AT_MOST, 0.15),
    ("idrid", "severe_cleared"): ("2", AT_MOST, 2 / 155),
    ("idrid", "proliferative_named"): ("half", AT_LEAST, 0.5),
}


def ranged(metric):
    return "{value:.3f} ({low:.3f}–{high:.3f})".format(**metric)


def counted(share):
    return "{count} of {of} ({low:.1%}–{high:.1%})".format(**share).replace("%–", "–")


def row(*entries):
    return f"| {' | '.join(map(str, entries))} |"


def with_refusals(score):
    """By image, the headline leaves a refused photograph out. These pages count it as referred."""
    return score | {key: score["refused"][key] for key in ("sensitivity", "specificity")}


def judged(name, show, ours, theirs, aim=None):
    if aim is None:
        return row(name, show(ours), show(theirs), "none", "–")
    words, (bound, meets, worst), limit = aim
    value = ours["count"] / ours["of"] if "count" in ours else ours["value"]
    outcome = "**missed**" if not meets(value, limit) else "met"
    if worst in ours and meets(ours[worst], limit):
        outcome = "met by the whole interval"
    return row(name, show(ours), show(theirs), f"{bound} {words}", outcome)


def site_rows(site, models):
    title, aims = SITES[site]
    scores = [with_refusals(model[site]["image"]) for model in models]
    for key, limit in aims.items():
        aim = limit and (f"{limit:.2f}", AT_LEAST, limit)
        yield judged(f"{title}: {NAMES.get(key, key)}", ranged, *(s[key] for s in scores), aim)
    for key, name in COUNTS.items():
        shares = (model[site][key] for model in models)
        yield judged(f"{title}: {name}", counted, *shares, COUNT_AIMS.get((site, key)))


def worst_degradation(measured):
    found = measured["severe_cleared"]
    shares = [found["borderline"], found["faint_noise"]]
    for group in (found["trained"], found["held_out"], measured["severe_cleared_by_recipe"]):
        shares += group.values()
    return max(shares, key=lambda share: share["count"] / share["of"])


def rows():
    models = [read_json(RESULTS / "aims" / f"{name}.json") for name in ("screening", "two_sites")]
    for site in SITES:
        yield from site_rows(site, models)
    for kind in models[0]["dirt"]["dirty"]:
        shares = (model["dirt"]["dirty"][kind]["newly_referred"] for model in models)
        name = f"Healthy eyes that synthetic {kind} cause to be referred"
        yield judged(name, counted, *shares, ("5%", AT_MOST, 0.05))
    checks = (read_json(RESULTS / "gradability" / f"{n}.json") for n in ("measured", "two_sites"))
    name = "Severe eyes that the worst synthetic degradation causes to be cleared"
    yield judged(name, counted, *map(worst_degradation, checks), ("2%", AT_MOST, 0.02))
    hits = (model["maps"]["hits"] for model in models)
    name = "Evidence maps whose peak is on a marked lesion"
    yield judged(name, counted, *hits, ("85%", AT_LEAST, 0.85))

    sizes = ({"value": model["bytes"] / 1e6} for model in models)
    yield judged("Size", "{value:.1f} MB".format_map, *sizes, ("30 MB", AT_MOST, 30))
    folder = read_json(RESULTS / "benchmarks_predict.json")["folder"]
    times = ({"value": folder[key]} for key in ("drjax_s", "released_s"))
    name = f"`predict` on {folder['photographs']} photographs, against drjax 0.1.0"
    aim = "half", AT_MOST, folder["released_s"] / 2
    yield judged(name, "{value:.1f} s".format_map, *times, aim)
