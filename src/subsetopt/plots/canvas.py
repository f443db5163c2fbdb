"""What the plots share: their size, their colours, and names that stay text."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from subsetopt.core.wording import harmless

SIZE = (5.4, 3.5)
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#9aa5b1"  # which stay apart for colour-blind readers
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#b5a900")
_LONGEST = 28


def axes(ax: Axes | None) -> Axes:
    """Return the given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def fit_height(ax: Axes) -> None:
    """Make the figure tall enough for a line of text at each tick."""
    ax.figure.figure.set_figheight(max(SIZE[1], 1.1 + 0.19 * len(ax.get_yticks())))


def label(ax: Axes, x: str, y: str = "", whole_x: bool = False) -> None:
    ax.set_xlabel(x, parse_math=False, usetex=False)
    ax.set_ylabel(y, parse_math=False, usetex=False)
    if whole_x:
        ax.xaxis.set_major_locator(MaxNLocator(nbins="auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def legend(ax: Axes, place: Any) -> None:
    """Name the lines that have labels, even those that start with an underscore."""
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    box = ax.legend(lines, ["line"] * len(lines), loc=place, frameon=False, fontsize=8.5)
    for text, line in zip(box.get_texts(), lines, strict=True):
        text.set(text=line.get_label(), parse_math=False, usetex=False)


def plain_ticks(ax: Axes) -> None:
    """Write large numbers with commas, and never as an offset or a power that stands apart from them."""
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(lambda value, _: f"{value:,.12g}")
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=4)


def name_rows(ax: Axes, names: Sequence[Hashable], total: int) -> None:
    """Name one row for each term, from the top down, and say if there are more."""
    texts = [shortened(name) for name in names]
    counts = Counter(texts)
    for row, text in enumerate(texts):
        if counts[text] > 1:
            texts[row] = _distinctive(names[row], names)
    ax.set_yticks(range(len(names)), texts, fontsize=9, parse_math=False, usetex=False)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    if total > len(names):
        ax.set_title(f"{len(names):,} of {total:,} terms shown", fontsize=9, loc="right")
    if not names:
        ax.text(0.5, 0.5, "No term is chosen", ha="center", transform=ax.transAxes)


def shortened(name: Hashable) -> str:
    """Cut a long name in the middle, since names tend to differ at their ends."""
    text = harmless(name)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]}…{text[1 - _LONGEST // 2 :]}"


def _distinctive(name: Hashable, names: Sequence[Hashable]) -> str:
    """Show the stretch where a name parts from the others that shorten alike."""
    alike = [harmless(other) for other in names if shortened(other) == shortened(name)]
    fork = next((at for at, letters in enumerate(zip(*alike, strict=False)) if len(set(letters)) > 1), 0)
    start = max(0, fork - _LONGEST // 2)
    return f"{'…' * (start > 0)}{harmless(name)[start : start + _LONGEST - 2]}…"
