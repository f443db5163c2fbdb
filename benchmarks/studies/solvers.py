"""Studies of solving time: leaps against the MIP (Figure OS 1), and big M against the logical form (Table OS 2)."""

import math

import pandas as pd
from matplotlib.figure import Figure

import subsetopt as so
from benchmarks.rivals import leaps
from benchmarks.studies import display, published
from benchmarks.studies.study import SEEDS, Record, Study, check_agreement, gap_to_stepwise, grids, outcome, select
from subsetopt.datasets import make_grouped

_METHODS = {
    "SCIP, big M": so.Mip(solver="scip", formulation="big_m"),
    "SCIP, logical": so.Mip(solver="scip", formulation="logical"),
    "HiGHS, big M": so.Mip(solver="highs"),
    "native": "exact",
}
_WIDTHS = [20, 30, 40, 50]


def time_least_squares(m: int, seed: int, contender: str, limit: float) -> list[Record]:
    if contender != "leaps":
        return [outcome(select(100, m, seed, limit, _METHODS[contender], criterion="mse"))]
    seconds, columns = leaps.least_mse(*make_grouped(100, m, seed), limit)
    if columns is None:
        return [{"seconds": seconds, "proven": False, "objective": math.inf, "bound": 0.0}]
    refit = select(100, m, seed, None, criterion="mse", include=columns, max_size=len(columns))
    return [{**outcome(refit), "seconds": seconds}]


def report_least_squares(records: pd.DataFrame) -> Figure:
    check_agreement(records, ["m", "seed"])
    absent = "" if "leaps" in set(records.contender) else " R's leaps is not installed, so it is left out."
    caption = f"Mean seconds (and proofs) for `mse` at n = 100. {display.budget(records)}{absent}"
    display.print_table(display.times(records, ["m"], "contender"), caption)
    figure, [[axes]] = display.panels(1, 1, width=5, height=3.2)
    table = records.pivot_table("seconds", "m", "contender")
    display.draw_lines(axes, table, xlabel="m", ylabel="seconds, up to the limit", yscale="log")
    return figure


def time_formulation(m: int, seed: int, contender: str, limit: float) -> list[Record]:
    found = select(100, m, seed, limit, _METHODS[contender], criterion="mae")
    gaps = {"GAP_IP %": 100 * (1 - found.bound / found.objective), "GAP_sol %": gap_to_stepwise(found, 100, m, seed)}
    return [{**outcome(found), **gaps}]


def report_formulations(records: pd.DataFrame) -> None:
    check_agreement(records, ["m", "seed"])
    measures, rows = ["seconds", "GAP_IP %", "GAP_sol %"], []
    for m, runs in records.groupby("m"):
        rows += [
            (m, f"published: CPLEX, {form}", *by_width[m], None)
            for form, by_width in published.FORMULATIONS.items()
            if m in by_width
        ]
        rows += [
            (m, name, *own[measures].mean(), f"{own.proven.sum()}/{len(own)}")
            for name, own in runs.groupby("contender", sort=False)
        ]
    table = pd.DataFrame(rows, columns=["m", "model", *measures, "proofs"]).set_index("m")
    display.print_table(table, f"Means for `mae` at n = 100. {display.budget(records)} Published: 10 instances, 60 s.")


LEAPS = Study(
    "leaps",
    time_least_squares,
    grids(
        m=([8, 10], [20, 25, 30, 35, 40], _WIDTHS),
        seed=SEEDS,
        contender=["leaps"] * leaps.is_installed() + ["SCIP, big M", "native"],
        limit=([2], [10], [3600]),
    ),
    report_least_squares,
)
LOGICAL = Study(
    "logical",
    time_formulation,
    grids(m=([8, 10], _WIDTHS, _WIDTHS), seed=SEEDS, contender=list(_METHODS), limit=([2], [10], [60])),
    report_formulations,
)
