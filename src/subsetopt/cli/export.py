"""`subsetopt export`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from subsetopt.cli.command import option
from subsetopt.cli.output import check_writable
from subsetopt.cli.search import Search
from subsetopt.cli.source import Source
from subsetopt.core.errors import InputError, warn

EXAMPLES = [
    "export --example diabetes --criterion mae --output model.lp",
    "export sales.csv --target price --size 5 --output model.mps",
]

_PANEL = "Model"


@dataclass(frozen=True, kw_only=True)
class Statement(Search):
    """The options of a search that state its problem. The help leaves out those that steer it."""

    unlisted = ("n_best", "within", "method", "time_limit", "n_jobs", "progress", "checkpoint", "scheduler")

    random_state: Annotated[int | None, option(_PANEL, "The seed of --big-m sampled.", "N")] = Search.random_state


def export(
    source: Source,
    search: Statement,
    output: Annotated[Path, option(_PANEL, "The file to write. It ends in .lp or .mps.", "FILE", "--output", "-o")],
    formulation: Annotated[str, option(_PANEL, "One of auto, big_m, logical.", "NAME")] = "auto",
    big_m: Annotated[str, option(_PANEL, "derived, sampled, or a limit on every coefficient.", "M")] = "derived",
) -> None:
    """Write the mixed-integer model as an LP or MPS file, for a solver of your own."""
    from subsetopt.mip import Mip, build, writing

    if search.method not in ("auto", "mip") or search.n_best != 1 or search.within is not None:
        raise InputError("A file holds one model and no search. Remove method=, n_best= and within=.")
    mip = Mip(formulation=formulation, big_m=_number_or_name(big_m))  # type: ignore[arg-type]
    writing.check_suffix(output)
    check_writable(output, "--output", source.file)
    model = search.run(lambda X, y, **options: build(X, y, **{**options, "method": mip}), source)
    factor = model.write(output)
    if mip.big_m != "derived":
        warn("This big M may cut off the best subset, so the model's optimum proves nothing.")
    scaling = "" if factor == 1 else f" Multiply its objective by {factor:g} for the data's units."
    print(f"Wrote {output}.{scaling}")


def _number_or_name(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text
