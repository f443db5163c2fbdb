"""Each big M against the fits that it must not cut off."""

import itertools

import numpy as np
import pytest
from oracle import flawed

from subsetopt.core.options import Options
from subsetopt.data import prepare
from subsetopt.families.registry import family_of
from subsetopt.mip import big_m, size_bound_exponent
from subsetopt.mip.scaling import Scaled
from subsetopt.search.clock import Clock


@pytest.mark.parametrize("options", [{}, {"loss": "absolute"}, {"quantile": 0.2, "intercept": False}])
@pytest.mark.parametrize("flaw", ["none", "scales", "offset", "counts"])
def test_derived_limits_hold_for_every_subset_within_the_loss(flaw, options):
    form = family_of(prepare(*flawed(flaw, m=6), Options(**options)).problem).mixed_integer_form()
    data, fitter = Scaled.of(form), form.fitter
    fits = [fitter.fit(subset) for size in range(1, 7) for subset in itertools.combinations(range(6), size)]
    for limit in np.quantile([fit.loss for fit in fits], [0.1, 1]):
        limits = big_m.derived(data, limit / data.unit, Clock(None)) * data.coef_units
        assert all((np.abs(fit.coef) <= limits[list(fit.subset)]).all() for fit in fits if fit.loss <= limit)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_derived_limits_close_in_on_the_full_fit(loss):
    form = family_of(prepare(*flawed("none", n=25), Options(loss=loss)).problem).mixed_integer_form()
    data, full = Scaled.of(form), form.fitter.fit(tuple(range(7)))
    limits = big_m.derived(data, full.loss * (1 + 1e-9) / data.unit, Clock(None)) * data.coef_units
    assert limits == pytest.approx(np.abs(full.coef), abs=1e-3)


def test_the_size_bound_counts_bits():
    # X'X = [5] has size 1 + (1 + 3 + 1), and X'y = [3/2] has size 1 + (1 + 2 + 2).
    assert size_bound_exponent(np.array([[1.0], [2.0]]), np.array([0.5, 0.5])) == 6 * 6 - 1
