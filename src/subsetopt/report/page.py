"""One HTML file that needs no network and runs no script."""

import itertools
import os
from importlib.metadata import version
from typing import Any

from subsetopt.core.atomic import write_text
from subsetopt.plots.canvas import shortened
from subsetopt.report import pictures
from subsetopt.report.markup import render
from subsetopt.report.outcomes import predicted
from subsetopt.report.outline import Respell, outline_of
from subsetopt.report.sections import Section
from subsetopt.results.selection import Selection

_ROOM = 400  # characters


def write_report(
    path: str | os.PathLike[str],
    found: Any,
    X: Any,
    outcomes: dict[str, Any],
    command: str = "",
    respell: Respell = str,
) -> None:
    """Write the page for a result. `outcomes` holds y and any side columns, and `command` is what was typed."""
    outline = outline_of(found, respell)
    best = outline.best
    main, more = pictures.of_answer(best, X, outcomes)
    values = {
        "heading": f"Predicting {predicted(best.run)}",
        "names": _names(best),
        "main_pictures": main,
        "more_pictures": [*more, *pictures.of_result(found), *pictures.of_search(best)],
        "repeat": _to_repeat(best, command),
    }
    write_text(path, render("page.html", outline, command=command, **values))


def _names(best: Selection) -> list[str]:
    """Return as many of the chosen terms as leave room for the plots on the first page."""
    names = [shortened(name) for name in best.measured_importance or best.features]
    shown = sum(end <= _ROOM for end in itertools.accumulate(len(name) + 4 for name in names))
    return names if shown >= len(names) - 1 else [*names[:shown], f"and {len(names) - shown:,} more"]


def _to_repeat(best: Selection, command: str) -> Section:
    """A command line holds its own options."""
    settings = {} if command else best.settings
    if settings is None:
        options = "The options of this search were not recorded."
    else:
        options = f"{'Options that are not listed' if settings or command else 'All options'} had their defaults."
    lead = f"Made by subsetopt {version('subsetopt')}. {options}"
    return Section("To repeat this", lead, ("option", "value"), list((settings or {}).items()))
