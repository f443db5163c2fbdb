"""The keywords that the resampling functions add to those of `select`."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from subsetopt.core.errors import InputError
from subsetopt.core.options import Options, check_choice, check_count, check_ridge


@dataclass(frozen=True, kw_only=True)
class FoldOptions(Options):
    """
    Attributes:
        cv: A number of folds, a scikit-learn splitter, or pairs of training and test positions.
        stability: Also repeat the choice on this many half samples.
    """

    cv: Any = 5
    stability: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stability is not None:
            check_count("stability", self.stability, least=2)


@dataclass(frozen=True, kw_only=True)
class SizeOptions(FoldOptions):
    """
    Attributes:
        rule: "min" takes the size of least held-out loss, and "one_se" the smallest within a standard error of it.
            "average" takes the ridge and the size whose fit is nearest to an average of them all, weighted by held-out
            loss. "auto" is "average" when `ridge` is "auto" or a list, and otherwise "min".
        validate: Also repeat the whole choice, cross-validation included, in this many outer folds.
    """

    rule: Literal["auto", "min", "one_se", "average"] = "auto"
    validate: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("rule", self.rule, ("auto", "min", "one_se", "average"))
        if self.rule == "average" and self.ridge is None:
            raise InputError('rule="average" chooses a ridge along with the size. Add ridge="auto".')
        if self.has_grid and self.checkpoint is not None:
            raise InputError(
                "A grid of ridges has no one proof to resume. Remove checkpoint=, or give ridge= a number."
            )
        if self.validate is not None:
            check_count("validate", self.validate, least=2)
        is_reusable = isinstance(self.cv, numbers.Integral) or (
            hasattr(self.cv, "split") and not hasattr(self.cv, "test_fold")
        )
        if (self.validate or self.stability) and not is_reusable:
            raise InputError(
                "validate= and stability= make new folds in each part of the rows, so cv= cannot list positions. "
                "Give it a number, or a splitter such as KFold."
            )

    @property
    def has_grid(self) -> bool:
        return self.rule == "average" or not (self.ridge is None or isinstance(self.ridge, numbers.Real))

    def with_one_ridge(self) -> Self:
        """Return the options under which the data is prepared, for every ridge of a grid at once."""
        return replace(self, ridge=1.0) if self.has_grid else self

    def _check_ridge(self) -> None:
        if isinstance(self.ridge, str):
            check_choice("ridge", self.ridge, ("auto",))
        elif isinstance(self.ridge, list | tuple | np.ndarray) and np.ndim(self.ridge) and len(self.ridge):
            for value in self.ridge:
                check_ridge(value)
        else:
            super()._check_ridge()


@dataclass(frozen=True, kw_only=True)
class SampleOptions(Options):
    """
    Attributes:
        samples: How many samples to search.
        sampling: "half" draws half the rows without replacement, and "bootstrap" all of them with replacement.
    """

    samples: int = 100
    sampling: Literal["half", "bootstrap"] = "half"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("samples", self.samples, least=2)
        check_choice("sampling", self.sampling, ("half", "bootstrap"))
