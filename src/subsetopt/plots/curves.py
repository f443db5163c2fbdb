"""Plots of one number against another."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from subsetopt.core.errors import InputError
from subsetopt.plots.canvas import BLUE, GREY, ORANGE, axes, label, shortened
from subsetopt.results.path import Path
from subsetopt.results.resampling import CrossValidation
from subsetopt.results.selection import Selection


def criterion(path: Path, ax: Axes | None = None) -> Axes:
    """Plot the criterion against the size. A size that is not proven is hollow."""
    ax = axes(ax)
    ax.plot(list(path.scores), list(path.scores.values()), "o-", color=BLUE, markersize=4)
    if unproven := [size for size in path if path[size].status != "optimal"]:
        scores = [path.scores[size] for size in unproven]
        ax.plot(unproven, scores, "o", color=BLUE, markerfacecolor="white", markersize=4, label="not proven")
    _mark_size(ax, path.best.size)
    label(ax, "size", shortened(path.criterion), whole_x=True)
    return ax


def cross_validation(result: CrossValidation, ax: Axes | None = None) -> Axes:
    """Plot the held-out loss against the size, with a band of one standard error."""
    ax = axes(ax)
    sizes = list(result.means)
    means, errors = (np.array(list(each.values())) for each in (result.means, result.standard_errors))
    ax.fill_between(sizes, means - errors, means + errors, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(sizes, means, "o-", color=BLUE, markersize=4)
    if result.rule == "one_se":
        ax.axhline(result.threshold, color=GREY, linestyle=":", label="least loss + one standard error")
    if means.max() > 20 * means.min() > 0:  # the sizes that matter would be flattened by those that do not
        ax.set_yscale("log", nonpositive="mask")
    _mark_size(ax, result.size)
    label(ax, "size", f"held-out {result.best.run.loss.mean_name}", whole_x=True)
    return ax


def history(selection: Selection, ax: Axes | None = None) -> Axes:
    """Plot the best objective and the bound as the search went on."""
    if not selection.history:
        raise InputError("This selection has no history. Those of select have one, and those on a path do not.")
    seconds, objectives, bounds = np.array(selection.history).T
    ax = axes(ax)
    ax.plot(seconds, objectives, ".-", drawstyle="steps-post", color=ORANGE, label="best subset so far")
    ax.plot(seconds, bounds, ".-", drawstyle="steps-post", color=BLUE, label="bound")
    ax.set_xlim(left=0)
    ax.legend(frameon=False)
    label(ax, "seconds", shortened(selection.criterion))
    return ax


def trade_off(selections: Mapping[float, Selection], ax: Axes | None = None) -> Axes:
    """Plot the loss against the mRMR score, for what `mrmr` returns when given a list of slacks."""
    points: dict[tuple[float, float], list[float]] = {}
    for slack, selection in sorted(selections.items()):
        if selection.mrmr_score is None:
            raise InputError("These selections have no mRMR score. Pass the result of mrmr with a list of slacks.")
        points.setdefault((selection.mrmr_score, selection.loss_value), []).append(slack)
    ax = axes(ax)
    ax.plot(*np.array(list(points)).T, "o-", color=BLUE)
    for point, slacks in points.items():
        text = f"{slacks[0]:g}" if len(slacks) == 1 else f"{slacks[0]:g} to {slacks[-1]:g}"
        ax.annotate(text, point, xytext=(-4, 6), textcoords="offset points", ha="right", fontsize=9)
    ax.margins(0.2, 0.12)
    ax.locator_params(axis="x", nbins=6)
    label(ax, "mRMR score (labels are slacks)", "loss")
    return ax


def _mark_size(ax: Axes, size: int) -> None:
    ax.axvline(size, color=ORANGE, linestyle="--", linewidth=1.2, label=f"chosen size: {size}")
    ax.legend(framealpha=1, edgecolor="white")
