"""Small searches that between them run every kernel, with every type of state that it is given."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np

import subsetopt as so
from subsetopt.core.registry import CLASS_LOSSES, LOSSES
from subsetopt.datasets import make_autocorrelated
from subsetopt.kernels.compiler.jit import compilation, kernels_in_use
from subsetopt.search.exact.methods import Exact
from subsetopt.search.state import Search


def rehearse_all(processes: int) -> Iterator[dict[str, bool]]:
    """Yield for each loss what `kernels_in_use` says after its searches. Numba compiles on one thread a process."""
    parallel = joblib.Parallel(min(processes, len(LOSSES)), return_as="generator")
    return parallel(joblib.delayed(_rehearse)(loss) for loss in LOSSES)


def _rehearse(loss: str) -> dict[str, bool]:
    compilation.announce = None
    with warnings.catch_warnings(action="ignore", category=so.SubsetWarning):
        _search_under(loss)
        if loss == "squared":
            _search_beyond_losses()
    return kernels_in_use()


def _search_under(loss: str) -> None:
    support, ordinary, wide, tall = LOSSES[loss], _table(loss, 60, 6), _table(loss, 12, 30), _table(loss, 20_000, 8)
    options: dict[str, Any] = {"loss": loss, "n_jobs": 1, "progress": False}
    if "quantile" in support.options:
        options["quantile"] = 0.25
    variants: list[dict[str, Any]] = [{}]
    if support.ridge_family:
        variants.append({"ridge": 0.1})
    if "positive" in support.options:
        variants.append({"positive": True})
    select = partial(so.select, **options)
    for variant in variants:
        for method in ("exact", "stepwise"):
            select(*ordinary, method=method, **variant)
        select(*wide, size=2, method="exact", **variant)
    for size in (None, 1):
        select(*tall, size=size, method="exact")
    for together in (None, [[0, 1]]):  # the mixed model bounds the loss only while each term is one column
        so.mrmr(*ordinary, size=2, slack=0.5, together=together, **options)
    for method in ("exact", "sample"):
        so.average(*ordinary, method=method, max_error=0.1, **options)


def _search_beyond_losses() -> None:
    """Run what only least squares has, and what needs no loss."""
    options: dict[str, Any] = {"n_jobs": 1, "progress": False}
    so.select(*_table("squared", 12, 30), size=3, method="exact", **options)
    so.select(*_table("squared", 12, 120), size=2, ridge=1.0, method=_AlsoEnumerating(), **options)
    for method in ("exact", "tabu"):
        so.mrmr(*_table("squared", 60, 6), size=2, measure="mutual_information", method=method, **options)


class _AlsoEnumerating(Exact):
    """Starts the enumeration to which only a long search would turn."""

    def run(self, search: Search) -> None:
        search.family.enumeration(search, 2)().run(search.pool.goal(), budget=0)
        super().run(search)


def _table(loss: str, rows: int, columns: int) -> tuple[Any, Any]:
    """Return columns, and a target that the loss accepts."""
    X, y = make_autocorrelated(rows, columns, active=2, snr=0.5)
    if loss in CLASS_LOSSES:
        return X, y.argsort().argsort() * (2 if loss == "logistic" else 3) // rows
    return X, np.abs(y).round() + 1 if loss in ("poisson", "cox") else y
