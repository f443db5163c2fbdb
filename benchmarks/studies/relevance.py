"""Studies of mRMR and the mixed model: how their subsets differ (Figures OS 6, 8 and 9), and their times (OS 7)."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import subsetopt as so
from benchmarks.studies import display, published
from benchmarks.studies.study import CHEAP_SEEDS, SEEDS, Record, Study, check_agreement, grids, outcome, select
from subsetopt.datasets import make_grouped

_WEIGHTS = [1.0, 0.5]
_MEASURES = ["SD_mrmr", "GAP_mrmr %", "SD_sae", "GAP_sae %"]
_WIDTHS = ([12], [20, 30, 40], [20, 30, 40])
_ALL_ROWS = list(range(50, 101, 10))


def mrmr(n: int, m: int, seed: int, limit: float, method: str = "exact", **options: Any) -> Any:
    X, y = make_grouped(n, m, seed)
    return so.mrmr(X, y, loss="absolute", method=method, time_limit=limit, n_jobs=1, progress=False, **options)


def compare(m: int, n: int, p: int, seed: int, limit: float) -> list[Record]:
    least, records = select(n, m, seed, limit, size=p, loss="absolute"), []
    for weight in _WEIGHTS:
        best = mrmr(n, m, seed, limit, size=p, redundancy_weight=weight)
        mixes = mrmr(n, m, seed, limit, size=p, redundancy_weight=weight, slack=published.SLACKS)
        records += [
            {
                "a": weight,
                "slack": slack,
                "SD_mrmr": len(set(best.features) - set(mixed.features)),
                "GAP_mrmr %": 100 * (best.mrmr_score - mixed.mrmr_score) / abs(best.mrmr_score),
                "SD_sae": len(set(least.features) - set(mixed.features)),
                "GAP_sae %": 100 * (mixed.loss_value / least.loss_value - 1),
                "proven": all(each.status == "optimal" for each in (least, best, mixed)),
            }
            for slack, mixed in mixes.items()
        ]
    return records


def report_sizes(records: pd.DataFrame) -> Figure:
    print(f"\n{_provenance(records)}")
    for margin, theirs in published.MRMR_MEANS.items():
        sources = {"published": theirs} | {
            f"a = {a:g}": runs.groupby(margin)[_MEASURES].mean() for a, runs in records.groupby("a", sort=False)
        }
        rows = {(name, source): means[name].round(1) for name in _MEASURES for source, means in sources.items()}
        display.print_table(pd.DataFrame(rows).T.rename_axis(["measure", "source"]), f"Means by {margin}:")
    return _heat_maps(records, "p")


def report_shapes(records: pd.DataFrame) -> Figure:
    display.print_table(
        records.groupby(["a", "m"])[_MEASURES].mean(), f"Means over n and slack. {_provenance(records)}"
    )
    records["m, n"] = [f"{m}, {n}" for m, n in zip(records.m, records.n, strict=True)]
    return _heat_maps(records, "m, n")


def time_model(m: int, n: int, seed: int, model: tuple[Any, Any], engine: str, limit: float) -> list[Record]:
    (weight, slack), method = model, "mip" if engine == "HiGHS" else "exact"
    if weight is None:
        return [{"label": "SAE", **outcome(select(n, m, seed, limit, method, size=10, loss="absolute"))}]
    found = mrmr(n, m, seed, limit, method, size=10, redundancy_weight=weight, slack=slack)
    record = {"label": f"mRMR, a = {weight:g}" if slack is None else f"mixed, a = {weight:g}, slack {slack:g}"}
    record |= outcome(found)
    if slack is not None and not record["proven"]:  # its floor may be too low, so its loss says nothing of the optimum
        record |= {"objective": None, "bound": None}
    return [record]


def report_times(records: pd.DataFrame) -> None:
    check_agreement(records, ["m", "n", "seed", "label"])
    records["column"] = [f"{engine}, m = {m}" for engine, m in zip(records.engine, records.m, strict=True)]
    table = display.times(records, ["n", "label"], "column").rename_axis(["n", "model"])
    display.print_table(table, f"Mean seconds (and proofs) at p = 10. {display.budget(records)}")


def _provenance(records: pd.DataFrame) -> str:
    return f"By the native engines, which proved {records.proven.mean():.0%} of the cells. {display.budget(records)}"


def _heat_maps(records: pd.DataFrame, rows: str) -> Figure:
    return display.heat_maps(
        {
            f"a = {a:g}": {measure: runs.pivot_table(measure, rows, "slack", sort=False) for measure in _MEASURES}
            for a, runs in records.groupby("a", sort=False)
        }
    )


def _models(slacks: list[float]) -> list[tuple[float | None, float | None]]:
    """Return (weight, slack) for the SAE model, and for the mRMR and mixed models at each weight."""
    return [(None, None), *((weight, slack) for weight in _WEIGHTS for slack in [None, *slacks])]


SIZES = Study(
    "mrmr-sizes",
    compare,
    grids(
        m=([12], [30], [30]),
        n=[100],
        p=([2, 4], published.SIZES, published.SIZES),
        seed=CHEAP_SEEDS,
        limit=([2], [5], [3600]),
    ),
    report_sizes,
)
SHAPES = Study(
    "mrmr-shapes",
    compare,
    grids(
        m=_WIDTHS,
        n=([50], _ALL_ROWS, _ALL_ROWS),
        p=[10],
        seed=CHEAP_SEEDS,
        limit=([2], [5], [3600]),
    ),
    report_shapes,
)
TIMES = Study(
    "mrmr-times",
    time_model,
    grids(
        m=_WIDTHS,
        n=([50], [50], _ALL_ROWS),
        seed=SEEDS,
        model=(_models([0.1]), _models([0.05, 0.5]), _models(published.SLACKS)),
        engine=["HiGHS", "native"],
        limit=([2], [4], [3600]),
    ),
    report_times,
)
