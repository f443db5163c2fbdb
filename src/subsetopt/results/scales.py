"""The scales on which a selection or an average predicts, and the intervals that each allows."""

import numbers
from collections.abc import Callable
from typing import Literal

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import ClassLoss, CoxLoss, Deviance
from subsetopt.core.errors import InputError
from subsetopt.core.loss import Loss
from subsetopt.core.options import check_choice
from subsetopt.data.expression import Expression
from subsetopt.data.inverse import inverse_of
from subsetopt.results.run import Run

Scale = Literal["response", "link", "original"]


def check_request(loss: Loss, scale: Scale, interval: float | None) -> None:
    check_choice("scale", scale, ("response", "link", "original"))
    if interval is None:
        return
    if not (isinstance(interval, numbers.Real) and 0 < interval < 1):
        raise InputError(f"interval= takes a share strictly between 0 and 1, such as 0.9, not {interval!r}.")
    if isinstance(loss, ClassLoss | CoxLoss):
        instead = "Survival curves give" if isinstance(loss, CoxLoss) else "The prediction gives"
        raise InputError(f"interval= does not apply to {loss.name} loss. {instead} the chance of each outcome.")
    if scale == "link" and isinstance(loss, Deviance):
        raise InputError('An interval is for the count itself. Remove interval= or scale="link".')


def undoing(run: Run, scale: Scale) -> Callable[[Floats], Floats] | None:
    """Return what brings the fitted target to this scale, or None if it is there already."""
    if scale != "original":
        return None
    if not run.sources and run.encoding.names is not run.encoding.columns:
        raise InputError('This model was saved without what scale="original" needs. Fit it again.')
    if not isinstance(transform := run.sources.get("y"), Expression):
        return None
    if isinstance(run.loss, Deviance):
        raise InputError(f'scale="original" does not apply to {run.loss.name} loss. Remove it.')
    return inverse_of(transform)
