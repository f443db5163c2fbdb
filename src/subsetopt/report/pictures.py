"""The plots of a report, each with the words that explain it."""

import base64
import io
import math
import warnings
from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from subsetopt import plots
from subsetopt.core.deviance import ClassLoss, CoxLoss
from subsetopt.core.wording import listing
from subsetopt.plots.canvas import fit_height
from subsetopt.plots.observed import observe
from subsetopt.report.terms import importance_meaning
from subsetopt.results.average import Average
from subsetopt.results.path import Path
from subsetopt.results.resampling import CrossValidation, Stability
from subsetopt.results.selection import Selection
from subsetopt.results.trade_off import TradeOff

_SIZE = (4.5, 3.5)  # inches: on a phone, and at half the width of a sheet, its text stays legible
_EVEN_ODDS = 2 * math.log(2)  # the deviance of a row whose class was given a chance of a half
_ACTUAL = "Predicted against actual"
_PREDICTIONS = "Each dot is a row. On the line, the prediction is exact. The worst misses are labelled."
_RESIDUALS = "A residual is the actual value less the prediction. A curve or a funnel suggests a transform."
_CALIBRATION = "Each dot is a group of rows. On the grey line, the predicted chances are calibrated: they come true."
_ROC = (
    "Flagging more rows catches more of a class, and raises more false alarms. The nearer the top left, the better. "
    "AUC is the area under the curve."
)
_SURVIVAL = "The rows are grouped by predicted risk. Solid lines show what happened, and dashed ones the predictions."
_INCLUSION = "Which terms the best subset of each size holds."


class Picture(NamedTuple):
    title: str
    caption: str
    svg: str


def picture(title: str, caption: str, plot: Callable[..., Any], *arguments: Any) -> Picture:
    """Draw a plot, in base 64. Its text stays text, so the browser finds fonts for any script."""
    figure, file = Figure(_SIZE, layout="constrained"), io.BytesIO()
    fit_height(plot(*arguments, ax=figure.subplots()))
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(file, format="svg", dpi=150, transparent=True, metadata={"Date": None})
    return Picture(title, caption, base64.b64encode(file.getvalue()).decode())


def of_answer(best: Selection, X: Any, outcomes: dict[str, Any]) -> tuple[list[Picture], list[Picture]]:
    """Return the pictures for the first page, and those for the detail."""
    first = (
        [picture("What matters most", importance_meaning(best), plots.importance, best)]
        if best.measured_importance
        else []
    )
    if X is None:
        return first, []
    if isinstance(best.run.loss, CoxLoss):
        drawn = [(_ACTUAL, _SURVIVAL, plots.survival)]
    elif isinstance(best.run.loss, ClassLoss):
        drawn = [
            (_ACTUAL, _CALIBRATION + _worst_misses(best, X, outcomes), plots.calibration),
            ("ROC curve", _ROC, plots.roc),
        ]
    else:
        drawn = [(_ACTUAL, _PREDICTIONS, plots.predictions), ("Residuals", _RESIDUALS, plots.residuals)]
    main, *later = [picture(title, caption, partial(plot, **outcomes), best, X) for title, caption, plot in drawn]
    return [*first, main], later


def _worst_misses(best: Selection, X: Any, outcomes: dict[str, Any]) -> str:
    """A plot of groups has no point for a row, so its caption names the worst."""
    side = dict(outcomes)
    rows = observe(best, X, side.pop("y"), side)
    worst = rows.worst(best, 3)
    misses = worst[best.run.loss.by_row(rows.y[worst], rows.predictor[worst]) > _EVEN_ODDS]
    return f" Missed most: {listing(map(rows.name, misses.tolist()), str)}." if len(misses) else ""


def of_search(best: Selection) -> list[Picture]:
    found = []
    if best.runners_up:
        found.append(picture("Runners-up", "The terms in the answer and in the next best.", plots.inclusion, best))
    if len(best.history) > 2:
        caption = "No subset can do better than the bound. The proof is done when the best so far meets it."
        found.append(picture("The search", caption, plots.history, best))
    return found


@singledispatch
def of_result(found: object) -> list[Picture]:
    """Return what a type of result adds to the pictures of its best selection. A new type registers here."""
    return []


@of_result.register
def _of_path(path: Path) -> list[Picture]:
    caption = "The criterion weighs fit against size. Lower is better."
    return [picture("Each size", caption, plots.criterion, path), picture("Terms", _INCLUSION, plots.inclusion, path)]


@of_result.register
def _of_trade_off(found: TradeOff) -> list[Picture]:
    caption = "What each slack gives up in mRMR score to lower the loss."
    return [picture("Each slack", caption, plots.trade_off, found)] if len(found) > 1 else []


@of_result.register
def _of_cross_validation(found: CrossValidation) -> list[Picture]:
    caption = "The error on rows that were held out, at each size. The band is one standard error: its uncertainty."
    sizes = picture("Choosing the size", caption, plots.cross_validation, found)
    terms = picture("Terms", _INCLUSION, plots.inclusion, found)
    return [sizes, terms, *of_result(found.stability or found.validation)]


@of_result.register
def _of_stability(found: Stability) -> list[Picture]:
    samples = getattr(found, "stability", None) or found
    return [picture("Stability", "How often each term is chosen when the rows change.", plots.stability, samples)]


@of_result.register
def _of_average(found: Average) -> list[Picture]:
    caption = "How likely each term is to belong, over all subsets, and which way it then moves the prediction."
    return [picture("Inclusion and sign", caption, plots.probabilities, found)]
