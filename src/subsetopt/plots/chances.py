"""Plots of predicted chances against what happened: for classes, and for survival times."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.deviance import ClassLoss, LogisticLoss
from subsetopt.core.errors import InputError
from subsetopt.core.roc import area_under, roc_curve
from subsetopt.plots.canvas import COLOURS, GREY, axes, label, legend, shortened
from subsetopt.plots.observed import Observed, observe
from subsetopt.results.selection import Selection

_BINS = 10
_ROWS_IN_A_BIN = 15  # at the least, where the rows allow three bins
_MOST_POINTS = 400  # on a curve


def calibration(selection: Selection, X: Any, y: Any = None, ax: Axes | None = None, **side: Any) -> Axes:
    """Group rows by their predicted chance of a class, and plot the share that were of it."""
    rows = _classified(selection, X, y, side)
    ax = _unit_square(ax)
    bins = int(np.clip(len(rows.y) // _ROWS_IN_A_BIN, 3, _BINS))
    for colour, (name, actual, chance) in zip(COLOURS, _each_class(selection, rows), strict=False):
        groups = _groups(chance, bins, also=np.array([0.2, 0.5, 0.8] if selection.run.loss.width > 1 else []))
        totals = np.bincount(groups, rows.weights)
        means = [np.bincount(groups, rows.weights * values) / totals for values in (chance, actual)]
        ax.plot(*means, "o-", color=colour, markersize=4, linewidth=1.2, label=name, clip_on=False)
    if selection.run.loss.width > 1:
        legend(ax, "upper left")
    label(ax, f"predicted chance of {name if selection.run.loss.width == 1 else 'the class'}", "actual share")
    return ax


def roc(selection: Selection, X: Any, y: Any = None, ax: Axes | None = None, **side: Any) -> Axes:
    """Plot the true against the false positive rate, with a curve for each of several classes against the rest."""
    rows = _classified(selection, X, y, side)
    ax = _unit_square(ax)
    for colour, (name, actual, chance) in zip(COLOURS, _each_class(selection, rows), strict=False):
        false, true = roc_curve(actual, chance, rows.weights)
        text, shown = f"{name} (AUC {area_under(false, true):.3f})", _thinned(len(false))
        ax.plot(false[shown], true[shown], color=colour, label=text, clip_on=False)
    legend(ax, "lower right")
    label(ax, "other rows flagged in error", "rows of the class that are caught")
    return ax


def survival(selection: Selection, X: Any, y: Any = None, ax: Axes | None = None, **side: Any) -> Axes:
    """Split the rows into thirds by predicted risk. Plot Kaplan and Meier's curve for each, and the model's, dashed."""
    if selection.extras.hazard is None:
        raise InputError(f"Survival curves need Cox loss, and this model has {selection.run.loss.name} loss.")
    rows, ax, (steps, log_hazards) = observe(selection, X, y, side), axes(ax), selection.extras.hazard
    groups = _groups(rows.predictor, 3)
    names = [["all rows"], ["lower risk", "higher risk"], ["low risk", "middle risk", "high risk"]][groups.max()]
    for group, (name, colour) in enumerate(zip(names, (COLOURS[0], COLOURS[2], COLOURS[1]), strict=False)):
        own = groups == group
        times, shares = _kaplan_meier(rows.y[own], rows.event[own], rows.weights[own])
        shown = _thinned(len(times))
        ax.plot(times[shown], shares[shown], drawstyle="steps-post", color=colour, label=name)
        levels, early = (np.arange(100) + 0.5) / 100, steps <= times[-1]
        risks = np.quantile(rows.predictor[own], levels, weights=rows.weights[own], method="inverted_cdf")
        expected = np.exp(-np.exp(np.minimum(risks[:, None] + log_hazards[early], 700))).mean(axis=0)
        ax.plot(steps[early], expected, "--", color=colour, linewidth=1)
    ax.set_ylim(0, 1.02)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, "best")
    label(ax, "time" if selection.target is None else shortened(selection.target), "share with no event yet")
    return ax


def _classified(selection: Selection, X: Any, y: Any, side: dict[str, Any]) -> Observed:
    if not isinstance(selection.run.loss, ClassLoss):
        raise InputError(f"This plot needs a target of classes, and the model has {selection.run.loss.name} loss.")
    return observe(selection, X, y, side)


def _each_class(selection: Selection, rows: Observed) -> Iterator[tuple[str, Floats, Floats]]:
    """Yield a name, the outcomes and the chances: for the last of two classes, or for each of more, commonest first."""
    classes, chances = list(map(shortened, selection.classes or ())), selection.run.loss.mean(rows.predictor)
    if isinstance(selection.run.loss, LogisticLoss):
        yield classes[-1], rows.y, chances
        return
    totals = np.bincount(rows.y.astype(np.int64), rows.weights)
    for place in np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]:
        yield classes[place], 1.0 * (rows.y == place), chances[:, place]


def _groups(values: Floats, count: int, also: Floats | None = None) -> Ints:
    """Number the rows' groups of about equal size, from the least values up, with further cuts at `also`."""
    cuts = np.union1d(np.quantile(values, np.arange(1, count) / count), [] if also is None else also)
    return np.unique(cuts.searchsorted(values), return_inverse=True)[1]


def _kaplan_meier(times: Floats, events: Floats, weights: Floats) -> tuple[Floats, Floats]:
    steps, places = np.unique(times, return_inverse=True)
    at_risk = np.bincount(places, weights)[::-1].cumsum()[::-1]
    shares = np.cumprod(1 - np.bincount(places, weights * events) / at_risk)
    return np.append(min(steps[0], 0.0), steps), np.append(1.0, shares)


def _thinned(count: int) -> Ints:
    return np.linspace(0, count - 1, min(count, _MOST_POINTS)).round().astype(np.int64)


def _unit_square(ax: Axes | None) -> Axes:
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax
