"""The keywords that the resampling functions add to those of `select`."""

import numbers
from dataclasses import dataclass
from typing import Any, Literal

from subsetopt.core.errors import InputError
from subsetopt.core.options import Options, check_choice, check_count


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
        validate: Also repeat the whole choice, cross-validation included, in this many outer folds.
    """

    rule: Literal["min", "one_se"] = "min"
    validate: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("rule", self.rule, ("min", "one_se"))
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
