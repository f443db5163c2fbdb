"""Plots of predicted amounts against actual ones."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import ClassLoss, CoxLoss
from subsetopt.core.errors import InputError
from subsetopt.plots.canvas import BLUE, GREY, ORANGE, axes, label, plain_ticks, shortened
from subsetopt.plots.observed import Observed, observe
from subsetopt.results.selection import Selection
from subsetopt.results.statistics import unlogged_target

_MOST_VECTOR_POINTS = 1_000
_LABEL_HEIGHT = 0.065  # as a share of the axes


def predictions(
    selection: Selection, X: Any, y: Any = None, ax: Axes | None = None, worst: int = 5, **side: Any
) -> Axes:
    """Plot the target against its predictions, and label the `worst` rows. A logged target is in its own units."""
    rows, original = _amounts(selection, X, y, side), unlogged_target(selection.run)
    actual, predicted = rows.y, selection.run.loss.mean(rows.predictor)
    misses = rows.worst(selection, worst)
    ax = axes(ax)
    if original:
        actual, predicted = np.exp(actual), np.exp(predicted)
        ax.set(xscale="log", yscale="log")
        decades = np.log10(max(actual.max(), predicted.max()) / min(actual.min(), predicted.min()))
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 1.6 else (1, 3) if decades < 3 else (1,)))
            axis.set_minor_formatter(NullFormatter())
    ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
    ax.plot(ends, ends, color=GREY, linewidth=1)
    _scatter(ax, predicted, actual)
    _label_points(ax, predicted[misses], actual[misses], [rows.name(row) for row in misses])
    name = shortened(original or ("value" if selection.target is None else selection.target))
    label(ax, f"predicted {name}", f"actual {name}")
    plain_ticks(ax)
    return ax


def residuals(selection: Selection, X: Any, y: Any = None, ax: Axes | None = None, **side: Any) -> Axes:
    """Plot residuals against predictions for any rows. `y` is the target's values or name; by default, its own name."""
    rows, ax = _amounts(selection, X, y, side), axes(ax)
    predicted = selection.run.loss.mean(rows.predictor)
    ax.axhline(0, color=GREY, linewidth=1)
    _scatter(ax, predicted, rows.y - predicted)
    label(ax, "prediction" if selection.target is None else f"predicted {shortened(selection.target)}", "residual")
    plain_ticks(ax)
    return ax


def _amounts(selection: Selection, X: Any, y: Any, side: dict[str, Any]) -> Observed:
    if isinstance(loss := selection.run.loss, ClassLoss | CoxLoss):
        others = "plots.survival" if isinstance(loss, CoxLoss) else "plots.calibration or plots.roc"
        raise InputError(f"This plot needs a target of amounts. Under {loss.name} loss, use {others}.")
    return observe(selection, X, y, side)


def _scatter(ax: Axes, x: Floats, y: Floats) -> None:
    crowded = len(x) > _MOST_VECTOR_POINTS
    ax.plot(x, y, ".", color=BLUE, alpha=0.3 if crowded else 0.6, markeredgewidth=0, rasterized=crowded)


def _label_points(ax: Axes, x: Floats, y: Floats, names: list[str]) -> None:
    """Write each name beside its point, away from the diagonal if there is room, and clear of the others."""
    ax.plot(x, y, "o", color=ORANGE, markersize=4)
    ax.autoscale_view()
    places = (ax.transScale + ax.transLimits).transform(np.column_stack([x, y]))
    placed: list[tuple[float, float]] = []
    for at in np.argsort(np.abs(places[:, 1] - places[:, 0])):
        across, height = places[at]
        side = -1 if across > 0.8 or (y[at] > x[at] and across > 0.25) else 1
        middle, climb = across + 0.13 * side, _LABEL_HEIGHT * (1 if y[at] > x[at] or height < 0.3 else -1)
        near = [*placed, *map(tuple, np.delete(places, at, axis=0))]
        while any(abs(middle - left) < 0.2 and abs(height - level) < 0.8 * _LABEL_HEIGHT for left, level in near):
            height += climb / 2
        placed.append((middle, height))
        ax.annotate(
            shortened(names[at]),
            (x[at], y[at]),
            (across + 0.04 * side, height),
            textcoords="axes fraction",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8.5,
            parse_math=False,
            usetex=False,
            arrowprops={"arrowstyle": "-", "color": ORANGE, "linewidth": 0.6, "shrinkA": 0, "relpos": (side < 0, 0.5)},
        )
