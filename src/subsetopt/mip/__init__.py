"""Park & Klabjan's mixed-integer models, written in Pyomo."""

try:
    import highspy  # noqa: F401
    import pyomo  # noqa: F401
except ImportError as error:
    from subsetopt.core.errors import InputError

    class MissingExtraError(ImportError, InputError):
        """Programs see a failed import, and the command reports it as it does bad input."""

    raise MissingExtraError(
        f"The mixed-integer models need {error.name}, which is not installed. "
        "Run: pip install 'highspy>=1.11' 'pyomo>=6.11' 'pyscipopt>=5.5'"
    ) from error

from subsetopt.mip.big_m import size_bound_exponent
from subsetopt.mip.custom import Model, build
from subsetopt.mip.method import Mip

__all__ = ["Mip", "Model", "build", "size_bound_exponent"]
