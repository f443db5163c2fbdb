"""How each kind of target is spoken of: what is predicted, how well, and what a coefficient means."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from subsetopt.core.deviance import CoxLoss, Deviance, LogisticLoss, MultinomialLoss, PoissonLoss
from subsetopt.core.loss import AbsoluteLoss, CheckLoss, SquaredLoss
from subsetopt.core.wording import counted, listing
from subsetopt.report.numbers import exp, percent, ratio, rounded
from subsetopt.report.sections import Section
from subsetopt.results.run import Run
from subsetopt.results.selection import Selection
from subsetopt.results.statistics import baseline_of, statistics_of, unlogged_target, unpenalised_loss


class Scale(NamedTuple):
    """How a coefficient is shown, and the sentence that explains it."""

    name: str
    show: Callable[[float], str]
    meaning: str
    multiplies: bool = False


def _share(value: float) -> str:
    return "unknown" if math.isnan(value) else f"{value:.3f}"


def _criterion(value: float) -> str:
    return "unknown" if math.isnan(value) else f"{value:,.1f}"


_STATISTICS: dict[str, tuple[str, Callable[[float], str], str]] = {
    "r2": ("R²", _share, "the share of the target's variation that the model accounts for"),
    "adjusted_r2": ("adjusted R²", _share, "the same, discounted for the number of coefficients"),
    "auc": ("AUC", _share, "how often it ranks a pair of rows rightly; 0.5 is a coin toss"),
    "concordance": ("concordance", _share, "how often it knows which of two rows is first; 0.5 is a coin toss"),
    "accuracy": ("accuracy", percent, "how often the likeliest class is the right one"),
    "null_accuracy": ("accuracy of a guess", percent, "the same for always naming the commonest class"),
    "pseudo_r2": ("pseudo R²", _share, "the share of the loss of a model without terms that it removes"),
    "dispersion": ("dispersion", rounded, "the variance of the counts over what the model assumes; 1 is ideal"),
    "likelihood_ratio": ("likelihood ratio", _criterion, "the fall in loss from a model without terms"),
}
_FOR_COMPARING = {
    "aic": ("AIC", _criterion, "Akaike's criterion: misfit plus a charge for each coefficient; lower is better"),
    "bic": ("BIC", _criterion, "the Bayesian criterion, whose charge grows with the rows"),
}


def target_of(run: Run) -> str:
    """Name the target, without a logarithm that was taken of it."""
    return unlogged_target(run) or ("the target" if run.target is None else str(run.target))


def predicted(run: Run) -> str:
    """Name what the model predicts."""
    loss, target = run.loss, target_of(run)
    if isinstance(loss, LogisticLoss):
        return f"the chance that {target} is {loss.classes[-1]!r}"
    if isinstance(loss, MultinomialLoss):
        return f"the class of {target}"
    if isinstance(loss, PoissonLoss):
        return f"the count of {target}"
    if isinstance(loss, CoxLoss):
        return f"the risk of an event over {target}"
    if isinstance(loss, CheckLoss) and not isinstance(loss, AbsoluteLoss):
        return f"the value that {target} stays under {percent(loss.quantile)} of the time"
    return target


def scale_of(run: Run) -> Scale:
    loss, target = run.loss, target_of(run)
    if isinstance(loss, Deviance):
        name, what, gloss = "rate ratio", f"the expected count of {target}", ""
        if isinstance(loss, CoxLoss):
            name, what, gloss = "hazard ratio", "the hazard", " The hazard is the risk of the event at any moment."
        elif isinstance(loss, LogisticLoss | MultinomialLoss):
            odds_of = "a class" if loss.width > 1 else repr(loss.classes[-1])
            gloss = f" The odds are the chance of {odds_of} over that of {loss.classes[0]!r}."
            name, what = "odds ratio", "the odds"
        meaning = f"The step or level shown multiplies {what} by the {name}, with the other terms fixed.{gloss}"
        return Scale(name, ratio, meaning, multiplies=True)
    meaning = f"The effect is the change in {target} for the step or the level shown, with the other terms fixed."
    show = (lambda value: percent(exp(value) - 1, "+")) if unlogged_target(run) else partial(rounded, sign="+")
    return Scale("effect", show, meaning, multiplies=bool(unlogged_target(run)))


def typical_error(run: Run, mean_loss: float) -> str | None:
    """Return the size of an error in the target's units, if the loss tells it."""
    if not isinstance(run.loss, SquaredLoss | AbsoluteLoss) or math.isnan(mean_loss):
        return None
    error = math.sqrt(mean_loss) if isinstance(run.loss, SquaredLoss) else mean_loss
    return percent(exp(error) - 1) if unlogged_target(run) else rounded(error)


