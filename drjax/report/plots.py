"""The reports' figures. Each function draws on the axes that `svg` gives it."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int

from drjax.grades import NOTICE, NUM_GRADES
from drjax.scoring.units import patients_of
from drjax.stats.curves import roc_curve
from drjax.stats.estimates import estimate_share

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from drjax.data.predictions import Predictions
    from drjax.scoring.results import Score

Series = Float[np.ndarray, " n"]

INK, GREY, BLUE, RUST, GREEN = "#22282e", "#8a939c", "#1f5f8b", "#b4531f", "#cfe5d6"
_STYLE = {
    "font.size": 9,
    "font.sans-serif": ["Liberation Sans", "Arial", "Helvetica", "DejaVu Sans"],
    "svg.fonttype": "none",  # text stays text, to edit and to search
    "svg.hashsalt": "drjax",  # the same results give the same bytes
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "lines.markersize": 4,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}


def svg(
    draw: Callable[..., None],
    *values: Any,
    size: tuple[float, float] = (3.5, 3.2),
    left: float = 0.7,
) -> bytes:
    """`size` and the `left` margin are in inches. Fixed margins are quicker than measured ones."""
    from matplotlib import style  # slow to import, and most commands draw nothing
    from matplotlib.figure import Figure

    width, height = size
    with style.context(_STYLE, after_reset=True):
        figure, encoded = Figure(size), io.BytesIO()
        figure.subplots_adjust(left / width, 0.48 / height, 1 - 0.2 / width, 1 - 0.1 / height)
        draw(figure.add_subplot(), *values)
        figure.savefig(encoded, format="svg", metadata={"Date": None, "Description": NOTICE})
    return encoded.getvalue()


def trajectory(axes: Axes, curves: Mapping[str, Series], title: str, kept: int) -> None:
    for (name, values), colour in zip(curves.items(), (GREY, BLUE), strict=False):
        axes.plot(np.arange(len(values)) + 1, values, "o-", color=colour, label=name)
    axes.axvline(kept, color=RUST, linestyle=":", label=f"Kept: epoch {kept}")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.set(xlabel="Epoch", ylabel=title)
    axes.legend()


def confusion(axes: Axes, counts: Sequence[Sequence[int]]) -> None:
    shares = np.array(counts) / np.maximum(np.sum(counts, axis=1, keepdims=True), 1)
    grades = np.arange(NUM_GRADES)
    axes.pcolormesh(grades, grades, shares, cmap="Blues", vmin=0, vmax=1, edgecolor="white")
    for (label, grade), count in np.ndenumerate(counts):
        colour = "white" if shares[label, grade] > 0.55 else INK if count else GREY
        axes.text(grade, label, f"{count:,}", ha="center", va="center", color=colour)
    axes.set(xlabel="Model's grade", ylabel="Label", xticks=grades, yticks=grades)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def roc(axes: Axes, graded: Predictions, score: Score) -> None:
    """The curve is of the graded units, and so is its operating point."""
    curve = roc_curve(graded.diseased, np.asarray(graded.p_referable))
    target, point = score.benchmark, score.graded or score
    found, cleared = point.sensitivity, point.specificity
    edges = [0, 1 - target.specificity]
    axes.fill_between(edges, target.sensitivity, 1, color=GREEN, label="Benchmark")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    axes.plot(np.asarray(curve.false_positive_rate), np.asarray(curve.sensitivity), color=BLUE)
    x, y = 1 - cleared.value, found.value
    axes.plot(x, y, "o", color=RUST, label="Operating point")
    axes.plot([x, x], [found.low, found.high], color=RUST, linewidth=1)
    axes.plot([1 - cleared.low, 1 - cleared.high], [y, y], color=RUST, linewidth=1)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.legend(loc="lower right")


def reliability(axes: Axes, graded: Predictions) -> None:
    risks = np.asarray(graded.p_referable)
    bins = np.clip(np.ceil(10 * risks), 1, 10)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    for members in (bins == number for number in np.unique(bins)):
        rows, x = graded.select(members), risks[members].mean()
        share = estimate_share(rows.diseased, patients_of(rows), replicates=1000).interval
        axes.plot([x, x], [share.low, share.high], color=BLUE, linewidth=1, alpha=0.5)
        axes.plot(x, share.value, "o", color=BLUE)
        axes.text(x, 1.05, f"{len(rows):,}", ha="center", color=GREY, fontsize=7)
    axes.set(xlabel="Predicted probability of referable disease", ylabel="Observed share")
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.02, 1.1))


def gate_by_grade(axes: Axes, labels: Int[np.ndarray, " n"], gate: Series) -> None:
    axes.axhline(0.5, color=GREY, linestyle=":", linewidth=1)
    for grade in np.unique(labels):
        low, first, median, third, high = np.percentile(gate[labels == grade], [5, 25, 50, 75, 95])
        axes.plot([grade, grade], [low, high], color=BLUE, linewidth=1)
        axes.plot([grade, grade], [first, third], color=BLUE, linewidth=7, solid_capstyle="butt")
        axes.plot(grade, median, "o", color="white", markeredgecolor=BLUE)
    axes.set(xlabel="Label", ylabel="Share taken from the first branch")
    axes.set(xticks=range(NUM_GRADES), xlim=(-0.5, NUM_GRADES - 0.5))


def seed_curves(axes: Axes, curves: Sequence[tuple[Series, int]], others: Sequence[Series]) -> None:
    """Each seed's validation kappa with its kept epoch, over the `others`, which set the scale."""
    for values in others:
        axes.plot(np.arange(len(values)) + 1, values, color=GREY, linewidth=0.6, alpha=0.3)
    for values, kept in curves:
        axes.plot(np.arange(len(values)) + 1, values, color=BLUE, linewidth=1.2)
        axes.plot(kept, values[kept - 1], "o", color=RUST)
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.set(xlabel="Epoch", ylabel="Validation kappa")


def named_rows(draw: Callable[[Axes, list[Series]], None], rows: Mapping[str, Series]) -> bytes:
    """A figure with a line for each name, the first on top."""

    def named(axes: Axes) -> None:
        draw(axes, list(rows.values()))
        axes.set(yticks=[], ylim=(len(rows) - 0.6, -0.75))
        axes.spines["left"].set_visible(False)
        axes.locator_params("x", nbins=5)
        for line, name in enumerate(rows):
            axes.axhline(line, color=GREY, linewidth=0.4, zorder=0)
            axes.text(0, line - 0.2, name, transform=axes.get_yaxis_transform())

    return svg(named, size=(4.2, 0.75 + 0.42 * len(rows)), left=0.2)


def seed_values(axes: Axes, rows: Sequence[Series]) -> None:
    for line, values in enumerate(rows):
        axes.plot(values, np.full(len(values), line), "o", color=BLUE, alpha=0.6, markersize=5)
        axes.plot(values.mean(), line, "|", color=RUST, markersize=10, markeredgewidth=1.5)
    axes.set_xlabel("Quadratic kappa: each seed, and their mean")


def differences(axes: Axes, rows: Sequence[Series]) -> None:
    axes.axvline(0, color=GREY, linestyle=":", linewidth=1)
    for line, (low, value, high) in enumerate(rows):
        axes.plot([low, high], [line, line], color=BLUE)
        axes.plot(value, line, "o", color=BLUE, markersize=5)
    axes.set_xlabel("Difference in kappa, with its 95% interval")
