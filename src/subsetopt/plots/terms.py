"""Plots with a row for each term."""

import math
from collections import Counter

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import PercentFormatter

from subsetopt.core.errors import InputError
from subsetopt.plots.canvas import BLUE, GREY, ORANGE, axes, fit_height, label, name_rows
from subsetopt.results.path import Path
from subsetopt.results.resampling import CrossValidation, Stability
from subsetopt.results.selection import Selection


def importance(selection: Selection, ax: Axes | None = None, most: int = 12) -> Axes:
    """Show by what share the loss rises without each of the `most` important terms."""
    if (shares := selection.measured_importance) is None:
        raise InputError(f"Importance was not measured for this subset. select(size={selection.size}) measures it.")
    names, drawn = list(shares)[:most], axes(ax)
    longest = max((shares[name] for name in names if 0 < shares[name] < math.inf), default=1.0)
    bars = drawn.barh(range(len(names)), [min(shares[name], longest) for name in names], color=BLUE, height=0.7)
    texts = [
        f"{share:,.{0 if share >= 0.095 else 1}%}" if share < math.inf else "essential" for share in shares.values()
    ]
    drawn.bar_label(bars, texts[:most], padding=3, fontsize=9)
    drawn.set(xlim=(0, 1.3 * longest), xticks=[])
    drawn.spines["bottom"].set_visible(False)
    name_rows(drawn, names, len(shares))
    drawn.set_ylim(bottom=max(len(names), 6) - 0.5)  # so that a lone bar does not fill the plot
    drawn.spines["left"].set_bounds(-0.5, len(names) - 0.5)
    label(drawn, "rise in error without the term")
    if ax is None:
        fit_height(drawn)
    return drawn


def inclusion(result: Path | CrossValidation | Selection, ax: Axes | None = None, most: int = 30) -> Axes:
    """Map the terms in each size of a path, or in a selection and its runners-up. The answer is orange.

    It shows the `most` terms that occur most often, with those of the answer first.
    """
    if isinstance(result, Selection):
        subsets, marked, across = dict(enumerate([result, *result.runners_up], start=1)), 1, "rank"
    else:
        subsets, marked, across = dict(result if isinstance(result, Path) else result.path), result.best.size, "size"
    counts = Counter(name for subset in subsets.values() for name in subset.features)
    answer = set(subsets[marked].features)
    names = sorted(counts, key=lambda name: (name not in answer, -counts[name]))[:most]
    row_of = {name: row for row, name in enumerate(names)}
    drawn = axes(ax)
    width = 0.86 if len(subsets) <= 40 else 1.0
    for at, subset in subsets.items():
        cells = [(row_of[name] - 0.42, 0.84) for name in subset.features if name in row_of]
        left, colour = at - width / 2, ORANGE if at == marked else BLUE
        corners = [[(left, y), (left + width, y), (left + width, y + h), (left, y + h)] for y, h in cells]
        drawn.add_collection(PolyCollection(corners, facecolors=colour, linewidths=0))
    drawn.set_xlim(min(subsets) - 0.5, max(subsets) + 0.5)
    name_rows(drawn, names, len(counts))
    label(drawn, f"{across} (the answer is orange)", whole_x=True)
    if ax is None:
        fit_height(drawn)
    return drawn


def stability(result: Stability, ax: Axes | None = None, most: int = 30) -> Axes:
    """Show how often the `most` frequent terms were chosen, by `stability` or by `validate`."""
    answer, shares = set(result.best.features), result.frequencies
    seen = [name for name, share in shares.items() if share or name in answer]
    kept = set(sorted(seen, key=lambda name: name not in answer)[:most])
    names = [name for name in seen if name in kept]
    drawn = axes(ax)
    drawn.barh(range(len(names)), [shares[n] for n in names], color=[ORANGE if n in answer else GREY for n in names])
    drawn.set_xlim(0, 1)
    drawn.xaxis.set_major_formatter(PercentFormatter(1))
    name_rows(drawn, names, len(seen))
    label(drawn, f"share of {len(result.subsets):,} {result.unit}s\n(terms of the answer are orange)")
    if ax is None:
        fit_height(drawn)
    return drawn
