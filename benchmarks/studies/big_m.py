"""Studies of the big M: its slack (Table OS 1), its effect (Figure OS 2), and its cost."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import subsetopt as so
from benchmarks.studies import display, published
from benchmarks.studies.study import CHEAP_SEEDS, SEEDS, Record, Study, grids, outcome, select
from benchmarks.timing import once
from subsetopt.core import criteria
from subsetopt.core.arrays import Floats
from subsetopt.data import prepare
from subsetopt.datasets import make_grouped
from subsetopt.families.registry import family_of
from subsetopt.mip.big_m import derived
from subsetopt.mip.formulation import Formulation
from subsetopt.mip.ratio import ratio_of
from subsetopt.mip.scaling import Scaled
from subsetopt.mip.solvers import Solver
from subsetopt.search.clock import Clock


def scaled_instance(m: int, seed: int, criterion: str = "mae") -> Scaled:
    problem = prepare(*make_grouped(100, m, seed), so.Options(criterion=criterion)).problem
    return Scaled.of(family_of(problem).mixed_integer_form())


def valid_limits(data: Scaled) -> Floats:
    """Return the paper's big M of each scaled column, which no incumbent has tightened."""
    return derived(data, data.problem.loss_about_mean / data.unit, Clock(None))


def plain_model(data: Scaled, limits: Floats) -> Formulation:
    """Return model (6) or (9), with the empty subset's criterion for U: it is feasible under any M."""
    problem, sizes = data.problem, range(data.problem.n_columns + 1)
    ratio = ratio_of(criteria.named("mae" if data.slopes else "mse", problem, sizes[-1]), sizes)
    formulation = Formulation(data, ratio, sizes)
    formulation.link(sizes, ratio.value(problem.loss_about_mean, 0) / data.unit, limits)
    return formulation


def measure_ratio(m: int, seed: int, limit: float) -> list[Record]:
    best, data = select(100, m, seed, limit, criterion="mae"), scaled_instance(m, seed)
    return [{**outcome(best), "ratio": (valid_limits(data) * data.coef_units).max() / np.abs(best.coef).max()}]


def report_ratios(records: pd.DataFrame) -> None:
    by_width = pd.concat([records, records.assign(m="all")]).groupby("m", sort=False)
    ours = by_width.ratio.agg(mean="mean", median="median", sd="std")
    table = ours.join(published.BIG_M_RATIOS.add_prefix("published ")).assign(proofs=by_width.proven.sum())
    display.print_table(table, f"M_valid / M_tight at n = 100. {display.budget(records)}")


def measure_sensitivity(m: int, seed: int, multiples: list[float], limit: float) -> list[Record]:
    best, data = select(100, m, seed, max(limit, 10), criterion="mae"), scaled_instance(m, seed)
    records = []
    for multiple in multiples:
        model = plain_model(data, multiple * np.abs(best.coef).max() / data.coef_units).model
        seconds, verdict = once(lambda model=model: Solver("highs").solve(model, Clock(limit)))
        gap = 100 * (model.u.value * data.unit / best.objective - 1) if verdict.has_solution else None
        records.append({"multiple": multiple, "seconds": seconds, "proven": verdict.ending == "finished", "gap": gap})
    return [{**record, "native": best.seconds, "native_proven": best.status == "optimal"} for record in records]


def report_sensitivity(records: pd.DataFrame) -> Figure:
    records = records.rename(columns={"multiple": "M / M_tight"})
    gaps, seconds = (records.pivot_table(measure, "M / M_tight", "m") for measure in ("gap", "seconds"))
    table = gaps.add_prefix("gap %, m = ").join(display.times(records, ["M / M_tight"], "m").add_prefix("s, m = "))
    caption = "HiGHS on model (6): its objective above the native optimum, and mean seconds (and finished solves)."
    display.print_table(table, f"{caption} {display.budget(records)}")
    native = records.drop_duplicates(["m", "seed"]).assign(seconds=lambda r: r.native, proven=lambda r: r.native_proven)
    display.print_table(display.times(native.assign(engine="native"), ["engine"], "m"), "The native engine, by m:")
    figure, [[left, right]] = display.panels(1, 2, width=3.8, height=3)
    display.draw_lines(left, gaps, xlabel="M / M_tight", ylabel="gap from the optimum, %", xscale="log")
    display.draw_lines(right, seconds, xlabel="M / M_tight", ylabel="seconds", xscale="log")
    return figure


def measure_building(m: int, seed: int, criterion: str, limit: float) -> list[Record]:
    def build() -> Formulation:
        data = scaled_instance(m, seed, criterion)
        return plain_model(data, valid_limits(data))

    building, _ = once(build)
    mip, native = (select(100, m, seed, limit, method, criterion=criterion) for method in ("mip", "exact"))
    if mip.status == "optimal" and mip.features != native.features:
        raise AssertionError(f"{mip} is not {native}.")
    solving = mip.seconds - building
    return [{"build s": building, "solve s": solving, "native s": native.seconds, "share": 100 * building / solving}]


def report_building(records: pd.DataFrame) -> None:
    by_model = records.groupby(["m", "criterion"])
    table = by_model[["build s", "solve s", "native s"]].mean()
    table["worst build / solve %"] = by_model.share.max()
    display.print_table(table, f"Means at n = 100, by HiGHS for `mae` and SCIP for `mse`. {display.budget(records)}")


RATIOS = Study(
    "big-m-ratios",
    measure_ratio,
    grids(m=([20], [20, 30, 40, 50], [20, 30, 40, 50]), seed=CHEAP_SEEDS, limit=([2], [4], [3600])),
    report_ratios,
)
SENSITIVITY = Study(
    "big-m-sensitivity",
    measure_sensitivity,
    grids(
        m=([10], [20, 30, 40], [20, 30, 40]),
        seed=SEEDS,
        multiples=([[0.25, 1, 4]], [[0.05, 0.25, 0.5, 1, 2, 8]], [[0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 4, 6, 8]]),
        limit=([2], [5], [60]),
    ),
    report_sensitivity,
)
BUILDING = Study(
    "building",
    measure_building,
    grids(m=([10], [20], [20]), seed=SEEDS, criterion=["mae", "mse"], limit=([2], [12], [60])),
    report_building,
)
