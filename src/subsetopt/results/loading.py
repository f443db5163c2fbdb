"""Reads a saved model of either kind."""

import os
from dataclasses import replace
from typing import Any

from subsetopt.results import saving
from subsetopt.results.selection import Selection


def load(path: str | os.PathLike[str]) -> Any:
    """Read the `Selection` or the `Average` that its `save` wrote."""
    run, ranking, uncertainty = saving.read(path)
    best, *others = [Selection(run, **each._asdict()) for each in ranking]
    if uncertainty is None:
        return replace(best, runners_up=others)
    from subsetopt.results.average import Average  # so that importing the package stays quick

    return Average(best, others[0], uncertainty)
