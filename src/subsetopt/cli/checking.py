"""The flags that repeat a search on parts of the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import subsetopt
from subsetopt.cli.command import option
from subsetopt.core.errors import InputError

_PANEL = "Repeating the search"

Call = tuple[Callable[..., Any], dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Sizing:
    """Whether cross-validation chooses the size."""

    cv: Annotated[int | None, option(_PANEL, "Choose the size by K-fold cross-validation.", "K", min=2)] = None
    one_se: Annotated[
        bool, option(_PANEL, "With --cv, take the least size within a standard error of the best.", None, "--one-se")
    ] = False

    def instead_of(self, function: Callable[..., Any]) -> Call:
        """Return the function to call, and its own keywords."""
        if self.cv is not None:
            return subsetopt.cross_validate, {"cv": self.cv, "rule": "one_se" if self.one_se else "auto"}
        if self.one_se:
            raise InputError("--one-se applies to cross-validation. Add --cv 10, or remove it.")
        return function, {}


@dataclass(frozen=True, kw_only=True)
class Checking(Sizing):
    """The same, and checks that repeat the whole choice, whether cross-validation or the criterion makes it."""

    validate: Annotated[
        int | None, option(_PANEL, "Report the held-out loss of the whole choice over K folds.", "K", min=2)
    ] = None
    stability: Annotated[
        int | None, option(_PANEL, "Count how often each term is chosen over N half samples.", "N", min=2)
    ] = None

    def instead_of(self, function: Callable[..., Any]) -> Call:
        function, keywords = super().instead_of(function)
        if self.cv is not None:
            return function, keywords | {"validate": self.validate, "stability": self.stability}
        if self.validate is not None:
            return subsetopt.validate, {"cv": self.validate, "stability": self.stability}
        return (function, {}) if self.stability is None else (subsetopt.stability, {"samples": self.stability})
