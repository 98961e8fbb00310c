"""Plots of validations and comparisons."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy import special

from kriglet.errors import KrigletError
from kriglet.plot.style import BLUE, GREY, INK, ORANGE, as_chart, distance_axis, labelled, one_axes, plain, require

if TYPE_CHECKING:
    from kriglet.validation.comparison import Comparison
    from kriglet.validation.distances import FoldDistances
    from kriglet.validation.results import Validation

_SQUARE = (4.8, 4.6)


def observed_predicted(validation: "Validation", *, unit: str | None = None, ax: Axes | None = None) -> Axes:
    """Each observation against its held-out prediction. Those outside their 95% interval stand out."""
    require(validation, "scores", "the output of cross_validate or evaluate")
    table, ax = validation.table.dropna(subset="prediction"), as_chart(one_axes(ax, _SQUARE))
    outside = ((table["observed"] < table["lower"]) | (table["observed"] > table["upper"])).to_numpy()
    size = float(np.clip(4000 / max(len(table), 1), 2, 20))
    groups = [(~outside, BLUE, "o", "Inside the 95% interval"), (outside, ORANGE, "^", "Outside it")]
    for rows, colour, marker, label in groups:
        x, y = table.loc[rows, ["prediction", "observed"]].to_numpy().T
        ax.scatter(x, y, size, colour, marker=marker, alpha=0.75, linewidths=0, label=label, rasterized=size <= 2)
    ends = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.plot(ends, ends, color=INK, linewidth=0.8)
    ax.set(xlim=ends, ylim=ends, aspect="equal")
    ax.locator_params(nbins=5)
    ax.set(xlabel=labelled(f"Predicted {validation.name}", unit), ylabel=labelled(f"Observed {validation.name}", unit))
    rmse, r2 = validation.scores[["rmse", "r2"]]
    ax.set_title(f"Held-out predictions: RMSE {rmse:.4g}" + (f", R² {r2:.2f}" if np.isfinite(r2) else ""))
    if table["sd"].notna().any():
        ax.legend(fontsize="small", loc="lower right")
    return ax


def calibration(validation: "Validation", *, ax: Axes | None = None) -> Axes:
    """The share of held-out values inside the central interval of each probability."""
    require(validation, "scores", "the output of cross_validate or evaluate")
    needed = np.sort(np.abs(2 * validation.table["pit"].dropna().to_numpy() - 1))
    if not len(needed):
        raise KrigletError("This method has no uncertainty, and so no intervals to check.")
    ax, levels, count = as_chart(one_axes(ax, _SQUARE)), np.linspace(0, 1, 101), len(needed)
    spread = special.ndtri(0.975) * np.sqrt(levels * (1 - levels) / count)
    ax.fill_between(
        levels, levels - spread, levels + spread, color=GREY, alpha=0.25, linewidth=0, label="Within chance"
    )
    ax.plot([0, 1], [0, 1], color=INK, linewidth=0.8)
    ax.plot(levels, np.searchsorted(needed, levels, "right") / count, color=BLUE, linewidth=2, label="Found")
    ax.text(0.04, 0.96, "Intervals too wide", va="top", size="small", style="italic")
    ax.text(0.96, 0.2, "Intervals too narrow", ha="right", size="small", style="italic")
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal", title="Do the intervals hold?")
    ax.set(xlabel="Probability of the interval", ylabel="Held-out values inside it")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.legend(fontsize="small", loc="lower right")
    return ax


def comparison(ranking: "Comparison", *, unit: str | None = None, ax: Axes | None = None) -> Axes:
    """Each method's RMSE, with the interval of its difference from the best. One that reaches the line is a tie."""
    require(ranking, "choice", "the output of compare")
    table, lowest = ranking.table, ranking.table["rmse"].iloc[0]
    ax = as_chart(one_axes(ax, (6.0, 1.5 + 0.42 * len(table))))
    ax.axvline(lowest, color=INK, linewidth=0.8, linestyle="--")
    for place, (name, row) in enumerate(table.iterrows()):
        colour = ORANGE if name == ranking.choice else GREY if row["standing"] == "worse" else BLUE
        ax.hlines(place, lowest + row["difference_low"], lowest + row["difference_high"], colour, linewidth=2)
        ax.plot(row["rmse"], place, "D" if name == ranking.choice else "o", color=colour, markersize=7)
        note = f"{row['standing']}{', chosen' * (name == ranking.choice)}"
        ax.text(1.02, place, note, transform=ax.get_yaxis_transform(), va="center", size="small")
    ax.set_yticks(range(len(table)), [plain(name) for name in table.index])
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.set_xlabel(f"{labelled(f'RMSE of {ranking.name}', unit)}\nBars: 95% interval of the difference from the best")
    ax.set_title(plain(f"Held-out error ({ranking.scheme})"), wrap=True)
    return ax


def fold_distances(distances: "FoldDistances", *, ax: Axes | None = None) -> Axes:
    """How far predictions are from the nearest sample, in validation and on the map. The curves should be close."""
    require(distances, "held_out", "the output of fold_distances")
    ax, shares = as_chart(one_axes(ax)), np.linspace(0, 1, 401)
    ax.plot(np.quantile(distances.mapped, shares), shares, color=INK, linewidth=2, label="Map")
    label = plain(f"Validation: {distances.scheme}")
    ax.plot(np.quantile(distances.held_out, shares), shares, "--", color=ORANGE, linewidth=2, label=label)
    ax.set(xlim=(0, None), ylim=(0, 1.02), ylabel="Predictions within that distance")
    ax.set_title("Is the validation as hard as the map?")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    distance_axis(ax.xaxis, "Distance to the nearest sample", distances.unit, ax.get_xlim()[1])
    ax.legend(fontsize="small", loc="lower right")
    return ax
