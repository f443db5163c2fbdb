"""Studies of the core's size, for Core-Heuristic (Figure OS 3) and Core-Random (Figures OS 4 and 5)."""

import math

import pandas as pd
from matplotlib.figure import Figure

import subsetopt as so
from benchmarks.studies import display
from benchmarks.studies.study import SEEDS, Record, Study, gap_to_stepwise, grids, select

_THETAS = [0.6, 0.8, 1.0]
_SHAPES = ["100, 30", "150, 40", "200, 50"]  # m, n
_MOMENTS = 10


def measure_heuristic(shape: str, seed: int, criterion: str, theta: float, limit: float) -> list[Record]:
    m, n = map(int, shape.split(","))
    found = select(n, m, seed, limit, so.CoreHeuristic(theta=theta), criterion=criterion)
    return [{"gap": gap_to_stepwise(found, n, m, seed), "is_cut_short": found.seconds >= limit}]


def report_heuristic(records: pd.DataFrame) -> Figure:
    records = records.rename(columns={"shape": "m, n"})
    table = records.pivot_table("gap", ["criterion", "m, n"], "theta")
    cut_short = records.groupby(["criterion", "m, n"]).is_cut_short.sum()
    caption = f"Mean GAP_sol of Core-Heuristic, in percent. {display.budget(records)}"
    display.print_table(table.add_prefix("theta = ").assign(**{"runs cut short": cut_short}), caption)
    figure, [row] = display.panels(1, 2, width=4, height=3)
    for axes, criterion in zip(row, table.index.unique("criterion"), strict=True):
        display.draw_lines(axes, table.loc[criterion], title=criterion, xlabel="m, n", ylabel="GAP_sol, %")
        axes.tick_params("x", labelrotation=60)
    return figure


def measure_random(shape: str, seed: int, theta: float, limit: float) -> list[Record]:
    m, n = map(int, shape.split(","))
    found = select(n, m, seed, limit, so.CoreRandom(theta=theta), criterion="mae_a")
    moments = [limit * k / _MOMENTS for k in range(1, _MOMENTS)]
    values = [min((then.objective for then in found.history if then.seconds <= at), default=math.inf) for at in moments]
    gap = gap_to_stepwise(found, n, m, seed)
    pairs = zip([*moments, limit], [*values, found.objective], strict=True)
    return [{"moment": at, "objective": round(value, 9), "gap": gap} for at, value in pairs]


def report_random(records: pd.DataFrame) -> Figure:
    records = records.rename(columns={"shape": "m, n"})
    rivals = records.groupby(["m, n", "seed", "moment"]).objective
    is_first = records.objective == rivals.transform("min")
    ties = is_first.groupby([records[key] for key in ("m, n", "seed", "moment")]).transform("sum")
    records = records.assign(rank=rivals.rank(), top=100 * is_first / ties)
    last = records[records.moment == records.moment.max()].groupby(["m, n", "theta"])[["rank", "top", "gap"]].mean()
    last.columns = ["mean rank", "ranked first %", "GAP_sol %"]
    display.print_table(last, f"Core-Random on `mae_a` at the limit; ties share a rank. {display.budget(records)}")
    figure, (upper, lower) = display.panels(2, records["m, n"].nunique())
    for ranks, shares, (shape, runs) in zip(upper, lower, records.groupby("m, n"), strict=True):
        display.draw_lines(ranks, runs.pivot_table("rank", "moment", "theta"), title=f"m, n = {shape}", ylabel="rank")
        top = runs.pivot_table("top", "moment", "theta")
        shares.stackplot(top.index, top.T)
        shares.set(xlabel="seconds", ylabel="ranked first, %")
    return figure


HEURISTIC = Study(
    "theta-heuristic",
    measure_heuristic,
    grids(
        shape=(
            ["30, 12", "40, 12"],
            [*_SHAPES, "100, 40"],
            [f"{m}, {n}" for m in (100, 150, 200, 250) for n in (30, 40, 50, 60)],
        ),
        seed=SEEDS,
        criterion=["mae_a", "mse_a"],
        theta=_THETAS,
        limit=([1], [2], [3600]),
    ),
    report_heuristic,
)
RANDOM = Study(
    "theta-random",
    measure_random,
    grids(
        shape=(["40, 15"], _SHAPES, _SHAPES),
        seed=SEEDS,
        theta=_THETAS,
        limit=([0.5], [4], [3600]),
    ),
    report_random,
)
