"""What a search needs to know about a loss. The folders under `families` supply it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.outcome import Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset

if TYPE_CHECKING:
    from subsetopt.search.explorer import Explorer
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


class Family:
    """One loss on one problem. Its estimates of time rest on the problem's shape, so that choices repeat.

    Attributes:
        always_tried: Up to this many columns, "auto" tries for a proof without a forecast.
        is_forward: Whether its tree adds terms to the empty subset. That is already an enumeration, and too lopsided to
            be sampled. Such a family needs none of the methods from `node_seconds` on.
        patience: A factor on that of tabu search. At zero there are no runs, and `descend` must do.
        estimates_moves: Whether the losses of a tabu run are only estimates.
        core_share: The paper's theta for Core-Heuristic on data with many rows.
        size_advice: What to tell a user if no subset has the size.
    """

    fitter: Fitter
    always_tried = 0
    is_forward = False
    patience = 1.0
    estimates_moves = False
    core_share = 0.8
    size_advice = (
        "A categorical or a group enters whole, and counts all its columns. "
        "Change the size limits, or use max_size= alone."
    )

    @property
    def largest_size(self) -> int:
        raise NotImplementedError

    @property
    def height(self) -> int:
        """The number of rows that a move works on."""
        raise NotImplementedError

    @property
    def has_doubtful_rank(self) -> bool:
        """Whether some columns may be nearly dependent."""
        return False

    def watch(self, guard: Callable[[float], None] | None) -> None:
        """Tell `guard` the seconds that each long fit still needs. It may raise to stop the fit."""

    def presolve(self, search: "Search", seconds: float) -> None:
        """Do what must come before the choice of an exact method, in a search that may take this long."""
        return

    def largest_moved(self, sizes: range) -> int:
        """Return the largest size that a tabu run can reach."""
        return sizes[-1]

    def can_bound(self, seconds: float) -> bool:
        """Say whether branch and bound can start, with no node that takes longer than this."""
        return True

    def terms_larger_than(self, size: int) -> list[int]:
        """Return terms that alone pass this size, at least if an engine would need a long fit to learn that."""
        return []

    def bounding_explorer(self, search: "Search") -> "Explorer":
        raise NotImplementedError

    def move_scorer(self, search: "Search") -> Any:
        """Return one thread's state for tabu runs. It has `execute(run)`, and `moves` such as a `Neighbourhood`."""
        raise NotImplementedError

    def descend(self, search: "Search") -> None:
        """Improve the pool's subsets by the moves that tabu runs cannot make, if there are any."""

    def first_guess(self, sizes: range) -> Subset:
        """Return, at no cost, a subset that reaches the least size if the constraints allow."""
        return ()

    def mixed_integer_form(self) -> Any:
        """Return the loss as one of `families.forms`."""
        raise InputError(f"No mixed-integer model has {self.fitter.problem.loss.name} loss. Use another method.")

    def node_seconds(self) -> float:
        raise NotImplementedError

    def fit_seconds(self, columns: int) -> float:
        raise NotImplementedError

    def restricted(self, terms: Subset, seconds: float) -> "Family":
        """Return the family for these terms alone, with `seconds` for its preparation."""
        raise NotImplementedError

    def enumeration(self, search: "Search", largest: int) -> Enumeration:
        raise NotImplementedError

    def has_slow_fits(self) -> bool:
        """Say whether the fits take so long that the tree is better walked in Python, with `refitted_bounds`."""
        return False

    def refitted_bounds(self, bounds: Floats, thresholds: Floats, kept: Ints, free: Ints) -> Floats:
        """Raise a node's bounds by fresh fits."""
        raise NotImplementedError

    def floors_after_deleting(self, subset: Subset) -> Floats:
        """Return, for each term of the subset, a cheap lower bound on the loss without it. It proves nothing."""
        return np.zeros(len(subset))

    def addition_batch(self, chosen: int) -> int:
        """Return how many columns `losses_after_adding` should get at once, or 0 if fresh fits are quicker."""
        return 0

    def losses_after_adding(self, chosen: Ints, candidates: Ints) -> Floats:
        """Return the loss on the chosen columns and each candidate, or NaN if it adds no size. It proves nothing."""
        raise NotImplementedError
