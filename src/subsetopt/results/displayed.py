"""The methods with which every result shows itself."""

import importlib
import os
from typing import Any

INTERCEPT = "(intercept)"


def _report(module: str) -> Any:
    """The one door from results up to report/, which imports them. It goes by name, so that there is no cycle."""
    return importlib.import_module(f"subsetopt.report.{module}")


class Displayed:
    """A selection, or a result with a `best` selection. report/details.py says what each type adds to that."""

    def summary(self) -> str:
        """Describe the result in plain text."""
        return _report("text").describe(self)

    def report(self, path: str | os.PathLike[str], X: Any = None, y: Any = None, **side: Any) -> None:
        """Write one self-contained HTML page. With rows, it also plots their predictions against what happened.

        `y`, and `weights`, `event` and `offset`, are needed only if `X` does not hold them as it did in training.
        """
        _report("page").write_report(path, self, X, {"y": y, **side})

    def _repr_html_(self) -> str:
        return _report("markup").fragment(self)


def answer_of(result: Any) -> Any:
    """Return a result's best selection. A selection is its own."""
    return getattr(result, "best", result)
