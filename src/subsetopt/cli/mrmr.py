"""`subsetopt mrmr`"""

from dataclasses import dataclass
from typing import Annotated, Any

import subsetopt
from subsetopt.cli.command import option
from subsetopt.cli.output import Output
from subsetopt.cli.search import EFFORT, GOAL, Search
from subsetopt.cli.source import Source
from subsetopt.core.errors import InputError
from subsetopt.core.limits import LIMIT_OPTIONS
from subsetopt.core.options import Options
from subsetopt.core.registry import LOSSES, MRMR_REFUSES

EXAMPLES = [
    "mrmr --example diabetes --size 4",
    "mrmr sales.csv --target price --size 5 --measure spearman",
    "mrmr sales.csv --target price --size 5 --slack 0,0.1,0.2",
]

_PANEL = "mRMR"


@dataclass(frozen=True, kw_only=True)
class Score:
    """How subsets are scored, as it was typed."""

    measure: Annotated[str, option(_PANEL, "One of pearson, spearman, mutual_information.", "NAME")] = "pearson"
    redundancy_weight: Annotated[float, option(_PANEL, "How much redundancy counts against relevance.", "A")] = 1.0
    slack: Annotated[
        str | None,
        option(_PANEL, "Least loss within this fraction of the best score. Several show the trade-off.", "S,T"),
    ] = None


@dataclass(frozen=True, kw_only=True)
class MrmrSearch(Search):
    """The options that mean something else to mRMR, or that it refuses."""

    unlisted = (*MRMR_REFUSES, "ridge", *LIMIT_OPTIONS)

    size: Annotated[int | None, option(_PANEL, "How many to choose. Required. A categorical counts once.", "K")] = None
    loss: Annotated[str | None, option(GOAL, f"For the fit and --slack: one of {', '.join(LOSSES)}.", "NAME")] = None
    method: Annotated[str, option(EFFORT, "One of auto, exact, tabu, stepwise, mip.", "NAME")] = Options.method


def mrmr(source: Source, score: Score, search: MrmrSearch, output: Output) -> None:
    """Find the columns of minimum redundancy and maximum relevance at one --size, and prove it."""
    from subsetopt.families.mrmr.options import MrmrOptions  # the other commands need not load it

    slack = None if score.slack is None else _slacks(score.slack)
    if isinstance(slack, list) and output.save:
        raise InputError("--save writes one model, and several slacks give several. Give --slack one value.")
    extra: dict[str, Any] = {"measure": score.measure, "redundancy_weight": score.redundancy_weight, "slack": slack}
    MrmrOptions(**search.keywords(columns=()), **extra)  # before a large file is read
    output.run(subsetopt.mrmr, source, search, **extra)


def _slacks(text: str) -> float | list[float]:
    try:
        slacks = [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"--slack takes a number, or numbers between commas such as 0,0.1,0.2, not {text!r}."
        ) from None
    return slacks if len(slacks) > 1 else slacks[0]
