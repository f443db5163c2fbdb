"""One HTML file that needs no network and runs no script."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from subsetopt import plots
from subsetopt.core.atomic import write_text
from subsetopt.plots.canvas import SIZE, fit_height
from subsetopt.report.markup import render
from subsetopt.report.sections import Section
from subsetopt.results.displayed import answer_of
from subsetopt.results.resampling import CrossValidation, Stability
from subsetopt.results.selection import Path, Selection


class Picture(NamedTuple):
    caption: str
    svg: str


def write_report(path: str | os.PathLike[str], found: Any, X: Any = None, y: Any = None, command: str = "") -> None:
    """Write the page for a result. `command` is the command line that made it."""
    best = answer_of(found)
    pictures = [Picture(caption, _svg(draw)) for caption, draw in _plots(found, best, X, y)]
    lead = f"Made by subsetopt {version('subsetopt')}. "
    if best.settings is None:
        lead += "" if command else "The options of this search were not recorded."
    else:
        lead += (
            "Options that are not listed had their defaults." if best.settings else "All options had their defaults."
        )
    repeat = Section("To repeat this", lead, ("option", "value"), list((best.settings or {}).items()))
    write_text(path, render("page.html", found, best, pictures=pictures, repeat=repeat, command=command))


def _plots(found: Any, best: Selection, X: Any, y: Any) -> Iterator[tuple[str, Callable[..., Any]]]:
    if isinstance(found, CrossValidation):
        yield "Held-out loss at each size, give or take a standard error.", partial(plots.cross_validation, found)
    if isinstance(found, Path):
        yield "The criterion at each size. Lower is better.", partial(plots.criterion, found)
    elif isinstance(found, Mapping) and len(found) > 1:
        yield "What each slack gives up in mRMR score to lower the loss.", partial(plots.trade_off, found)
    if isinstance(found, Path | CrossValidation):
        yield "The terms in the best subset of each size.", partial(plots.inclusion, found)
    if isinstance(found, Stability):
        yield "How often each term is chosen when the rows change.", partial(plots.stability, found)
    if best.runners_up:
        yield "The terms in the answer and its runners-up.", partial(plots.inclusion, best)
    if X is not None:
        caption = "Residuals. A curve or a funnel suggests a transform."
        yield caption, partial(plots.residuals, best, X, y)
    if len(best.history) > 2:
        yield "The search is proven when the bound meets the best subset.", partial(plots.history, best)


def _svg(draw: Callable[..., Any]) -> str:
    """Return a plot in base 64. Its text stays text, so the browser finds fonts for any script."""
    figure, file = Figure(SIZE, layout="constrained"), io.BytesIO()
    fit_height(draw(ax=figure.subplots()))
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
    return base64.b64encode(file.getvalue()).decode()
