"""How well predictions tell two classes apart."""

import numpy as np

from subsetopt.core.arrays import Floats


def roc_curve(shares: Floats, predictor: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the false and true positive rates at each threshold. `shares` are those of the last class."""
    places = np.unique(-predictor, return_inverse=True)[1]
    false, true = (np.append(0.0, np.bincount(places, weights * part).cumsum()) for part in (1 - shares, shares))
    with np.errstate(invalid="ignore"):  # rows of one class have no curve
        return false / false[-1], true / true[-1]


def area_under(false: Floats, true: Floats) -> float:
    return float(np.trapezoid(true, false))
