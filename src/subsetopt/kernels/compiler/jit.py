"""How kernels are compiled and cached."""

import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import overload, register_jitable

from subsetopt.kernels.compiler.cache import FOLDER, KernelCache, use_numbas_cache

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILING = "Compiling the search for this machine. Later runs skip this step."

# The pipeline and the cache lean on Numba's private methods, so they run only on versions that they were tested with.
_IS_TESTED = ".".join(numba.__version__.split(".")[:2]) in ("0.62", "0.63", "0.64", "0.65", "0.66", "0.67", "0.68")

_KERNEL = _STEP = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},  # no other flag: kernels rely on infinities, NaN and the order of sums
    "_nrt": False,  # kernels allocate nothing, and `by_reference` counts no references
}
if _IS_TESTED:
    from subsetopt.kernels.compiler import pipeline

    _KERNEL, _STEP = _KERNEL | pipeline.KERNEL_OPTIONS, _STEP | pipeline.STEP_OPTIONS

KERNELS: list[Any] = []


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls, and keep it on disk."""
    dispatcher = numba.njit(function, **_KERNEL)
    if _IS_TESTED:
        dispatcher._cache = KernelCache(function, FOLDER)
    elif not numba.config.DISABLE_JIT:
        use_numbas_cache(dispatcher, FOLDER)
    KERNELS.append(dispatcher)
    return dispatcher


def kernels_in_use() -> dict[str, bool]:
    """Name each kernel that this process has run, with its argument types, and say whether it had to be compiled."""
    return {
        f"{each.__module__}.{each.__qualname__}{signature}": signature in each.stats.cache_misses
        for each in KERNELS
        for signature in each.signatures
    }


def step(function: Function) -> Function:
    """Let kernels call a function. Python must not."""
    return register_jitable(forceinline=False, **_STEP)(function)  # or it would take after an inlined caller


def inlined(function: Function) -> Function:
    """Like `step`, for a function too short to be worth a call."""
    return register_jitable(forceinline=True, **_STEP)(function)


def hook(declaration: Callable[..., Any]) -> Any:
    """Declare a step that each kind of state implements for itself, as `functools.singledispatch` would.

    The first argument is a reference to a named tuple, and `@declaration.register(TupleClass)` marks each version.
    """
    versions: dict[type, Callable[..., Any]] = {}
    overload(declaration, jit_options=_STEP, strict=False)(lambda *types: versions[types[0].target.instance_class])
    declaration.versions = versions  # type: ignore[attr-defined]
    declaration.register = lambda kind: lambda version: versions.setdefault(kind, version)  # type: ignore[attr-defined]
    return declaration


def _tell_a_person() -> None:
    if sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        print(f"subsetopt: {COMPILING}", file=sys.stderr)


class _Compilation(event.Listener):
    """Keeps the time that Numba spends compiling and loading, and announces the first kernel that must be compiled."""

    def __init__(self) -> None:
        self.announce: Callable[[], None] | None = _tell_a_person
        self._finished = 0.0
        self._depth = 0
        self._since = 0.0

    @property
    def seconds(self) -> float:
        return self._finished + (time.perf_counter() - self._since if self._depth else 0.0)

    def on_start(self, happening: Any) -> None:
        if happening.kind == "numba:compile":
            # This hears of every function in the process, and one made by `exec` has None for a module.
            if self.announce and str(happening.data["dispatcher"].py_func.__module__).startswith("subsetopt."):
                announce, self.announce = self.announce, None
                announce()
            return
        if not self._depth:
            self._since = time.perf_counter()
        self._depth += 1

    def on_end(self, happening: Any) -> None:
        if happening.kind == "numba:compile":
            return
        if self._depth == 1:
            self._finished = self.seconds
        self._depth -= 1


compilation = _Compilation()
event.register("numba:compiler_lock", compilation)
event.register("numba:compile", compilation)
