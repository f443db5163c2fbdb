"""Every loss, the family that solves it, and what it and each kind of search can be combined with."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Real
from typing import Any, NamedTuple

from subsetopt.core.deviance import ClassLoss, CoxLoss, Deviance, LogisticLoss, MultinomialLoss, PoissonLoss
from subsetopt.core.errors import InputError
from subsetopt.core.limits import LIMIT_OPTIONS, limits_asked
from subsetopt.core.loss import AbsoluteLoss, CheckLoss, Loss, SquaredLoss
from subsetopt.core.wording import listing

CRITERIA = ("ric", "mse", "mae", "mse_a", "mae_a", "aic", "aicc", "bic", "ebic", "cp")
METHODS = ("auto", "exact", "tabu", "stepwise", "backward", "core", "core_random", "mip")
INFORMATION = ("ric", "aic", "aicc", "bic", "ebic")

AVERAGE_SHARES = (
    *("loss", "quantile", "event", "offset", "max_size", "include", "exclude", "together", "requires", "at_most_one"),
    *("formula", "hierarchy", "categorical", "min_level_rows", "missing", "weights", "weight_kind", "intercept"),
    *("time", "time_limit", "n_jobs", "random_state", "progress"),
)
"""The keywords that mean to `average` what they do to `select`. It refuses all others but its own."""
AVERAGE_OWNS = ("criterion", "g", "model_prior", "method", "max_error")
MRMR_REFUSES = ("criterion", "variance", "tolerance", "min_size", "max_size", "within", "absorb")


class Support(NamedTuple):
    """
    Attributes:
        family: The module and the class, which are imported only when a search needs them.
        options: Those that only some losses take.
        in_batches: Whether it can search a table that is larger than memory.
        ridge_family: What takes the place of `family` under a ridge, if the loss allows one.
        limited_family: What takes it under limits on the coefficients, with no ridge.
    """

    loss: type[Loss]
    family: str
    criteria: tuple[str, ...]
    methods: tuple[str, ...] = METHODS
    options: tuple[str, ...] = ()
    in_batches: bool = False
    ridge_family: str | None = None
    limited_family: str | None = None


_SQUARED = "subsetopt.families.squared.family:SquaredFamily"
_RIDGE = "subsetopt.families.ridge.family:ridge_family"
_LIMITED = "subsetopt.families.limited.family:LimitedFamily"
_QUANTILE = "subsetopt.families.quantile.family:QuantileFamily"
_GLM = "subsetopt.families.glm.family:GlmFamily"
_PENALISED = "subsetopt.families.penalised.family:PenalisedFamily"
_WITHOUT_MIP = tuple(method for method in METHODS if method != "mip")


def _likelihood(loss: type[Loss], *options: str) -> Support:
    return Support(loss, _GLM, INFORMATION, _WITHOUT_MIP, options, ridge_family=_PENALISED, limited_family=_PENALISED)


LOSSES = {
    "squared": Support(
        SquaredLoss,
        _SQUARED,
        (*INFORMATION, "mse", "mse_a", "cp"),
        options=("absorb", *LIMIT_OPTIONS),
        in_batches=True,
        ridge_family=_RIDGE,
        limited_family=_LIMITED,
    ),
    "absolute": Support(AbsoluteLoss, _QUANTILE, (*INFORMATION, "mae", "mae_a")),
    "quantile": Support(CheckLoss, _QUANTILE, (*INFORMATION, "mae", "mae_a"), options=("quantile",)),
    "logistic": _likelihood(LogisticLoss, "offset", "bounds", "positive"),
    "multinomial": _likelihood(MultinomialLoss),  # a limit would depend on which class comes first
    "poisson": _likelihood(PoissonLoss, "offset", "bounds", "positive"),
    "cox": _likelihood(CoxLoss, "offset", "event", "bounds", "positive"),
}
DEVIANCES = tuple(name for name, support in LOSSES.items() if issubclass(support.loss, Deviance))
CLASS_LOSSES = tuple(name for name, support in LOSSES.items() if issubclass(support.loss, ClassLoss))
LOSS_OF_CRITERION = dict.fromkeys(("mse", "mse_a", "cp"), "squared") | dict.fromkeys(("mae", "mae_a"), "absolute")
_PARTICULAR = sorted({option for support in LOSSES.values() for option in support.options})


def loss_named(name: str, values: Mapping[str, Any]) -> Loss:
    """Build a loss from the options, or from its saved form."""
    kind = LOSSES[name].loss
    return kind(
        name, **{each.name: values[each.name] for each in fields(kind)[1:] if values.get(each.name) is not None}
    )


def has_ridge(options: Mapping[str, Any]) -> bool:
    return options["ridge"] is not None and not (isinstance(options["ridge"], Real) and options["ridge"] == 0)


def refuse_ridge(options: Mapping[str, Any], taker: str) -> None:
    if has_ridge(options):
        raise InputError(f"ridge= does not apply to {taker}. Remove one of the two.")


def _is_set(value: Any) -> bool:
    return value is not None and value is not False


def refuse_limits(options: Mapping[str, Any], taker: str) -> None:
    """Refuse limits on the coefficients on behalf of something that cannot keep to them."""
    for option in limits_asked(options):
        raise InputError(f"{option}= does not apply to {taker}. Remove it, or use select with its default method.")


def refused_by_average(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in (*AVERAGE_SHARES, *AVERAGE_OWNS)]


def check_for_average(options: object) -> None:
    for name in _changed(options, refused_by_average(vars(options))):
        raise InputError(f"{name}= does not apply to an average over subsets. Remove it, or use select.")


def check_for_mrmr(options: object) -> None:
    for name in _changed(options, MRMR_REFUSES):
        raise InputError(f"{name}= does not apply to mRMR, which maximises its score at one size. Remove it.")
    refuse_ridge(vars(options), "mRMR")
    refuse_limits(vars(options), "mRMR")


def _changed(options: object, names: Iterable[str]) -> list[str]:
    """Return the names of those options that are neither at their defaults nor empty lists."""

    def is_default(value: Any, default: Any) -> bool:
        return value is default or (isinstance(value, str | int | tuple | list) and value in (default, []))

    return [name for name in names if not is_default(getattr(options, name), getattr(type(options), name))]


def check_supported(name: str, options: Mapping[str, Any]) -> None:
    """Refuse the options that a loss cannot work with."""
    if LOSSES[name].ridge_family is None:
        refuse_ridge(options, f"{name} loss")
    if options["criterion"] == "cp" and options["variance"] is None:
        refuse_ridge(options, "the criterion 'cp' unless variance= is given")
    asked = [("options", option, f"{option}=") for option in _PARTICULAR if _is_set(options[option])]
    for kind, option in (("criteria", "criterion"), ("methods", "method")):
        if isinstance(options[option], str):
            asked.append((kind, options[option], f"The {option} {options[option]!r}"))
    for kind, choice, words in asked:
        if choice not in getattr(LOSSES[name], kind):
            takers = " or ".join(loss for loss, support in LOSSES.items() if choice in getattr(support, kind))
            others = (
                "Remove it" if kind == "options" else f"Choose from {listing(getattr(LOSSES[name], kind), most=20)}"
            )
            raise InputError(f"{words} does not apply to {name} loss: it needs {takers} loss. {others}, or set loss=.")
