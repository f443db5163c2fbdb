"""The methods by name. Each is imported on first use, since "mip" needs an extra."""

import functools
import pkgutil

from subsetopt.core.options import Options
from subsetopt.search.state import Method

_METHODS = {
    "auto": "search.exact.methods:Auto",
    "exact": "search.exact.methods:Exact",
    "tabu": "search.heuristics.tabu:Tabu",
    "stepwise": "search.heuristics.stepwise:Stepwise",
    "backward": "search.heuristics.backward:Backward",
    "core": "search.heuristics.core:CoreHeuristic",
    "core_random": "search.heuristics.core:CoreRandom",
    "mip": "mip:Mip",
}
_resolve = functools.cache(pkgutil.resolve_name)


def method_for(options: Options) -> Method:
    return _resolve(f"subsetopt.{_METHODS[options.method]}")() if isinstance(options.method, str) else options.method
