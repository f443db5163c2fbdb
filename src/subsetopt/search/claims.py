"""The one place that decides what may be claimed of a fit."""

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.outcome import Answer, Status
from subsetopt.search.pool import Entry, Pool


def claim(entry: Entry, pool: Pool, bounds: Floats, otherwise: Status) -> Answer:
    """Say how much better than `entry` an unexplored subset could be, given lower bounds on their losses by size."""
    fit, size = entry.fit, entry.fit.size
    if (bounds[size] if pool.each_size else bounds.min()) == np.inf:
        return Answer(fit, entry.value, entry.value, 0.0, "optimal")
    _, winning = pool.to_beat(entry)
    threatened = np.flatnonzero(bounds < winning).tolist()
    if not threatened:
        return Answer(fit, entry.value, entry.value, 0.0, "optimal")
    bound = min(entry.value, *(pool.criterion.value(float(bounds[at]), at) for at in threatened))
    gap = float(np.max(1 - bounds[threatened] / winning[threatened]))
    return Answer(fit, entry.value, bound, gap, otherwise)
