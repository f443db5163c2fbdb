import pytest

import subsetopt as so
from subsetopt.analysis.executors import Threads
from subsetopt.core.options import Options
from subsetopt.datasets import make_grouped


def solve(solver, options):
    return so.select(*make_grouped(20, 5), criterion="mae", method=so.Mip(solver=solver, solver_options=options))


@pytest.mark.parametrize(
    ("solver", "options", "complaint"),
    [
        ("highs", {"mip_rel_gapp": 0.1}, "no option 'mip_rel_gapp'. Did you mean 'mip_rel_gap'"),
        ("highs", {"mip_rel_gap": -1.0}, "does not take -1.0"),
        ("highs", {"presolve": "of"}, "does not take 'of'"),
        ("highs", {"mip_rel_gap": [1]}, "does not take"),
        ("scip", {"limits/gapp": 0.1}, "no option 'limits/gapp'. Did you mean 'limits/gap'"),
        ("scip", {"limits/gap": -1.0}, "does not take -1.0"),
        ("scip", {"limits/gap": "small"}, "does not take 'small'"),
    ],
)
def test_a_bad_option_is_refused(solver, options, complaint):
    with pytest.raises(so.InputError, match=complaint):
        solve(solver, options)


@pytest.mark.parametrize(
    ("solver", "options"), [("highs", {"presolve": "off", "mip_rel_gap": 0}), ("scip", {"limits/gap": 0})]
)
def test_good_options_pass(solver, options):
    assert solve(solver, options).status == "optimal"


def test_a_subclass_is_a_mixed_integer_method_everywhere():
    class Mine(so.Mip):
        pass

    assert Threads(Options(method=Mine(), n_jobs=2), 4).count(4) == 1
