"""One HTML file that needs no network and runs no script."""

import os
from importlib.metadata import version
from typing import Any

from subsetopt.core.atomic import write_text
from subsetopt.report import outcomes, pictures
from subsetopt.report.markup import render
from subsetopt.report.outline import Respell, outline_of
from subsetopt.report.sections import Section
from subsetopt.results.selection import Selection


def write_report(
    path: str | os.PathLike[str], found: Any, X: Any = None, y: Any = None, command: str = "", respell: Respell = str
) -> None:
    """Write the page for a result. `command` is the command line that made it."""
    outline = outline_of(found, respell)
    best = outline.best
    main, more = pictures.of_answer(best, X, y)
    values = {
        "heading": f"Predicting {outcomes.predicted(best.run)}",
        "names": list(best.measured_importance or best.features),
        "main_pictures": main,
        "more_pictures": [*more, *pictures.of_result(found), *pictures.of_search(best)],
        "repeat": _to_repeat(best, command),
    }
    write_text(path, render("page.html", outline, command=command, **values))


def _to_repeat(best: Selection, command: str) -> Section:
    """A command line holds its own options."""
    settings = {} if command else best.settings
    if settings is None:
        options = "The options of this search were not recorded."
    else:
        options = f"{'Options that are not listed' if settings or command else 'All options'} had their defaults."
    lead = f"Made by subsetopt {version('subsetopt')}. {options}"
    return Section("To repeat this", lead, ("option", "value"), list((settings or {}).items()))
