"""`subsetopt average`"""

from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Annotated, Any

import subsetopt
from subsetopt.cli.command import option
from subsetopt.cli.output import Output
from subsetopt.cli.search import EFFORT, Search
from subsetopt.cli.source import Source
from subsetopt.core.options import Options
from subsetopt.core.registry import AVERAGE_OWNS, INFORMATION, refused_by_average
from subsetopt.core.weighting import MODEL_PRIORS

EXAMPLES = [
    "average --example diabetes",
    "average sales.csv --target price --model-prior uniform",
    "average sales.csv --target price --report page.html",
]

_PANEL = "Weights of the subsets"


@dataclass(frozen=True, kw_only=True)
class AverageSearch(Search):
    """The options that are an average's own, and those that it refuses."""

    unlisted = refused_by_average(each.name for each in fields(Search))

    g: Annotated[float | None, option(_PANEL, "The scale of Zellner's prior; n by default.", "G", "--g")] = None
    criterion: Annotated[str | None, option(_PANEL, f"Or weigh by {', '.join(INFORMATION)}.", "NAME")] = None  # type: ignore[assignment]
    model_prior: Annotated[str, option(_PANEL, f"One of {', '.join(MODEL_PRIORS)}.", "NAME")] = MODEL_PRIORS[0]
    method: Annotated[str, option(EFFORT, "One of auto, exact, sample.", "NAME")] = Options.method
    max_error: Annotated[float, option(EFFORT, "Stop sampling at this standard error.", "E")] = 0.001
    time_limit: Annotated[str, option(EFFORT, "Sum within this time, or else sample.", "SECS")] = Search.time_limit

    def keywords(self, columns: Collection[str]) -> dict[str, Any]:
        return {name: value for name, value in super().keywords(columns).items() if name not in AVERAGE_OWNS}


def average(source: Source, search: AverageSearch, output: Output) -> None:
    """Find how likely each column is to belong, by averaging over all subsets."""
    from subsetopt.analysis.averaging.options import AverageOptions  # the other commands need not load it

    own = {name: getattr(search, name) for name in AVERAGE_OWNS}
    AverageOptions(**search.keywords(columns=()), **own, client=search.scheduler)  # before a large file is read
    output.run(subsetopt.average, source, search, **own)