def mean_loss(best: Selection) -> float:
    base = baseline_of(best.run)
    return unpenalised_loss(best.run, best.answer) / (base.n if best.run.measures is None else base.weight)


def quality(best: Selection) -> str:
    """Say how well the model fits its own rows, for someone who knows no statistics."""
    run, found = best.run, statistics_of(best.run, best.answer)
    known = {name: value for name, value in found.items() if not math.isnan(value)}
    error, parts = typical_error(run, mean_loss(best)), []
    if "r2" in known and best.features:
        target = target_of(run) + (" (on a log scale)" if unlogged_target(run) else "")
        target += f" that {_absorbed(run)} leave unexplained" if run.encoding.absorbed else ""
        parts.append(f"it accounts for {percent(max(known['r2'], 0))} of the variation in {target}")
    if "auc" in known:
        pair = f"one row of each kind of {target_of(run)}"
        parts.append(
            f"given {pair}, it tells which is which {percent(known['auc'])} of the time (a coin toss gets 50%)"
        )
    elif {"accuracy", "null_accuracy"} <= known.keys():
        guess = f"always naming the commonest gets {percent(known['null_accuracy'])}"
        parts.append(f"it names the right class {percent(known['accuracy'])} of the time, where {guess}")
    elif "concordance" in known:
        share = percent(known["concordance"])
        parts.append(f"it tells which of two rows has the event first {share} of the time (a coin toss gets 50%)")
    elif "pseudo_r2" in known and best.features:
        parts.append(f"it removes {percent(max(known['pseudo_r2'], 0))} of the error of a guess that uses no columns")
    if error or "rmse" in known:
        parts.append(f"a typical prediction is off by {error or rounded(known['rmse'])}")
    return f"On those rows, {', and '.join(parts)}." if parts else ""


def held_out_quality(best: Selection, loss: float) -> str:
    """Compare a mean held-out loss with that of the training rows, as the end of a sentence."""
    run, base = best.run, baseline_of(best.run)
    if error := typical_error(run, loss):
        return f"a typical prediction was off by {error}"
    if isinstance(run.loss, CoxLoss) or not base.empty_loss > 0:
        return f"the error ({run.loss.mean_name}) was {rounded(loss)}"
    gain, own = (1 - each * base.weight / base.empty_loss for each in (loss, mean_loss(best)))
    if gain <= 0:
        return "it did no better than a guess that uses no columns"
    return f"it removed {percent(gain)} of the error of a guess that uses no columns ({percent(own)} on its own rows)"


def of_fit(best: Selection, brief: bool) -> Section:
    """Return the statistics, each with its meaning."""
    run, found = best.run, statistics_of(best.run, best.answer)
    rows = [(name, show(found[key]), meaning) for key, (name, show, meaning) in _STATISTICS.items() if key in found]
    if error := typical_error(run, mean_loss(best)) or ("rmse" in found and rounded(found["rmse"])):
        kind = "the mean absolute error" if isinstance(run.loss, AbsoluteLoss) else "the root mean squared error"
        unit = "as a share of" if unlogged_target(run) else "in the units of"
        rows.append(("typical error", error, f"{kind}, {unit} {target_of(run)}"))
    if not brief:
        rows.append(("loss", rounded(best.loss_value, 4), f"the {run.loss_name}, which fitting makes least"))
        rows += [(name, show(found[key]), meaning) for key, (name, show, meaning) in _FOR_COMPARING.items()]
    notes = ["The model was saved without its statistics. Fit it again to get them."] if run.measures is None else []
    if run.encoding.absorbed:
        notes.append(f"Every model holds {_absorbed(run)}, so R² counts only what the terms add to those.")
    return Section(f"Fit on the {counted(best.n_rows, 'row')} used", rows=rows, notes=notes)


def _absorbed(run: Run) -> str:
    return f"the absorbed effects of {listing(run.encoding.absorbed, str)}"
