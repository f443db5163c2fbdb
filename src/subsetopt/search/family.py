"""What a search needs to know about a loss. The folders under `families` supply it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.outcome import Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset

if TYPE_CHECKING:
    from subsetopt.search.exact.explorer import Explorer, Subproblem
    from subsetopt.search.state import Search


class Fitter(Protocol):
    """Fits given subsets afresh. Every reported number comes from here. One thread at a time may use it.

    Attributes:
        unit: A loss of the kernels, times this, is in the data's units.
        zero: A loss up to this, in the data's units, is a perfect fit.
    """

    problem: Problem
    unit: float
    zero: float

    @property
    def floor(self) -> float:
        """A loss that no subset undercuts."""

    def fit(self, subset: Subset) -> Fit: ...

    def canonical(self, fit: Fit) -> Fit:
        """Return the fit of the one subset that stands for this model, such as that without redundant terms."""


class Enumeration(Protocol):
    """A search of the subsets up to some size that needs no bound from the fit on all columns."""

    def __call__(self) -> "Explorer": ...

    def seconds(self) -> float:
        """Estimate its time on one core."""

    def narrowed(self, subproblems: "list[Subproblem]") -> "list[Subproblem]":
        """Return the subproblems without the terms that are too large."""


class Family(Protocol):
    """One loss on one problem. Its estimates of time rest on the problem's shape, so that choices repeat.

    Attributes:
        always_tried: Up to this many columns, "auto" tries for a proof without a forecast.
        estimates_moves: Whether the losses of a tabu run are only estimates.
    """

    fitter: Fitter
    always_tried: int

    @property
    def largest_size(self) -> int: ...

    @property
    def height(self) -> int:
        """The number of rows that a move works on."""

    @property
    def estimates_moves(self) -> bool: ...

    @property
    def has_doubtful_rank(self) -> bool:
        """Whether some columns may be nearly dependent."""

    def restricted(self, terms: Subset, seconds: float) -> "Family":
        """Return the family for these terms alone, with `seconds` for its preparation."""

    def watch(self, guard: Callable[[float], None] | None) -> None:
        """Tell `guard` the seconds that each long fit still needs. It may raise to stop the fit."""

    def can_bound(self, seconds: float) -> bool:
        """Say whether branch and bound can start, with no node that takes longer than this."""

    def bounding_explorer(self, search: "Search") -> "Explorer": ...

    def node_seconds(self) -> float: ...

    def fit_seconds(self, columns: int) -> float: ...

    def enumeration(self, search: "Search", largest: int) -> Enumeration: ...

    def has_slow_fits(self) -> bool:
        """Say whether the fits take so long that the tree is better walked in Python, with `refitted_bounds`."""

    def refitted_bounds(self, bounds: Floats, thresholds: Floats, kept: Ints, free: Ints) -> Floats:
        """Raise a node's bounds by fresh fits."""

    def move_scorer(self, search: "Search") -> Any:
        """Return one thread's state for tabu runs. It has a `Neighbourhood` as `moves`, and `execute(run)`."""

    def first_guess(self, sizes: range) -> Subset:
        """Return, at no cost, a subset that reaches the least size if the constraints allow."""

    def floors_after_deleting(self, subset: Subset) -> Floats:
        """Return, for each term of the subset, a cheap lower bound on the loss without it. It proves nothing."""
        return np.zeros(len(subset))

    def addition_batch(self, chosen: int) -> int:
        """Return how many columns `losses_after_adding` should get at once, or 0 if fresh fits are quicker."""

    def losses_after_adding(self, chosen: Ints, candidates: Ints) -> Floats:
        """Return the loss on the chosen columns and each candidate, or NaN if it adds no size. It proves nothing."""
