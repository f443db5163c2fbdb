"""The plot of an average."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from subsetopt.plots.canvas import BLUE, GREY, ORANGE, axes, fit_height, label, name_rows
from subsetopt.results.average import Average


def probabilities(result: Average, ax: Axes | None = None, most: int = 30) -> Axes:
    """Show the inclusion probabilities of the `most` likely terms, each split by the sign of its coefficient."""
    frame = result.to_frame().groupby("feature", sort=False).agg({"inclusion": "first", "positive": ["first", "size"]})
    shares, positive, counts = frame.head(most).to_numpy(float).T
    positive, drawn, left = np.where(counts == 1, positive, np.nan), axes(ax), np.zeros(len(shares))
    parts = ("positive", BLUE, positive), ("negative", ORANGE, 1 - positive), ("no one sign", GREY, np.isnan(positive))
    for name, colour, part in parts:
        if (widths := shares * np.nan_to_num(part)).any():
            drawn.barh(range(len(shares)), widths, left=left, color=colour, label=name)
            left = left + widths
    drawn.set_xlim(0, 1)
    drawn.xaxis.set_major_formatter(PercentFormatter(1))
    name_rows(drawn, list(frame.index[:most]), len(frame))
    label(drawn, "chance of being in the model")
    if left.any():
        drawn.legend(loc="lower right", fontsize=9)
    if ax is None:
        fit_height(drawn)
    return drawn
